"""The view of one assessment, as a part of a page or as a whole file."""

from collections.abc import Sequence

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.source import Source
from asktwice.prose.thinking import thinking_spans
from asktwice.view.banner import banner, steps_decide
from asktwice.view.findings import claim_findings, step_findings
from asktwice.view.html import inline_assets, templates
from asktwice.view.reply import reply_html


def assessment_view(
    assessment: Assessment,
    sources: Sequence[Source] = (),
    history: Sequence[Message] = (),
    *,
    withheld: bool = False,
    for_expert: bool = False,
) -> str:
    """HTML for a page that has `view.css` and `view.js`.

    `sources` and `history` are what the reply was given or checked against. `withheld` says that a reply
    exists and was taken out. `for_expert` puts the question first, and gives no advice to ask an expert.
    """
    claims, steps = claim_findings(assessment), step_findings(assessment)
    findings, other_steps = (steps, []) if steps and steps_decide(assessment) else (claims, steps)
    # Claims that no check looked at are neither a pass nor a failure. Only an expert needs them, to mark.
    if not (for_expert or any(each.status != "unchecked" or each.reasons for each in findings)):
        findings = []
    reply = assessment.reply or ""
    view = templates("asktwice.view").get_template("assessment.html")
    return view.render(
        found=assessment,
        has_question=bool(assessment.question),
        banner=banner(assessment, findings, withheld, for_expert),
        reply=reply_html(reply, findings),
        thinking=[reply[start:end] for start, end in thinking_spans(reply)],
        chosen=[] if assessment.kind == "open" or not assessment.answer else assessment.answer.split(","),
        findings=findings,
        # An expert marks claims, even where the steps are what was checked.
        other_claims=claims if for_expert and findings is steps else [],
        other_steps=other_steps,
        sources=sources,
        history=history,
        withheld=withheld,
        for_expert=for_expert,
    )


def assessment_page(assessment: Assessment, sources: Sequence[Source] = ()) -> str:
    """One HTML file that shows `assessment` and the `sources` that it was checked against, offline."""
    page = templates("asktwice.view").get_template("page.html")
    return page.render(view=assessment_view(assessment, sources), **inline_assets())
