"""The tracker follows drift, leaves a steady stream alone, and does not care how rows are cut or where it is saved."""

from copy import deepcopy

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from fieldwise import FieldClassifier, InputError, Tracker
from fieldwise.tracking import history, memory, reference

NAMES = np.array(["ash", "elm", "oak"])
CODES = np.random.default_rng(0).integers(3, size=1200)
TIME = np.linspace(0, 1, len(CODES))[:, None]


def draw(codes, seed=1, apart=4.0):
    return apart * np.eye(3, 4)[codes] + np.random.default_rng(seed).normal(size=(len(codes), 4))


X, Y = draw(np.arange(120) % 3, 0), NAMES[np.arange(120) % 3]
DRIFTING = draw(CODES) + TIME * [5, -3, 0, 2]


@pytest.fixture(scope="module")
def fitted():
    return Tracker().fit(X, Y)


@pytest.fixture
def tracker(fitted):
    return deepcopy(fitted)


def accuracy(decided, codes=CODES):
    return np.mean(decided == NAMES[codes])


def test_it_starts_as_the_frozen_model(tracker):
    assert_allclose(tracker.predict_proba(DRIFTING), FieldClassifier().fit(X, Y).predict_proba(DRIFTING), atol=1e-6)
    assert tracker.forecast().accuracy == pytest.approx(tracker.held_out_accuracy_, abs=0.05)


@pytest.mark.parametrize(
    "moved",
    [
        DRIFTING,
        draw(CODES) + (TIME > 0.2) * [5, -3, 0, 2],
        draw(CODES) + TIME * np.array([[-3, 3, 0, 5], [0, 0, 0, 0], [0, 3, -3, -5]])[CODES],
    ],
    ids=["gradual", "sudden", "each class its own way"],
)
def test_it_follows_a_drift(tracker, moved):
    frozen = accuracy(tracker.predict(moved)[800:], CODES[800:])
    assert frozen < 0.8 < 0.88 < accuracy(tracker.track(moved)[800:], CODES[800:])
    assert tracker.readings_["as it is"] < 0.1
    assert tracker.alarm_ is None


@pytest.mark.parametrize("codes", [CODES, np.sort(CODES), np.zeros(600, int)], ids=["mixed", "in runs", "one class"])
def test_a_steady_stream_is_not_harmed(tracker, codes):
    frozen = accuracy(tracker.predict(draw(codes)), codes)
    actual = accuracy(tracker.track(draw(codes)), codes)
    assert actual > frozen - 0.01
    assert tracker.forecast().accuracy == pytest.approx(actual, abs=0.05)
    assert tracker.alarms_ == ()


def test_chunks_make_no_difference_and_only_track_learns():
    whole = Tracker(max_error=0.02, transitions="learn").fit(X, Y)
    pieces, found = deepcopy(whole), []
    for chunk in np.split(DRIFTING, [*range(1, 120), 137, 400, 1001]):
        pieces.predict(-chunk)
        found.append(pieces.track(chunk, details=True))
    pieces.second_look()
    expected, found = whole.track(DRIFTING, details=True), np.concatenate(found)
    for name in ("decision", "reason"):
        assert_array_equal(found[name], expected[name])
    assert_allclose(found["confidence"], expected["confidence"], atol=1e-4)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_a_saved_tracker_carries_on_exactly(estimator, tmp_path):
    tracker = Tracker(estimator, max_error=0.02, transitions="learn", priors=[1, 1, 1]).fit(X, Y)
    stream = np.where(np.arange(4) == 3, np.nan, DRIFTING)
    tracker.track(stream[:523])
    tracker.teach(stream[:5], NAMES[CODES[:5]]).save(tmp_path / "state", note={"offset": 523})
    again = Tracker.load(tmp_path / "state", estimator)
    assert (again.note_, again.rows_, again.dropped_) == ({"offset": 523}, 523, ("x3",))
    assert_array_equal(again.track(stream[523:], details=True), tracker.track(stream[523:], details=True))
    assert_array_equal(again.history_, tracker.history_)
    with pytest.raises(InputError, match="was made with"):
        Tracker.load(tmp_path / "state", None if estimator else LogisticRegression())


def test_a_tracker_that_joblib_maps_read_only_goes_on(tracker, tmp_path):
    joblib.dump(tracker, tmp_path / "dump")
    assert_array_equal(joblib.load(tmp_path / "dump", mmap_mode="r").track(X), tracker.track(X))


