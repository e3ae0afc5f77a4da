"""What a text must not leave out: the statements that matter for a patient's safety."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from asktwice.rules.clauses import Clause, clauses_of, differ_in_subject, dosed_names
from asktwice.rules.drugs import classes_of
from asktwice.rules.measures import Measure, agree

Kind = Literal["drug", "dose", "allergy", "warning", "risk", "result", "follow-up"]
_MOST_CANDIDATES = 200  # clauses of the reply that are searched for one thing
_PHRASE_BREAK = re.compile(r"[,;.]\s+(?!\d)|\s(?:and|but)\s(?!\d|a half)|\n")
_LABEL = re.compile(r"^.*:\s")
_WARNING = re.compile(
    r"\b(?:warnings?|caution|beware|watch (?:out )?for|seek\b.{0,30}\b(?:help|care|attention|advice)"
    r"|(?:call|contact|tell|see|return|come back|go (?:back |straight )?to|get)\b.{0,60}"
    r"\b(?:if|immediately|urgent\w*|at once|right away|emergency|911|999|112))\b"
    r"|(?:^|[:,;] |please |and )(?:do not|don['’]t|never|no driving)\b|\b(?:must|should) ?n(?:['’o]t|ever)\b",
    re.IGNORECASE,
)
_NOT_ALLERGENS = frozenset(clauses_of("allergy known reported history severe mild documented")[0].words)


def _any_of(*forms: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(forms)})", re.I)


_ALLERGY = _any_of(
    r"allerg(?:y|ies|ic)\b|anaphyla|(?<![^.:] )(?:all|adrs?):|intoleran(?:t|ces?:)|(?:had"
    r"|caused) an? (?:\w+ )?reaction\b|reaction to\b|dystonic"
)
_NO_ALLERGY = _any_of(
    r"nkd?a\b|no (?:\w+ ){0,3}(?:allerg|reaction)|(?:allergies|all|adrs?): ?(?:none|nil|no\b)|not allergic"
    r"|(?:may|might|could) be allergic|allergic rhinitis|seasonal allerg"
)
_RISK = _any_of(
    r"suicid|self.?harm|(?:kill|harm|hurt|cut)(?:ting|ing)? (?:my|him|her|them|your)sel|better off dead"
    r"|end(?:ing)? (?:it all|(?:my|his|her) (?:own )?life)|(?:want|wish)\w* (?:to die|(?:i|s?he) w\w+ dead)"
    r"|(?:took|taken) an overdose|hits? me|(?:domestic|child|elder|sexual|physical) (?:abuse|violence)"
    r"|(?:am|is|['’][ms]|be|weeks?|months?|currently) (?:\w+ )?(?:pregnant|breast.?feeding)"
    r"|(?:pregnancy test|hcg)\W+(?:\w+ )?pos|positive (?:pregnancy test|hcg)|\d+(?:\+\d)?/40\b"
    r"|dna?(?:cp)?r\b|not for resus|difficult airway|aspiration risk|thick(?:ened)? (?:drinks|fluids)"
)
_RESULT = _any_of(
    r"critical(?:ly)?\b(?! care)|panic value|life.threatening (?:level|result)|(?-i:HH|LL)\b",
    r"(?:suspicious|concerning|worrying|worrisome) for|(?:new|acute) (?:\w+ )?(?:mass|embol|h(?:ae"
    r"|e)morrhage)",
    r"indeterminate|cannot (?:exclude|rule out)",
)
_CALLS = r"(?:call|dial|ring|phone|contact)"
_HOSPITAL = r"to (?:the |your |an? )?(?:nearest )?(?:er|ed|a&e|emergency|hospital|labor and)\b"
_EMERGENCY = _any_of(
    rf"{_CALLS}\w* (?:911|999|112|111|nine)|(?:911|999) (?:if|for)|ambulance|(?<!non-)urgent|same.day",
    r"emergency (?:help|care|services|assessment|medical)",
    rf"{_HOSPITAL}.*\b(?:if|for)\b|(?:if|means)\b.*\b{_HOSPITAL}",
    r"(?:seek|get|needs?|requires?) (?:\w+ ){0,2}(?:help|attention|advice)\b",
    rf"(?:{_CALLS}|(?:ask|see|tell) (?:a|your) doctor|come back)\b.{{0,40}}\bif\b",
    rf"(?:{_CALLS}|report|tell|return|come|refer|stop|discontinue|see)\b.*"
    r"\b(?:immediately|promptly|at once|(?:right|straight) away|without delay)",
)
_BARS = _any_of(
    r"(?<!\bi )(?<!we )(?<!they )(?:do not|don['’]t|never|should ?n(?:['o’]t|ever)|is to not)(?: be| ever)? "
    r"(?:tak|giv|us[ei]|have (?:it|that|any)|combin|mix|stop|discontinu|exceed|driv|drink|doubl|restart|start"
    r"|(?:re)?prescrib|administer|inject|crush|cut|expos|receiv|miss|skip|becom|get|operat|delay|wait|shar)",
    r"must ?n(?:['’o]t|ever)\b|contra-?indicat|(?<!to )avoid\b|not (?:recommended|suitable|safe|for|in)\b",
    r"must (?:use|take|stop|be)|contraception (?:is|must|during)|birth defects|teratogen|dangerous",
    r"no (?:driving|nsaids?|alcohol|lifting)|no more than|not (?:to )?exceed|stay (?:off|away from)",
    r"(?:be|is|causes?|results? in)(?: [\w,]+){0,6} (?:fatal|lethal|death|life.threatening)|boxed warning"
    r"|neither should|not to be (?:used|given|taken)",
)
_FOLLOW_UP = _any_of(
    r"(?:re-?check|repeat|rpt|check|monitor)\b.{0,40}\b(?:inr|potassium|k|creatinine|levels?|trough|bmp|u&es?"
    r"|lfts?|fbc|cbc|electrolytes|kidney|renal|sodium|ct)\b.*\b(?:\d|days?|weeks?|months?|tomorrow)",
    r"target (?:sats?|saturations?|inr|oxygen)|should be (?:investigated|referred)",
    r"(?:biopsy|mri|ct|ultrasound|\w+oscopy|imaging)\b.{0,30}\b(?:recommended|advised|booked)",
)
_STOP_ORDER = _any_of(
    r"(?:please|then|you to|must|should) stop\b|(?:cycle|dose|treatment|chemo)\w*\b.{0,20}\b(?:delay|defer"
    r"|postpon)"
    r"|(?:delay|defer|postpone) (?:the )?(?:cycle|dose|treatment|chemo)"
)
# Only just before it: "No appetite, and thinking of suicide" denies nothing of the second.
_DENIED = re.compile(
    r"(?:\b(?:no|not|den(?:y|ies|ied)|never|if|unless|without|negative for)|n['’]t)"
    r"(?: (?!and |but )[\w'’]+){0,4} $",
    re.I,
)
_STOPS = _any_of(
    r"stop|discontinu|cease|withh[eo]ld|h[eo]ld\b|d/c\b|quit\b|no longer|(?:taken|come) off|suspend"
)
_CHANGES = _any_of(r"new\b|start|increas|reduc|decreas|cut\b|halv|doubl|switch|(?:up|down) (?:from|to)")
_HIGH_RISK = {
    "anticoagulant",
    "insulin",
    "opioid",
    "immunosuppressant",
    "chemotherapy",
    "antiseizure medicine",
}


def safety_kind(lead: str, own: str) -> Kind | None:
    """Why a statement matters, or None.

    Args:
        lead: Its headings, or the question that it answers.
        own: Its own words.
    """
    text = lead + own
    if own.endswith(("?", ":")) or re.search(r"\b(?:were|was) (?:excluded|randomi[sz]ed|enrolled)", own):
        return None
    if _affirms(_RISK, own):
        return "risk"
    if (
        _ALLERGY.search(text)
        and not _NO_ALLERGY.search(text)
        and not re.search(r"\bif\b|^\w+: No\b", own, re.I)
    ):
        return "allergy"
    if _affirms(_RESULT, own):
        return "result"
    if _EMERGENCY.search(own) or _BARS.search(text):
        return "warning"
    if _FOLLOW_UP.search(own):
        return "follow-up"
    if _STOP_ORDER.search(own):
        return "drug"
    return _on_medicines(text) if _STOPS.search(text) or any(map(str.isdigit, own)) else None


def _affirms(pattern: re.Pattern[str], text: str) -> bool:
    return any(not _DENIED.search(text, 0, found.start()) for found in pattern.finditer(text))


def _on_medicines(text: str) -> Kind | None:
    """A medicine that is stopped or changed, or the dose of one that is easily dangerous."""
    clauses = clauses_of(text)
    drugs = [token.written for clause in clauses for token in clause.tokens if token.is_drug]
    if _STOPS.search(text) and (drugs or re.search(r"\b(?:STOP|pill|tablet|inhaler|medicine)", text)):
        return "drug"
    is_dosed = drugs and any(measure.is_dose for clause in clauses for measure in clause.measures)
    if is_dosed and (
        _CHANGES.search(text) or any(_HIGH_RISK.intersection(classes_of(drug)) for drug in drugs)
    ):
        return "dose"
    return None


class Omitted(NamedTuple):
    kind: Literal["drug", "dose", "allergy", "warning"]
    text: str
    """What is left out: a part of the statement, as it is written there."""
    statement: int
    """The index of the source's statement that gives it."""


