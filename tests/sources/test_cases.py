"""The shared files, with the real checker. tests/checking/test_references.py takes them through an index."""

import base64
import json

import pytest
from typer.testing import CliRunner

import asktwice
from asktwice.cli.main import app
from tests.service.harness import service

pytestmark = pytest.mark.real_model


def expectations(shared):
    folder = shared / "cases/sources"
    for name, replies in json.loads((folder / "expected.json").read_bytes()).items():
        yield from ((folder / name, reply, decision) for decision, reply in replies.items() if reply)


def test_each_file_gives_its_decisions_through_the_command(shared):
    def decide(path, reply):
        ran = CliRunner().invoke(app, ["check", "-", "--context-file", str(path), "--json"], input=reply)
        return json.loads(ran.stdout)["decision"]

    assert not [case for case in expectations(shared) if decide(*case[:2]) != case[2]]


def test_each_file_gives_its_decisions_through_an_upload(shared):
    def decide(path, reply):
        upload = {"name": path.name, "content": base64.b64encode(path.read_bytes()).decode()}
        passages = client.post("/v1/sources", json=upload).json()["passages"]
        return client.post("/v1/assess", json={"reply": reply, "context": passages}).json()["decision"]

    with service(asktwice.Assessor()) as client:
        assert not [case for case in expectations(shared) if decide(*case[:2]) != case[2]]


def test_a_context_that_holds_fhir_gives_its_decisions(shared):
    rows = [json.loads(line) for line in (shared / "cases/traps.jsonl").read_bytes().splitlines()]
    rows = [row for row in rows if row["kind"] == "fhir"]
    found = [asktwice.check(row["reply"], question=row["question"], context=row["context"]) for row in rows]
    assert rows and [each.decision for each in found] == [row["expected"] for row in rows]
