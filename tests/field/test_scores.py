"""`check` on simulated scores, where the right answers are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

from fieldwise import InputError
from fieldwise.checking.check import check

CLASSES = np.array(["cat", "dog", "owl"])


def sample(counts, seed, drift=0.0, sharpness=1.0):
    """Logits that are calibrated for equal shares at sharpness one, and the true classes."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    values = 1.6 * np.eye(len(counts))[codes] + rng.normal(size=(len(codes), len(counts))) + drift
    return sharpness * 1.6 * values, CLASSES[codes]


HELD, LABELS = sample([200, 200, 200], 0)
SKEWED, TRUTH = sample([850, 100, 50], 1)
(PAIR, PAIR_LABELS), (PAIR_FIELD, PAIR_TRUTH) = sample([200, 200], 2), sample([100, 500], 3)
ODDS, FIELD_ODDS = PAIR[:, 0] - PAIR[:, 1], PAIR_FIELD[:, 0] - PAIR_FIELD[:, 1]


def accuracy(decisions, truth):
    return np.mean(np.asarray(decisions) == truth)


def holds(forecast, value):
    return forecast.interval[0] <= value <= forecast.interval[1]


@pytest.fixture(scope="module")
def skewed():
    return check(HELD, LABELS, SKEWED)


def test_an_overconfident_model_in_an_unchanged_field():
    field, truth = sample([300, 300, 300], 1, sharpness=4)
    checked = check(4 * HELD, LABELS, field)
    actual = accuracy(checked.own_decisions, truth)
    assert softmax(field, axis=1).max(axis=1).mean() > actual + 0.1
    assert checked.as_given.accuracy == pytest.approx(actual, abs=0.04)
    assert checked.moved == "nothing" and checked.changed < 0.05
    assert np.ptp(checked.as_given.interval) < 0.13


def test_new_shares_are_found_and_corrected(skewed):
    corrected = accuracy(skewed.decisions["decision"], TRUTH)
    assert skewed.moved == "shares"
    assert abs(skewed.shares[0] - 0.85) < abs(np.mean(skewed.own_decisions == "cat") - 0.85) / 1.5
    assert corrected > accuracy(skewed.own_decisions, TRUTH) + 0.07
    assert holds(skewed.forecast, corrected)


def test_moved_scores_lower_the_forecast_and_known_shares_mend_them():
    field, truth = sample([300, 300, 300], 1, drift=np.array([2.5, 0, 0]))
    checked, told = check(HELD, LABELS, field), check(HELD, LABELS, field, priors=[1, 1, 1])
    actual = accuracy(checked.own_decisions, truth)
    assert checked.moved == "classes" and checked.as_given.needs_labels
    assert checked.as_given.accuracy < 0.7 and holds(checked.as_given, actual)
    assert accuracy(checked.decisions["decision"], truth) > actual - 0.02
    assert accuracy(told.decisions["decision"], truth) > actual + 0.15


def test_costs_and_an_error_limit(skewed):
    costly = check(HELD, LABELS, SKEWED, costs={("owl", "cat"): 20, ("owl", "dog"): 20})
    found = [np.mean(each.decisions["decision"][TRUTH == "owl"] == "owl") for each in (skewed, costly)]
    assert found[1] > found[0] + 0.2
    careful = check(HELD, LABELS, SKEWED, max_error=0.05).decisions
    kept = ~careful["rejected"]
    assert kept.mean() > 0.3 and accuracy(careful["decision"][kept], TRUTH[kept]) > 0.93


def test_an_audit_finds_what_the_scores_hide_and_changes_no_decision(skewed):
    truth = np.where(np.arange(1000) % 2, "yak", TRUTH)
    audited = check(HELD, LABELS, SKEWED, audit=[*truth[:100], *[None] * 900])
    assert holds(audited.forecast, accuracy(audited.decisions["decision"], truth))
    assert audited.forecast.interval[1] < skewed.forecast.interval[0] - 0.1
    assert audited.forecast.audit_interval[1] < 0.6 and audited.as_given.audited == 100
    assert list(audited.decisions["decision"]) == list(skewed.decisions["decision"])


@pytest.mark.parametrize(
    "form",
    [
        lambda logits: softmax(logits, axis=1),
        lambda logits: 100 * softmax(logits, axis=1),
        lambda logits: (logits - 50).tolist(),
        lambda logits: pd.DataFrame(logits),
        lambda logits: pd.DataFrame(logits, columns=["P(Cat)", "P(Dog)", "P(Owl)"]).sample(frac=1, axis=1),
        lambda logits: pl.DataFrame(logits[:, ::-1], schema=["owl", "dog", "cat"]),
    ],
)
def test_every_form_of_the_scores_gives_the_same(skewed, form):
    checked = check(form(HELD), LABELS, form(SKEWED))
    assert list(checked.decisions["decision"]) == list(skewed.decisions["decision"])
    assert checked.forecast.accuracy == pytest.approx(skewed.forecast.accuracy, abs=1e-4)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (expit, {}),
        (lambda odds: expit(-odds), {}),
        (lambda odds: 1e-4 * odds, {"classes": ["cat"]}),
        (lambda odds: expit(odds - 2), {"threshold": expit(-2)}),
        (lambda odds: 600 + 20 * odds, {"threshold": 600}),
    ],
)
def test_one_score_for_two_classes(form, options):
    checked = check(form(ODDS), PAIR_LABELS, form(FIELD_ODDS), **options)
    assert list(checked.own_decisions) == list(np.where(FIELD_ODDS > 0, "cat", "dog"))
    assert checked.shares[0] == pytest.approx(1 / 6, abs=0.08)
    assert checked.as_given.accuracy == pytest.approx(accuracy(checked.own_decisions, PAIR_TRUTH), abs=0.04)


