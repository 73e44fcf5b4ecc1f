"""Ciphers as people write them down, and clusters that split a letter."""

import textwrap

import numpy as np
import pytest
from scipy.special import entr
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from fieldwise import InputError
from fieldwise.cli import app
from fieldwise.signals import decipher, decipher_clusters, english
from fieldwise.signals.language import LATIN
from fieldwise.signals.naming import _score_runs
from fieldwise.studies._pages import PASSAGE, letter_error, pages

KEY = "qwertyuiopasdfghjklzxcvbnm"
PLAIN = (
    "We couldn't leave before 10, because the river had covered the lower road.\n"
    "In the morning the farmer brought his boat, and took us across with all of our things."
)
WORDS = english().decode(english().encode(PLAIN))
LETTERS = WORDS.replace(" ", "")


def encipher(text, symbols=KEY):
    return text.translate(str.maketrans(LATIN + LATIN.upper(), symbols + symbols.upper()))


def invoke(tmp_path, text, *options, encoding="utf-8"):
    (tmp_path / "secret.txt").write_text(text, encoding=encoding)
    return CliRunner().invoke(app, ["decipher", str(tmp_path / "secret.txt"), *options])


def test_case_punctuation_and_layout_are_kept():
    found = decipher(encipher(PLAIN))
    assert found.text == PLAIN
    assert found.readable and found.key["t"] == "e"


@pytest.mark.parametrize(("width", "gap"), [(1000, ""), (5, " "), (1, " "), (40, "\n")])
def test_blocks_and_lines_are_not_taken_for_words(width, gap):
    text = gap.join(textwrap.wrap(LETTERS.upper(), width))
    assert decipher(encipher(text)).text == text


def test_letters_that_the_cipher_let_through_stay_as_they_are():
    assert decipher(encipher(PLAIN + " Café, 東京.")).text == PLAIN + " Café, 東京."


def test_symbols_need_not_be_letters():
    assert decipher(WORDS.translate(str.maketrans(LATIN, "52-†81346,709*‡.$();?¶]¢:["))).text == WORDS


@pytest.mark.parametrize(("between_letters", "between_words"), [("-", " "), (" ", " / ")])
def test_numbers_that_stand_apart_are_symbols(between_letters, between_words):
    words = (between_letters.join(str(KEY.index(letter)) for letter in word) for word in WORDS.split())
    assert decipher(between_words.join(words)).text == WORDS


def test_the_space_may_be_enciphered_too():
    secret = WORDS.translate(str.maketrans(LATIN + " ", " " + KEY))
    assert decipher(secret, spaces="enciphered").text == WORDS


def test_several_clusters_may_share_a_letter():
    [text] = pages(None, 1, 600)
    codes = english().encode(text)
    clusters = np.where(codes == 26, -1, 2 * codes + np.random.default_rng(0).integers(2, size=len(codes)))
    assert letter_error(decipher_clusters(clusters, space=-1, restarts=4).text, text) < 0.02


def test_a_letter_that_first_comes_late_in_a_long_text_is_named():
    text = (WORDS + " ") * 40 + "the question was quite easy"
    assert decipher_clusters(encipher(text), space=" ", restarts=4).text == text


def test_threads_do_not_change_the_answer():
    with threadpool_limits(1):
        alone = decipher_clusters(LETTERS[:25], restarts=10)
    with threadpool_limits(2):
        assert decipher_clusters(LETTERS[:25], restarts=10) == alone


def test_the_compiled_score_matches_numpy():
    codes, runs = english().encode(WORDS), english().log_probs()
    windows = np.lib.stride_tricks.sliding_window_view(np.append([26] * 3, codes), 4)
    plain = runs[tuple(windows.T)].sum(dtype=float)
    assert _score_runs(codes, runs, False) == pytest.approx(plain)
    assert _score_runs(codes, runs, True) == pytest.approx(
        plain + len(codes) * entr(np.bincount(codes) / len(codes)).sum()
    )


def test_shuffled_letters_are_not_called_readable():
    assert not decipher_clusters(np.random.default_rng(0).permutation(list(LETTERS)), restarts=8).readable


@pytest.mark.parametrize(
    ("clusters", "options", "message"),
    [([], {}, "no letters"), (range(27), {"shared": False}, "limit is 26"), (range(501), {}, "limit is 500")],
)
def test_impossible_sequences_are_refused(clusters, options, message):
    with pytest.raises(InputError, match=message):
        decipher_clusters(clusters, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_prints_the_plain_text_alone(tmp_path, encoding):
    result = invoke(tmp_path, encipher(PLAIN) + "\n", encoding=encoding)
    assert (result.exit_code, result.stdout, result.stderr) == (0, PLAIN + "\n", "")


def test_the_command_learns_another_alphabet_from_a_corpus(tmp_path):
    cyrillic = "".join(map(chr, range(0x430, 0x430 + 26)))
    (tmp_path / "corpus.txt").write_text(encipher(PASSAGE[::-1], cyrillic), encoding="utf-8")
    plain = pages(None, 1, 200)[0][::-1]
    result = invoke(tmp_path, encipher(plain), "--corpus", str(tmp_path / "corpus.txt"), "--key")
    assert result.stdout == encipher(plain, cyrillic) + "\n"
    assert f"t={cyrillic[4]}" in result.stderr


def test_the_command_doubts_a_short_text_and_refuses_an_empty_one(tmp_path):
    assert "only 8 letters" in invoke(tmp_path, encipher("this is it")).stderr
    empty = invoke(tmp_path, " \n")
    assert (empty.exit_code, empty.stdout) == (2, "") and "no letters" in empty.stderr
