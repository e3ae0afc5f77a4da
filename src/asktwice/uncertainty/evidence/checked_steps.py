"""The steps with all that has been found out about them so far."""

from asktwice.core.assessment import Step
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.plan import planned_question, steps
from asktwice.uncertainty.evidence.step_guards import distrust_in_agreement, distrust_in_blind_answers
from asktwice.uncertainty.evidence.verify import (
    answered_twice,
    blind_answer,
    cove_verdict,
    informed_answer,
    mean_entailment,
    step_verdict,
    two_phase_verdict,
)

_VERDICTS = {"two-phase": two_phase_verdict, "cove": cove_verdict, "step": step_verdict}
_GUARDS = {"two-phase": distrust_in_agreement, "cove": distrust_in_blind_answers}


def checked_steps(evidence: Evidence) -> list[Step]:
    found = evidence.found(steps) or evidence.earlier.steps
    return [_checked(evidence, place, step) for place, step in enumerate(found)]


def _checked(evidence: Evidence, place: int, step: Step) -> Step:
    blind, answers = evidence.found(blind_answer, place), evidence.found(answered_twice, place)
    verdicts = step.verdicts | {
        check: verdict for check, gather in _VERDICTS.items() if (verdict := evidence.found(gather, place))
    }
    note = answers.note if answers else None
    for check, guard in _GUARDS.items():
        distrust = next((each for each in evidence.found(guard) or () if each.place == place), None)
        if distrust and verdicts.get(check) == "consistent":
            verdicts[check] = "unconfirmed"
            note = note or ": ".join(filter(None, [distrust.reason, distrust.detail]))
    new = {
        "question": evidence.found(planned_question, place),
        "blind_answer": blind and blind.text,
        "citations": blind and blind.citations,
        "informed_answer": evidence.found(informed_answer, place),
        "entailment": evidence.found(mean_entailment, place),
        "verdicts": verdicts,
        "note": note,
    }
    return step.model_copy(update={field: value for field, value in new.items() if value is not None})
