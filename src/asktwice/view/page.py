"""The view of one assessment, with its decision in plain words. An accepted answer is never called safe."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files
from typing import Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from asktwice.core.assessment import OPENING_QUOTE, OPTIONS_ONLY, Assessment
from asktwice.core.source import Source
from asktwice.prose.wrapping import thinking_spans
from asktwice.view.findings import Finding, Quote, claim_findings, step_findings
from asktwice.view.marking import claim_html, in_written_order, place_of, reply_html, sources_html

_NO_PROOF = "This does not prove the answer: a model can make the same mistake twice."
_FLAG = re.compile(r" \(--[\w-]+\)")


class Verdict(NamedTuple):
    tone: Literal["accept", "review", "unchecked"]
    title: str
    lines: list[str]
    details: list[str]
    """Errors and methods' names, which mean something only to whoever runs the checks."""


def assessment_view(
    assessment: Assessment,
    sources: Sequence[Source] = (),
    turns: Sequence[tuple[str, str]] = (),
    asked: str | None = None,
    *,
    withheld: bool = False,
    for_expert: bool = False,
    unfinished: bool = False,
) -> str:
    """HTML for a page that has `view.css` and `view.js`.

    `sources` and `turns`, each a role and its text, are what the model was given, and `asked` is the question
    apart from any passages in it. `withheld` says that a reply exists and was taken out. `for_expert` puts
    the question first, and gives no advice to ask an expert. An `unfinished` check has no verdict yet.
    """
    claims, steps = claim_findings(assessment), step_findings(assessment)
    findings, other_steps = (steps, []) if steps and _steps_decide(assessment) else (claims, steps)
    # Claims that no check looked at are neither a pass nor a failure. Only an expert needs them, to mark.
    if not (for_expert or any(each.status != "unchecked" or each.reasons for each in findings)):
        findings = []
    omissions = [(f"left-out-{place}", each) for place, each in enumerate(assessment.omissions or ())]
    quotes = [(str(finding.key), quote) for finding in findings for quote in finding.quotes]
    quotes += [(key, Quote.of(omission.evidence)) for key, omission in omissions]
    reply = assessment.reply or ""
    view = templates("asktwice.view").get_template("assessment.html")
    return view.render(
        found=assessment,
        question=assessment.question if asked is None else asked,
        verdict=None if unfinished else _verdict(assessment, findings, withheld, for_expert),
        tally=_tally(assessment, findings),
        reply=reply_html(reply, findings),
        quoted=partial(claim_html, reply=reply),
        thinking=[reply[start:end] for start, end in thinking_spans(reply)],
        chosen=[] if assessment.kind == "open" or not assessment.answer else assessment.answer.split(","),
        findings=findings,
        omissions=omissions,
        # An expert marks claims, even where the steps are what was checked.
        other_claims=claims if for_expert and findings is steps else [],
        other_steps=other_steps,
        sources=list(zip(sources, sources_html(sources, quotes), strict=True)),
        has_line={key for key, quote in quotes if place_of(quote, sources)},
        turns=turns,
        withheld=withheld,
        for_expert=for_expert,
    )


def assessment_page(assessment: Assessment, sources: Sequence[Source] = ()) -> str:
    """One HTML file that shows `assessment` and the `sources` that it was checked against, offline."""
    page = templates("asktwice.view").get_template("page.html")
    return page.render(view=assessment_view(assessment, sources), **inline_assets())


def _steps_decide(assessment: Assessment) -> bool:
    """Beside claims, steps are often only reported. Their doubts would then be a false alarm."""
    has_checked_claims = any(claim.status != "unchecked" for claim in assessment.claims)
    return not has_checked_claims and OPTIONS_ONLY not in assessment.notes


def _verdict(
    assessment: Assessment, findings: Sequence[Finding], withheld: bool, for_expert: bool
) -> Verdict:
    """`findings` are the claims or the steps, whichever the decision rests on."""
    doubts = [each for each in findings if each.state == "doubted"]
    checked = [each for each in findings if each.state != "unchecked"]
    lines, details = _reasons(assessment, doubts)
    if assessment.decision == "accept":
        title = "Passed, with a doubt" if doubts else _accept_title(assessment, checked)
        notes = [_FLAG.sub("", note) for note in assessment.notes]
        return Verdict("accept", title, lines + (notes or [_NO_PROOF]), details)
    was_checked = assessment.checked or bool(checked)
    if assessment.error:
        lines.insert(0, _outage(withheld or bool(assessment.reply or assessment.answer), was_checked))
    if not was_checked:
        return Verdict("unchecked", "Nothing was checked", lines, details)
    if assessment.error and not doubts:
        return Verdict("unchecked", "The check did not finish", lines, details)
    advice = "Withheld: ask an expert" if withheld else "Ask an expert before using this answer"
    return Verdict("review", "Sent to review" if for_expert else advice, lines, details + assessment.notes)


