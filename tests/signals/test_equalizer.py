"""The equalizer against the published rules, and on channels that smear, drift and drop out."""

import numpy as np
import pytest

from fieldwise import InputError
from fieldwise.signals import Equalizer, count_levels, line_response, peak_distortion, transmit
from fieldwise.signals.equalizer.levels import amplitudes, mean_power, nearest

RULES = ["lucky", "lms", "rls"]
SLIDE = np.array([0.1, 1, -0.2])
CABLE = np.array([0.03, 0.52, 0.16, 0.07, 0.04, 0.02, 0.015, 0.01])


def link(levels=16, count=6000, response=CABLE, snr_db=42, **options):
    sent = np.random.default_rng(0).integers(levels, size=count)
    return sent, transmit(sent, levels, response, snr_db=snr_db, random_state=1, **options)


def wrong(equalizer, received, sent, **options):
    return equalizer.process(received, final=True, **options).symbols != sent


def textbook(rule, received, levels, n, step, capacity, forget):
    """The outputs of each rule, written as plainly as possible."""
    centre, taps, counters = n // 2, np.eye(n)[n // 2], np.zeros(n)
    inverse, values, decisions, errors = np.eye(n) * 0.01 / mean_power(levels), [], [0.0] * n, [0.0] * n
    for window in np.lib.stride_tricks.sliding_window_view(np.pad(received, (centre, 0)), n)[:, ::-1]:
        values.append(taps @ window)
        decisions.append(float(amplitudes(nearest(values[-1], levels), levels)))
        errors.append(values[-1] - decisions[-1])
        if rule == "lms":
            taps -= step * errors[-1] * window
        elif rule == "rls":
            gain = inverse @ window / (forget + window @ inverse @ window)
            taps -= errors[-1] * gain
            inverse = (inverse - np.outer(gain, window @ inverse)) / forget
        else:
            counters += np.sign(errors[-1 - centre]) * np.sign(decisions[: -n - 1 : -1])
            full = np.abs(counters) == capacity
            taps -= step * np.sign(counters) * full
            counters[full] = 0
    return values


@pytest.mark.parametrize("rule", RULES)
def test_each_compiled_rule_matches_its_textbook_form(rule):
    _, received = link(4, 1000, [0.05, 1, -0.1])
    values = Equalizer(4, 7, rule, step=0.004, counter=6, forget=0.99).process(received).values
    np.testing.assert_allclose(values, textbook(rule, received, 4, 7, 0.004, 6, 0.99), atol=1e-9)


@pytest.mark.parametrize(("n", "left"), [(3, 0.048077), (5, 0.008491)])
def test_zero_forcing_leaves_the_known_distortion(n, left):
    taps = Equalizer(taps=n, rule="lucky").preset(SLIDE).taps
    assert peak_distortion(np.convolve(SLIDE, taps)) == pytest.approx(left, abs=1e-6)


def test_stepping_through_test_pulses_ends_at_the_zero_forcing_taps():
    pulses = np.random.default_rng(0).normal(SLIDE, 0.002, (300, 3))
    taps = Equalizer(taps=3, rule="lucky").preset(pulses, step=0.001).taps
    np.testing.assert_allclose(taps, [-0.096154, 0.961538, 0.192308], atol=0.004)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("levels", [2, 3, 16])
def test_levels_are_carried_in_any_units_and_either_polarity(rule, levels):
    sent, received = link(levels)
    for scale in (1, -1e-6, 1e6):
        equalizer = Equalizer(levels, rule=rule).preset(scale * CABLE)
        assert not wrong(equalizer, scale * received, sent).any()
        assert equalizer.locked and not equalizer.lost


def test_sixteen_levels_cross_a_telephone_line():
    line = line_response([0, 600, 1800, 3000], loss_db=[20, 3, 0, 6], delay_ms=[6, 4, 0, 2])
    sent, received = link(response=line)
    assert wrong(Equalizer(16, 1, "fixed").preset(line), received, sent).mean() > 0.3
    assert not wrong(Equalizer(16, rule="lucky").preset(line), received, sent)[15:-15].any()


def test_a_line_may_be_tabulated_in_any_order_of_frequency():
    rising = line_response([0, 600, 1800, 3000], loss_db=[20, 3, 0, 6], delay_ms=[6, 4, 0, 2])
    falling = line_response([3000, 1800, 600, 0], loss_db=[6, 0, 3, 20], delay_ms=[2, 0, 4, 6])
    np.testing.assert_array_equal(falling, rising)


@pytest.mark.parametrize("rule", RULES)
def test_the_size_of_the_blocks_makes_no_difference(rule):
    sent, received = link(count=20_000)
    received[3000:3600] = 0
    known = np.where(np.arange(len(sent)) % 7, -1, sent)
    whole, pieces = (Equalizer(16, rule=rule).preset(CABLE) for _ in range(2))
    cuts = [0, 1, 3, 20, 271, 271, 272, 3333, len(sent)]
    parts = [
        pieces.process(*block).values for block in zip(np.split(received, cuts), np.split(known, cuts), strict=True)
    ]
    parts.append(pieces.process([], final=True).values)
    np.testing.assert_allclose(np.concatenate(parts), whole.process(received, known, final=True).values, atol=1e-7)
    assert pieces.lost == whole.lost != []


