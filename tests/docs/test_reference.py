"""The public interface is described, in docs/python.md and in its docstrings."""

import dataclasses
import importlib
import inspect
import json
import re

import pytest

from asktwice.core.settings import Settings
from tests.support.paths import ROOT

PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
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


def test_the_page_has_every_public_class_and_function():
    top = [name for name in NAMES if inspect.ismodule(resolved(name)[1])]
    assert "asktwice.runs.run" in top
    assert [name for name in top if not re.search(rf"`{re.escape(name)}[`(]", PAGE)] == []


@pytest.mark.parametrize("holder", ["Assessor", "Assessment", "Claim", "Step", "Report"])
def test_the_page_has_every_member_of_the_main_classes(holder):
    members = {name.rpartition(".")[2] for name in NAMES if f".{holder}." in name} - {"__init__"}
    assert members
    assert [member for member in members if not re.search(rf"`{member}[`(]", PAGE)] == []


def test_the_page_has_every_setting_with_its_default():
    table = PAGE.partition("### Settings")[2].partition("\n## ")[0]
    assert dict(re.findall(r"^\| `(\w+)` \| `(.*?)` \| \S", table, re.M)) == {
        name: json.dumps(field.default) if isinstance(field.default, str) else repr(field.default)
        for name, field in Settings.model_fields.items()
    }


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
