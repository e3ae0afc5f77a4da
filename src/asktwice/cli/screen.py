"""How `ask` and `check` show an assessment: the verdict, the answer with its doubts marked, and why."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from asktwice.cli.drawing import plain, stdout
from asktwice.core.assessment import OPTIONS_ONLY, Assessment
from asktwice.prose.wrapping import shown_text, thinking_spans
from asktwice.view.findings import Finding, claim_findings, step_findings

if TYPE_CHECKING:
    from asktwice.calibration import Policy

_COLOURS = {"doubted": "red", "unchecked": "yellow", "passed": "green"}
_INDENT = "    "


def show(assessment: Assessment, policy: "Policy | None") -> None:
    claims = [each for each in claim_findings(assessment) if each.reasons or each.state != "unchecked"]
    steps = [] if claims or OPTIONS_ONLY in assessment.notes else step_findings(assessment)
    claims = [each for each in claims if each.status != "no-fact"]
    marked = [each for each in claims if each.state != "passed" or each.is_miscited] or steps
    first = assessment.original
    before = [shown_text(first.reply or "").strip(), *first.reasons] if first else []
    paragraphs = [
        _verdict(assessment, claims, steps),
        _answer(assessment, marked),
        *(_why(number, each) for number, each in enumerate(marked, start=1)),
        _listed("Before it was revised:", before),
        _omissions(assessment),
        _listed("Not read:", assessment.unread),
        _footing(assessment, policy),
    ]
    for number, lines in enumerate(filter(None, map(list, paragraphs))):
        if number:
            stdout.print()
        for line in lines:
            stdout.print(line)


def _verdict(assessment: Assessment, claims: list[Finding], steps: list[Finding]) -> Iterator[Text]:
    if assessment.decision == "review":
        outage = "" if assessment.checked else "Nothing could be checked. "
        yield plain(f"Decision: review. {outage}An expert should look at this answer.", "bold red")
    elif assessment.calibrated:
        yield plain("Decision: accept, within the policy's limit.", "bold")
    elif any(each.state == "doubted" for each in (*claims, *steps)):
        yield plain("Decision: accept, though a part of the answer is in doubt.", "bold yellow")
    else:
        checked = "choice passed its check" if OPTIONS_ONLY in assessment.notes else "checks raised no doubt"
        yield plain(f"Decision: accept. The {checked}.", "bold")
    for reason in assessment.reasons:
        yield plain(f"{reason[0].upper()}{reason[1:]}{'' if reason.endswith('.') else '.'}")
    if assessment.decision == "accept":
        yield from map(plain, assessment.notes)


def _answer(assessment: Assessment, marked: list[Finding]) -> Iterator[Text]:
    reply, answer, options = assessment.reply or "", assessment.answer, assessment.options or {}
    if answer is None and not (assessment.grounded and assessment.kind == "open"):
        yield plain("No answer could be read from this reply:", "bold")
    elif answer and assessment.kind != "open":
        chosen = "; ".join(options[letter] for letter in answer.split(",") if options)
        heading = f"Answer: {answer}{chosen and f'. {chosen}'}"
        if not shown_text(reply).strip().startswith(heading):
            yield plain(heading, "bold")
    # In brackets too, so that the marks survive a pipe and need no colour.
    marks = [(span, plain("[the model's thinking, not checked]", "dim")) for span in thinking_spans(reply)]
    for number, each in enumerate(marked, start=1):
        if each.place and each.state != "passed":
            style = f"bold {_COLOURS[each.state]}"
            words = [span for span in each.wrong_words if span != each.place]
            pointed = [(span, plain(f">>{reply[slice(*span)]}<<", f"{style} reverse")) for span in words]
            opening = plain(f"[{'!' if each.state == 'doubted' else '?'}{number}: ", style)
            inside = _spliced(reply, each.place, pointed, style)
            marks.append((each.place, opening + inside + plain("]", style)))
    if text := _spliced(reply, (0, len(reply.rstrip())), marks):
        yield text


def _spliced(
    text: str, place: tuple[int, int], marks: list[tuple[tuple[int, int], Text]], style: str = ""
) -> Text:
    """That place of `text`, with each mark that lies in it instead of the words that it covers."""
    spliced, (done, last) = Text(), place
    for (start, end), shown in sorted(marks, key=lambda mark: mark[0]):
        if done <= start < last:
            spliced += plain(text[done:start], style) + shown
            done = end
    return spliced + plain(text[done:last], style)


def _why(number: int, finding: Finding) -> Iterator[Text]:
    yield plain(f"{number}. {finding.title}: ", f"bold {_COLOURS[finding.state]}") + plain(finding.text)
    answers = {"Question": finding.question, "Blind answer": finding.blind_answer}
    lines = [*finding.reasons, *(f"{quote.source}: “{quote.text}”" for quote in finding.quotes)]
    if not any(finding.blind_answer and finding.blind_answer in reason for reason in finding.reasons):
        answers["Informed answer"] = finding.informed_answer
        lines += [f"{label}: {text}" for label, text in answers.items() if text]
    yield from _indented(lines)


def _omissions(assessment: Assessment) -> list[Text]:
    if assessment.omissions == []:
        return [plain("Nothing in the sources that matters for safety was found to be left out.")]
    lines = [f"{each.kind}: {each.text} ({each.evidence.source})" for each in assessment.omissions or ()]
    return _listed("In the sources, and left out of the reply:", lines)


def _listed(heading: str, lines: list[str]) -> list[Text]:
    return [plain(heading, "bold"), *_indented(lines)] if lines else []


def _footing(assessment: Assessment, policy: "Policy | None") -> Iterator[Text]:
    lines = [*assessment.notes] if assessment.decision == "review" else []
    if (risk := assessment.risk) is not None:
        chance = "under 1%" if risk < 0.01 else f"{risk:.0%}"
        kind = "Estimated" if assessment.calibrated else "Rough"
        lines.append(f"{kind} chance that the answer is wrong: {chance}.")
    if assessment.faithfulness is not None:
        facts = [claim.status for claim in assessment.claims if claim.status != "no-fact"]
        lines.append(f"The sources support {facts.count('supported')} of {len(facts)} claims with a fact.")
    scores = [f"{name} {'missing' if s is None else f'{s:.2f}'}" for name, s in assessment.scores.items()]
    lines.append(f"Scores (higher is worse): {', '.join(scores)}.")
    if policy is None or not assessment.calibrated:
        lines.append("Uncalibrated: no error rate is guaranteed, and a checker can be wrong.")
    elif policy.threshold is None:
        lines.append("Calibrated: no threshold met the error limit, so this policy accepts nothing.")
    else:
        lines.append(
            f"Calibrated: on questions like those it was fitted on, {policy.promise}, "
            f"at {100 * policy.confidence:g}% confidence."
        )
    yield from (plain(line, "dim") for line in lines)


def _indented(lines: list[str]) -> list[Text]:
    width = stdout.width - len(_INDENT)
    return [plain(_INDENT) + row for line in lines for row in plain(line).wrap(stdout, width)]
