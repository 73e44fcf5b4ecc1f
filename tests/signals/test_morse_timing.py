"""From durations to text: the alphabet, MAUDE and the hidden Markov model."""

import numpy as np
import pytest
from scipy import stats

from fieldwise.errors import InputError
from fieldwise.signals.language import Language, english
from fieldwise.signals.morse import CODES, METHODS, Operator, character_error, decode
from fieldwise.signals.morse.code import DASH, GAP, LETTER_GAP, roles_of
from fieldwise.signals.morse.context import context_of
from fieldwise.signals.morse.fist import STYLES, change_speed, log_density, observe
from fieldwise.signals.morse.maude import fixed_roles, maude_roles
from fieldwise.signals.morse.simulate import cipher_groups

TEXT = "THE WEATHER HERE IS COLD AND WE SHALL WAIT FOR THE MORNING BEFORE WE START OVER THE MOUNTAIN"
HAND = Operator(wpm=18, jitter=(0.1,) * 5)


def test_no_two_characters_share_a_pattern():
    assert len(set(CODES.values())) == len(CODES)


def test_paris_takes_fifty_units():
    assert Operator(wpm=20).send("PARIS").sum() + 7 * 60 == 50 * 60


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("wpm", [5, 20, 50])
def test_every_character_is_read_from_a_machine(method, wpm):
    text = "PARIS " + " ".join(f"A{character}N" for character in CODES)
    assert decode(Operator(wpm).send(text), method) == text


@pytest.mark.parametrize("text", ["SOS", "73", "A", "MOM", "HI HI", "<SK>", "W1AW/4"])
def test_a_very_short_message(text):
    assert {decode(Operator(wpm).send(text)) for wpm in (6, 20, 45)} == {text}


def test_a_pattern_that_is_no_character():
    durations = np.r_[Operator().send("PARIS"), 420, [180, 60] * 6, 180, 420, Operator().send("PARIS")]
    assert decode(durations) == "PARIS * PARIS"


def test_maude_follows_a_drift_that_defeats_fixed_thresholds():
    roles = roles_of(" ".join([TEXT] * 6))
    durations = Operator(jitter=(0.2,) * 5).send(" ".join([TEXT] * 6), seed=0) * np.linspace(1, 2.5, len(roles))

    def space_error(found):
        return np.mean((found[1::2] == GAP) != (roles[1::2] == GAP))

    assert space_error(fixed_roles(durations)) > 0.2
    assert space_error(maude_roles(durations)) < 0.01


def test_maude_takes_the_longest_of_six_spaces_as_long():
    durations = Operator().send("PARIS PARIS 55 PARIS")
    squeezed = len(roles_of("PARIS PARIS 5"))
    durations[squeezed] = 95
    assert fixed_roles(durations)[squeezed] == GAP
    assert maude_roles(durations)[squeezed] == LETTER_GAP


def test_variances_help_maude_when_the_spreads_differ():
    text = cipher_groups(150, seed=0)
    durations = Operator(jitter=(0.08, 0.3, 0.08, 0.3, 0.1)).send(text, seed=0)
    plain, adaptive = (character_error(text, decode(durations, method)) for method in ("maude", "maude-variance"))
    assert adaptive < 0.7 * plain


@pytest.mark.parametrize(
    "lengths", [(1, 8, 1.5, 7, 18), (1, 3, 1, 25, 58), (1, 2.4, 0.7, 2, 5)], ids=["beginner", "farnsworth", "heavy"]
)
def test_habits_are_learnt_from_the_first_letter(lengths):
    assert decode(Operator(20, lengths, (0.08,) * 5).send("GOOD MORNING ALL", seed=1)) == "GOOD MORNING ALL"


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_a_sudden_change_of_speed(factor):
    durations = HAND.send("K4XQ DE VE7JZB", seed=2)
    durations[len(roles_of("K4XQ DE")) + 1 :] *= factor
    assert decode(durations) == "K4XQ DE VE7JZB"


@pytest.mark.parametrize("seed", range(3))
def test_a_message_after_interference(seed):
    junk = np.random.default_rng(seed).lognormal(np.log(40), 1, 80)
    assert decode(np.r_[junk, Operator(14).send("VVV G4KQZ 599")]).endswith("G4KQZ 599")


def test_blips_and_dropouts_are_mended_without_language():
    durations = list(HAND.send("QX7 ZJ4K", seed=3))
    gap, dash = len(roles_of("QX7")), 2
    assert roles_of("Q")[dash] == DASH
    durations[gap : gap + 1] = [220, 12, 230]
    durations[dash : dash + 1] = [90, 10, 100]
    assert decode(durations, language=False) == "QX7 ZJ4K"
    assert decode(durations, "maude") != "QX7 ZJ4K"