def test_hard_cases_stay_finite():
    votes, known = np.eye(3)[HELD.argmax(axis=1)], LABELS != "owl"
    with np.errstate(divide="ignore"):
        impossible = np.log(votes)
    for checked in [
        check(impossible, LABELS, impossible[:1]),
        check(HELD[known], LABELS[known], SKEWED, classes=CLASSES),
        check(HELD, LABELS, SKEWED, priors={"cat": 9, "dog": 1, "owl": 0}),
        check([0.5, 0.5], [0, 1], [0.5]),
    ]:
        assert checked.forecast.confusion.sum() == pytest.approx(1)
        assert holds(checked.forecast, checked.forecast.accuracy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((HELD[:, ::-1], LABELS, SKEWED), "seem to be those of"),
        ((softmax(HELD, axis=1), LABELS, SKEWED), "in one form"),
        ((HELD, LABELS, SKEWED[:, :2]), "3 score columns, but the field 2"),
        ((HELD[:, :2], LABELS, SKEWED[:, :2]), "2 score columns for 3 classes"),
        ((HELD[:, 0], LABELS, SKEWED[:, 0]), "serves two classes"),
        ((HELD, LABELS, SKEWED[:0]), "at least one row"),
        ((HELD, LABELS, [[0, np.nan, 1]]), "Row 0 of the field scores has a missing value"),
        ((expit(ODDS), PAIR_LABELS, np.r_[expit(FIELD_ODDS), -1]), "like probabilities, but one is -1"),
        ((HELD, LABELS[:9], SKEWED), "600 rows but 9 labels"),
        ((600 + ODDS, PAIR_LABELS, 600 + FIELD_ODDS), "Give the threshold"),
        (([0.4, 0.6], ["ill", "well"], [0.5]), "do not show whether a high score"),
    ],
)
def test_scores_that_cannot_be_right_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        check(*arguments)


def test_moved_scores_are_left_alone_but_for_costs():
    field, _ = sample([300, 300, 300], 1, drift=np.array([2.5, 0, 0]))
    assert check(HELD + np.array([1, 0, 0]), LABELS, field + np.array([1, 0, 0])).changed == 0
    costly = check(HELD, LABELS, field, costs={("owl", "cat"): 20, ("owl", "dog"): 20})
    assert np.mean(costly.decisions["decision"] == "owl") > np.mean(costly.own_decisions == "owl") + 0.1


def test_scores_that_lose_their_confidence_do_not_pass_for_more_of_an_unsure_class():
    def unequal(seed, n_rows, contrast):
        rng, gaps = np.random.default_rng(seed), np.array([2, 2, 2, 2, 2, 0.5])
        codes = rng.integers(6, size=n_rows)
        return gaps * (contrast * np.diag(gaps)[codes] + rng.normal(size=(n_rows, 6))) - gaps**2 / 2, codes

    (held, labels), (field, truth) = unequal(0, 1000, 1), unequal(1, 150, 0.6)
    checked = check(held, labels, field)
    assert accuracy(checked.decisions["decision"], truth) > accuracy(checked.own_decisions, truth) - 0.01


@pytest.mark.parametrize("n_owls", [0, 2])
@pytest.mark.parametrize("counts", [[400, 300, 300], [850, 100, 50], [700, 300, 0]])
def test_nothing_is_corrected_against_a_class_without_held_out_rows(n_owls, counts):
    (held, labels), (field, truth) = sample([300, 300, n_owls], 0), sample(counts, 1)
    checked = check(held, labels, field, classes=CLASSES)
    assert list(checked.unsupported) == ["owl"] and f"'owl' ({n_owls})" in str(checked)
    assert np.array_equal(checked.decisions["decision"] == "owl", checked.own_decisions == "owl")
    assert holds(checked.as_given, accuracy(checked.own_decisions, truth))


