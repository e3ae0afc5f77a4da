"""HL7 version 2 messages: orders with what became of them, results, allergies, diagnoses and notes."""

import re
from collections import deque
from dataclasses import dataclass, field

import hl7

from asktwice.core.source import Source
from asktwice.sources.readers import clinical, read_attached
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.writing import record

_MOST_PARTS = 1_000_000
_WORD = re.compile("[a-zA-Z]{3}")
# ORC-1, the order's control code, and then ORC-5, its status.
_CONTROLS = {
    **dict.fromkeys(("DC", "OD", "DR", "RP", "RU", "RQ"), "stopped"),
    **dict.fromkeys(("CA", "OC", "CR", "UA"), "cancelled"),
    **dict.fromkeys(("HD", "OH", "HR"), "on-hold"),
}
_STATUSES = {"DC": "stopped", "RP": "stopped", "CA": "cancelled", "HD": "on-hold"}
_STATUSES |= {"CM": "completed", "ER": "unknown"}
_SEVERITIES = {"SV": "severe", "MO": "moderate", "MI": "mild"}
_ROUTES = {"PO": "by mouth", "SL": "sublingual"}
_ROUTES |= {"IV": "intravenous", "IM": "intramuscular", "SC": "subcutaneous"}
_RESULTS = {"P": "preliminary", "C": "corrected", "R": "not yet verified"}
_RESULTS |= {"I": "pending", "X": "not obtained"}
_ADMINISTRATIVE = {
    *("MSH", "FHS", "FTS", "BHS", "BTS", "EVN", "MSA", "SFT"),  # the envelope
    *("IN1", "IN2", "IN3", "GT1", "PD1", "FT1"),  # insurance and billing
}
_LABELS = {"NK1": "Next of kin", "PRB": "Problem", "SPM": "Specimen", "SCH": "Appointment"}
# Where each pharmacy segment has its drug, least and most amount, unit, and instructions.
_DRUG_FIELDS = {
    "RXO": (1, 2, 3, 4, 7),
    "RXE": (2, 3, 4, 5, 7),
    "RXG": (4, 5, 6, 7, 9),
    "RXD": (2, 4, 0, 5, 9),
    "RXA": (5, 6, 0, 7, 9),
}


class _Segment:
    def __init__(self, message: hl7.Message, segment: hl7.Segment) -> None:
        self._message, self._segment = message, segment
        self.kind, self.size = str(segment[0]), len(segment)

    def repeats(self, number: int) -> list[list[str]]:
        """The components of each repetition of a field."""
        given = self._segment[number] if 0 < number < self.size else []
        nested = [[each] if isinstance(each, str) else each for each in given]
        return [[self._text(part) for part in parts] for parts in nested]

    def _text(self, part: object) -> str:
        text = "&".join(part) if isinstance(part, list) else str(part)
        return "" if text == '""' else str(self._message.unescape(text)).replace("\r", "\n").strip()

    def __call__(self, number: int, component: int = 1) -> str:
        return "".join([*self.repeats(number), []][0][component - 1 : component])

    def words(self, number: int) -> str:
        """A coded field's text, or failing that its code."""
        choices = ([*parts[1:2], *parts[4:5], *parts[8:9], *parts] for parts in self.repeats(number))
        return ", ".join(filter(None, (next(filter(None, each), "") for each in choices)))

    def date(self, number: int, before: str = "") -> str:
        return before + clinical.date(typed) if (typed := self(number)) else ""

    def unit(self, number: int) -> str:
        code = self(number)
        return clinical.unit(code if code and not code.isdecimal() else self.words(number))

    def text(self, number: int) -> str:
        return "\n".join(" ".join(filter(None, parts)) for parts in self.repeats(number)).strip()


@dataclass
class _Order:
    status: str = ""
    drug: str = ""
    dose: str = ""
    how: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        what = " ".join(filter(None, [self.drug, self.dose, *self.how.values()]))
        return self.drug and record(clinical.medicine(self.status, what), self.notes)


def read(file: SourceFile) -> list[Source]:
    text = file.read_text().replace("\x0b", "").replace("\x1c", "")
    refuse_too_many(sum(map(text.count, "|^~&")), _MOST_PARTS)
    text = "\r".join(filter(None, map(str.strip, text.split("\n"))))
    if not (messages := re.split(r"(?:^|\r)(?=MSH\W)", text)[1:]):
        raise Unreadable("it has no MSH segment, so it is not an HL7 version 2 message.")
    charts: dict[str, _Chart] = {}
    for typed in messages:
        try:
            message = hl7.parse(typed)
            segments = [_Segment(message, segment) for segment in message]
            patient = next((each(3) or each.text(5) for each in segments if each.kind == "PID"), "")
            charts.setdefault(patient, _Chart(file)).add(segments)
        except (hl7.HL7Exception, AssertionError, LookupError, ValueError):
            raise Unreadable("one of its HL7 messages is damaged. Export it again.") from None
    found = []
    for chart in charts.values():
        whose = f"# Patient {chart.name}\n\n" if len(charts) > 1 else ""
        lines = dict.fromkeys(filter(None, map(str, chart.lines)))
        found += [Source(file.name, whose + "\n\n".join(lines), title=file.title), *chart.documents]
    return found