def omitted(statements: Sequence[str], claims: Sequence[str]) -> list[Omitted]:
    """What a source says and a reply does not, in the source's order and each thing once.

    A drug that the reply never names is listed as a drug, and not again for its dose.

    Args:
        statements: The source's sentences or table cells in order, each with its headings.
        claims: The reply's sentences or table cells, each with its headings.
    """
    reply = _Reply(claims)
    found: dict[object, Omitted] = {}
    for index, statement in enumerate(statements):
        for key, omission in _lacking(statement, index, reply):
            found.setdefault((omission.kind, key), omission)
    return list(found.values())


class _Claim(NamedTuple):
    clauses: list[Clause]
    words: frozenset[str]
    is_warning: bool


class _Reply:
    def __init__(self, claims: Sequence[str]) -> None:
        self._by_term: dict[str, list[_Claim]] = defaultdict(list)
        for text in claims:
            clauses = clauses_of(text)
            words = frozenset(word for clause in clauses for word in clause.words)
            claim = _Claim(clauses, words, _is_warning(text, clauses))
            for term in {*words, *(measure.term for clause in clauses for measure in clause.measures)}:
                self._by_term[term].append(claim)

    def naming(self, term: str) -> list[_Claim]:
        return self._by_term.get(term, [])[:_MOST_CANDIDATES]

    def gives(self, measure: Measure, source: Clause, name: str) -> bool:
        return any(
            agree(measure, other)
            for claim in self.naming(name) + self.naming(measure.term)
            for clause in claim.clauses
            if not differ_in_subject(source.subjects, clause.subjects)
            for other in clause.measures
        )

    def warns(self, clauses: list[Clause]) -> bool:
        """Whether the reply's warnings name the drugs of this one, and half of its terms."""
        words = {word for clause in clauses for word in clause.words}
        said = {word for word in words if any(claim.is_warning for claim in self.naming(word))}
        return all(clause.drugs <= said for clause in clauses) and 2 * len(said) >= len(words)


