"""What the words round a number say of it: that it is a limit, a daily total, an age or a first dose."""

from asktwice.rules.measures import DAY, Measure
from asktwice.rules.tokens import Token

_LIMITS = {"MAX": -1, "MIN": 1}
_AGE_WORDS = ("age", "aged", "ages", "older", "younger")
_PEOPLE = ("child", "adult", "infant", "women", "men")


def qualified_measures(tokens: list[Token]) -> tuple[list[Measure], list[Token]]:
    """The measures of a clause, and its tokens less any "not" that only turns a limit round."""
    places = [place for place, token in enumerate(tokens) if token.measure]
    if not places:
        return [], tokens
    marks = {token.term for token in tokens}
    negator = next(
        (place for place, token in enumerate(tokens) if token.term in ("NOT", "AVOID")), len(tokens)
    )
    measures, spent, start = [], None, 0
    for place in places:
        measure = tokens[place].measure
        assert measure
        before = tokens[start:place]
        after = tokens[place + 1 : place + 3]
        if measure.kind != "interval" or measure.basis == "":
            measure = _qualified(measure, before, after, marks)
            start = place + 1
        if (
            measure.bound > 0
            and negator < place
            and (measure.is_dose or measure.kind in ("time", "interval", ""))
        ):
            measure, spent = measure._replace(bound=-1), negator
        measures.append(measure)
    if spent is not None:
        tokens = [token for place, token in enumerate(tokens) if place != spent and token.term != "USE"]
    return _with_frequencies(measures, marks), tokens


def _qualified(measure: Measure, before: list[Token], after: list[Token], marks: set[str]) -> Measure:
    previous = before[-1] if before else Token("")
    following = after[0] if after else Token("")
    limits = [_LIMITS[token.term] for token in before if token.term in _LIMITS]
    if following.term in _LIMITS and len(after) == 1:
        limits.append(_LIMITS[following.term])
    is_aged = any(token.written in _AGE_WORDS for token in before[-3:]) or (
        previous.term in _PEOPLE and measure.bound
    )
    if is_aged and measure.kind in ("", "time") and not measure.per:
        size = 1 if measure.kind else 360 * DAY
        measure = measure._replace(kind="age", low=measure.low * size, high=measure.high * size)
    if previous.written == "over" and measure.kind != "time":
        limits.append(1)
    role = measure.role
    if measure.is_dose:
        role = "later" if "LATER" in marks else "first" if "FIRST" in marks else ""
        basis = (
            "dose" if "EACH" in marks and following.term == "EACH" else "total" if "TOTAL" in marks else ""
        )
        measure = measure._replace(basis=measure.basis or basis)
    elif measure.kind == "time" and not role:
        role = "for" if previous.written in ("for", "x") or following.written == "course" else ""
    elif not measure.kind:
        role = following.term if following.term.islower() else ""
    return measure._replace(
        bound=measure.bound or (limits[-1] if limits else 0),
        role=role,
        label=next((token.term for token in reversed(before) if token.term.islower()), ""),
        is_rough=measure.is_rough or previous.term == "ROUGH",
    )


def _with_frequencies(measures: list[Measure], marks: set[str]) -> list[Measure]:
    """Joins each dose to the frequency that follows it, or else to the clause's first."""
    intervals = [measure for measure in measures if measure.kind == "interval"]
    is_daily = any(
        m.every == (DAY, DAY) or (m.kind == "interval" and m.basis and m.low == DAY) for m in measures
    )
    dropped = [m for m in intervals if m.role == "divided" and not is_daily]
    times_of_day = [m for m in intervals if m.role == "time of day"]
    if times_of_day and (len(times_of_day) < len(intervals) or {"morning", "night"} <= marks):
        dropped += times_of_day
    measures = [measure for measure in measures if measure not in dropped]
    intervals = [measure for measure in intervals if measure not in dropped]
    is_divided = "TOTAL" in marks or any(not interval.basis for interval in intervals)
    joined: list[Measure] = []
    interval = intervals[0] if intervals else None
    has_dose = any(measure.is_dose for measure in measures)
    for measure in reversed(measures):
        if measure.kind == "interval":
            interval = measure
            if measure.basis and (is_divided or any(other.bound for other in measures if other.is_dose)):
                measure = measure._replace(basis="total")
            measure = measure._replace(role="dosed" if has_dose else "")
        elif measure.is_dose and interval and not measure.every:
            measure = measure._replace(
                every=(interval.low, interval.high),
                basis=measure.basis or ("total" if interval.basis else ""),
                shown=f"{measure.shown} {interval.shown}",
            )
        elif measure.is_dose and measure.every and measure.every[0] >= DAY:
            joined.append(Measure("interval", *measure.every, measure.shown, basis="total", role="dosed"))
        joined.append(measure)
    return joined[::-1]
