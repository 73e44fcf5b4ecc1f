"""The language model, and the scores built on it, against counting and enumeration."""

import itertools

import numpy as np
import pytest

from fieldwise import InputError, storage
from fieldwise.signals import Language, english
from fieldwise.signals.context import posteriors_in_context, surprises
from fieldwise.signals.language import BINDING, ENGLISH_PATH
from fieldwise.signals.lexicon import lexicon, score_words


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("spaces", [True, False])
def test_every_context_has_a_distribution_without_zeros(order, spaces):
    table = english().log_probs(order, spaces)
    assert table.shape == (26 + spaces,) * order
    assert np.isfinite(table).all()
    np.testing.assert_allclose(np.exp(table).sum(axis=-1), 1, atol=1e-5)


def test_the_shipped_model_is_small():
    assert ENGLISH_PATH.stat().st_size < 300_000


def test_a_learned_model_follows_its_corpus_and_survives_saving(tmp_path):
    language = Language.learn("Да, нет! " * 300)
    assert language.letters == "".join(sorted("данет"))
    assert dict(zip(language.vocabulary.split(), language.word_counts, strict=True)) == {"да": 300, "нет": 300}
    assert np.exp(language.log_probs()[tuple(language.encode("да н"))]) > 0.99
    storage.save(tmp_path / "model", BINDING.record(language))
    np.testing.assert_array_equal(
        storage.load(tmp_path / "model", "language", BINDING.build).log_probs(), language.log_probs()
    )


@pytest.mark.parametrize(
    ("corpus", "message"),
    [("too short", "at least 1,000"), ("", "0 letters"), ("".join(map(chr, range(0x4E00, 0x5200))), "limit is 48")],
)
def test_a_useless_corpus_is_refused(corpus, message):
    with pytest.raises(InputError, match=message):
        Language.learn(corpus)


def test_the_limit_holds_for_an_alphabet_that_is_given():
    kana = "".join(map(chr, range(0x3042, 0x3042 + 49)))
    with pytest.raises(InputError, match="49 letters in its alphabet; the limit is 48"):
        Language.learn(kana * 30, letters=kana)


def word_score(word):
    language, words = english(), lexicon(english())
    codes = [26, 26, 26, *language.encode(word), 26]
    spelled = words.log_new + sum(float(words.spelling[tuple(codes[i : i + 4])]) for i in range(len(word) + 1))
    count = language.word_counts[np.array(language.vocabulary.split()) == word].sum()
    return max(spelled, np.log(-np.expm1(words.log_new) * count / language.word_counts.sum()) if count else -np.inf)


def test_spaced_text_scores_as_the_sum_of_its_words():
    text = "a zorble of water"
    score = score_words(english().encode(text), True, lexicon(english()))
    assert score == pytest.approx(sum(map(word_score, text.split())), rel=1e-6)


def test_unspaced_text_scores_as_its_best_split():
    text = "ofqite"
    scores = {text[i:j]: word_score(text[i:j]) for i, j in itertools.combinations(range(7), 2)}
    splits = ([0, *cuts, 6] for n in range(6) for cuts in itertools.combinations(range(1, 6), n))
    best = max(sum(scores[text[i:j]] for i, j in itertools.pairwise(split)) for split in splits)
    assert score_words(english().encode(text), False, lexicon(english())) == pytest.approx(best, rel=1e-6)


def test_posteriors_in_context_match_enumeration():
    a, b, c = likelihoods = np.random.default_rng(0).random((3, 27))
    steps = np.exp(english().log_probs(3).astype(float))
    joint = np.einsum("i,ij,ijk,i,j,k->ijk", steps[26, 26], steps[26], steps, a, b, c)
    expected = np.array([joint.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]) / joint.sum()
    np.testing.assert_allclose(posteriors_in_context(likelihoods, english()), expected, atol=1e-5)


def test_english_surprises_less_than_its_mirror_image():
    codes = english().encode("the children were already out in the street")
    assert surprises(codes, english()).mean() < 2 < 4 < surprises(codes[::-1], english()).mean()
