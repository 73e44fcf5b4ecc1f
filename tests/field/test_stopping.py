from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import binomtest

from fieldwise import FieldClassifier
from fieldwise.jobs.label.stopping import Trials, anytime_certifications


@pytest.mark.parametrize(("right", "wrong"), [(45, 5), (30, 0), (0, 12), (1, 1), (900, 300)])
def test_an_exact_interval_gives_back_its_sample(right, wrong):
    found = Trials.behind(*binomtest(right, right + wrong).proportion_ci(0.9))
    assert (found.right, found.wrong) == pytest.approx((right, wrong), abs=0.01)


def test_the_bound_is_where_the_mixture_of_likelihood_ratios_reaches_twenty():
    rate = Trials(45, 5).least_rate
    ratio = quad(lambda other: (other / rate) ** 45 * ((1 - other) / (1 - rate)) ** 5, rate, 1)[0] / (1 - rate)
    assert ratio == pytest.approx(20)
    assert Trials(0, 0).interval == (0, 1) and Trials(0, 9).least_rate == 0


def test_looking_after_every_answer_seldom_proves_a_rate_that_is_not_there():
    rate, sizes = 0.85, np.arange(1, 301)
    right = np.cumsum(np.random.default_rng(0).random((4000, len(sizes))) < rate, axis=1)

    def ever_shown(bound):
        """The most errors that pass never falls as the sample grows."""
        wrong, allowed = -1, []
        for size in sizes:
            wrong += bound(size - wrong - 1, wrong + 1) >= rate
            allowed.append(wrong)
        return (sizes - right <= allowed).any(axis=1).mean()

    assert 0.01 < ever_shown(lambda *counts: Trials(*counts).least_rate) <= 0.05
    assert ever_shown(lambda right, wrong: binomtest(right, right + wrong).proportion_ci(0.9).low) > 0.15


@pytest.fixture(scope="module")
def audited(crop_frame):
    field, truth = crop_frame(3000, 1, spread=0.5)
    labels = np.where(np.arange(3000) < 90, truth, None)
    return FieldClassifier().fit(*crop_frame(60, spread=0.5)).adapt(field).forecast(field, labels)


def test_a_target_is_met_later_than_a_fixed_audit_would_say(audited):
    proved, (met,) = anytime_certifications(audited, 0.9, {})
    assert 0.9 < proved < audited.audit_interval[0] and met.outlook == "certified"
    (close,) = anytime_certifications(audited, (proved + audited.audit_interval[0]) / 2, {})[1]
    assert close.outlook == "within reach" and 90 < close.labels < 200


def test_skipped_rows_count_as_errors_and_no_audit_proves_nothing(audited):
    assert anytime_certifications(audited, 0.9, {}, 10)[1][0].outlook != "certified"
    proved, (target,) = anytime_certifications(replace(audited, audited=0), 0.5, {})
    assert proved == 0 and target.outlook == "within reach"


def test_a_miss_rate_is_proved_by_the_rows_of_its_class(audited):
    outlooks = [anytime_certifications(audited, None, {"oats": limit})[1][0].outlook for limit in (0.3, 0.06)]
    assert outlooks == ["certified", "within reach"]
