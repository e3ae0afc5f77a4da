import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from asktwice.calibration import Policy
from asktwice.calibration.learn import Price, calls, learn
from asktwice.calibration.result import calibrate_rows
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import follow
from asktwice.core.assessment import Assessment
from asktwice.core.setup import Setup
from asktwice.stats.auroc import auroc

GOAL = Goal(max_error=0.1)
COSTS = {"a": Price(1), "b": Price(12), "noise": Price(6)}


def draw(n, seed=0, a=1.5, b=1.5, base=-2.0, barred=0.0):
    random = np.random.default_rng(seed)
    columns = dict(zip(COSTS, random.normal(size=(3, n)), strict=True))
    wrong = random.random(n) < expit(base + a * columns["a"] + b * columns["b"])
    columns["a"] = np.round(columns["a"] * 3) / 3
    return Rows({m: np.where(random.random(n) < barred, np.inf, s) for m, s in columns.items()}, wrong)


def calibrated(rows, cascade=False, goal=GOAL):
    return calibrate_rows(rows, goal, Setup(), ("choice",), COSTS, cascade)


def test_with_one_method_every_row_certifies():
    rows = draw(300)
    assert len(learn(Rows({"a": rows.columns["a"]}, rows.wrong), GOAL).certifying) == 300


@pytest.mark.parametrize("costs", [None, COSTS])
def test_certifying_labels_choose_nothing_but_the_threshold(costs):
    rows = draw(3000)
    relabelled = Rows(rows.columns, np.concatenate([rows.wrong[:750], rows.columns["noise"][750:] > 2]))
    first, second = learn(rows, GOAL, costs), learn(relabelled, GOAL, costs)
    assert first.stages[-1].threshold != second.stages[-1].threshold
    assert [(r.log_odds, r.review_above) for r in first.stages] == [
        (r.log_odds, r.review_above) for r in second.stages
    ]
    assert first.tally.accepted.tolist() == second.tally.accepted.tolist()


def test_choosing_labels_never_certify():
    rows = draw(900)
    assert learn(Rows(rows.columns, np.arange(900) >= 225), GOAL).stages[-1].threshold is None


def test_two_telling_methods_are_combined_and_beat_either():
    rule, fresh = learn(draw(1500), GOAL).stages[0], draw(5000, seed=1)
    assert rule.methods == ("a", "b")
    assert auroc(rule.score(fresh.columns), fresh.wrong) > 0.05 + max(
        auroc(scores, fresh.wrong) for scores in fresh.columns.values()
    )


def test_useless_methods_cost_the_best_one_next_to_nothing():
    fresh = draw(5000, seed=99, a=0)
    rules = [learn(draw(450, seed, a=0), GOAL).stages[0] for seed in range(20)]
    combined = np.mean([auroc(rule.score(fresh.columns), fresh.wrong) for rule in rules])
    assert combined > auroc(fresh.columns["b"], fresh.wrong) - 0.01


@pytest.mark.parametrize(("base", "max_error"), [(-3.5, 0.5), (1.5, 0.01)])
def test_the_telling_method_is_chosen_where_all_rules_would_accept_everything_or_nothing(base, max_error):
    for seed in range(5):
        rows = draw(4000, seed, a=0, b=1, base=base)
        coarse = Rows({**rows.columns, "b": np.sign(rows.columns["b"])}, rows.wrong)
        assert "b" in learn(coarse, Goal(max_error=max_error)).stages[0].methods


def test_a_method_that_points_the_wrong_way_gets_no_weight():
    assert learn(draw(3000, a=-1.5), GOAL).stages[0].methods == ("b",)


def test_a_method_that_is_mostly_missing_is_not_added():
    rows = draw(3000)
    rare = np.where(np.arange(3000) % 5 == 0, rows.columns["a"], np.inf)
    assert learn(Rows({**rows.columns, "a": rare}, rows.wrong), GOAL).stages[0].methods == ("b",)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 700), st.booleans(), st.sampled_from([0, 0.1, 0.9, 1]))
def test_the_saved_policy_accepts_exactly_the_rows_that_were_certified(seed, n, cascade, barred):
    rows, goal = draw(n, seed, barred=barred), Goal(max_error=0.2)
    learned, result = learn(rows, goal, COSTS if cascade else None), calibrated(rows, cascade, goal)
    policy = Policy.model_validate_json(result.policy.model_dump_json())
    columns = learned.certifying.columns
    accepted = [
        policy.judge(
            Assessment(
                kind="choice",
                answer="A",
                scores={m: s[row] if np.isfinite(s[row]) else None for m, s in columns.items()},
            )
        ).decision
        == "accept"
        for row in range(result.certifying)
    ]
    assert accepted == follow(learned.stages, columns)[0].tolist()
    tested = 0 if learned.place is None else learned.tally.accepted[learned.place]
    assert sum(accepted) == result.accepted == tested


@pytest.mark.parametrize("all_wrong", [False, True])
def test_rows_of_one_label_give_a_policy_and_a_risk_short_of_certainty(all_wrong):
    result = calibrated(Rows(draw(300).columns, np.full(300, all_wrong)), cascade=True)
    assert result.coverage == (0 if all_wrong else 1)
    assert 0.004 < result.policy.stages[0].risk.y[0] <= result.policy.stages[0].risk.y[-1] < 0.996


def test_risk_is_close_to_the_error_of_new_rows():
    result, fresh = calibrated(draw(3000)), draw(50_000, seed=1)
    stage = result.policy.stages[0]
    risks = stage.risk.at(stage.score(fresh.columns))
    gaps = [abs(risks[tenth].mean() - fresh.wrong[tenth].mean()) for tenth in np.split(risks.argsort(), 10)]
    assert np.mean(gaps) < 0.02
    assert result.reliability.beats_base_rate
    assert result.reliability.brier == pytest.approx(np.mean((risks - fresh.wrong) ** 2), abs=0.015)


def test_the_risk_of_a_useless_score_is_not_said_to_beat_the_base_rate():
    reliabilities = [calibrated(draw(240, seed, a=0, b=0, base=-0.5)).reliability for seed in range(20)]
    assert not any(reliability.beats_base_rate for reliability in reliabilities)
    # In the rows that fitted it, an isotonic curve would always look better than the base rate.
    assert np.mean([r.brier - r.base_rate_brier for r in reliabilities]) > 0


def test_a_crowded_score_gets_its_own_error_rate_as_its_risk():
    scores = np.concatenate([np.zeros(900), np.linspace(0.1, 1, 100)])
    wrong = np.concatenate([np.arange(900) % 20 == 0, np.arange(100) % 2 == 0])
    risk = calibrated(Rows({"a": scores}, wrong)).policy.stages[0].risk
    assert risk.at(np.array([0, 0.8])) == pytest.approx([0.05, 0.5], abs=0.03)


def test_tied_rows_that_either_stage_would_accept_are_accepted_at_the_first():
    group = np.arange(200) % 10
    columns = {"a": np.select([group < 5, group < 8], [0, 0.5], 1), "b": (group == 7) / 2}
    result = calibrated(Rows(columns, group >= 7), cascade=True)
    assert result.coverage >= 0.5
    assert result.calls < 0.5 * COSTS["b"].calls


def test_methods_of_one_cost_are_paid_for_once_and_others_share_the_reply():
    costs = {
        "answer-agreement": Price(6, 90),
        "lexical-similarity": Price(6, 90),
        "cross-model": Price(6, 300),
    }
    assert calls(["answer-agreement", "lexical-similarity"], costs) == 6
    assert calls(costs, costs) == 11
