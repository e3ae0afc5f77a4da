"""What earlier releases stored opens whole, and claims no guarantee on scores that have changed."""

import json

import pytest

from asktwice.calibration import Policy
from asktwice.core.setup import Setup
from asktwice.uncertainty.methods import list_methods
from tests.support.paths import ROOT

FORMATS = ROOT / "tests/formats"
TODAY = Setup(versions={method.name: method.version for method in list_methods()})


@pytest.mark.parametrize("path", sorted(FORMATS.glob("policy-*/*.json")), ids=lambda path: path.stem)
def test_a_policy_opens_with_its_stages_and_is_saved_in_the_current_format(path, tmp_path):
    stored, policy = json.loads(path.read_text()), Policy.load(path)
    assert policy.model_dump(mode="json")["stages"] == stored["stages"]
    policy.save(tmp_path / "policy.json")
    assert (Policy.load(tmp_path / "policy.json"), policy.format) == (policy, 3)


def test_a_policy_on_changed_scores_says_how_to_fit_it_again():
    advice = Policy.load(FORMATS / "policy-v1/policy.json").outdated(TODAY)
    assert "the scores of two-phase have changed" in advice and "--max-error 0.1" in advice
    assert Policy.load(FORMATS / "policy-v2/panel.json").outdated(TODAY) is None
