"""Whether one clause denies what another affirms, or stops what it continues."""

from collections.abc import Set

from asktwice.rules.clauses import Clause, differ_in_subject, required_terms
from asktwice.rules.rivals import SUBJECTS, rivals_of

# "Do not stop it suddenly" agrees with "stop it gradually".
_MANNERS = {"sudden", "abrupt", "gradual", "slower"}
_ADVICE = {"USE": "to use", "AVOID": "to avoid", "STOP": "to stop", "CONTINUE": "to continue"}


def opposes(negative: Clause, positive: Clause, context: Set[str], *, is_answer: bool = False) -> bool:
    """`context` is all that the positive clause is about. An answer may leave out what its question said."""
    if not (negative.is_negative and negative.is_plain and positive.is_plain) or positive.is_negative:
        return False
    if differ_in_subject(negative.subjects, positive.subjects) or _differ_in_time(negative, positive):
        return False
    required = {*required_terms(negative), *negative.conditions}
    missing = required - {*required_terms(positive), *positive.conditions, *context}
    if any(rivals_of(term).keys() & positive.words for term in missing):
        return False  # "Does not raise it" agrees with "lowers it".
    if _stops_what_is_continued(negative, positive):
        return True
    if positive.conditions - required:
        return False
    if negative.denied[:1] == ["need"] and any(t.written in ("should", "must") for t in positive.tokens):
        missing.discard("need")
    elif not _speaks_of_it(negative, positive, required, is_answer):
        return False
    if is_answer and {*required_terms(positive)} <= required:
        return True
    if any(term in SUBJECTS or term in negative.drugs or term[0] in "+-" for term in missing):
        return False
    return len(missing) <= len(required) // 4


def _differ_in_time(negative: Clause, positive: Clause) -> bool:
    """What was stopped was once taken, and what is barred for a time is allowed after it."""
    if negative.stance == "STOP" and "PAST" in positive.marks:
        return True
    return "after" in positive.words and any(measure.role == "for" for measure in negative.measures)


def _speaks_of_it(negative: Clause, positive: Clause, required: set[str], is_answer: bool) -> bool:
    """Whether the positive clause has the term that is denied, or advises what is advised against."""
    if negative.denied:
        return negative.denied[0] in positive.words
    if not positive.stance:
        return bool(required) and required == {*positive.words}
    if not positive.words:
        return True
    if not required:
        return is_answer
    return not required.isdisjoint(positive.near | positive.subjects.get("drug", set()))


def _stops_what_is_continued(negative: Clause, positive: Clause) -> bool:
    return (
        negative.stance == "STOP"
        and positive.stance in ("CONTINUE", "USE")
        and negative.conditions == positive.conditions
        and not negative.subjects.get("drug", frozenset()).isdisjoint(positive.subjects.get("drug", ()))
        and not _MANNERS & ({*negative.words} ^ {*positive.words})
        and not {"before", "after"} & {*negative.words, *positive.words}
        and not any(measure.kind == "time" for measure in negative.measures)
    )


def opposition(first: Clause, second: Clause) -> str:
    """Why two clauses that oppose each other do, as a clause."""
    negative = first if first.is_negative else second
    if negative.denied:
        words = " ".join(dict.fromkeys(negative.written(term) for term in negative.denied[:4]))
        return f'one denies what the other affirms: "{words}"'
    ours, theirs = (_ADVICE[clause.stance or "USE"] for clause in (first, second))
    return f"the advice differs: {ours} and {theirs}"
