import json
import subprocess
import sys

import numpy as np
import pytest

from asktwice.calibration import Policy
from asktwice.calibration.rule import Curve, Spread, Stage
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Claim
from asktwice.core.errors import InputError
from asktwice.core.exchange import Hashes
from asktwice.core.setup import Setup
from tests.support.paths import ROOT

STORED = ROOT / "tests/formats/policy-v1/policy.json"


def policy(*stages):
    return Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=Setup(), stages=stages)


def scored(scores, **fields):
    return Assessment(**{"kind": "choice", "answer": "A", "scores": scores, **fields})


SINGLE = policy(Stage(methods=("a",), threshold=0.1 + 0.2, risk=Curve(x=(0, 1), y=(0.1, 0.5))))
CASCADE = policy(Stage(methods=("a",), threshold=0, review_above=0.6), Stage(methods=("b",), threshold=0.25))


def test_a_saved_threshold_accepts_its_own_score_and_not_the_next_number(tmp_path):
    SINGLE.save(tmp_path / "new" / "policy.json")
    loaded = Policy.load(tmp_path / "new" / "policy.json")
    assert loaded.judge(scored({"a": 0.1 + 0.2})) == ("accept", pytest.approx(0.22), [])
    assert loaded.judge(scored({"a": np.nextafter(0.1 + 0.2, 1)})).decision == "review"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"answer": None}, "no answer could be read"),
        ({"cut_off": True}, "cut off"),
        ({"error": "timed out"}, "timed out"),
        ({"scores": {"a": None}, "missing": {"a": "too few samples"}}, "too few samples"),
        ({"scores": {}}, "it was not run"),
        ({"cannot_accept": {"a": "the samples favour B"}}, "the samples favour B"),
        ({"supplied_reply": True}, "not fitted on replies that come with the question"),
        ({"kind": "open"}, "fitted on choice questions, not on open ones"),
    ],
)
@pytest.mark.parametrize("rule", [SINGLE, CASCADE])
def test_the_best_score_cannot_accept_a_barred_answer(rule, fields, reason):
    ruling = rule.judge(scored(**{"scores": {"a": 0}, **fields}))
    assert (ruling.decision, ruling.risk) == ("review", None)
    assert reason in ruling.reasons[0]


def test_without_a_safe_threshold_all_goes_to_review():
    ruling = policy(Stage(methods=("a",))).judge(scored({"a": -1e300}))
    assert ruling == ("review", None, ["the policy found no threshold that keeps error under 10%"])


@pytest.mark.parametrize(
    ("scores", "decision"),
    [
        ({"a": 0}, "accept"),
        ({"a": 0, "b": 1}, "accept"),
        ({"a": 0.8}, "review"),
        ({"a": 0.8, "b": 0}, "review"),
        ({"a": 0.6}, "continue"),
        ({"a": 0.6, "b": 0.25}, "accept"),
        ({"a": 0.6, "b": 0.5}, "review"),
        ({"a": 0.6, "b": None}, "review"),
    ],
)
def test_a_cascade_reads_its_second_stage_for_unclear_cases_alone(scores, decision):
    assert CASCADE.judge(scored(scores)).decision == decision


def test_a_second_stage_that_the_question_does_not_allow_means_review():
    assert CASCADE.judge(scored({"a": 0.5}, not_applicable=["b"])).decision == "review"


def test_drift_is_found_in_shifted_or_missing_scores_and_rarely_otherwise():
    random = np.random.default_rng(0)
    watched = policy(Stage(methods=("a",), calibration_scores={"a": Spread.of(random.normal(size=500))}))

    def drifted(scores):
        return watched.drift(scored({"a": score}) for score in scores)[0].drifted

    assert drifted(random.normal(0.5, size=200))
    assert drifted(random.normal(-0.5, size=200))
    assert drifted([*random.normal(size=140), *[None] * 60])
    assert sum(drifted(random.normal(size=100)) for _ in range(50)) <= 1
    assert watched.drift([]) == []


