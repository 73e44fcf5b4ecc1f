"""Which columns hold guesses, what their replies say, and which of those are classes."""

import numpy as np
import pandas as pd
import pytest

from fieldwise import FieldClassifier
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.kinds.guess import Guess
from fieldwise.guesses.columns import Replies, find_guesses

CLASSES = ("refund", "late_delivery", "C#", "C", "+")


def read(*cells):
    return Guess(CLASSES).read(Column("gpt", np.array(cells, object))).tolist()


@pytest.mark.parametrize(
    "reply",
    [
        *("Refund.", "**refund**", '"Refund"', " REFUND\n", "`refund`", "“refund”.", "- refund", "Label: refund"),
        *("**Answer:** Refund", '```json\n{"label": "refund"}\n```', "Refund\n\nThey want their money.", "['refund']"),
        *("<think>late delivery?</think>\nrefund", "The category is refund."),
    ],
)
def test_a_reply_is_read_without_its_wrapping(reply):
    assert read(reply) == [0]


def test_signs_that_belong_to_a_name_count():
    assert read("Late delivery.", "**C#**", "c.", "+") == [1, 2, 3, 4]


@pytest.mark.parametrize("reply", ["not refund", "refund or late_delivery", "I cannot tell if it is a refund", "C++"])
def test_any_other_reply_is_unread(reply):
    assert read(reply) == [-1]


def test_blanks_are_abstentions():
    assert np.isnan(read(None, " ", np.nan, "n/a", -1)).all()


def classes_of(counts, labels=(), twice=False):
    said = np.repeat(np.array(list(counts), object), list(counts.values()))
    columns = [Column("a", said), *[Column("b", np.roll(said, 1))] * twice]
    return Replies(columns).classes(np.array(labels, str))


def test_without_labels_the_common_replies_are_the_classes():
    counts = {"Yes.": 50, "**yes**": 5, "no": 40, "unknown": 9, "I am sorry, I cannot": 20, "unsure": 9, "banana": 1}
    assert classes_of(counts) == ["Yes", "no", "unknown"]


def test_one_source_adds_no_class_to_labels_that_seem_complete():
    counts, labels = {"yes": 50, "no": 40, "mixed": 10}, ["yes", "no"] * 10
    assert classes_of(counts, labels) == []
    assert classes_of(counts, labels, twice=True) == ["mixed"]
    assert classes_of(counts, labels * 10, twice=True) == []
    assert classes_of(counts, ["yes", "no"]) == ["mixed"]


def test_listed_classes_are_the_only_ones(guessed):
    X, _ = guessed(150, gpt=0.9)
    X.loc[:29, "gpt"] = "mixed"
    model = FieldClassifier(guesses="gpt", descriptions=["barley", "oats", "wheat"]).fit(X, None)
    assert model.classes_.tolist() == ["barley", "oats", "wheat"]
    assert (model.guesses_["gpt"].unread, model.guesses_["gpt"].coverage) == (0.2, 0.8)


def test_guesses_that_name_none_of_the_classes_are_refused(guessed):
    X, y = guessed(60)
    with pytest.raises(InputError, match=r"No guess names a class. They say 'A', 'B'"):
        FieldClassifier(guesses="gpt").fit(X.assign(gpt=np.resize(["A", "B"], 60)), y)


def test_a_confidence_is_found_by_its_name_or_given():
    names = ["text", "guess:a", "confidence:a", "gpt", "gpt_conf", "rule_1", "rule_2", "sure", "score"]
    found = find_guesses(["guess:*", "GPT*", "rule_?"], names)
    assert found == {"guess:a": "confidence:a", "gpt": "gpt_conf", "rule_1": None, "rule_2": None}
    assert find_guesses({"gpt": "sure"}, names) == {"gpt": "sure"}
    assert find_guesses({1: 0}, ["x0", "x1", "x2"]) == {"x1": "x0"}
    assert find_guesses("gpt", ["gpt", "Confidence"]) == {"gpt": "Confidence"}
    with pytest.raises(InputError, match="No column of guesses is called 'claude'"):
        find_guesses(["claude"], names)


@pytest.mark.parametrize("blank", [-1, np.nan])
def test_a_label_matrix_of_numbers_gives_whole_numbers(blank):
    rng, y = np.random.default_rng(0), np.arange(200) % 3
    votes = np.where(rng.random((200, 4)) < 0.2, blank, y[:, None])
    for X, guesses in (votes, range(4)), (pd.DataFrame(votes).add_prefix("lf"), "lf*"):
        decided = FieldClassifier(guesses=guesses).fit(X, None).predict(X)
        assert decided.dtype.kind == "i"
        assert np.mean(decided == y) > 0.98