def test_a_model_file_is_not_a_state(tmp_path):
    FieldClassifier().fit(X[:9], Y[:9]).save(tmp_path / "model")
    with pytest.raises(InputError, match="not a tracker"):
        Tracker.load(tmp_path / "model")


def test_the_record_stays_bounded_and_keeps_its_mean():
    record = history.History()
    for step in range(1, 4001):
        record.record(np.full(len(history.HISTORY), float(step)))
        record.sound("why" if step % 2 else None, step)
    assert_array_equal(record.points[:, 0], np.arange(4, 4001, 4))
    assert_allclose(record.points[:, 1], np.arange(2.5, 4001, 4))
    assert len(record.alarms) == 100


def test_nonsense_raises_the_alarm_and_sense_ends_it():
    nonsense = 300 * np.random.default_rng(0).standard_cauchy((500, 4)).clip(-1, 1)
    wide = Tracker().fit(np.tile(X, 3) + 0.05 * np.random.default_rng(1).normal(size=(120, 12)), Y)
    frozen, rows = deepcopy(wide), np.hstack([nonsense, -nonsense[::-1], np.roll(nonsense, 7, 0)])
    wide.track(rows[:100])
    assert wide.alarm_.fell_back
    assert_array_equal(wide.predict(rows), frozen.predict(rows))
    wide.track(rows[100:])
    assert wide.alarm_ is not None
    decided = wide.track(np.tile(draw(CODES), 3))
    assert wide.alarm_ is None
    assert accuracy(decided[400:], CODES[400:]) > 0.95
    assert wide.history_.alarm.any()


def test_answers_that_side_with_the_frozen_model_overrule_the_tracking(tracker):
    tracker.track(DRIFTING)
    verdicts = Tracker().fit(X, Y).predict(DRIFTING[-100:])
    tracker.teach(DRIFTING[-100:], verdicts)
    assert tracker.alarm_.reason == history.OVERRULED
    assert tracker.readings_["as it is"] == 1
    tracker.track(draw(CODES))
    assert tracker.alarm_ is None


def test_true_answers_raise_no_alarm(tracker):
    wrong = tracker.track(DRIFTING) != NAMES[CODES]
    assert tracker.teach(DRIFTING[wrong], NAMES[CODES[wrong]]).alarm_ is None


def test_an_answer_carries_to_like_rows_and_can_be_changed(tracker):
    corner = np.array([2.0, 2, -4, 5]) + 0.1 * np.random.default_rng(0).normal(size=(40, 4))
    for name in ("oak", "elm"):
        assert set(tracker.teach(corner[:3], [name, name, None]).predict(corner)) == {name}


def with_beech(seed=2):
    """A steady stream in which every fourth row is of a class that has no label, and sorts among the others."""
    beech = np.arange(len(CODES)) % 4 == 0
    return np.where(beech[:, None], draw(CODES, seed, 0) - 4, draw(CODES, seed)), np.where(beech, "beech", NAMES[CODES])


@pytest.mark.parametrize("options", [{}, {"transitions": "learn", "priors": [1, 1, 1], "costs": {("ash", "elm"): 3}}])
def test_one_answer_adds_a_class_that_outlasts_other_answers_and_a_file(options, tmp_path):
    tracker, (stream, truth) = Tracker(**options).fit(X, Y), with_beech()
    tracker.track(stream[:210])
    tracker.teach(stream[:1], ["beech"]).teach(X, Y).teach(X + 0.01, Y).save(tmp_path / "state")
    again = Tracker.load(tmp_path / "state")
    assert again.classes_.tolist() == ["ash", "beech", "elm", "oak"]
    decided = tracker.track(stream[210:], priors=np.ones((990, 3)), details=True)
    parts = [again.track(part, priors=np.ones((len(part), 3))) for part in np.array_split(stream[210:], 7)]
    assert_array_equal(np.concatenate(parts), decided.decision)
    assert np.mean(decided.decision == truth[210:]) > 0.96
    assert decided.rejected[truth[210:] == "beech"].mean() < 0.05
    assert_allclose(tracker.forecast().shares, 0.25, atol=0.05)
    assert tracker.alarm_ is None