class _Chart:
    """One patient's messages. A later one may stop an earlier one's order, or take back its result."""

    def __init__(self, file: SourceFile) -> None:
        self._file, self.name = file, ""
        self.lines: list[str | _Order] = []
        self.documents: list[Source] = []
        self._orders: dict[str, _Order] = {}
        self._order = _Order()
        self._results: dict[tuple[str, ...], deque[int]] = {}
        """The lines that say each result."""
        # Of the message in hand: its last pharmacy segment, its test's number and date, and its last result.
        self._kind = self._number = self._when = self._last = ""
        self._first_line = 0

    def add(self, segments: list[_Segment]) -> None:
        self._order, self._first_line = _Order(), len(self.lines)
        self._number = self._when = self._last = ""
        unnamed: list[_Order] = []
        for segment in segments:
            if segment.kind == "ORC":
                self._control(segment)
                unnamed.append(self._order)
            elif segment.kind == "OBR":
                unnamed = [order for order in unnamed if order is not self._order]
                self._number, self._when = segment(3) or segment(2), segment.date(7, "on ")
                self.lines.append(self._test(segment))
            elif segment.kind in _DRUG_FIELDS:
                self._drug(segment)
            elif segment.kind in ("RXR", "RXC", "TQ1") or (segment.kind == "NTE" and self._order.drug):
                self._directions(segment)
            elif segment.kind == "OBX":
                self._observation(segment)
            elif segment.kind not in _ADMINISTRATIVE:
                self.lines += self._said(segment)
            self._last = segment.words(3) if segment.kind == "OBX" else ""
        if any(not order.drug and order.status != "active" for order in unnamed):
            self._file.could_not_read("ends an order by its number, and does not name the drug.")

    def _control(self, orc: _Segment) -> None:
        number = orc(2) or orc(3)
        known = self._orders.get(number) if number and orc(1) != "NW" else None
        self._order = self._orders[number] = known or _Order()
        if not known:
            self.lines.append(self._order)
        stands = orc(1) in ("SC", "RE", "OK", "XO", "XX") and not orc(5) and self._order.status
        self._order.status = _CONTROLS.get(orc(1)) or _STATUSES.get(orc(5)) or stands or "active"
        self._timing(orc, 7)
        if reason := orc.words(16):
            self._order.notes.append(f"reason: {reason}")

    def _test(self, obr: _Segment) -> str:
        ended = self._order.status in ("stopped", "cancelled") or obr(25) == "X"
        name = f"{obr.words(4)} was {'cancelled' if ended else 'ordered'}"
        return record(name, [obr.text(13), obr.words(31)]) if obr.words(4) else ""

    def _drug(self, segment: _Segment) -> None:
        drug, least, most, unit, instructions = _DRUG_FIELDS[segment.kind]
        order = self._order
        is_another = order.drug and segment.kind == self._kind and order.drug != segment.words(drug)
        if segment.kind in ("RXA", "RXD") or not order.status or is_another:
            self.lines.append(order := _Order(order.status or "active"))
            self._order = order
        self._kind = segment.kind
        order.drug = segment.words(drug) or order.drug
        amount = " to ".join(dict.fromkeys(filter(None, (segment(least), segment(most)))))
        if amount not in ("", "999"):
            order.dose = f"{amount} {segment.unit(unit)}".strip()
        order.notes += [segment.words(instructions)]
        if segment.kind == "RXE":
            self._timing(segment, 1)
        elif segment.kind == "RXA":
            was_withheld = segment(20) in ("RE", "NA") or segment(18) or segment(21) == "D"
            order.status = "not-given" if was_withheld else "given"
            order.notes += [segment.date(3, "on "), segment.words(18)]
        elif segment.kind == "RXD":
            order.status = "dispensed" if order.status == "active" else order.status

    def _timing(self, segment: _Segment, number: int) -> None:
        if often := segment(number, 2).partition("&")[0]:
            self._order.how["often"] = clinical.frequency(often)
        if days := re.fullmatch(r"([DW])(\d+)", segment(number, 3)):
            self._order.how["long"] = f"for {days[2]} {'days' if days[1] == 'D' else 'weeks'}"
        self._order.notes += [segment(number, 7), segment(number, 8)]
        self._order.notes += ["as needed"] * (segment(number, 6) == "PRN")

    def _directions(self, segment: _Segment) -> None:
        order = self._order
        if segment.kind == "RXR":
            order.how["route"] = _ROUTES.get(segment(1)) or segment.words(1)
        elif segment.kind == "RXC":
            order.notes.append(f"with {segment.words(2)} {segment(3)} {segment.words(4)}")
        elif segment.kind == "NTE":
            order.notes.append(segment.text(3))
        else:
            codes = (parts[0].partition("&")[0] for parts in segment.repeats(3) if parts)
            order.how["often"] = " ".join(map(clinical.frequency, codes)) or order.how.get("often", "")
            if segment(6):
                order.how["long"] = f"for {segment(6)} {clinical.PERIODS.get(segment(6, 2), segment(6, 2))}s"
            dates = [segment.date(7, "from "), segment.date(8, "until ")]
            order.notes += [*dates, "as needed" * (segment(9) == "PRN"), segment.text(10), segment.text(11)]

    def _observation(self, obx: _Segment) -> None:
        name, kind, when = obx.words(3), obx(2), obx.date(14, "on ") or self._when
        lines = self._results.setdefault((self._number, when, name, obx(4)), deque())
        if obx(11) in ("W", "D", "C"):
            # It withdraws or corrects what an earlier message said.
            while lines and lines[0] < self._first_line:
                self.lines[lines.popleft()] = ""
        if obx(11) in ("W", "D"):
            self._file.leave_out(name, "withdrawn as wrong")
        elif kind in ("ED", "RP"):
            self.documents += read_attached(self._file, name, obx(5, 5) * (obx(5, 4).lower() == "base64"))
        elif kind in ("TX", "FT") and obx.text(5):
            # A report comes a line to a segment.
            if self._last == name and isinstance(self.lines[-1], str):
                self.lines[-1] += f"\n{obx.text(5)}"
            else:
                lines.append(len(self.lines))
                self.lines.append(f"{name}:\n" * bool(name) + obx.text(5))
        elif name or obx.text(5):
            value = obx.words(5) if kind in ("CE", "CWE", "CNE") else obx.text(5)
            value = clinical.date(value) if kind in ("DT", "TS", "DTM") else value
            amount = f"{value} {obx.unit(6)}".strip() if value else ""
            said = clinical.result(name, amount, clinical.FLAGS.get(obx(8), obx(8)))
            usual = obx(7) and f"reference range {obx(7)}"
            lines.append(len(self.lines))
            self.lines.append(record(said, [usual, _RESULTS.get(obx(11), ""), when]))

    def _said(self, segment: _Segment) -> list[str]:
        name = segment(3, 2) or segment(4) or segment(3)
        match segment.kind:
            case "PID":
                name = f"{segment(5, 2)} {segment(5, 1)}".strip()
                self.name = name or segment(3)
                return clinical.patient(name, segment(8), segment(7), segment(29))
            case "PV1":
                stay = {"admitted": segment.date(44), "discharged": segment.date(45)}
                return [f"The patient was {event} on {day}." for event, day in stay.items() if day]
            case "AL1" | "IAM":
                allergen, severity = segment.words(3), _SEVERITIES.get(segment(4), segment.words(4))
                if re.match(r"(?i)no known|nkd?a\b", allergen):
                    return [record(f"Allergies: {allergen}")]
                ended = segment.kind == "IAM" and (segment(6) in ("D", "X") or segment(17) in ("E", "I"))
                opening = f"The patient is {'not ' * ended}allergic to {allergen}"
                return [record(opening, [severity, segment.text(5) and f"reaction: {segment.words(5)}"])]
            case "DG1" if segment(21) == "D":
                return [record(f"The diagnosis of {segment.words(3)} was withdrawn")]
            case "DG1":
                kind = {"A": "admitting ", "W": "working ", "F": "final "}.get(segment(6), "")
                return [record(f"The patient's {kind}diagnosis is {name}")]
            case "PR1":
                return [record(f"The patient had {name}", [segment.date(5, "on ")])]
            case "NTE":
                return [segment.text(3)]
        if not re.fullmatch(r"[A-Z][A-Z\d]{2}", segment.kind):
            # A line break inside a field: its words would lose their segment.
            self._file.could_not_read("has a line that is no HL7 segment, which was not read.")
            return []
        words = list(filter(_WORD.search, map(segment.words, range(1, segment.size))))
        return [record(f"{_LABELS.get(segment.kind, segment.kind)}: {words[0]}", words[1:])] if words else []
