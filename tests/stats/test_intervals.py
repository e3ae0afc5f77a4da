import pytest
from scipy.stats import binomtest

from asktwice.stats.intervals import binomial_interval


@pytest.mark.parametrize("confidence", [0.9, 0.95])
@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 30), (7, 50), (30, 30), (64_000, 100_000)])
def test_the_interval_is_scipys_exact_one(count, total, confidence):
    interval = binomial_interval(count, total, confidence)
    assert (interval.low, interval.high) == pytest.approx(binomtest(count, total).proportion_ci(confidence))


@pytest.mark.parametrize(("count", "total"), [(0, 0), (3, 2), (-1, 2)])
def test_what_is_no_share_is_refused(count, total):
    with pytest.raises(ValueError, match="not a share"):
        binomial_interval(count, total)