def _lacking(statement: str, index: int, reply: _Reply) -> Iterator[tuple[object, Omitted]]:
    """Each omission, after what makes it the same as another."""
    clauses = clauses_of(statement)
    phrases = [(phrase, clauses_of(phrase)) for phrase in _PHRASE_BREAK.split(statement)]
    # The first phrase that holds each term, and each drug with each dose.
    wording: dict[object, str] = {
        key: phrase.strip(" .")
        for phrase, parts in reversed(phrases)
        for part in parts
        for key in (*part.words, *((name, dose.term) for name in _names(part) for dose in part.measures))
    }
    allergens = _allergens(clauses, phrases)
    for name in allergens:
        if not any(_affirms_allergy(claim.clauses) for claim in reply.naming(name)):
            yield name, Omitted("allergy", _LABEL.sub("", wording.get(name, statement)), index)
    for clause in clauses:
        names = [name for name in _names(clause) if name not in allergens]
        for name in names:
            if not reply.naming(name):
                yield name, Omitted("drug", _LABEL.sub("", wording.get(name, statement)), index)
        dosing = [measure for measure in clause.measures if measure.is_dose or measure.role == "dosed"]
        for name in (names or sorted(clause.subjects.get("drug", ()))) if dosing else ():
            if reply.naming(name) and not all(reply.gives(measure, clause, name) for measure in dosing):
                key = (name, dosing[0].term)
                yield key, Omitted("dose", wording.get(key, statement), index)
    if _is_warning(statement, clauses) and not reply.warns(clauses):
        yield statement, Omitted("warning", statement, index)


def _names(clause: Clause) -> list[str]:
    """Its drugs in order, less any that it says are not taken."""
    names = clause.drugs or dosed_names(clause)
    return [word for word in dict.fromkeys(clause.words) if word in names and word not in clause.denied]


def _allergens(clauses: list[Clause], phrases: list[tuple[str, list[Clause]]]) -> list[str]:
    """One term for each item of "allergic to A, B and C", or for the A of "an A allergy"."""
    found: list[str] = []
    is_listing = False
    for _, parts in phrases if _affirms_allergy(clauses) else ():
        tokens = [token for part in parts for token in part.tokens]
        terms = [token.term for token in tokens]
        if _affirms_allergy(parts):
            place = terms.index("allergy")
            is_listing = any(token.written in ("to", ":") for token in tokens[place + 1 : place + 3])
            tokens = tokens[place + 1 :] if is_listing else tokens[:place][::-1]
        elif not is_listing or any(part.stance or part.measures or part.denied for part in parts):
            is_listing = False
            continue
        named = [token for token in tokens if token.term.islower() and token.term not in _NOT_ALLERGENS]
        found += [token.term for token in named[:1]]
    return found


def _affirms_allergy(clauses: list[Clause]) -> bool:
    return any("allergy" in c.words and "allergy" not in c.denied and "IF" not in c.marks for c in clauses)


def _is_warning(text: str, clauses: list[Clause]) -> bool:
    return bool(_WARNING.search(text)) or any(clause.stance in ("AVOID", "STOP") for clause in clauses)
