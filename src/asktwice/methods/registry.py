"""Every method by name: ours, and those that other packages add."""

import logging
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points

from asktwice.core.errors import InputError
from asktwice.methods import agreement, confidence, sampling, shuffling, verification
from asktwice.methods.method import Method

PAPER = (
    "two-phase",
    "cove",
    "step",
    "lexical-similarity",
    "predictive-entropy",
    "length-normalized-entropy",
    "semantic-entropy",
)


@cache
def _by_name() -> dict[str, Method]:
    families = (verification, sampling, agreement, shuffling, confidence)
    found = {method.name: method for family in families for method in family.METHODS}
    for entry in entry_points(group="asktwice.methods"):
        try:
            method = entry.load()
            if not isinstance(method, Method) or method.name in {*found, "paper", "all"}:
                raise TypeError("it is not a Method, or its name is taken")
            found[method.name] = method
        # Another package's fault must not take the built-in methods with it.
        except Exception as error:
            logging.getLogger(__name__).warning("The method %s was left out: %s", entry.value, error)
    return found


def list_methods() -> list[Method]:
    return list(_by_name().values())


def describe(name: str) -> Method:
    if name not in _by_name():
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, _by_name(), n=1))
        raise InputError(f'Unknown method "{name}".{guess} Run "asktwice methods" for the list.')
    return _by_name()[name]
