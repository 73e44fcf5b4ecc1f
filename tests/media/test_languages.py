"""The default encoder follows the texts' languages, and a text that the encoder cannot read is rejected.

The texts of tickets.csv, their translations and their labels were written by a language model.
"""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fieldwise
from fieldwise import FieldClassifier
from fieldwise.features.columns import Columns
from fieldwise.features.encoders.ngrams import Ngrams
from fieldwise.features.encoders.sentences import MINILM, MULTILINGUAL, SentenceEncoder
from fieldwise.features.kinds.text import Text

TICKETS = pd.read_csv(Path(__file__).with_name("tickets.csv"))
EN, DE, ES, RU, TOPICS = (TICKETS[name].tolist() for name in ("en", "de", "es", "ru", "topic"))
NOISY = ["plz hlp acct lockd", "SKU 12 brkn hinge qty 4", "lol u got me smh", "qt vs gtk", "cafe menu", "ok", "2fa?!"]
TAMIL = ["என் பார்சல் இன்னும் வரவில்லை", "கடவுச்சொல்லை மறந்துவிட்டேன்"]
TEXT = {"x0": "text"}


@pytest.fixture
def installed(monkeypatch):
    """No encoder is named, and n-grams stand in for the networks. Gives the set of those that can be run."""
    monkeypatch.delenv("FIELDWISE_ENCODER")
    encoders = {MINILM, MULTILINGUAL}
    monkeypatch.setattr(SentenceEncoder, "is_installed", property(encoders.__contains__))
    monkeypatch.setattr(SentenceEncoder, "encode_whole", lambda self, texts: Ngrams(self.width).encode(texts))
    return encoders


def rejected(model, texts):
    return np.mean(model.decide(texts)["reason"] == Text.unreadable)


@pytest.mark.parametrize(
    ("labelled", "field", "encoder"),
    [
        (EN, NOISY, MINILM),
        (NOISY, EN, MINILM),
        (EN, [*EN, *NOISY, DE[0]], MINILM),
        (EN, EN + TAMIL * 2, MINILM),
        (EN, DE, MULTILINGUAL),
        (EN, EN + ES[:6], MULTILINGUAL),
        (RU, RU, MULTILINGUAL),
        (DE[:2], EN, MULTILINGUAL),
        (TAMIL, TAMIL, Ngrams()),
    ],
)
def test_the_default_follows_the_labelled_texts_and_the_field_s(installed, labelled, field, encoder):
    assert Columns.learn(labelled, kinds=TEXT, field=field).kinds[0].encoder == encoder


def test_without_the_extras_the_next_best_is_taken_and_the_remedy_named(installed):
    installed.remove(MULTILINGUAL)
    for labelled, encoder in (EN, MINILM), (DE, MINILM), (RU, Ngrams()):
        with pytest.warns(UserWarning, match=r"other languages than English \(.*de.*'fieldwise\[multilingual\]'"):
            assert Columns.learn(labelled, kinds=TEXT, field=DE).kinds[0].encoder == encoder
    installed.clear()
    assert Columns.learn(EN).kinds[0].encoder == Ngrams()


def test_fit_chooses_for_its_unlabelled_rows_and_says_so(installed):
    model = FieldClassifier().fit(EN + RU, TOPICS + [None] * len(RU))
    assert model.columns_.notes[0].endswith(f"and is read by {MULTILINGUAL}.")
    assert [rejected(model, texts) for texts in (RU, DE, EN, TAMIL)] == [0, 0, 0, 1]


def test_run_chooses_for_its_field_and_a_later_batch_keeps_the_choice(installed, command):
    for name, texts in {"labelled": EN, "german": DE, "english": EN[::-1]}.items():
        pd.DataFrame({"ticket": texts, "topic": TOPICS}).to_csv(f"{name}.csv", index=False)
    for field, more, encoder in [
        ("german", "first", MULTILINGUAL),
        ("english", "second --after first", MULTILINGUAL),
        ("english", "alone", MINILM),
    ]:
        assert f"encoded by {encoder}" in command(f"run labelled.csv {field}.csv --label topic --out {more}").stdout
    assert Text.unreadable not in Path("first/decisions.csv").read_text()
    assert fieldwise.load("first/model.fieldwise").encoder is None


@pytest.mark.parametrize("encoder", [None, "ngrams", "own"])
def test_a_language_that_comes_later_is_rejected_unless_it_is_labelled(installed, word_vectors, monkeypatch, encoder):
    word_vectors("own")
    if encoder == "own":
        monkeypatch.setattr(SentenceEncoder, "encode_whole", SentenceEncoder.encode)
    FieldClassifier(encoder=encoder).fit(EN, TOPICS).adapt(EN + DE).save("model")
    model = fieldwise.load("model")
    assert [rejected(model, texts) for texts in (EN + NOISY, RU, ["Re: " * 100 + " ".join(RU)])] == [0, 1, 1]
    assert min(rejected(model, DE), rejected(model, ES)) > 0.9
    model = FieldClassifier(encoder=encoder or MINILM.name).fit(EN + DE[:3], TOPICS + TOPICS[:3])
    assert rejected(model, DE) == 0 < 0.9 < rejected(model, ES)


@pytest.mark.pretrained
@pytest.mark.parametrize(("field", "least"), [("de", 0.75), ("es", 0.85), ("ru", 0.65)])
def test_english_labels_decide_a_field_in_another_language(monkeypatch, field, least):
    """No field text is the translation of a labelled one. Chance is a quarter."""
    monkeypatch.delenv("FIELDWISE_ENCODER")
    scores = []
    for labelled, others in permutations([TICKETS[::2], TICKETS[1::2]]):
        model = FieldClassifier().fit([*labelled["en"], *others[field]], [*labelled["topic"], *[None] * len(others)])
        scores.append(model.score(others[field].tolist(), others["topic"]))
    print(f"{field}: {np.mean(scores):.0%}")
    assert np.mean(scores) > least


@pytest.mark.pretrained
def test_an_encoder_shows_by_its_vectors_whether_it_reads_other_languages(monkeypatch):
    assert rejected(FieldClassifier(encoder="intfloat/e5-small-v2").fit(EN, TOPICS), RU + DE) > 0.9
    monkeypatch.setattr(
        SentenceEncoder, "find", lambda name: replace(MULTILINGUAL, name=str(MULTILINGUAL.folder()), revision=None)
    )
    assert rejected(FieldClassifier(encoder="a copy").fit(EN, TOPICS), RU + DE) == 0
