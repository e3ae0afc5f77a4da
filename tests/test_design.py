"""Rules of the design that no import contract can state."""

import ast
import graphlib

from asktwice import Assessment
from asktwice.uncertainty.methods.registry import list_methods
from tests.support.paths import ROOT

SOURCE = ROOT / "src"
TREES = {path: ast.parse(path.read_bytes()) for path in SOURCE.glob("asktwice/**/*.py")}


def nodes(*packages):
    chosen = (path for path in TREES if not packages or path.relative_to(SOURCE).parts[1] in packages)
    return ((path, node) for path in chosen for node in ast.walk(TREES[path]))


def test_only_the_rules_that_decide_know_a_method_by_name():
    names = {method.name for method in list_methods()}
    found = (node for path, node in nodes("assessor", "runs") if path.name != "deciding.py")
    texts = [node.value for node in found if isinstance(node, ast.Constant)]
    named = {name for name in names for text in texts if text == name or ("-" in name and name in str(text))}
    assert named == set()


def test_nothing_assigns_to_a_field_of_an_assessment():
    written = [
        f"{path.name}:{node.lineno}"
        for path, node in nodes("assessor", "checkers", "checking", "uncertainty", "runs")
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and node.attr in Assessment.model_fields
        and ast.unparse(node.value) != "self"
    ]
    assert written == []


def test_no_module_imports_itself_through_others():
    def name(path):
        return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")

    modules = {name(path): set() for path in TREES}
    for path, node in nodes():
        if isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            modules[name(path)] |= {each if each in modules else node.module for each in members}
    assert len(list(graphlib.TopologicalSorter(modules).static_order())) >= len(TREES)
