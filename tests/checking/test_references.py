import json

import pytest

import asktwice
from asktwice.core.source import Source
from asktwice.sources.build import build_index, write_index
from asktwice.testing import ScriptedNli
from tests.support.reading import reader, statuses
from tests.support.script import scripted_model

GOUT = Source("gout.html", "Gout is treated with colchicine 1 mg daily.", title="Gout")
FLU = Source("flu.html", "Influenza is treated with oseltamivir 75 mg daily.", title="Influenza")
UNCOVERED = "Scurvy comes from a lack of vitamin C."


@pytest.fixture
def check(tmp_path):
    def check(reply, *sources, reference=None, checker=None, **options):
        write_index(sources or (GOUT, FLU), tmp_path / "index", [], embedder=None, reference=reference)
        checker = checker or reader(lambda source, claim: claim.strip(". \n") in source)
        return asktwice.check(reply, sources=tmp_path / "index", checker=checker, **options)

    return check


def test_each_claim_is_held_against_its_own_passages_alone(check):
    shown = {}
    model = reader(lambda source, claim: bool(shown.setdefault(claim.split()[0], source)))
    result = check(f"{GOUT.text} {FLU.text}", checker=model, reference="Topics of 2026-01-01")
    assert (result.decision, result.grounded, result.faithfulness) == ("accept", True, 1)
    assert "oseltamivir" not in shown["Gout"]
    assert result.claims[0].evidence[0].source == "Gout gout.html"


def test_a_claim_that_a_reference_does_not_cover_says_so_and_falls_to_belief(check):
    result = check(UNCOVERED, checker=scripted_model(), reference="Topics of 2026-01-01")
    [claim] = result.claims
    assert claim.reason.startswith("The reference (Topics of 2026-01-01) does not cover it.")
    assert (claim.status in ("consistent", "doubted"), list(claim.scores)) == (True, ["claim-belief"])
    assert (result.decision, result.grounded) == ("review", False)


@pytest.mark.parametrize(("reference", "differs"), [("Topics of 2026-01-01", True), (None, False)])
def test_a_policy_over_a_reference_records_the_model_that_belief_falls_to(reference, differs, tmp_path):
    write_index((GOUT, FLU), tmp_path, [], embedder=None, reference=reference)
    revisions = []
    for name in ("first", "second"):
        (model := scripted_model()).name = name
        with asktwice.Assessor(model, nli=ScriptedNli(), sources=tmp_path) as assessor:
            revisions.append(assessor.start().revisions["sources"])
    assert (revisions[0] != revisions[1]) == differs


def test_a_users_own_index_never_falls_to_belief(check):
    assert statuses(check(UNCOVERED)) == ["unsupported"]


@pytest.mark.parametrize("context", [None, "She has gout."])
def test_a_passage_from_a_file_that_was_read_in_part_bars_an_accept(check, context):
    result = check(GOUT.text, GOUT._replace(unread=("Page 2 is a scan.",)), context=context)
    assert (result.decision, statuses(result)) == ("review", ["unchecked"])
    assert result.claims[0].reason.endswith("Page 2 is a scan.")


@pytest.mark.real_model
@pytest.mark.parametrize(
    "name", ["openfda.json", "scanned-second-page.pdf", "two-columns.pdf", "medicines.csv"]
)
def test_a_shared_file_gives_its_expected_decisions_through_an_index(
    name, shared, tmp_path, converted_models
):
    folder = shared / "cases/sources"
    replies = json.loads((folder / "expected.json").read_bytes())[name]
    build_index(folder / name, tmp_path / "index")
    with asktwice.Checker(sources=tmp_path / "index") as checker:
        assert all(checker.check(reply).decision == decision for decision, reply in replies.items() if reply)
