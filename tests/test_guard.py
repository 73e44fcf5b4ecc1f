import numpy as np
import pytest

from fieldwise.guard import Guard, judge


def test_a_weight_of_two_is_the_row_twice():
    weighted, repeated = judge([1, 0, 1], [0, 1, 1], np.array([2, 1, 1])), judge([1, 1, 0, 1], [0, 0, 1, 1])
    assert weighted == repeated
    assert weighted.gain == pytest.approx(0.25)


def test_nothing_is_kept_without_evidence():
    assert not judge([], []).kept


def test_small_harms_do_not_pile_up():
    guard = Guard(0, lambda n_wrong: np.arange(100) < n_wrong, caution=-1.5)
    assert [guard.offer(n_wrong) for n_wrong in range(1, 5)] == [True, True, False, False]
    assert guard.state == 2
