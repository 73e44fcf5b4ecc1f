"""From audio to durations: the tone, the search through noise, the squelch and long recordings."""

import itertools

import numpy as np
import pytest
from scipy import special

from fieldwise.errors import InputError
from fieldwise.signals.morse import Operator, decode, listen, sound
from fieldwise.signals.morse.simulate import cipher_groups
from fieldwise.signals.morse.tone import best_track, mix_down
from fieldwise.signals.morse.trellis import LOG_WAKE, NEVER, Channel, Timing, best_marks, mark_gains

TEXT = "K7XQZ 5B4JY"
KEYING = Operator(20).send(TEXT)


def read(samples, rate=8000, tone=None):
    return decode(listen(samples, rate, tone))


@pytest.mark.parametrize(("wpm", "snr"), [(5, None), (5, -10), (20, None), (20, -6), (50, None), (50, 0), (80, 6)])
def test_speeds_in_noise(wpm, snr):
    assert read(sound(Operator(wpm).send(TEXT), snr=snr, seed=0)) == TEXT


@pytest.mark.parametrize(("rate", "tone"), [(2000, 400), (11025, 130), (22050, 3100), (44100, 777), (96000, 9000)])
def test_rates_and_tones(rate, tone):
    assert read(sound(KEYING, rate, tone, snr=0, seed=1), rate) == TEXT


@pytest.mark.parametrize("channel", [{"fading": 15, "snr": 12}, {"drift": 5, "snr": 0}, {"drift": -15, "snr": 15}])
def test_fading_and_drift(channel):
    assert read(sound(KEYING, seed=2, **channel)) == TEXT


def test_durations_are_measured_closely():
    np.testing.assert_allclose(listen(sound(KEYING, snr=15, seed=0), 8000), KEYING, atol=13)


@pytest.mark.parametrize(
    "store",
    [
        lambda x: np.c_[x, x],
        lambda x: np.c_[x, -x],
        lambda x: np.c_[0 * x, x],
        lambda x: np.c_[np.random.default_rng(0).normal(size=len(x)), 0.05 * x],
        lambda x: (120 * x + 128).astype(np.uint8),
        lambda x: 1e-9 * x,
        lambda x: np.clip(20 * x, -1, 1),
        lambda x: x[4000:-4000],
    ],
    ids=["stereo", "opposite phase", "one side", "noise on the other", "unsigned", "faint", "clipped", "no margin"],
)
def test_ways_to_store_audio(store):
    assert read(store(sound(KEYING, snr=20, seed=3))) == TEXT


def test_hum_and_a_carrier_are_not_the_signal():
    audio = sound(KEYING, snr=5, seed=4)
    seconds = np.arange(len(audio)) / 8000
    assert read(audio + np.sin(2 * np.pi * 100 * seconds) + np.sin(2 * np.pi * 950 * seconds)) == TEXT


def test_tuning_up_before_a_message():
    assert read(sound(np.r_[6000, 700, KEYING], snr=5, seed=0)) == TEXT


def test_the_stronger_station_is_read_unless_a_tone_is_given():
    strong, weak = sound(KEYING, tone=600), sound(Operator(25).send("CQ DE G4ABC"), tone=850)
    strong[: len(weak)] += 0.4 * weak
    assert read(strong) == TEXT
    assert read(strong, tone=830) == "CQ DE G4ABC"


def test_two_stations_take_turns():
    audio = np.r_[sound(KEYING, tone=600), 0.3 * sound(Operator(32).send("R TNX FER CALL ES 73"), tone=780)]
    assert read(audio + np.random.default_rng(0).normal(0, 0.1, len(audio))) == f"{TEXT} R TNX FER CALL ES 73"


def test_a_long_recording_loses_nothing_at_the_seams():
    text = cipher_groups(30, seed=5)
    audio = np.r_[np.zeros(90_000), sound(Operator(22).send(text), 2000, 500, snr=0, seed=5)]
    assert len(audio) > 4 * 32 * 2000
    assert read(audio, 2000) == text


def narrow(noise):
    return np.fft.irfft(np.fft.rfft(noise) * (np.abs(np.fft.rfftfreq(len(noise), 1 / 8000) - 700) < 100))


