import json

import numpy as np
import pytest

from asktwice.stats import entropy


def similarity(case):
    return (np.array(case["entailment"]) + np.array(case["entailment"]).T) / 2


FORMULAS = {
    "predictive_entropy": lambda case: entropy.predictive_entropy(case["token_logprobs"]),
    "length_normalised_entropy": lambda case: entropy.length_normalized_entropy(case["token_logprobs"]),
    "semantic_entropy_discrete": lambda case: entropy.discrete_semantic_entropy(case["cluster_ids"]),
    "semantic_entropy_weighted_length_normalised": lambda case: entropy.semantic_entropy(
        case["token_logprobs"], case["cluster_ids"]
    ),
    "degree": lambda case: entropy.degree(similarity(case)),
    "laplacian_eigenvalue_sum": lambda case: entropy.laplacian_eigenvalues(similarity(case)),
    "eccentricity": lambda case: entropy.eccentricity(similarity(case)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_gives_the_reference_values(shared, name):
    cases = json.loads((shared / "cases/formula-values.json").read_text(encoding="utf-8"))["cases"]
    defined = [case for case in cases if case["expected"][name] is not None]
    assert len(defined) >= 31
    for case in defined:
        assert FORMULAS[name](case) == pytest.approx(case["expected"][name], abs=1e-8), case["id"]


def test_sar_falls_as_samples_support_each_other():
    logprobs = [[-1.0], [-1.0, -1.0], [-1.0]]
    assert entropy.shifted_entropy(logprobs, np.eye(3)) == pytest.approx(1)
    assert entropy.shifted_entropy(logprobs, np.ones((3, 3))) == pytest.approx(1 - np.log(2001))
