"""Every method by name: ours, and those that other packages add."""

import logging
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points

from asktwice.core.errors import InputError
from asktwice.core.panel import member_of
from asktwice.uncertainty.methods import (
    agreement,
    claim_checks,
    confidence,
    sampling,
    shuffling,
    verification,
)
from asktwice.uncertainty.methods.method import Method
from asktwice.uncertainty.methods.versions import versioned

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
_FAMILIES = (claim_checks, verification, sampling, agreement, shuffling, confidence)


@cache
def _by_name() -> dict[str, Method]:
    ours = (method for family in _FAMILIES for method in family.METHODS)
    found = {method.name: replace(method, version=method.version or "1") for method in ours}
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
    return any(method.name == name for family in _FAMILIES for method in family.METHODS)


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
