"""What a question would cost, from its prompts' lengths and typical replies. No model is loaded."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import ceil

from asktwice.checkers.chat import MOST_CLAIMS
from asktwice.claims import cut_steps
from asktwice.core.assessment import Cost
from asktwice.core.chat import Message
from asktwice.core.setup import Setup
from asktwice.models.cache import CachedModel
from asktwice.models.names import is_server_name, is_small, shareable_name
from asktwice.uncertainty.evidence import Evidence, answer_request
from asktwice.uncertainty.reading.explanations import explanation_of

_CHARACTERS_A_TOKEN = 4
_TOKENS_A_TURN = 5
_STEPS = 3
_STEP_TOKENS = 25
_LINE_TOKENS = 12
# With brief prompts, claim-belief shares these calls with no other method.
_OF_BELIEF = ("plan", "blind", "step", "agree")
_BRIEF_TOKENS = 100
# Every method that needs one of these makes the very same calls.
_SHARED = {"reply", "samples", "grade"}


def estimate(evidence: Evidence, kinds: Collection[str], cached: Collection[str] = ()) -> Cost:
    """Of the reply, its grading and these kinds of call, less those `cached` or already made."""
    question, tools = evidence.question, evidence.tools
    # A server that would prove to be self-hosted cannot be told without starting it.
    checker = shareable_name(tools.checker.name) if tools.checker else ""
    is_large = is_server_name(checker) and not is_small(checker)
    if is_large and "agree" in kinds and "agree" not in evidence.costs:
        kinds = [*(Counter(kinds) - Counter(_OF_BELIEF)), "brief"]
    wanted = {*kinds, *(["reply"] if question.reply is None else [])} if tools.model else set()
    facts = " ".join(question.must_have or [question.reference or ""])
    is_labelled = question.reply is not None and (question.correct is not None or question.spans is not None)
    if tools.judge and facts and not (question.labels or is_labelled or evidence.earlier.correct is not None):
        wanted.add("grade")
    if not (wanted := wanted - {*evidence.costs, *cached}):
        return Cost()
    if question.reply is not None and question.samples is not None:
        wanted.discard("samples")

    known = question.reply or evidence.earlier.reply
    steps = len(cut_steps(explanation_of(known, question))) if known else _STEPS
    case = _tokens(answer_request(question, tools).messages)
    reply = min(_STEPS * _STEP_TOKENS, tools.settings.max_tokens)
    context = len(question.context or "") // _CHARACTERS_A_TOKEN if tools.refines else 0

    def own(name: str, extra: int) -> int:
        return _tokens(tools.prompts.fill(name).messages) + extra

    asked = len(question.text) // _CHARACTERS_A_TOKEN + context + _STEP_TOKENS
    # How many calls, and the prompt and reply tokens of each.
    shapes = {
        "reply": (1, case, reply),
        "samples": (tools.settings.samples, case // tools.settings.samples, reply),
        "plan": (steps, own("plan", 2 * _STEP_TOKENS), _LINE_TOKENS),
        "blind": (steps, own("blind", context + _LINE_TOKENS), _LINE_TOKENS),
        "informed": (steps, own("informed", context + _STEP_TOKENS + _LINE_TOKENS), _LINE_TOKENS),
        "cove": (steps, own("cove", _STEP_TOKENS + 2 * _LINE_TOKENS), 1),
        "agree": (steps, own("agree", _STEP_TOKENS + 2 * _LINE_TOKENS), 1),
        "step": (steps, own("step", context + 2 * _STEP_TOKENS), 1),
        "conclusion": (1, own("conclusion", asked + reply), 1),
        "grade": (1, own("grade", asked + reply + len(facts) // _CHARACTERS_A_TOKEN), 1),
        "p-true": (1, own("p-true", asked), 1),
        "confidence": (1, own("confidence", asked), _LINE_TOKENS),
        "option-shuffle": (min(len(question.options or " ") - 1, 4), case, 1),
        "tokens": (
            int(question.reply is not None),
            asked + len(question.reply or "") // _CHARACTERS_A_TOKEN,
            0,
        ),
        "cross-model": (len(tools.verifiers), case, 1),
    }
    shapes["brief"] = (len(_OF_BELIEF) * steps, _BRIEF_TOKENS + context // 2, _LINE_TOKENS // 2)
    if is_large:
        shapes["support"] = (
            ceil(steps / MOST_CLAIMS),
            context + min(steps, MOST_CLAIMS) * _STEP_TOKENS,
            _STEP_TOKENS,
        )
    # Any other kind is taken for one short verdict on each statement.
    verdicts = (steps, 6 * _STEP_TOKENS, 1)
    return Cost.total(
        Cost(calls=calls, prompt_tokens=calls * prompt, completion_tokens=calls * completion)
        for calls, prompt, completion in (shapes.get(kind, verdicts) for kind in wanted)
    )


def _tokens(messages: Iterable[Message]) -> int:
    return sum(len(message.content) // _CHARACTERS_A_TOKEN + _TOKENS_A_TURN for message in messages)


async def note_work(evidence: Evidence, setup: Setup, methods: Iterable[str]) -> None:
    if isinstance(model := evidence.tools.model, CachedModel) and evidence.costs:
        done = {*(f"method {name}" for name in methods), *_SHARED.intersection(evidence.costs)}
        await model.add_notes(_subject(evidence, setup), done)


async def cached_work(evidence: Evidence, setup: Setup) -> set[str]:
    """The shared kinds of call, and each "method NAME", whose calls the cache holds."""
    model = evidence.tools.model
    return await model.notes(_subject(evidence, setup)) if isinstance(model, CachedModel) else set()


def _subject(evidence: Evidence, setup: Setup) -> list[object]:
    asked = evidence.question.model_dump(
        include={"text", "kind", "options", "reply", "reference", "must_have"}
    )
    return [setup.settings, setup.prompts, asked, evidence.case_hash]
