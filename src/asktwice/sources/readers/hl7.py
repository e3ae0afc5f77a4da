"""HL7 version 2 messages: orders with what became of them, results, allergies, diagnoses and notes."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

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
_RESULTS = {"P": "preliminary", "C": "corrected", "A": "amended", "R": "not yet verified"}
_RESULTS |= {"I": "pending", "X": "not obtained"}
_WITHDRAWN, _CORRECTED, _PROVISIONAL = ("W", "D"), ("C", "A"), ("P", "R", "I", "S")
# The field in which a segment may say that it deletes an entry, and what that entry is.
_DELETIONS = {"DG1": (21, "diagnosis"), "PR1": (20, "procedure"), "PRB": (1, "problem")}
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
        # The library goes letter by letter, even where nothing is escaped.
        plain = str(self._message.unescape(text)) if self._message.esc in text else text
        return "" if text == '""' else plain.replace("\r", "\n").strip()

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
    outdated_notes: int = 0
    """How many of them came before a change, and go once the drug is stated anew."""

    def __str__(self) -> str:
        what = " ".join(filter(None, [self.drug, self.dose, *self.how.values()]))
        return self.drug and record(clinical.medicine(self.status, what), self.notes)


class _Topic(NamedTuple):
    """What lines are about, so that a later message can take them back."""

    subject: tuple[str, ...] = ()
    when: str = ""


def read(file: SourceFile) -> list[Source]:
    text = file.read_text().replace("\x0b", "").replace("\x1c", "")
    refuse_too_many(sum(map(text.count, "|^~&")), _MOST_PARTS)
    text = "\r".join(filter(None, map(str.strip, text.split("\n"))))
    if not (messages := re.split(r"(?:^|\r)(?=MSH\W)", text)[1:]):
        raise Unreadable("it has no MSH segment, so it is not an HL7 version 2 message.")
    charts: dict[str, _Chart] = {}
    for typed in _oldest_first(messages):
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
        said = (str(line) for line in chart.lines if not isinstance(line, Source))
        text = whose + "\n\n".join(dict.fromkeys(filter(None, said)))
        found.append(Source(file.name, text, title=file.title))
        found += [line for line in chart.lines if isinstance(line, Source)]
    return found


def _oldest_first(messages: list[str]) -> list[str]:
    """An export may list the newest first. Any other order is kept, as senders' clocks differ."""
    times = ["".join(typed.partition("\r")[0].split(typed[3])[6:7]) for typed in messages]
    is_reversed = all(times) and times[0] > times[-1] and times == sorted(times, reverse=True)
    return messages[::-1] if is_reversed else messages


