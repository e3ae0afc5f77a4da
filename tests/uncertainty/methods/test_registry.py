import json
import os

from tests.support.command import asktwice

PLUGIN = '''
from asktwice.uncertainty.evidence import reply
from asktwice.uncertainty.methods import Method

async def length(evidence):
    """Characters in the reply."""
    return len((await reply(evidence)).text)

async def undefined(evidence):
    return float("nan")

LENGTH, UNDEFINED, TAKEN = Method("length", length), Method("nan", undefined), Method("cove", length)
'''


def test_another_package_adds_a_method_and_its_faults_stay_its_own(tmp_path):
    (tmp_path / "theirs.py").write_text(PLUGIN)
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    entries = [f"{name} = theirs:{name}" for name in ("LENGTH", "UNDEFINED", "TAKEN", "ABSENT")]
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text("\n".join(["[asktwice.methods]", *entries]))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}

    listed = asktwice("methods", "--json", env=environment)
    methods = {method["name"]: method for method in json.loads(listed.stdout)}
    assert methods["length"]["score"] == "Characters in the reply."
    assert methods["cove"]["needs"] == ["model"]
    assert listed.stderr.count("was left out") == 2

    flags = ["--model", "none", "--reply", "It does.", "--method", "length", "--method", "nan", "--json"]
    asked = json.loads(asktwice("ask", "Does it?", *flags, env=environment).stdout)
    assert asked["scores"] == {"length": 8, "nan": None}
