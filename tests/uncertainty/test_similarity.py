import json
from itertools import combinations
from statistics import fmean

import pytest

from asktwice.uncertainty.methods.sampling import rouge_l


def test_values_match_the_reference_wherever_its_tokenizer_sees_words(shared):
    cases = json.loads((shared / "cases/formula-values.json").read_text(encoding="utf-8"))["cases"]
    cases = [case for case in cases if len(case["texts"]) > 1 and case["id"] != "non-latin"]
    means = [fmean(rouge_l(a, b) for a, b in combinations(case["texts"], 2)) for case in cases]
    assert len(means) == 30
    assert means == pytest.approx([case["expected"]["mean_rouge_l"] for case in cases], abs=1e-8)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("阿司匹林", "阿司匹林", 1),
        ("↑↓", "↑↓", 1),
        ("Аспирин помогает", "аспирин вредит", 0.5),
        ("服用肝素", "停用肝素", 0.75),
        ("दवा लें", "दवा छोड़ें", 0.5),
        ("", "", 0),
        ("↑", "↓", 0),
    ],
)
def test_similarity_is_measured_in_any_script(a, b, expected):
    assert rouge_l(a, b) == expected


def test_very_long_texts_are_compared_part_by_part():
    words = [f"w{n}" for n in range(20_000)]
    changed = ["x" if n % 10 == 0 else word for n, word in enumerate(words)]
    assert rouge_l(" ".join(words), " ".join(changed)) == pytest.approx(0.9)