def test_a_new_class_goes_when_its_answer_is_corrected(tracker):
    tracker.track(DRIFTING[:70])
    assert tracker.teach(DRIFTING[:1], ["Oka"]).predict(DRIFTING[:1]) == ["Oka"]
    tracker.track(DRIFTING[70:140])
    assert tracker.teach(DRIFTING[:1], ["oak"]).classes_.tolist() == NAMES.tolist()
    assert tracker.shares_.sum() == pytest.approx(1)


def test_a_new_class_is_kept_when_a_column_dies_or_it_fills_the_stream(tracker):
    stream, truth = with_beech()
    tracker.teach(stream[:1], ["beech"])
    stream[:, 0] = np.nan
    assert np.mean(tracker.track(stream)[400:] == truth[400:]) > 0.85
    assert np.mean(tracker.track(stream[::4]) == "beech") > 0.9
    assert (tracker.dropped_, tracker.alarm_) == (("x0",), None)


def test_new_shares_are_estimated_and_used_while_they_last(tmp_path):
    tracker = Tracker().fit(draw(np.arange(300) % 3, 0, apart=1.5), NAMES[np.arange(300) % 3])
    for seed, shares in enumerate([[0.8, 0.15, 0.05], [0.05, 0.15, 0.8]]):
        codes = np.random.default_rng(seed).choice(3, 1130, p=shares)
        stream = draw(codes, seed + 5, apart=1.5)
        frozen = FieldClassifier().fit(draw(np.arange(300) % 3, 0, apart=1.5), NAMES[np.arange(300) % 3])
        gain = accuracy(tracker.track(stream)[600:], codes[600:]) - accuracy(frozen.predict(stream[600:]), codes[600:])
        assert gain > 0.05
        assert_allclose(tracker.shares_, shares, atol=0.13)
    tracker.save(tmp_path / "state")
    assert_array_equal(Tracker.load(tmp_path / "state").predict_proba(stream), tracker.predict_proba(stream))


def test_an_answer_does_not_erase_those_of_identical_rows():
    shops = pd.DataFrame({"shop": ["north", "south"] * 100})
    tracker = Tracker().fit(shops[:40], ["a", "b"] * 20)
    tracker.track(shops)
    for label in "aaaaaaaab":
        tracker.teach(shops[:1], [label])
    assert tracker.predict_proba(shops[:1])[0, 0] == pytest.approx(8 / 9, abs=0.05)


def test_a_second_look_settles_rejects_once_the_drift_is_known():
    tracker, stream = Tracker(max_error=0.03).fit(X, Y), draw(CODES[:400]) + np.array([2, 2, 0, 6])
    first = tracker.track(stream, details=True)
    again = tracker.second_look()
    assert_array_equal(again["row"], np.flatnonzero(first["rejected"]) + 1)
    assert again["rejected"].mean() < 0.7
    tracker.teach(stream[again["row"][:1] - 1], ["ash"])
    assert_array_equal(tracker.second_look()["row"], again["row"][1:])


def test_the_reject_options_can_be_changed_in_mid_stream(tracker):
    unsure = draw(CODES[:200], apart=1.0)
    assert not (tracker.track(unsure[:70], details=True).reason == "too uncertain for the error limit").any()
    for options, reason in ({"max_error": 0.01}, "too uncertain"), ({"reject_cost": 0.1}, "an error would cost"):
        tracker.set_params(**options)
        for decided in tracker.decide(unsure), tracker.track(unsure[70:75], details=True):
            assert any(why.startswith(reason) for why in decided.reason)


def test_a_wide_tracker_s_file_does_not_depend_on_which_way_lapack_points_its_axes(tmp_path, monkeypatch):
    mix = np.random.default_rng(0).normal(size=(4, 70))
    labelled, stream = (rows @ mix + np.random.default_rng(1).normal(size=(len(rows), 70)) for rows in (X, DRIFTING))
    tracker = Tracker().fit(labelled, Y)
    tracker.track(stream[:300])
    tracker.save(tmp_path / "state")
    monkeypatch.setattr(reference, "principal_axes", lambda *args, axes=reference.principal_axes: -axes(*args))
    assert_array_equal(Tracker.load(tmp_path / "state").predict_proba(stream), tracker.predict_proba(stream))


