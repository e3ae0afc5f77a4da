"""What programs may rely on: the names, flags and routes that the user docs show."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import typer.main
from pydantic import BaseModel

from asktwice.cli.main import app
from asktwice.core.settings import Settings
from asktwice.methods import list_methods
from asktwice.service import ServiceOptions, create_app
from tests.service.harness import scripted

PINNED = Path(__file__).with_name("public-interface.txt")
# None stands for the module's `__all__`.
PUBLIC = {
    "asktwice": None,
    "asktwice.calibration": ["Policy"],
    "asktwice.calibration.claim_result": ["ClaimCalibration"],
    "asktwice.calibration.result": ["Calibration"],
    "asktwice.core.assessment": ["Step"],
    "asktwice.core.claim": ["Claim", "Omission", "Quotation"],
    "asktwice.datasets": ["Dataset"],
    "asktwice.evidence": ["answer", "claims", "entailment", "reply", "samples", "steps"],
    "asktwice.integrations.inspect": None,
    "asktwice.methods": None,
    "asktwice.models.embedder": ["load_embedder"],
    "asktwice.report": None,
    "asktwice.runs": [
        "Outcome",
        "RayExecutor",
        "Run",
        "calibrate",
        "estimate",
        "open_run",
        "rescore",
        "run",
        "run_async",
    ],
    "asktwice.service": None,
    "asktwice.sources": None,
    "asktwice.testing": None,
    "asktwice.text": ["cut_steps", "explanation_of", "factual_conflict", "read_answer"],
}


def described(name, thing):
    """A line for each positional signature, optional keyword, field and member, so that one can be added."""
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        ordered = [p for p in parameters if p.kind is not p.KEYWORD_ONLY or p.default is p.empty]
        yield f"{name}({', '.join(p.name + '=' * (p.default is not p.empty) for p in ordered)})"
        yield from (f"{name}({p.name}=)" for p in parameters if p not in ordered)
        return
    yield name
    if inspect.isclass(thing):
        ours = [each for each in thing.__mro__ if each.__module__.startswith("asktwice")]
        annotated = [field for each in ours for field in inspect.get_annotations(each)]
        fields = thing.model_fields if issubclass(thing, BaseModel) else annotated
        yield from (f"{name}.{field}" for field in fields if not field.startswith("_"))
        for member in {member for each in ours for member in vars(each)} - {*fields}:
            if member == "__init__" or not member.startswith("_"):
                yield from described(f"{name}.{member}", getattr(thing, member))


def interface(store):
    for module_name, names in PUBLIC.items():
        module = importlib.import_module(module_name)
        for name in names or module.__all__:
            yield from described(f"{module_name}.{name}", getattr(module, name))
    yield from (f"asktwice.Assessor({field}=)" for field in Settings.model_fields)
    yield from (f"method {method.name}" for method in list_methods())
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        flags = [flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts]
        yield from (f"command {name} {flag}" for flag in flags)
    paths = create_app(scripted(), ServiceOptions(store=store)).openapi()["paths"]
    yield from (f"route {verb.upper()} {path}" for path, verbs in paths.items() for verb in verbs)


def test_the_names_flags_and_routes_that_the_docs_show_still_exist(tmp_path):
    gone = set(PINNED.read_text().splitlines()) - set(interface(tmp_path / "store"))
    assert sorted(gone) == [], "to break one of these, give its upgrade step in CHANGELOG.md"


def test_importing_the_library_or_the_command_loads_no_heavy_package():
    heavy = {"torch", "transformers", "openvino", "ray", "fastapi"}
    code = "import sys, asktwice.cli.main; asktwice.Assessor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not heavy & set(loaded.stdout.split())
