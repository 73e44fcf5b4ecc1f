import numpy as np
import pytest
from scipy import stats

from fieldwise.errors import InputError
from fieldwise.planning import false_alarm_threshold, rows_for_threshold


@pytest.mark.parametrize(
    "scores",
    [stats.norm(), stats.uniform(), stats.cauchy(), stats.beta(2, 0.5), stats.poisson(3)],
    ids=lambda s: s.dist.name,
)
@pytest.mark.parametrize(("n", "cap"), [(30, 0.1), (200, 0.05)])
def test_the_cap_holds_and_the_threshold_is_no_higher_than_the_order_statistic(scores, n, cap):
    draws = scores.rvs((1000, n), random_state=0)
    thresholds = np.array([false_alarm_threshold(draw, cap, 0.9) for draw in draws])
    assert np.mean(scores.sf(thresholds) <= cap) >= 0.9
    rank = next(k for k in range(1, n + 1) if stats.beta(k, n + 1 - k).cdf(1 - cap) <= 0.1)
    ordered = np.sort(draws, axis=1)
    assert (ordered[:, rank - 2] <= thresholds).all() and (thresholds <= ordered[:, rank - 1]).all()
    if hasattr(scores.dist, "pdf"):
        assert (thresholds < ordered[:, rank - 1]).all()


def test_too_few_scores_are_refused_with_the_number_needed():
    assert rows_for_threshold(0.1, 0.9) == 22
    assert 20.5 < false_alarm_threshold(range(22), 0.1, 0.9) <= 21
    with pytest.raises(InputError, match="needs 22 scores"):
        false_alarm_threshold(range(21), 0.1, 0.9)


def test_infinite_and_equal_scores():
    assert false_alarm_threshold([*range(29), np.inf], 0.1) == np.inf
    assert false_alarm_threshold(np.zeros(30), 0.1) == 0
    with pytest.raises(InputError, match="gaps"):
        false_alarm_threshold([np.nan] * 30, 0.1)