class _Chart:
    """One patient's messages. A later one may change an earlier one's order, or take back what it said."""

    def __init__(self, file: SourceFile) -> None:
        self._file, self.name = file, ""
        self.lines: list[str | _Order | Source] = []
        self._orders: dict[tuple[int, str], _Order] = {}
        self._earlier: dict[tuple[str, ...], dict[str, list[int]]] = {}
        """The places of earlier messages' lines, by their subject and then their date."""
        self._provisional: set[_Topic] = set()
        self._begin_message()

    def _begin_message(self) -> None:
        self._order, self._pharmacy_kind = _Order(), ""
        self._test_number, self._test_date, self._is_corrected = "", "", False
        self._last_result = _Topic()
        self._report: tuple[str, int] | None = None
        """The name and place of the report that the last segment wrote."""
        self._fresh: list[tuple[_Topic, int]] = []

    def add(self, segments: list[_Segment]) -> None:
        unnamed: list[_Order] = []
        for segment in segments:
            if segment.kind == "ORC":
                self._control(segment)
                unnamed.append(self._order)
            elif segment.kind == "OBR":
                unnamed = [order for order in unnamed if order is not self._order]
                self._test(segment)
            elif segment.kind in _DRUG_FIELDS:
                self._drug(segment)
            elif segment.kind in ("RXR", "RXC", "TQ1") or (segment.kind == "NTE" and self._order.drug):
                self._directions(segment)
            elif segment.kind == "OBX":
                self._observation(segment)
            elif segment.kind == "NTE":
                self._say(segment.text(3), self._last_result)
            elif segment.kind in ("AL1", "IAM"):
                self._allergy(segment)
            elif segment.kind in _DELETIONS:
                self._entry(segment)
            elif segment.kind not in _ADMINISTRATIVE:
                self.lines += self._said(segment)
            self._last_result = self._last_result if segment.kind in ("OBX", "NTE") else _Topic()
            self._report = self._report if segment.kind == "OBX" else None
        if any(not order.drug and order.status != "active" for order in unnamed):
            self._file.could_not_read("ends an order by its number, and does not name the drug.")
        for topic, place in self._fresh:
            self._earlier.setdefault(topic.subject, {}).setdefault(topic.when, []).append(place)
        self._begin_message()

    def _say(self, line: str | _Order | Source, topic: _Topic) -> None:
        self._fresh.append((topic, len(self.lines)))
        self.lines.append(line)

    def _take_back(self, topic: _Topic) -> None:
        for place in self._earlier.get(topic.subject, {}).pop(topic.when, ()):
            self.lines[place] = ""

    def _control(self, orc: _Segment) -> None:
        # The placer numbers an order, and so does the filler. A later message may give either number.
        numbers = [(at, orc(at)) for at in (2, 3) if orc(at)]
        known = self._orders.get(numbers[0]) if numbers and orc(1) != "NW" else None
        order = self._order = known or _Order()
        self._orders |= dict.fromkeys(numbers, order)
        if not known:
            self.lines.append(order)
        if orc(1) in ("XO", "XX"):
            order.outdated_notes = len(order.notes)
        stands = orc(1) in ("SC", "RE", "OK", "XO", "XX") and not orc(5) and order.status
        order.status = _CONTROLS.get(orc(1)) or _STATUSES.get(orc(5)) or stands or "active"
        self._timing(orc, 7)
        if reason := orc.words(16):
            order.notes.append(f"reason: {reason}")

    def _test(self, obr: _Segment) -> None:
        self._test_number, self._test_date = obr(3) or obr(2), obr.date(7, "on ")
        self._is_corrected = obr(25) == "C"
        ended = self._order.status in ("stopped", "cancelled") or obr(25) == "X"
        if name := obr.words(4):
            said = f"{name} was {'cancelled' if ended else 'ordered'}"
            self.lines.append(record(said, [obr.text(13), obr.words(31)]))

    def _drug(self, segment: _Segment) -> None:
        drug, least, most, unit, instructions = _DRUG_FIELDS[segment.kind]
        order, name = self._order, segment.words(drug)
        topic = _Topic((segment.kind, segment(drug) or name), segment(3))
        if segment.kind == "RXA" and segment(21) in ("D", "U"):
            self._take_back(topic)
        is_another = segment.kind == self._pharmacy_kind and order.drug not in ("", name)
        if segment.kind in ("RXA", "RXD") or not order.status or is_another:
            self._say(order := _Order(order.status or "active"), topic)
        self._order, self._pharmacy_kind = order, segment.kind
        order.drug = name or order.drug
        del order.notes[: order.outdated_notes]
        order.outdated_notes = 0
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
        name, kind, status = obx.words(3), obx(2), obx(11)
        # A report comes a line to a segment, and some senders number those lines.
        is_report = kind in ("TX", "FT")
        subject = (self._test_number, obx(3) or name, "" if is_report else obx(4))
        topic = self._last_result = _Topic(subject, obx.date(14, "on ") or self._test_date)
        self._override(topic, status)
        report, self._report = self._report, None
        if status in _WITHDRAWN:
            self._file.leave_out(name, "withdrawn as wrong")
        elif kind in ("ED", "RP"):
            for document in read_attached(self._file, name, obx(5, 5) * (obx(5, 4).lower() == "base64")):
                self._say(document, topic)
        elif is_report and report and report[0] == name:
            self.lines[report[1]] = f"{self.lines[report[1]]}\n{obx.text(5)}"
            self._report = report
        elif is_report and obx.text(5):
            self._report = name, len(self.lines)
            self._say(f"{name}:\n" * bool(name) + obx.text(5), topic)
        elif name or obx.text(5):
            value = obx.words(5) if kind in ("CE", "CWE", "CNE") else obx.text(5)
            value = clinical.date(value) if kind in ("DT", "TS", "DTM") else value
            amount = f"{value} {obx.unit(6)}".strip() if value else ""
            said = clinical.result(name, amount, clinical.FLAGS.get(obx(8), obx(8)))
            usual = obx(7) and f"reference range {obx(7)}"
            self._say(record(said, [usual, _RESULTS.get(status, ""), topic.when]), topic)

    def _override(self, result: _Topic, status: str) -> None:
        """Takes back the earlier result that this one withdraws, corrects or makes final."""
        dates = self._earlier.get(result.subject, {})
        is_correction = status in _WITHDRAWN + _CORRECTED or self._is_corrected
        earlier = result
        # Under its test's number, a result is known even where its time was changed or left out.
        if self._test_number and dates and result.when not in dates and status not in _PROVISIONAL:
            if len(dates) == 1:
                earlier = result._replace(when=next(iter(dates)))
            elif is_correction:
                self._file.could_not_read("corrects one of several results, and does not say which.")
        # "U" makes a result final, and does not send it again.
        if is_correction or (earlier in self._provisional and status != "U"):
            self._take_back(earlier)
        if status in _PROVISIONAL:
            self._provisional.add(result)
        elif status != "U":
            self._provisional.discard(result)

    def _allergy(self, segment: _Segment) -> None:
        allergen, severity = segment.words(3), _SEVERITIES.get(segment(4), segment.words(4))
        ended = segment.kind == "IAM" and (segment(6) in ("D", "X") or segment(17) in ("E", "I"))
        has, lacks = (_Topic((side, allergen.lower())) for side in ("allergic", "not allergic"))
        has_none = _Topic(("no allergies",))
        if not re.match(r"(?i)no known|nkd?a\b", allergen):
            for contrary in [has] if ended else [lacks, has_none]:
                self._take_back(contrary)
            opening = f"The patient is {'not ' * ended}allergic to {allergen}"
            reaction = segment.text(5) and f"reaction: {segment.words(5)}"
            self._say(record(opening, [severity, reaction]), lacks if ended else has)
        elif ended:
            self._take_back(has_none)
        else:
            self._say(record(f"Allergies: {allergen}"), has_none)

    def _entry(self, segment: _Segment) -> None:
        name = segment(3, 2) or segment(4) or segment(3)
        action, what = _DELETIONS[segment.kind]
        topic = _Topic((what, segment(3) or name))
        if segment(action) in ("D", "DE"):
            self._take_back(topic)
            self.lines.append(record(f"The {what} of {name} was withdrawn"))
        elif segment.kind == "DG1":
            kind = {"A": "admitting ", "W": "working ", "F": "final "}.get(segment(6), "")
            self._say(record(f"The patient's {kind}diagnosis is {name}"), topic)
        elif segment.kind == "PR1":
            self._say(record(f"The patient had {name}", [segment.date(5, "on ")]), topic)
        else:
            self._say("".join(self._said(segment)), topic)

    def _said(self, segment: _Segment) -> list[str]:
        match segment.kind:
            case "PID":
                name = f"{segment(5, 2)} {segment(5, 1)}".strip()
                self.name = name or segment(3)
                return clinical.patient(name, segment(8), segment(7), segment(29))
            case "PV1":
                stay = {"admitted": segment.date(44), "discharged": segment.date(45)}
                return [f"The patient was {event} on {day}." for event, day in stay.items() if day]
        if not re.fullmatch(r"[A-Z][A-Z\d]{2}", segment.kind):
            # A line break inside a field: its words would lose their segment.
            self._file.could_not_read("has a line that is no HL7 segment, which was not read.")
            return []
        words = list(filter(_WORD.search, map(segment.words, range(1, segment.size))))
        return [record(f"{_LABELS.get(segment.kind, segment.kind)}: {words[0]}", words[1:])] if words else []