def test_decisions_as_a_pair_or_a_column():
    own = [np.where(odds > 2, "cat", "dog") for odds in (ODDS, FIELD_ODDS)]
    frames = [
        pl.DataFrame({"p": expit(odds), "said": said}) for odds, said in zip((ODDS, FIELD_ODDS), own, strict=True)
    ]
    for checked in [
        check(expit(ODDS), PAIR_LABELS, expit(FIELD_ODDS), decisions=own),
        check(expit(ODDS), PAIR_LABELS, expit(FIELD_ODDS), decisions=(None, own[1])),
        check(frames[0], PAIR_LABELS, frames[1], decisions="said"),
        check(frames[0], PAIR_LABELS, frames[1]),
    ]:
        assert list(checked.own_decisions) == list(own[1])
    assert check(frames[0], PAIR_LABELS, frames[1], decisions="").decision_column is None


def test_a_frame_of_numbered_decisions_and_a_score_is_not_two_scores():
    held, field = (pd.DataFrame({"y_pred": 1 * (odds > 2), "y_pred_proba": expit(odds)}) for odds in (ODDS, FIELD_ODDS))
    checked = check(held, 1 * (PAIR_LABELS == "cat"), field)
    assert list(checked.own_decisions) == list(field["y_pred"])


def test_hard_votes_for_numbered_classes_stay_scores():
    held, field = (pd.DataFrame(np.eye(3, dtype=int)[logits.argmax(axis=1)]) for logits in (HELD, SKEWED))
    assert list(check(held, np.searchsorted(CLASSES, LABELS), field).own_decisions) == list(SKEWED.argmax(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decisions": (PAIR_LABELS, PAIR_TRUTH)}, "repeats the true labels"),
        ({"decisions": (PAIR_LABELS, PAIR_TRUTH[:9])}, "600 field rows but 9 decisions"),
        ({"decisions": PAIR_TRUTH}, "the pair of held-out and field"),
        ({"decisions": "said"}, "no column 'said'"),
        ({"decisions": (None, PAIR_TRUTH), "threshold": 1}, "not both"),
    ],
)
def test_decisions_that_cannot_be_right_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        check(ODDS, PAIR_LABELS, FIELD_ODDS, **options)


def loans(n_rows, seed, share=0.05):
    """The calibrated probability of a default where one loan in twenty is one, and which are."""
    rng = np.random.default_rng(seed)
    bad = rng.random(n_rows) < share
    return expit(rng.normal(bad) - 0.5 + np.log(0.05 / 0.95)), np.where(bad, "default", "paid")


@pytest.mark.parametrize(
    "form",
    [
        lambda held, field: (held, field, {"threshold": 0.06}),
        lambda held, field: (1 - held, 1 - field, {"threshold": 0.94}),
        lambda held, field: (logit(held), logit(field), {"threshold": logit(0.06)}),
        lambda held, field: (600 - 20 * logit(held), 600 - 20 * logit(field), {"threshold": 600 - 20 * logit(0.06)}),
        lambda *sides: (*sides, {"decisions": [np.where(side > 0.06, "default", "paid") for side in sides]}),
        lambda *sides: (
            *(np.c_[side, 1 - side] for side in sides),
            {"decisions": [np.where(side > 0.06, "default", "paid") for side in sides]},
        ),
    ],
)
def test_a_threshold_states_the_costs(form):
    (held, labels), (field, truth) = loans(3000, 0), loans(3000, 1)
    held_scores, field_scores, options = form(held, field)
    checked = check(held_scores, labels, field_scores, **options)
    decided, bad = checked.decisions["decision"], truth == "default"
    assert list(checked.own_decisions == "default") == list(field > 0.06)
    assert checked.changed < 0.05 and np.mean(decided[bad] == "default") > 0.5
    assert "to miss 'default' costs 1" in str(checked)
    told = check(held_scores, labels, field_scores, costs={("default", "paid"): 0.94 / 0.06}, **options)
    assert checked.forecast.cost == pytest.approx(told.forecast.cost, rel=0.1)


def test_given_costs_overrule_a_threshold_and_new_shares_move_it():
    (held, labels), (field, _), (worse, _) = loans(3000, 0), loans(3000, 1), loans(3000, 1, share=0.3)
    alike = check(held, labels, field, threshold=0.06, costs=[[0, 1], [1, 0]])
    assert np.mean(alike.decisions["decision"] == "default") < 0.01
    moved = check(held, labels, worse, threshold=0.06)
    assert np.mean(moved.decisions["decision"] == "default") > np.mean(worse > 0.06) + 0.2


def test_the_intervals_hold_when_the_audited_rows_are_the_held_out_rows():
    field, truth = sample([300, 300, 300], 1, drift=np.array([1.0, 0, 0]))
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        rows = rng.choice(900, 60, replace=False)
        checked = check(field[rows], truth[rows], field, audit=np.where(np.isin(np.arange(900), rows), truth, None))
        judged = (checked.as_given, checked.own_decisions), (checked.forecast, checked.decisions["decision"])
        held.append([holds(forecast, accuracy(decided, truth)) for forecast, decided in judged])
        assert np.ptp(checked.as_given.interval) > 0.9 * np.ptp(checked.as_given.audit_interval)
    assert np.mean(held, axis=0).min() >= 0.88