def _accept_title(assessment: Assessment, checked: Sequence[Finding]) -> str:
    statuses = {each.status for each in checked}
    if statuses == {"no-fact"}:
        return "It states no fact to check"
    if statuses - {"no-fact"} == {"supported"}:
        return "Found in the sources"
    if checked:
        return "No inconsistency found"
    return "The chosen answer passed its check" if OPTIONS_ONLY in assessment.notes else "Passed its checks"


def _reasons(assessment: Assessment, doubts: Sequence[Finding]) -> tuple[list[str], list[str]]:
    """The plain and the technical ones, less those that the verdict's own lists repeat."""
    listed = [each.text for each in (*doubts, *(assessment.omissions or ()))]
    listed += [assessment.claims[each.key].text for each in doubts if each.key < len(assessment.claims)]
    plain, details = [], [assessment.error] if assessment.error else []
    for reason in assessment.reasons:
        quoted = reason.partition(OPENING_QUOTE)[2][:20].partition("”")[0]
        is_technical = not quoted and not assessment.scores.keys().isdisjoint(re.findall(r"[\w-]+", reason))
        if assessment.error and (assessment.error in reason or "call failed" in reason):
            continue
        if assessment.unread and not quoted and "of the sources could not be read" in reason:
            continue
        if is_technical and (doubts or assessment.error):
            details.append(reason)
        elif not (quoted and any(quoted in text for text in listed)):
            plain.append(reason)
    return plain, details


def _tally(assessment: Assessment, findings: Sequence[Finding]) -> str:
    """What the claims were held against, and how they came out."""
    facts = [each for each in findings if each.state != "no-fact"]
    if all(each.state == "unchecked" for each in facts):
        return ""
    counts = {
        "supported": sum(each.status == "supported" for each in facts),
        "in doubt": sum(each.state == "doubted" for each in facts),
        "not checked": sum(each.state == "unchecked" for each in facts),
    }
    listed = ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "none in doubt"
    claims = f"{len(facts)} claim{'s' * (len(facts) != 1)}"
    if not assessment.grounded:
        return f"Checked against no source. {claims}: {listed}."
    # Rounded down, so that one fault among hundreds never reads as 100%.
    share = assessment.faithfulness
    faithfulness = "" if share is None else f" Faithfulness {int(100 * share + 1e-9)}%."
    return f"Checked against the sources. {claims}: {listed}.{faithfulness}"


def _outage(has_reply: bool, was_checked: bool) -> str:
    if not has_reply:
        return "The model did not respond, so there is no answer."
    if was_checked:
        return "The model stopped responding before it had checked the whole answer."
    return "The model did not respond. That says nothing for or against this answer."


def _sentence(text: str) -> str:
    """Only a plain first word is capitalized, so that "eGFR" and "mg/kg" keep their case."""
    text = text[0].upper() + text[1:] if re.match(r"[a-z][a-z-]*\b(?!/)", text) else text
    return text if text.endswith((".", "?", "!", "”")) else f"{text}."


@cache
def templates(package: str) -> Environment:
    """For the files in that package's `templates` folder. They escape all text."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        auto_reload=False,
        finalize=lambda value: in_written_order(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sentence"] = _sentence
    return environment


def asset(package: str, name: str) -> str:
    return (files(package) / "templates" / name).read_text("utf-8")


def inline_assets(script: str = "", style: str = "") -> dict[str, Markup]:
    """The view's script and style with those given, and a content policy that allows nothing else."""
    script = asset("asktwice.view", "view.js") + script
    style = asset("asktwice.view", "view.css") + style
    policy = (
        f"default-src 'none'; img-src data:; script-src '{_hash(script)}'; style-src '{_hash(style)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    return {"script": Markup(script), "style": Markup(style), "policy": Markup(policy)}


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
