"""Every method by name, the scores that a row brings, and what each method's scores depend on."""

import logging
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points

from asktwice.checkers.encoder import DEFAULT, FAST, EncoderChecker
from asktwice.core.assessment import PANEL, Assessment, Cost, member_of
from asktwice.core.claim import SUPPORT
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.setup import Setup
from asktwice.uncertainty.evidence import Evidence, members
from asktwice.uncertainty.methods import (
    Method,
    agreement,
    claim_checks,
    confidence,
    sampling,
    verification,
    versioned,
)

PAPER = (
    "two-phase",
    "cove",
    "step",
    "lexical-similarity",
    "predictive-entropy",
    "length-normalized-entropy",
    "semantic-entropy",
)
OF_TEXT_ALONE = ("claim-belief", "discrete-semantic-entropy")
_FAMILIES = (claim_checks, verification, sampling, agreement, confidence)
_OURS = {
    each.name: each for family in _FAMILIES for each in vars(family).values() if isinstance(each, Method)
}
_PLAIN = re.compile(r"\w[\w .+/-]*")
# A score is a column of a report's tables, beside these.
_TAKEN = {
    *(*Assessment.model_fields, *Cost.model_fields, "run", "dataset", "variant", "wrong", "has_spans"),
    *("context", "reviewers", "review_notes", "audited", "disputed"),
}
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


@cache
def _by_name() -> dict[str, Method]:
    found = dict(_OURS)
    for entry in entry_points(group="asktwice.methods"):
        try:
            method = entry.load()
            if not isinstance(method, Method) or method.name in {*found, "paper", "all"}:
                raise TypeError("it is not a Method, or its name is taken")
            found[method.name] = versioned(method, whole_module=True)
        # Another package's fault must not take the built-in methods with it.
        except Exception as error:
            logging.getLogger(__name__).warning("The method %s was left out: %s", entry.value, error)
    return found


def is_ours(name: str) -> bool:
    return name in _OURS


def list_methods() -> list[Method]:
    """Every method: ours, and those that installed packages add."""
    return list(_by_name().values())


def describe(name: str) -> Method:
    """The method with this `name`. Raises `InputError` if there is none."""
    if member := member_of(name):
        return agreement.of_member(member)
    if name not in _by_name():
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, _by_name(), n=1))
        raise InputError(f'Unknown method "{name}".{guess} Run "asktwice methods" for the list.')
    return _by_name()[name]


def outside_scores(question: Question) -> dict[str, float]:
    """The row's `scores`. One whose name is taken, or is not plain, is named `outside:NAME`."""
    if not question.scores:
        return {}
    taken = _TAKEN | {method.name for method in list_methods()}
    return {
        name if _PLAIN.fullmatch(name) and name not in taken else f"outside:{name}": score
        for name, score in question.scores.items()
        if score is not None
    }


def methods_of_row(evidence: Evidence) -> list[Method]:
    found = [_constant(name, score) for name, score in outside_scores(evidence.question).items()]
    has_panel = evidence.question.labels and not evidence.tools.verifiers and members(evidence)
    return [*found, describe(PANEL)] if has_panel else found


def _constant(name: str, value: float) -> Method:
    async def score(_: Evidence) -> float:
        return value

    return Method(name, score)


def depended_on(setup: Setup, methods: Collection[str], own_replies: bool) -> Setup:
    """Without the models, prompts and versions that play no part in these methods' scores."""
    names = {PANEL if member_of(name) else name for name in methods}
    if names == {SUPPORT} and not own_replies and _is_by_encoder(setup):
        return setup.only({"checker", "sources", "passages_in", SUPPORT})
    used = {"system", "read", *(_ANSWERING if own_replies else ())}
    for name in names:
        # What another package's method asks is not known.
        used |= prompts_of(describe(name)) if is_ours(name) else setup.prompts.keys() - _GRADING
    unused = {"judge", "nli", "checker"}.difference(*map(_models_of, names))
    kept = {
        "settings": {name: value for name, value in setup.settings.items() if name not in unused},
        "revisions": {role: revision for role, revision in setup.revisions.items() if role not in unused},
        "prompts": {name: digest for name, digest in setup.prompts.items() if name in used},
        "versions": {name: version for name, version in setup.versions.items() if name in names},
    }
    return setup.model_copy(update=kept)


def outdated_in(setup: Setup) -> list[str]:
    """The methods whose recorded scores are not those that they give today."""
    today = {method.name: method.version or "" for method in list_methods()}
    if (checker := setup.settings.get("checker")) in (DEFAULT, FAST):
        today[SUPPORT] = EncoderChecker(str(checker)).version
    elif _is_by_encoder(setup):
        del today[SUPPORT]  # A set-up records no path, so a checker in a folder cannot be asked.
    return setup.outdated(Setup(versions=today))


def _is_by_encoder(setup: Setup) -> bool:
    return "weights" in setup.versions.get(SUPPORT, "")


def _models_of(name: str) -> set[str]:
    """Of the models that only some methods use."""
    if not is_ours(name):
        return {"nli", "checker"}
    method = describe(name)
    asks_checker = not {"support", "blind", "step"}.isdisjoint(method.calls)
    uses = {"nli": method.may_use_nli or "agree" in method.calls, "checker": asks_checker}
    return {role for role, is_used in uses.items() if is_used}


def prompts_of(method: Method) -> set[str]:
    used = {name for kind in method.calls for name in (kind, *_FURTHER.get(kind, ()))}
    if not {"samples", "options"}.isdisjoint(method.needs):
        used |= _ANSWERING
    return used | ({"entail"} if method.may_use_nli else set())