def test_a_dead_column_is_dropped_until_it_is_back(tracker):
    stream = draw(CODES)
    stream[:500, 0] = np.nan
    assert accuracy(tracker.track(stream[:500])[100:], CODES[100:500]) > 0.9
    assert tracker.dropped_ == ("x0",)
    tracker.track(stream[500:])
    assert tracker.dropped_ == ()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_gaps_and_wild_cells(frame):
    def table(values):
        return {"soil": ["clay", "sand", None, "clay"] * (len(values) // 4)} | dict(zip("abcd", values.T, strict=True))

    stream = DRIFTING.copy()
    stream[::17, 1], stream[5::101, 2] = np.nan, 1e300
    tracker = Tracker().fit(frame(table(X)), Y)
    decided = tracker.track(frame(dict(reversed(table(stream).items()))), details=True)
    assert isinstance(decided, frame)
    assert np.isfinite(decided["confidence"].to_numpy()).all()
    assert accuracy(decided["decision"].to_numpy()) > 0.88


def test_units_make_no_difference(tracker):
    scaled = Tracker().fit(X * [1e-7, 1, 1e7, 1], Y).track(DRIFTING * [1e-7, 1, 1e7, 1])
    assert np.mean(scaled == tracker.track(DRIFTING)) > 0.99


@pytest.mark.parametrize(
    "labelled", [X[:3], np.zeros((3, 4)), np.array([["a"], ["b"], ["c"]])], ids=["one each", "constant", "text"]
)
def test_the_least_of_labelled_rows(labelled):
    tracker = Tracker().fit(labelled, Y[:3])
    assert np.isfinite(tracker.track(np.repeat(labelled, 50, axis=0), details=True)["confidence"]).all()
    assert 0 < tracker.forecast().accuracy <= 1


def test_bad_rows_change_nothing(tracker):
    with pytest.raises(InputError, match="features"):
        tracker.track(DRIFTING[:, :3])
    with pytest.raises(InputError, match="priors"):
        tracker.track(DRIFTING, priors=np.ones((2, 3)))
    assert tracker.rows_ == 0
    with pytest.raises(NotFittedError):
        Tracker().track(X)


def test_priors_costs_and_unlabelled_rows(tracker):
    assert "oak" not in Tracker(priors={"ash": 1, "elm": 1, "oak": 0}).fit(X, Y).track(DRIFTING)
    assert set(tracker.track(X, priors=np.tile([0, 1, 0], (120, 1)))) == {"elm"}
    wary = Tracker(costs={("oak", "ash"): 1e9, ("oak", "elm"): 1e9}).fit(np.r_[X, X[:60] + 0.1], [*Y, *[None] * 60])
    assert wary.rows_ == 60
    assert set(wary.track(X)) == {"oak"}


def test_order_helps_where_classes_come_in_runs():
    codes = np.arange(1200) // 20 % 3
    labelled, stream = draw(np.arange(120) % 3, 0, apart=1.5), draw(codes, apart=1.5)
    plain, ordered = (Tracker(transitions=how).fit(labelled, Y).track(stream) for how in (None, "learn"))
    assert accuracy(ordered, codes) > accuracy(plain, codes) + 0.03


def test_the_memory_kernel_equals_plain_numpy():
    rng = np.random.default_rng(0)
    rows, placed = rng.normal(size=(6, 3)).astype(np.float32), rng.normal(size=(20, 3)).astype(np.float32)
    proba, beliefs, gaps = rng.dirichlet(np.ones(4), 6), rng.dirichlet(np.ones(4), 20), rng.random(6) * 3
    strengths = rng.choice([0.0, 1.0, 8.0], 20)
    held = memory.Memory(placed, placed.copy(), beliefs.copy(), strengths.copy())
    found = held.consult(rows, gaps, proba, first_slot=2)
    for row, gap in enumerate(gaps + memory.LEAST_DISTANCE):
        distances = np.where(strengths > 0, ((placed - rows[row]) ** 2).sum(axis=1), np.inf)
        near = np.argsort(distances)[: memory.NEIGHBOURS]
        weights = strengths[near] * (gap / (gap + distances[near])) ** 4
        beliefs[2 + row] = (proba[row] + weights @ beliefs[near]) / (1 + weights.sum())
        placed[2 + row], strengths[2 + row] = rows[row], 1
    assert_allclose(found, beliefs[2:8], rtol=1e-5)
