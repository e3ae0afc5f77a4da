"""The public interface is described in its docstrings."""

import dataclasses
import importlib
import inspect
import re

from tests.support.paths import ROOT

PINNED = (ROOT / "tests/public-interface.txt").read_text().splitlines()
NAMES = sorted({line.partition("(")[0] for line in PINNED if line.startswith("asktwice.")})


def resolved(name):
    """The thing that `name` names, or None for a field, and the module or class that holds it."""
    holder, thing = None, importlib.import_module("asktwice")
    for part in name.split(".")[1:]:
        holder, thing = thing, getattr(thing, part, None)
        if thing is None and inspect.ismodule(holder):
            thing = importlib.import_module(f"{holder.__name__}.{part}")
    return thing, holder


def test_every_public_functions_docstring_names_each_of_its_arguments():
    gaps = set()
    for name in NAMES:
        function, holder = resolved(name)
        is_constructor = name.endswith(".__init__")
        is_function = inspect.isfunction(function) or inspect.ismethod(function)
        if not is_function or (is_constructor and dataclasses.is_dataclass(holder)):
            continue
        docstring = (holder if is_constructor else function).__doc__
        assert docstring, f"{name} has no docstring"
        for argument in inspect.signature(function).parameters.keys() - {"self"}:
            if not re.search(rf"`{argument}`|^ +{argument}: \S", docstring, re.M):
                gaps.add(f"{name}({argument})")
    assert sorted(gaps) == []
