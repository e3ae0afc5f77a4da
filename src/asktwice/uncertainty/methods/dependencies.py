"""Which parts of a set-up some methods' scores depend on."""

from collections.abc import Collection

from asktwice.core.panel import PANEL, member_of
from asktwice.core.setup import Setup
from asktwice.uncertainty.methods import registry
from asktwice.uncertainty.methods.method import Method

_ANSWERING = {"answer", "answer-open", "answer-several", "answer-yes-no"}
# These make labels, and no score.
_GRADING = {"grade", "harmless"}
# A kind of call uses the prompt of its own name, and these.
_FURTHER = {
    "plan": {"replan"},
    "agree": {"graded"},
    "support": {"contradict", "graded", "support-led", "contradict-led"}
    | {"support-several", "contradict-several", "graded-several"},
    "conclusion": {"conclusion-several"},
    "option-shuffle": _ANSWERING,
    "cross-model": _ANSWERING,
    "tokens": _ANSWERING,
}


def depended_on(setup: Setup, methods: Collection[str], own_replies: bool) -> Setup:
    """Without the models, prompts and versions that play no part in these methods' scores."""
    names = {PANEL if member_of(name) else name for name in methods}
    used = {"system", "read", *(_ANSWERING if own_replies else ())}
    for name in names:
        # What another package's method asks is not known.
        used |= (
            prompts_of(registry.describe(name)) if registry.is_ours(name) else setup.prompts.keys() - _GRADING
        )
    unused = {"judge", "nli", "checker"}.difference(*map(_models_of, names))
    kept = {
        "settings": {name: value for name, value in setup.settings.items() if name not in unused},
        "revisions": {role: revision for role, revision in setup.revisions.items() if role not in unused},
        "prompts": {name: digest for name, digest in setup.prompts.items() if name in used},
        "versions": {name: version for name, version in setup.versions.items() if name in names},
    }
    return setup.model_copy(update=kept)


def _models_of(name: str) -> set[str]:
    """Of the models that only some methods use."""
    if not registry.is_ours(name):
        return {"nli", "checker"}
    method = registry.describe(name)
    uses = {"nli": method.may_use_nli or "agree" in method.calls, "checker": name.startswith("claim-")}
    return {role for role, is_used in uses.items() if is_used}


def prompts_of(method: Method) -> set[str]:
    used = {name for kind in method.calls for name in (kind, *_FURTHER.get(kind, ()))}
    if not {"samples", "options"}.isdisjoint(method.needs):
        used |= _ANSWERING
    return used | ({"entail"} if method.may_use_nli else set())
