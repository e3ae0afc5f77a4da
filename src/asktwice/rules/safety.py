"""What a text must not leave out: the statements that matter for a patient's safety."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from asktwice.rules.clauses import Clause, clauses_of, differ_in_subject, dosed_names, measures_in, words_in
from asktwice.rules.drugs import classes_of
from asktwice.rules.measures import agree

Kind = Literal["drug", "dose", "allergy", "warning", "risk", "result", "follow-up"]


def _any_of(*forms: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(forms)})", re.I)


_ALLERGY = _any_of(
    r"allerg(?:y|ies|ic)\b|anaphyla|(?<![^.:] )(?:all|adrs?):|intoleran(?:t|ces?:)",
    r"(?:had|caused) an? (?:\w+ )?reaction\b|reaction to\b|dystonic",
)
_NO_ALLERGY = _any_of(
    r"nkd?a\b|no (?:\w+ ){0,3}(?:allerg|reaction)|(?:allergies|all|adrs?): ?(?:none|nil|no\b)|not allergic"
    r"|(?:may|might|could) be allergic|allergic rhinitis|seasonal allerg"
)
_IF_OR_NO = re.compile(r"\bif\b|^\w+: No\b", re.I)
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
    r"(?:suspicious|concerning|worrying|worrisome) for|(?:new|acute) (?:\w+ )?(?:mass|embol|ha?emorrhage)",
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
    r"(?:please|then|you to|must|should) stop\b",
    r"(?:cycle|dose|treatment|chemo)\w*\b.{0,20}\b(?:delay|defer|postpon)",
    r"(?:delay|defer|postpone) (?:the )?(?:cycle|dose|treatment|chemo)",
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
    if _ALLERGY.search(text) and not (_NO_ALLERGY.search(text) or _IF_OR_NO.search(own)):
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
    is_dosed = drugs and any(measure.is_dose for measure in measures_in(clauses))
    is_risky = _CHANGES.search(text) or any(_HIGH_RISK.intersection(classes_of(drug)) for drug in drugs)
    return "dose" if is_dosed and is_risky else None


_MOST_CANDIDATES = 200  # claims that are searched for one thing
_PHRASE_BREAK = re.compile(r"[,;.]\s+(?!\d)|\s(?:and|but)\s(?!\d|a half)|\n")
_WARNING = re.compile(
    r"\b(?:warnings?|caution|beware|watch (?:out )?for|seek\b.{0,30}\b(?:help|care|attention|advice)"
    r"|(?:call|contact|tell|see|return|come back|go (?:back |straight )?to|get)\b.{0,60}"
    r"\b(?:if|immediately|urgent\w*|at once|right away|emergency|911|999|112))\b"
    r"|(?:^|[:,;] |please |and )(?:do not|don['’]t|never|no driving)\b|\b(?:must|should) ?n(?:['’o]t|ever)\b",
    re.IGNORECASE,
)
_NOT_ALLERGENS = frozenset(clauses_of("allergy known reported history severe mild documented")[0].words)


def omitted(statements: Sequence[str], claims: Sequence[str]) -> Iterator[Kind]:
    """The kinds of thing that the statements give and the claims do not: drug, dose, allergy or warning.

    Both are sentences or table cells, with their headings.
    """
    naming: dict[str, list[list[Clause]]] = defaultdict(list)
    allergens: set[str] = set()
    warned: set[str] = set()
    for claim in claims:
        clauses = clauses_of(claim)
        words = words_in(clauses)
        allergens |= words if _affirms_allergy(clauses) else set()
        warned |= words if _is_warning(claim, clauses) else set()
        for term in {*words, *(measure.term for measure in measures_in(clauses))}:
            naming[term].append(clauses)
    for statement in statements:
        clauses, ours = clauses_of(statement), _allergens(statement)
        if set(ours) - allergens:
            yield "allergy"
        for clause in clauses:
            given = {*clause.words} - {*clause.denied, *ours}
            names = given.intersection(clause.drugs or dosed_names(clause))
            if not all(naming[name] for name in names):
                yield "drug"
            if not all(_is_dosed_alike(clause, name, naming) for name in names or clause.about):
                yield "dose"
        if _is_warning(statement, clauses):
            # The claims' warnings must name its drugs, and half of its terms.
            words = words_in(clauses)
            if any(clause.drugs - warned for clause in clauses) or 2 * len(words & warned) < len(words):
                yield "warning"


def _is_dosed_alike(source: Clause, name: str, naming: dict[str, list[list[Clause]]]) -> bool:
    """A drug that is never named lacks no dose."""
    return not naming[name] or all(
        any(
            agree(measure, other)
            for claim in naming[name][:_MOST_CANDIDATES] + naming[measure.term][:_MOST_CANDIDATES]
            for clause in claim
            if not differ_in_subject(source.subjects, clause.subjects)
            for other in clause.measures
        )
        for measure in source.measures
        if measure.is_dose or measure.role == "dosed"
    )


def _allergens(statement: str) -> list[str]:
    """One term for each item of "allergic to A, B and C", or for the A of "an A allergy"."""
    found: list[str] = []
    is_listing = False
    for phrase in _PHRASE_BREAK.split(statement) if _affirms_allergy(clauses_of(statement)) else ():
        parts = clauses_of(phrase)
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