@pytest.mark.parametrize("rule", RULES)
def test_it_recovers_from_a_tenth_of_symbols_wrong(rule):
    sent, received = link()
    taps = Equalizer(16).preset(CABLE).taps + np.random.default_rng(2).normal(0, 0.024, 31)
    assert wrong(Equalizer(16, rule="fixed").set_taps(taps), received, sent).mean() > 0.1
    assert not wrong(Equalizer(16, rule=rule).set_taps(taps), received, sent)[3000:].any()


@pytest.mark.parametrize("rule", RULES)
def test_it_follows_a_drifting_channel(rule):
    sent, received = link(count=20_000, drift_to=CABLE * [2, 1.1, 0.6, 1, 1, 1, 1, 1])
    fixed, adaptive = (wrong(Equalizer(16, rule=r).preset(CABLE), received, sent).sum() for r in ("fixed", rule))
    assert fixed > 2000 and adaptive < fixed / 100


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("loudness", [0, 0.5, 1e4])
def test_a_dropout_is_reported_and_survived(rule, loudness):
    sent, received = link(count=20_000)
    received[4000:14_000] = np.random.default_rng(3).normal(0, loudness, 10_000)
    equalizer = Equalizer(16, rule=rule).preset(CABLE)
    result = equalizer.process(received, final=True)
    [(start, stop)] = equalizer.lost
    assert abs(start - 4000) < 256 and 13_800 < stop < 15_000
    assert equalizer.locked and not result.locked
    assert (result.symbols == sent)[15_000:].all()


def test_silence_on_a_middle_level_is_no_lock():
    assert not Equalizer(3).process(np.zeros(1000)).locked


@pytest.mark.parametrize("rule", RULES)
def test_error_control_opens_an_eye_that_decisions_cannot(rule):
    sent, received = link(count=20_000, response=[0.2, 1, 0.4])
    assert wrong(Equalizer(16, 15, "fixed"), received, sent).mean() > 0.7
    equalizer, decided = Equalizer(16, 15, rule), np.empty(0, int)

    def correct(symbols):
        return sent[len(decided) :][: len(symbols)]

    for block in np.split(received, 100):
        decided = np.append(decided, equalizer.process(block, control=correct).symbols)
    assert (decided == sent[: len(decided)])[-2000:].all()


@pytest.mark.parametrize("rule", RULES)
def test_nothing_is_learned_from_what_the_control_rejects(rule):
    equalizer = Equalizer(16, rule=rule).preset(CABLE)
    before = equalizer.taps
    equalizer.process(link()[1], control=lambda symbols: np.full(len(symbols), -1))
    np.testing.assert_array_equal(equalizer.taps, before)


def test_training_finds_the_delay_the_offset_and_the_polarity():
    sent, received = link()
    received = 128 - 100 * np.append(np.zeros(40), received)
    equalizer = Equalizer(16, rule="lucky").train(received, sent[:200])
    assert equalizer.delay == 40 and equalizer.offset == pytest.approx(128, abs=0.5)
    assert (equalizer.process(received, final=True).symbols[40:] == sent).all()
    assert equalizer.preset([0, 1, 0.2]).delay == 0


@pytest.mark.parametrize("levels", [2, 5, 16])
@pytest.mark.parametrize("snr_db", [42, np.inf])
def test_a_blind_start_finds_the_levels_and_the_symbols(levels, snr_db):
    sent, received = link(levels, snr_db=snr_db)
    assert count_levels(received + 3) == levels
    assert not wrong(Equalizer(levels).acquire(received + 3), received + 3, sent).any()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Equalizer(17), "2 to 16"),
        (lambda: Equalizer(taps=4), "odd"),
        (lambda: Equalizer(rule="cma"), "lucky"),
        (lambda: Equalizer(step=-1), "step"),
        (lambda: Equalizer().process([1, np.nan]), "Number 2"),
        (lambda: Equalizer().process([1j]), "real"),
        (lambda: Equalizer().process([1, 1], known=[0]), "2 samples but 1"),
        (lambda: Equalizer().process([1], known=[2]), "0 to 1"),
        (lambda: Equalizer().process([1], control=lambda symbols: [], final=True), "returned 0"),
        (lambda: Equalizer().preset([0, 0]), "all zero"),
        (lambda: Equalizer().train([1, 2], [0, 1]), "at least 8"),
        (lambda: Equalizer().acquire(np.full(500, 0.1)), "do not vary"),
        (lambda: Equalizer().acquire([1, -1]), "too few"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