def test_language_restores_a_missing_dot():
    durations = list(Operator(jitter=(0.16,) * 5).send(TEXT, seed=4))
    second_dot = len(roles_of("THE WEAT")) + 3
    durations[second_dot - 1 : second_dot + 2] = [180]
    assert decode(durations) == TEXT
    assert decode(durations, language=False) != TEXT


def test_language_does_not_rewrite_what_was_sent_clearly():
    text = "THE WEATEIER IS COLDD AT T5E STATIQN OF XQ7ZK"
    assert decode(Operator().send(text)) == text


def test_language_helps_english_and_does_not_hurt_cipher():
    def errors(text):
        sent = [Operator(jitter=(0.22, 0.2, 0.22, 0.3, 0.3)).send(text, seed) for seed in range(4)]
        return [np.mean([character_error(text, decode(each, language=use)) for each in sent]) for use in (True, False)]

    with_language, without = errors(TEXT)
    assert with_language < 0.5 * without
    with_language, without = errors(cipher_groups(16, seed=5))
    assert with_language <= without + 0.005


def test_another_language():
    language = Language.learn("über den fluss führt eine schöne brücke " * 40)
    assert decode(HAND.send("EINE SCHÖNE BRÜCKE", seed=0), language=language) == "EINE SCHÖNE BRÜCKE"


@pytest.mark.parametrize("language", [None, english()])
def test_each_context_is_a_distribution(language):
    log_probs, following = context_of(language)
    totals = np.exp(log_probs.astype(float)).sum(axis=1)
    # The first state of a word doubles as the state after punctuation, so it alone may end a word as well.
    assert np.sum(np.abs(totals - 1) > 1e-4) == (language is not None)
    assert 0 <= following.min() <= following.max() < len(following)


def test_a_long_message_is_settled_piece_by_piece():
    text = " ".join([TEXT] * 5)
    assert decode(HAND.send(text, seed=6)) == text


def test_log_density_is_students_t():
    for miss in (0.0, 0.1, -2.0):
        assert log_density(miss, 0.04) == pytest.approx(stats.t.logpdf(miss, 6, scale=0.2), abs=1e-3)


def test_observe_is_a_kalman_update():
    fists = STYLES.copy()
    change_speed(fists[2], 4.0, 0.5)
    before = fists.copy()[2]
    np.testing.assert_allclose(before["covariance"], STYLES[2]["covariance"] + 0.25)
    observe(fists[2], DASH, 5.4)
    covariance = before["covariance"]
    gain = covariance[DASH] / (covariance[DASH, DASH] + before["scatter"][DASH])
    np.testing.assert_allclose(fists[2]["means"], before["means"] + gain * (5.4 - before["means"][DASH]))
    drift = before["drift"] * (1 + 0.1 * np.eye(5))
    np.testing.assert_allclose(fists[2]["covariance"], covariance - np.outer(gain, covariance[DASH]) + drift)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda ms: ms / 1000,
        lambda ms: ms * 1000,
        lambda ms: ms / 60,
        lambda ms: np.r_[ms, 5000],
        lambda ms: np.r_[0, 700, ms],
        lambda ms: np.r_[-700, ms * (-1) ** np.arange(len(ms))],
    ],
    ids=["seconds", "microseconds", "dots", "last space", "first space", "signs"],
)
def test_other_ways_to_write_durations(rewrite):
    assert decode(rewrite(Operator().send("HELLO WORLD"))) == "HELLO WORLD"


@pytest.mark.parametrize("durations", [[], [0], [-60]])
def test_no_marks_give_no_text(durations):
    assert decode(durations) == ""


@pytest.mark.parametrize(
    ("durations", "message"),
    [
        ([60, np.nan, 60], "number 2 is missing"),
        ([60, np.inf, 60], "number 2 is inf"),
        ([60] * 8 + [-60], "number 9 is negative"),
        (["dit"], "must be numbers"),
        ([[60, 60]], "flat sequence"),
        (np.cumsum(Operator().send("PARIS")), "clock times"),
    ],
)
def test_bad_durations(durations, message):
    with pytest.raises(InputError, match=message):
        decode(durations)


def test_character_error():
    assert character_error("KITTEN", "SITTING") == pytest.approx(3 / 6)
    assert character_error("AB", "") == character_error("AB", "WXYZ") == 1
    assert character_error("ABCD", "XX ABD XX", anywhere=True) == pytest.approx(1 / 4)