@pytest.mark.parametrize(
    "shape",
    [
        lambda noise: noise,
        np.cumsum,
        narrow,
        lambda noise: noise * (np.arange(len(noise)) // 1500 % 2),
        lambda noise: 0.3 * noise + np.sin(0.6 * np.arange(len(noise))),
        lambda noise: np.sin(0.6 * np.arange(len(noise))),
        lambda noise: noise * (noise > 4),
        lambda noise: 0 * noise,
        lambda noise: noise[:500],
        lambda noise: noise[:0],
    ],
    ids=["white", "brown", "filtered", "chopped", "carrier", "pure tone", "clicks", "silence", "brief", "empty"],
)
def test_noise_and_silence_give_no_marks(shape):
    for seed in range(2):
        assert len(listen(shape(np.random.default_rng(seed).normal(size=100_000)), 8000)) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full(800, np.nan), 8000), "not finite"),
        ((np.zeros(800), 8), "sample rate"),
        ((np.zeros((2, 800)), 8000), "800 channels"),
        ((np.zeros(800, complex), 8000), "real numbers"),
        ((np.zeros(800), 8000, 5000), "tone must be"),
    ],
)
def test_bad_audio(arguments, message):
    with pytest.raises(InputError, match=message):
        listen(*arguments)


def test_mix_down_against_numpy():
    rng, hop = np.random.default_rng(0), 8
    samples, cycles = rng.normal(size=20 * hop).astype(np.float32), rng.uniform(0.05, 0.2, 20)
    turned = samples * np.exp(-2j * np.pi * np.r_[0, np.cumsum(np.repeat(cycles, hop))[:-1]])
    triangles = np.maximum(1 - np.abs(np.arange(len(samples)) / hop - np.arange(21)[:, None]), 0)
    np.testing.assert_allclose(mix_down(samples, cycles, hop), triangles @ turned / hop, atol=1e-9)


def test_best_track_against_enumeration():
    scores = np.random.default_rng(0).exponential(size=(6, 4))
    paths = np.array(list(itertools.product(range(4), repeat=6)))
    totals = scores[np.arange(6), paths].sum(axis=1) - np.take([0, 0.3, 1, 1], np.abs(np.diff(paths))).sum(axis=1)
    assert best_track(scores, 0.3, 1.0).tolist() == paths[totals.argmax()].tolist()


def small_channel(keying, seed):
    noise = np.random.default_rng(seed).normal(size=(len(keying), 2)) @ [1, 1j] / np.sqrt(2)
    ones = np.ones(len(keying))
    return Channel(2.5 * np.array(keying) + noise, ones, 2.5 * ones, 0.2 * ones)


def gains_of(channel, lengths):
    gains = np.empty((len(channel.signal) + 1, len(lengths)), dtype=np.float32)
    mark_gains(*channel.running_sums(), channel.level, channel.level_variance, lengths, gains)
    return gains


def test_mark_gains_are_rician_log_odds():
    channel, lengths = small_channel([1] * 12, seed=0), np.array([2, 5])
    for length, gains in zip(lengths, gains_of(channel, lengths).T, strict=True):
        mean = np.abs(np.convolve(channel.signal, np.ones(length) / length, "valid"))
        variance = 0.2 + 1 / length
        mark = np.log(special.i0(2 * mean * 2.5 / variance) / variance) - (mean**2 + 2.5**2) / variance
        np.testing.assert_allclose(gains[length:], mark - np.log(length) + mean**2 * length, atol=0.15)
        assert np.all(gains[:length] == NEVER)


@pytest.mark.parametrize("seed", range(4))
def test_best_marks_against_enumeration(seed):
    channel, lengths = small_channel([0, 1, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0], seed), np.array([1, 2, 3])
    marks, spaces = -np.random.default_rng(seed).uniform(0, 4, (2, 3, 2))
    gains = gains_of(channel, lengths)

    def continuations(end, speed):
        yield 0.0, []
        for start, row, new in itertools.product(range(end + (speed is not None), 12), range(3), range(2)):
            if (stop := start + lengths[row]) > 12 or gains[stop, row] < -5:
                continue
            linked = speed is not None and start - end <= 3
            cost = max(LOG_WAKE, spaces[start - end - 1, speed] - (new != speed)) if linked else LOG_WAKE
            score, rest = max(continuations(stop, new))
            yield score + cost + marks[row, new] + gains[stop, row], [(start, stop), *rest]

    found = best_marks(channel, Timing(np.array([1.0, 2.0]), lengths, marks, spaces, -1.0, -5.0))
    assert list(zip(found.starts, found.ends, strict=True)) == max(continuations(0, None))[1] != []