def test_scores_that_a_cascade_skipped_are_not_drift():
    second = Stage(methods=("b",), threshold=0.25, calibration_scores={"b": Spread.of(np.zeros(200))})
    rows = [scored({"a": 0})] * 300 + [scored({"a": 0.5, "b": 0})] * 100
    (drift,) = policy(CASCADE.stages[0], second).drift(rows)
    assert (drift.rows, drift.distance) == (100, 0)


def test_a_format_1_policy_opens_whole_and_rules_as_it_did():
    stored = Policy.load(STORED)
    rulings = [
        stored.judge(scored({"verbalized-confidence": doubt, "two-phase": level}))
        for doubt, level in [(0.05, 1), (0.4, 0), (0.4, 0.5), (0.95, 0)]
    ]
    assert [ruling.decision for ruling in rulings] == ["accept", "accept", "review", "review"]


def test_format_2_policies_open_whole_and_rule_as_they_did():
    paths = [STORED.parents[1] / "policy-v2" / name for name in ("claims.json", "panel.json")]
    on_claims, on_panel = [Policy.load(path) for path in paths]

    claims = [Claim(text="", start=0, end=1, scores={"claim-belief": doubt}) for doubt in (0.2, 0.21)]
    hashes = Hashes.of("Why?", (), [Message("system", "Be brief.")], (), "So.")
    chat = Assessment(answer="So.", supplied_reply=True, model="gpt-4o", hashes=hashes, claims=claims)
    assert on_claims.marks(chat) == [False, True]
    assert on_claims.marks(chat.model_copy(update={"model": "gpt-5"})) is None

    rows = [
        scored({"judge": judge}, panel={"large": large, "small": "B"})
        for judge, large in [(0, "A"), (1, "A"), (0, "B")]
    ]
    assert [on_panel.judge(row).decision for row in rows] == ["accept", "review", "review"]


def edited(change):
    fields = json.loads(STORED.read_text())
    change(fields)
    return json.dumps(fields).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: edited(lambda p: p.update(format=4)), "policy of format 4.*Upgrade"),
        (lambda: edited(lambda p: p.update(stages=[])), "stages"),
        (lambda: edited(lambda p: p["stages"][0].update(threshold=float("inf"))), "finite"),
        (lambda: edited(lambda p: p["stages"][0].update(treshold=0.2)), "treshold"),
        (lambda: edited(lambda p: p["stages"][1].update(log_odds=None)), "log_odds"),
        (lambda: edited(lambda p: p["stages"][0]["risk"]["y"].reverse()), "may not fall"),
        (lambda: STORED.read_bytes()[:200], "not JSON"),
        (lambda: b"[]", "no format version"),
        (lambda: b"\x80\x04\x95", "not JSON"),
        (lambda: b"[" * 100_000, "not JSON"),
        (lambda: b" " * 1_000_001, "over 1,000,000 bytes"),
    ],
)
def test_a_file_that_is_no_policy_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "policy.json").write_bytes(content())
    with pytest.raises(InputError, match=rf"policy\.json.*{cause}"):
        Policy.load(tmp_path / "policy.json")


def test_a_folder_or_an_absent_file_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="cannot be read"):
            Policy.load(path)


def test_applying_a_policy_imports_no_fitting_library():
    program = f"""
import sys
from asktwice.calibration import Policy
from asktwice.core.assessment import Assessment
row = Assessment(kind="choice", answer="A", scores={{"verbalized-confidence": 0}})
policy = Policy.load({str(STORED)!r})
print(policy.judge(row).decision, len(policy.drift([row])), *{{"scipy", "sklearn"}} & sys.modules.keys())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert printed == "accept 1\n"


def test_saving_replaces_a_policy_and_no_other_file(tmp_path):
    SINGLE.save(tmp_path / "policy.json")
    CASCADE.save(tmp_path / "policy.json")
    assert Policy.load(tmp_path / "policy.json") == CASCADE
    (tmp_path / "labels.csv").write_text("question,gold\n")
    for path in (tmp_path / "labels.csv", tmp_path):
        with pytest.raises(InputError, match="exists and is not a policy"):
            SINGLE.save(path)
    assert (tmp_path / "labels.csv").read_text() == "question,gold\n"
