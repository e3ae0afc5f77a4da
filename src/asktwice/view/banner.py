"""The decision in plain words. An accepted answer is never called correct or safe."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from asktwice.core.assessment import OPENING_QUOTE, OPTIONS_ONLY, Assessment
from asktwice.view.findings import Finding

_NO_PROOF = "This does not prove the answer: a model can make the same mistake twice."


class Banner(NamedTuple):
    tone: Literal["accept", "review", "unchecked"]
    title: str
    worst: Finding | None
    lines: list[str]
    details: list[str]
    """Errors and methods' names, which mean something only to whoever runs the checks."""


def steps_decide(assessment: Assessment) -> bool:
    """Beside claims, steps are often only reported. Their doubts would then be a false alarm."""
    has_checked_claims = any(claim.status != "unchecked" for claim in assessment.claims)
    return not has_checked_claims and OPTIONS_ONLY not in assessment.notes


def banner(assessment: Assessment, findings: Sequence[Finding], withheld: bool, for_expert: bool) -> Banner:
    """`findings` are the claims or the steps, whichever the decision rests on."""
    doubted = [each for each in findings if each.state == "doubted"]
    checked = [each for each in findings if each.state != "unchecked"]
    worst = max(doubted, key=lambda each: each.gravity, default=None)
    lines, details = _reasons(assessment, worst)
    if checked and (doubted or len(checked) < len(findings)):
        lines.insert(0, _tally(len(doubted), len(findings) - len(checked), len(findings)))

    if assessment.decision == "accept":
        title = "Passed, with a doubt" if worst else _accept_title(assessment, checked)
        lines += assessment.notes or [_NO_PROOF]
        return Banner("accept", title, worst, lines, details)
    was_checked = assessment.checked or bool(checked)
    if assessment.error:
        lines.insert(0, _outage(withheld or bool(assessment.reply or assessment.answer), was_checked))
    if not was_checked:
        return Banner("unchecked", "Nothing was checked", None, lines, details)
    if assessment.error and not worst:
        return Banner("unchecked", "The check did not finish", None, lines, details)
    advice = "Withheld: ask an expert" if withheld else "Ask an expert before using this answer"
    return Banner("review", "Sent to review" if for_expert else advice, worst, lines, details)


def _accept_title(assessment: Assessment, checked: Sequence[Finding]) -> str:
    if {each.status for each in checked} == {"supported"}:
        return "Found in the sources"
    if checked:
        return "No inconsistency found"
    return "The chosen answer passed its check" if OPTIONS_ONLY in assessment.notes else "Passed its checks"


def _reasons(assessment: Assessment, worst: Finding | None) -> tuple[list[str], list[str]]:
    plain, details = [], [assessment.error] if assessment.error else []
    for reason in assessment.reasons:
        quoted = reason.partition(OPENING_QUOTE)[2][:20].partition("”")[0]
        is_technical = not quoted and _names(reason, set(assessment.scores))
        if assessment.error and (assessment.error in reason or "call failed" in reason):
            continue
        if is_technical and (worst or assessment.error):
            details.append(reason)
        elif not (worst and quoted and quoted in worst.text):
            plain.append(reason)
    return plain, details


def _tally(doubted: int, unchecked: int, total: int) -> str:
    counts = {"in doubt": doubted, "not checked": unchecked}
    listed = " and ".join(f"{n} {'is' if n == 1 else 'are'} {what}" for what, n in counts.items() if n)
    return f"Of {total} claim{'s' * (total != 1)}, {listed}."


def _outage(has_reply: bool, was_checked: bool) -> str:
    if not has_reply:
        return "The model did not respond, so there is no answer."
    if was_checked:
        return "The model stopped responding before it had checked the whole answer."
    return "The model did not respond. That says nothing for or against this answer."


def _names(reason: str, methods: set[str]) -> bool:
    return not methods.isdisjoint(re.findall(r"[\w-]+", reason))
