"""Labels, priors and costs, in the forms that users give them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fieldwise import InputError
from fieldwise.core.inputs.labels import class_codes, read_answers, read_classes, read_labels
from fieldwise.core.inputs.options import read_costs, read_priors, read_weights

PETS = np.array(["cat", "dog"])


@pytest.mark.parametrize(
    "y",
    [
        *(["b", gap, "a"] for gap in (None, np.nan, pd.NA, pd.NaT, "", "  ")),
        np.array(["b", "", "a"]),
        np.ma.masked_equal(["b", "?", "a"], "?"),
        pd.Series(["b", None, "a"], index=[5, 5, 1]),
        pd.Series(["b", None, "a"], dtype="category"),
        pd.Categorical(["b", None, "a"]),
        pd.DataFrame({"kind": ["b", None, "a"]}),
        pl.Series(["b", None, "a"]),
        pa.array(["b", None, "a"]),
        pa.chunked_array([["b", None], ["a"]]),
    ],
)
def test_no_label_among_text(y):
    labels, known = read_labels(y)
    assert (labels.tolist(), known.tolist()) == (["b", "a"], [True, False, True])


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        ([1, None, 0], "i"),
        (np.array([1, np.nan, 0]), "f"),
        (pd.Series([1, None, 0], dtype="Int8"), "i"),
        (pl.Series([1, None, 0]), "i"),
        (pd.Series([True, None, False], dtype="boolean"), "b"),
    ],
)
def test_numbers_keep_their_type_beside_gaps(y, kind):
    labels, known = read_labels(y)
    assert (labels.tolist(), labels.dtype.kind, known.tolist()) == ([1, 0], kind, [True, False, True])


@pytest.mark.parametrize(
    ("y", "mark"), [([0, 1, -1], -1), (["a", "b", "-1"], -1), (np.array(["a", "b", np.nan]), "nan")]
)
def test_a_doubtful_label_gets_a_question(y, mark):
    with pytest.raises(InputError, match=f"unlabelled={mark!r} for no label"):
        read_labels(y)
    assert read_labels(y, mark)[1].tolist() == [True, True, False]
    assert read_labels(y, None)[1].all()
    assert read_labels(y, pd.NA)[1].all()


@pytest.mark.parametrize("y", [[-1, 1], [-2, -1, 0], ["None", "NA", "mild"]])
def test_labels_that_only_look_doubtful(y):
    assert read_labels(y)[0].tolist() == y


def test_binned_measurements_are_classes():
    labels, _ = read_labels(pd.Series(pd.cut([1, 7], [0, 5, 9])))
    assert read_classes(labels).tolist() == ["(0, 5]", "(5, 9]"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([None, None], "No row has a label"),
        (["a", None, "a"], "one class only, 'a'"),
        ([0.5, 1.5], "look like measurements"),
        (np.arange(1001), "the limit is 1,000 classes"),
        ([{"a", "b"}, "a"], "one label"),
    ],
)
def test_labels_that_cannot_be_learned(y, message):
    with pytest.raises(InputError, match=message):
        read_classes(read_labels(y)[0])


def test_an_exact_spelling_comes_before_a_loose_one():
    assert class_codes(np.array(["a", "A", "B ", "1.0", "c"]), np.array(["1", "A", "a", "b"])).tolist() == [
        2,
        1,
        3,
        0,
        -1,
    ]


@pytest.mark.parametrize("priors", [[1, 3], {"Dog": 75, "cat": 25}, pd.Series({"dog": 0.75, "cat": 0.25})])
def test_priors(priors):
    assert read_priors(priors, PETS).tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    "priors", [[1], [0, 0], [-1, 2], {"cat": 1}, {"cat": 1, "cow": 1}, {"cat": "half", "dog": 1}, "equal"]
)
def test_bad_priors(priors):
    with pytest.raises(InputError, match="priors"):
        read_priors(priors, PETS)


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 5], [1, 0]],
        {("cat", "dog"): 5},
        pd.DataFrame([[0, 5], [1, 0]]),
        pd.DataFrame({"dog": [5, 0], "cat": [0, 1]}, index=["cat", "dog"]),
        pd.DataFrame({"dog": [0, 5], "cat": [1, 0]}),
        pl.DataFrame({"dog": [0, 5], "cat": [1, 0]}),
    ],
)
def test_costs_have_true_classes_as_rows(costs):
    assert read_costs(costs, PETS).tolist() == [[0, 5], [1, 0]]


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1]],
        [[0, np.inf], [1, 0]],
        {"cat": 5},
        {("cat", "cow"): 5},
        pd.DataFrame({"dgo": [0, 5], "cat": [1, 0]}, index=["dog", "cat"]),
    ],
)
def test_bad_costs(costs):
    with pytest.raises(InputError, match=r"[cC]osts"):
        read_costs(costs, PETS)


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, np.nan], ["a", "b"]])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="sample weights"):
        read_weights(weights, 2)


@pytest.mark.parametrize(
    "y",
    [
        [["b"], [], ["a"]],
        [("b",), None, "a"],
        pd.Series([np.array(["b"]), np.array([]), {"a"}]),
        pl.Series([["b"], [], ["a"]]),
        pa.array([["b"], [None], ["a"]]),
    ],
)
def test_a_list_of_one_is_that_label_and_an_empty_one_is_none(y):
    labels, known = read_labels(y)
    assert (labels.tolist(), known.tolist()) == (["b", "a"], [True, False, True])


@pytest.mark.parametrize("y", [[["a"], ["a", "b"]], [["a", "b"], ["b", "c"]], np.eye(3), [{"choices": ["a"]}, "b"]])
def test_several_labels_for_a_row_are_refused(y):
    with pytest.raises(InputError, match="a list of several"):
        read_labels(y, None)


@pytest.mark.parametrize("joined", ["a;b", "b, A", "a|b", "a#b"])
def test_joined_labels_get_a_question_until_they_are_a_class(joined):
    with pytest.raises(InputError, match="one class, or a list"):
        read_labels(["a", "b", joined])
    with pytest.raises(InputError, match="one class, or a list"):
        read_answers([joined], 1, np.array(["a", "b"]), "auto")
    assert read_labels(["a", "b", joined], None)[1].all() and read_labels(["a", joined])[1].all()
    assert read_answers([joined], 1, np.array(["a", "b", joined]), "auto")[1].all()


NUMBERS = np.random.default_rng(0)
MEASUREMENTS = {
    "assay": NUMBERS.normal(190, 15, 200).round(),
    "assay as text": NUMBERS.normal(190, 15, 200).round(1).astype(str),
    "age": NUMBERS.integers(18, 80, 1000),
    "price": NUMBERS.lognormal(8, 1, 300).astype(int),
    "rounded to five": 5 * NUMBERS.normal(30, 6, 500).round(),
    "temperature": NUMBERS.normal(0, 8, 500).round(),
    "count": NUMBERS.negative_binomial(4, 0.25, 2000),
}
CODES = {
    "a scale of ten": NUMBERS.binomial(10, 0.5, 500),
    "one row a class": np.arange(77),
    "a few of many classes": NUMBERS.integers(150, size=120),
    "unequal classes": NUMBERS.choice(60, 2000, p=NUMBERS.dirichlet(np.ones(60))),
    "numbered by size": np.arange(46).repeat(500 // np.arange(1, 47)),
    "scattered codes": NUMBERS.choice(NUMBERS.integers(100, 600, 40), 400),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_get_a_question(name):
    with pytest.raises(InputError, match="Are the labels measurements"):
        read_labels(MEASUREMENTS[name])
    assert read_labels(MEASUREMENTS[name], None)[1].all()


@pytest.mark.parametrize("name", CODES)
def test_many_numbered_classes_are_no_measurements(name):
    assert read_labels(CODES[name])[0].tolist() == CODES[name].tolist()
