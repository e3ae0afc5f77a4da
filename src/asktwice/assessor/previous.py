"""Whether an earlier assessment may stand in for evidence on a question."""

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.uncertainty.evidence import Evidence


def refuse_mismatch(evidence: Evidence) -> None:
    """Its reply, scores and decision would otherwise pass for this question's."""
    earlier, question = evidence.earlier, evidence.question
    if earlier == Assessment():
        return
    if earlier.question is None:
        raise InputError("`previous` holds no question, so it cannot be matched to this one. Leave it out.")
    supplied = earlier.reply if earlier.supplied_reply or question.reply is not None else None
    same = {
        "question": earlier.question == question.text,
        "set of options": (earlier.kind, earlier.options) == (question.kind, question.options),
        "context or history": earlier.case_hash in (None, evidence.case_hash),
        "reply": earlier.reply is None
        or (supplied == question.reply and (supplied is None or earlier.cut_off >= question.cut_off)),
    }
    for part, matches in same.items():
        if not matches:
            raise InputError(f"`previous` is the assessment of another {part}. Leave it out.")
