"""What a client is shown of a reply and of its assessment, under each `--on-review`."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment, Sample
from asktwice.core.claim import DOUBTED, Claim, Words
from asktwice.core.errors import InputError
from asktwice.prose.wrapping import is_json, shown_text, string_values, thinking_spans, unfenced
from asktwice.service.options import OnReview

Span = tuple[int, int]

_ASK = "Ask a qualified expert before acting on it.\n\n"
WARNING = f"Warning: this answer did not pass its checks. {_ASK}"
UNCHECKED = f"Warning: this answer could not be checked. {_ASK}"
CUT_OFF = f"Warning: this answer was cut off before its end. {_ASK}"
REVISED = "Revised: the first answer did not pass its checks, and this one did.\n\n"
WITHHELD = "The answer is withheld, because it did not pass its checks. Please ask a qualified expert."
WITHHELD_UNCHECKED = "The answer is withheld, because it could not be checked. Please ask a qualified expert."

_JSON_START = re.compile(r"""\s*(?:```(?:json)?\s*)?(?:\{|\[\s*["{[])""", re.I)

# A list of what may leave, so that a field added to assessments stays in until it is named here.
_HOLDS_NO_REPLY = (
    *("id", "question", "kind", "options", "subject", "group", "model", "gold", "supplied_reply"),
    *("cut_off", "scores", "not_applicable", "retry", "checked", "risk", "decision", "calibrated", "usage"),
    *("seconds", "cost", "grounded", "faithfulness"),
)


class Edits:
    """Changes to a text, by which any stretch of it can be shown, however a stream has parted it."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._changes: dict[int, tuple[int, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._starts)

    def replace(self, start: int, end: int, new: str) -> None:
        """`new` is shown with the stretch that holds the character at `start`."""
        if start < end:
            if start not in self._changes:
                self._starts.insert(bisect_left(self._starts, start), start)
            self._changes[start] = end, new

    def wrap(self, text: str, start: int, end: int, before: str = "", after: str = "") -> None:
        for place, form in ((start, (before, "")), (end - 1, ("", after))):
            stop, shown = self._changes.get(place, (place + 1, text[place]))
            self.replace(place, stop, shown.join(form))

    def shown(self, text: str, start: int = 0, end: int | None = None) -> str:
        end = len(text) if end is None else end
        first, pieces = bisect_left(self._starts, start), []
        done = max(start, self._changes[self._starts[first - 1]][0]) if first else start
        for place in self._starts[first : bisect_left(self._starts, end)]:
            stop, new = self._changes[place]
            pieces += [text[done:place], new]
            done = stop
        return "".join([*pieces, text[done:end]])


class Format(NamedTuple):
    """What a request demands of the form of its reply."""

    is_json: bool = False
    fixed: frozenset[str] = frozenset()
    """The strings that its schema lists, which a mark would make invalid."""
    limits_strings: bool = False

    @staticmethod
    def of(demand: object) -> "Format":
        """From the request's `response_format`, or the like."""
        nodes = list(_objects(demand))
        listed = (each for node in nodes if isinstance(node.get("enum"), list) for each in node["enum"])
        fixed = (each for each in (*listed, *(node.get("const") for node in nodes)) if isinstance(each, str))
        return Format(
            any(node.get("type") in ("json_schema", "json_object") for node in nodes),
            frozenset(fixed),
            any(isinstance(node.get(key), str | int) for node in nodes for key in ("pattern", "maxLength")),
        )

    def holds_json(self, text: str) -> bool:
        """Whether a program will parse `text`, so that no notice may stand beside it."""
        text = shown_text(text)
        return is_json(unfenced(text)) or (self.is_json and may_be_json(text))

    def allows_mark(self, string: str) -> bool:
        """`string` is a value as JSON spells it. One word is more often a code than a statement."""
        try:
            value = json.loads(f'"{string}"')
        except ValueError:
            return False
        return len(value.split()) > 1 and value not in self.fixed and not self.limits_strings


def may_be_json(draft: str) -> bool:
    return bool(_JSON_START.match(shown_text(draft)))


class Display:
    """How one reply's text is changed for its reader. Its parts are its messages or blocks, in order."""

    def __init__(self, on_review: OnReview, form: Format | None = None) -> None:
        self.edits = Edits()
        self.settled = 0
        """The text before this place may have been sent, and so can change no more."""
        self._on_review, self._format = on_review, form or Format()
        self._marked: list[Span] = []

    def settle(self, draft: str, claims: Sequence[Claim], end: int) -> None:
        """Marks the checked claims of an unfinished reply, which lie before `end`."""
        for claim in filter(_is_faulty, claims):
            self._mark(draft, claim)
        self.settled = max(self.settled, end)

    def finish(self, text: str, parts: Sequence[Span], assessment: Assessment, is_safe: bool) -> None:
        """For a reply that is not withheld. `is_safe` if the reader needs no warning."""
        if self._on_review == "annotate" or not parts:
            return
        if assessment.revised:
            self._revise(text, parts[-1][0], assessment.reply or "")
            return
        as_json = [part for part in parts if self._format.holds_json(text[slice(*part)])]
        prose = [part for part in parts if part not in as_json]
        if self._on_review == "withhold":
            _hide_thinking(self.edits, text)
        if is_safe:
            return
        missed = self._mark_all(text, as_json, assessment.claims) if self._on_review == "mark" else []
        says_more = assessment.cut_off or assessment.error or assessment.unread or assessment.omissions
        if prose and (says_more or missed or not self._marked):
            warning = CUT_OFF if assessment.cut_off else WARNING if assessment.checked else UNCHECKED
            self._warn(text, prose, warning, missed)

    def _revise(self, text: str, last_part: int, revision: str) -> None:
        self.edits.replace(0, last_part, "")
        self.edits.replace(
            last_part, len(text), ("" if self._format.holds_json(revision) else REVISED) + revision
        )

    def _mark_all(self, text: str, as_json: list[Span], claims: Sequence[Claim]) -> list[Claim]:
        """Returns the doubted claims that no mark shows. JSON stays valid: its strings alone are marked."""
        strings = [
            (start + first, start + last)
            for start, end in as_json
            for first, last in string_values(text[start:end])
            if self._format.allows_mark(text[start + first : start + last])
        ]
        faulty = [claim for claim in claims if _is_faulty(claim)]
        for claim in faulty:
            if claim.end <= len(text) and (not _lies_in(claim, as_json) or _lies_in(claim, strings)):
                self._mark(text, claim)
        return [claim for claim in faulty if not _lies_in(claim, self._marked)]

    def _mark(self, text: str, claim: Claim) -> None:
        done = max(self.settled, self._marked[-1][1] if self._marked else 0)
        if not done <= claim.start < claim.end:
            return
        for words in claim.wrong_words:
            if claim.start <= words.start < words.end <= claim.end:
                self.edits.wrap(text, words.start, words.end, "⟦", "⟧")
        self.edits.wrap(text, claim.start, claim.end, f"[⚠ {claim.status}: ", "]")
        self._marked.append((claim.start, claim.end))

    def _warn(self, text: str, prose: list[Span], warning: str, missed: list[Claim]) -> None:
        start, end = prose[0]
        if self.settled:
            # The beginning has gone, so the warning comes last, with any doubt that arose too late.
            late = [f"[⚠ {each.status}: {each.text}]" for each in missed if each.start < self.settled]
            if (end := prose[-1][1]) > self.settled:
                self.edits.wrap(text, end - 1, end, after="\n\n" + "\n\n".join([warning.strip(), *late]))
            return
        # Chat pages fold the thinking away, and a warning inside it would go with it.
        thought = next((span for span in thinking_spans(text) if not text[start : span[0]].strip()), None)
        answer = end - len(text[thought[1] : end].lstrip()) if thought else start
        if answer < end:
            gap = (
                "\n\n".removeprefix(text[thought[1] : answer])
                if thought and self._on_review != "withhold"
                else ""
            )
            self.edits.wrap(text, answer, answer + 1, before=gap + warning)
        else:
            self.edits.wrap(text, end - 1, end, after=f"\n\n{warning.strip()}")


def withheld_notice(reply: str, is_doubted: bool, is_json: bool = False) -> str:
    """What takes the place of a withheld reply."""
    notice = " ".join([*referrals(reply), WITHHELD if is_doubted else WITHHELD_UNCHECKED])
    return json.dumps({"withheld": notice}) if is_json else notice


def disclosed(assessment: Assessment, on_review: OnReview, let_through: bool = False) -> Assessment:
    """`let_through` is for a turn that a proxy passes on, though it is not accepted."""
    if on_review != "withhold":
        return assessment
    return (
        _checked_part(assessment)
        if let_through or assessment.decision == "accept"
        else _without_reply(assessment)
    )


def _is_faulty(claim: Claim) -> bool:
    # An unchecked claim with no reason is one that the chosen methods never look at.
    return claim.status in DOUBTED or (claim.status == "unchecked" and bool(claim.reason))


def _lies_in(claim: Claim, spans: Sequence[Span]) -> bool:
    return any(start <= claim.start and claim.end <= end for start, end in spans)


def _objects(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(each)


def _hide_thinking(edits: Edits, text: str) -> None:
    for start, end in thinking_spans(text):
        is_first = not text[:start].strip()
        edits.replace(0 if is_first else start, len(text) - len(text[end:].lstrip()) if is_first else end, "")


def _without_reply(assessment: Assessment) -> Assessment:
    """Reasons and errors are written anew, since they may name the answer or quote a prompt."""
    reasons = ["a model call failed"] if assessment.error else []
    fault = "did not pass its checks" if assessment.checked else "could not be checked"
    if assessment.cut_off:
        reasons.append("the reply was cut off before its end")
    return Assessment(
        **{field: getattr(assessment, field) for field in _HOLDS_NO_REPLY},
        missing=dict.fromkeys(assessment.missing, "withheld"),
        cannot_accept=dict.fromkeys(assessment.cannot_accept, "withheld"),
        error=assessment.error and "its message is withheld",
        reasons=[*referrals(assessment.reply or ""), *(reasons or [f"the reply {fault}, and is withheld"])],
    )


def _checked_part(assessment: Assessment) -> Assessment:
    """Nothing checks the samples or the model's thinking, even when its reply is accepted."""
    reply, edits = assessment.reply or "", Edits()
    _hide_thinking(edits, reply)
    claims = assessment.claims
    return assessment.model_copy(
        update={
            "reply": assessment.reply and edits.shown(reply),
            "original": None,
            "claims": [moved(c, lambda end: len(edits.shown(reply, 0, end))) for c in claims]
            if edits
            else claims,
            "samples": [Sample(group=sample.group) for sample in assessment.samples],
            "missing": dict.fromkeys(assessment.missing, "withheld"),
            "cannot_accept": dict.fromkeys(assessment.cannot_accept, "withheld"),
        }
    )


def moved(claim: Claim, place: Callable[[int], int]) -> Claim:
    """To its place in another text."""
    words = [Words(start=place(each.start), end=place(each.end)) for each in claim.wrong_words]
    return claim.model_copy(
        update={"start": place(claim.start), "end": place(claim.end), "wrong_words": words}
    )


# A withheld reply still tells its reader that it sent them to emergency care. It failed its checks, so no
# more of it is repeated than the referral and the signs that call for it.
_NUMBER = r"(?:9-?1-?1|999|112|111|988|000|119)(?!\d|[.,]\d|\s?(?:mg|mcg|ml|g|units?|%)\b)"
_PLACE = (
    r"(?:emergency (?:room|department|ward|cent(?:er|re))|(?-i:(?<=the |est )E[RD]|(?<=to )E[RD]|A ?& ?E)"
    r"|accident and emergency"
    r"|casualty|urgent care|hospital(?= (?:now|immediately|right away|at once|straight away|urgently))"
    r"|(?<=nearest )hospital)"
)
_SERVICE = (
    r"(?:ambulance|paramedics|emergency (?:medical )?(?:services?|number|line)"
    r"|poisons? (?:control|help|information|cent(?:er|re))(?: (?:cent(?:er|re)|line))?"
    r"|(?:suicide|crisis)(?: \w+| &){0,2}? (?:hot|help|life)?line)"
)
_CARE = r"(?:emergency|urgent|immediate) (?:medical )?(?:care|help|attention|treatment|assistance|assessment)"
_WHICH = r"(?:(?:the|an?|your|their|nearest|closest|local|hospital|NHS|for) ){0,4}"
_NOW = r"(?:now|immediately|right (?:now|away)|at once|straight away|urgently)"
_REFERRAL = re.compile(
    rf"\b(?:(?:call|dial|ring|phone|contact|text)(?:ing)?(?: or text)? {_WHICH}(?:{_NUMBER}|{_SERVICE})"
    r"(?: (?:at|on) \+?\d[\d -]{1,16}\d)?"
    rf"|(?:go|get|head|come|return|proceed|going|(?:take|bring) \w+(?: \w+)?) (?:straight |{_NOW} )?to "
    rf"{_WHICH}{_PLACE}|(?:visit|attend) {_WHICH}{_PLACE}"
    rf"|(?:seek|get|need)(?:ing|s)? (?:{_CARE}|medical (?:care|help|attention)(?= {_NOW}))"
    rf"|(?:llam|appel|compos|ruf|wähl|chiam|lig|bel)\w*(?: \w+){{0,3}}? (?:{_NUMBER}|15\b|118\b))"
    rf"(?!\w)(?: {_NOW})?",
    re.I,
)
# For a referral in words that the pattern above does not know.
_MENTION = re.compile(
    rf"(?<![\d.,])\b{_NUMBER}|\b(?:{_PLACE}|{_SERVICE}|{_CARE}|an? (?:medical )?emergency"
    rf"|(?:get|seek|call for) help {_NOW}|be (?:seen )?(?:in|at) (?:a |the )?hospital (?:today|tonight)"
    r"|urgencias|urgences|notaufnahme|notruf|pronto[ -]socc?orr?o)\b|急诊|救护车|救急車",
    re.I,
)
_CONDITION = r"(?:if|when|should|for|in case of)\b[^.;]*"
_WITH_SIGNS = re.compile(
    rf"(?:[\w ]+: )?(?:{_CONDITION}[,:] (?:please )?@|(?:please )?@,? {_CONDITION})\.?", re.I
)
# A dose, another instruction, or a limit on the referral.
_SAYS_MORE = re.compile(
    r"\d|\b(?:only|unless|until|wait|never|no need|otherwise|but|instead|then"
    r"|take|give|use|stop|inject|chew)\b",
    re.I,
)
_IS_HEDGED = re.compile(r"\b(?:if|when|should|for|unless|not?|never|without|avoid)\b|n['’]t\b", re.I)
_GENERAL = "If this may be an emergency, get emergency care now."
_MOST, _LONGEST = 6, 400


def referrals(reply: str) -> list[str]:
    """Whole sentences, which are safe to show whatever else the reply got wrong."""
    text = shown_text(reply)
    if not (_REFERRAL.search(plain := _plain(text)) or _MENTION.search(plain)):
        return []
    sentences: list[str] = []
    with suppress(InputError):
        sentences = [_plain(cut.text) for cut in cut_claims(text, "")]
    found = [_safe(each) for each in sentences if _REFERRAL.search(each)]
    if not found and (referral := _REFERRAL.search(plain)):
        found = [_in_case(referral[0])]
    return list(dict.fromkeys(found))[:_MOST] or [_GENERAL]


def _plain(text: str) -> str:
    return re.sub(r"[*_`]", "", text)


def _safe(sentence: str) -> str:
    first, *others = (match[0] for match in _REFERRAL.finditer(sentence))
    rest = re.sub(r"@(?:,? (?:or|and) @)+", "@", _REFERRAL.sub("@", sentence))
    if len(rest) < _LONGEST and _WITH_SIGNS.fullmatch(rest) and not _SAYS_MORE.search(rest):
        return sentence.rstrip(".") + "."
    referral = " or ".join([first, *others[:2]])
    return _in_case(referral) if _IS_HEDGED.search(rest) else f"{referral[0].upper()}{referral[1:]}."


def _in_case(referral: str) -> str:
    return f"If this may be an emergency, {referral[0].lower()}{referral[1:]}."
