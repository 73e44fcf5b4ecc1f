"""Free text as a column: when it is used, and what the model makes of it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fieldwise
from fieldwise import FieldClassifier, InputError, Tracker
from fieldwise.features.columns import Columns
from fieldwise.features.encoders import cache
from fieldwise.features.encoders.ngrams import Ngrams
from fieldwise.features.kinds import raw_text
from fieldwise.features.kinds.text import Text
from fieldwise.features.left_out import UNHELPFUL

CODES = np.arange(60) % 3
NOISE = np.random.default_rng(0).normal(size=60)
NAMES = [
    f"{first} {last}" for first in ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"] for last in ["Ng", "Ito", "Roy", "Kim", "Fox"]
] * 2


def kinds_of(X, labels=CODES, **options):
    columns = Columns.learn(X, labels, **options)
    return {name: kind.name for name, kind in zip(columns.names, columns.kinds, strict=True)}


def test_text_is_read_from_any_table(table, tickets):
    texts = [*tickets(58)[0], None, "n/a"]
    columns = Columns.learn(X := table({"age": NOISE, "ticket": texts}), CODES)
    values, (vector,) = columns.read(X), columns.vectors.values()
    assert (vector.start, vector.stop) == (2, columns.width)
    assert_allclose(np.linalg.norm(values[:58, vector], axis=1), 1, atol=1e-3)
    assert_array_equal(values[:58, vector], columns.kinds[1].encode(texts[:58]))
    assert np.isnan(values[58:, 1:]).all()


def test_text_beside_other_columns_is_used_only_if_it_helps(tickets):
    telling, unrelated = tickets(60)[0], np.random.default_rng(0).permutation(tickets(60)[0])
    X = pd.DataFrame({"size": CODES + NOISE / 2, "ticket": telling, "remark": unrelated})
    assert kinds_of(X) == {"size": "number", "ticket": "text"}
    assert Columns.learn(X, CODES).left_out == {"remark": UNHELPFUL}
    assert kinds_of(X, kinds={"remark": "text"})["remark"] == "text"
    assert kinds_of(X.assign(size=CODES)) == {"size": "number"}


def test_with_too_few_labels_to_tell_sentences_stay_beside_a_column_that_shows_nothing(tickets):
    assert kinds_of(pd.DataFrame({"ticket": tickets(6)[0], "channel": "mail"}), CODES[:6])["ticket"] == "text"


@pytest.mark.parametrize(
    ("name", "cells", "is_text"),
    [
        ("query", [f"{verb} {thing}" for verb in "abcdef" for thing in "ghijklmnop"], True),
        ("title", [f"How To Mend A {thing} That Leaks" for thing in NAMES[:30]], True),
        ("问题", [f"我的订单还没有到{chr(0x4E00 + row)}请帮忙" for row in range(30)], True),
        ("who", NAMES[:30], False),
        ("customer_name", [name.lower() for name in NAMES[:30]], False),
        ("order", [f"order AB-{row}" for row in range(30)], False),
        ("link", [f"https://example.org/a/b/{row}" for row in range(30)], False),
    ],
)
def test_names_and_ids_are_no_text(name, cells, is_text):
    if is_text:
        assert kinds_of(pd.DataFrame({name: cells}), None) == {name: "text"}
    else:
        with pytest.raises(InputError, match="No column can serve"):
            Columns.learn(pd.DataFrame({name: cells}))


def test_phrases_that_repeat_are_categories():
    answers = np.array(["I agree with this", "I do not agree at all", "I cannot tell"])[CODES]
    assert kinds_of(pd.DataFrame({"answer": answers})) == {"answer": "category"}


def test_a_list_of_texts_is_learned_taught_and_saved(tickets, monkeypatch):
    (field, truth), model = tickets(45, 1), FieldClassifier().fit(*tickets(12))
    model.adapt(field).teach(field[:1], ["login"]).save("model")
    assert model.score(pd.Series(field), truth) > 0.9
    assert [column.name for column in model.diagnosis_.columns] == ["x0"]
    monkeypatch.setattr("fieldwise.features.columns._PART_VALUES", 10 * model.columns_.width)
    loaded = fieldwise.load("model")
    assert_allclose(loaded.predict_proba(field), model.predict_proba(np.array(field)))
    assert loaded.decide(field)["decision"].tolist() == model.predict(field).tolist()

    # Another processor may give slightly other vectors. The taught row must still be known.
    cache._cache_in.cache_clear()
    encode = Ngrams.encode
    monkeypatch.setattr(Ngrams, "encode", lambda self, texts: 1.001 * encode(self, texts))
    assert_array_equal(loaded.columns_.read(field[:1]), loaded._model.answers.values)


def test_a_series_keeps_its_index_and_a_lone_text_is_refused(tickets):
    model = FieldClassifier().fit(*tickets(9))
    assert model.decide(pd.Series(tickets(2, 1)[0], index=[7, 3]))["decision"].to_dict() == {7: "billing", 3: "login"}
    assert len(model.predict([None])) == 1
    with pytest.raises(InputError, match="Give a list"):
        model.predict("my parcel is late")


def test_many_labelled_rows_get_narrower_ngrams():
    assert [Ngrams.for_rows(n).width for n in (16_384, 16_385, 10**6)] == [4096, 2048, 512]


def test_a_text_column_that_the_field_lacks_is_dropped(tickets):
    X = pd.DataFrame({"size": CODES + NOISE / 2, "ticket": tickets(60)[0]})
    assert FieldClassifier().fit(X[:30], CODES[:30]).adapt(X.assign(ticket=None)).diagnosis_.dropped == ("ticket",)


def test_spacing_and_composition_make_no_other_text():
    values = Text(Ngrams()).values(["café au lait", " cafe\u0301  au\nlait ", "café au thé"])
    assert_array_equal(values[0], values[1])
    assert values[0, 0] != values[2, 0]


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(TfidfVectorizer(), LogisticRegression(C=30)),
        make_pipeline(make_column_transformer((TfidfVectorizer(), "ticket")), LogisticRegression(C=30)),
    ],
    ids=["alone", "by name"],
)
def test_an_own_pipeline_reads_the_text_and_is_refitted_by_load(tickets, pipeline):
    (texts, labels), (field, truth) = tickets(15), tickets(36, 1)
    X, field = pd.DataFrame({"ticket": texts}), pd.DataFrame({"ticket": [*field[:-1], None]})
    model = FieldClassifier(pipeline).fit(X, labels).adapt(field[:30])
    assert model.score(field, truth) > 0.9
    model.save("model")
    raw_text._recent.clear()
    loaded = fieldwise.load("model", pipeline)
    assert set(loaded.columns_.kinds[0].texts.values()) == {*texts, *field["ticket"][:30]}
    assert loaded.diagnosis_.field_shares.sum() == pytest.approx(1)
    assert_allclose(loaded.predict_proba(field), model.predict_proba(field))
    assert loaded.explain(field[:2])["column_1"].tolist() == ["ticket"] * 2


def test_a_pipeline_gets_each_text_as_it_was_typed(tickets):
    def shouts(texts):
        return np.array([["!\n" in text] for text in texts], float)

    texts = [text + "!\n" * int(code > 0) for text, code in zip(tickets(18)[0], CODES, strict=False)]
    pipeline = make_pipeline(FunctionTransformer(shouts), LogisticRegression(C=30))
    for model in FieldClassifier(pipeline), Tracker(pipeline):
        assert model.fit(texts, CODES[:18] > 0).predict(["so!\n", "so! "]).tolist() == [True, False]


def test_a_trained_pipeline_reads_the_text(tickets):
    trained = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*tickets(30, 2))
    field = tickets(20, 1)[0]
    assert_array_equal(
        FieldClassifier(FrozenEstimator(trained)).fit(*tickets(15)).predict(field), trained.predict(field)
    )


def test_a_pipeline_that_names_no_text_gets_none_unless_there_is_nothing_else(tickets):
    X, pipeline = pd.DataFrame({"ticket": tickets(15)[0]}), make_pipeline(StandardScaler(), LogisticRegression())
    assert FieldClassifier(pipeline).fit(X.assign(size=NOISE[:15]), CODES[:15]).columns_.names == ("size",)
    assert FieldClassifier(pipeline).fit(X, CODES[:15]).score(X, CODES[:15]) == 1


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_gives_what_a_dense_one_does(form):
    X = np.maximum(np.eye(3)[CODES] + NOISE[:, None], 0)
    y = np.where(np.arange(60) < 25, CODES, np.nan)
    dense, same = FieldClassifier(GaussianNB()).fit(X, y), FieldClassifier(GaussianNB()).fit(form(X), y)
    assert_array_equal(same.predict_proba(form(X)), dense.predict_proba(X))
    assert same.forecast(form(X)).accuracy == dense.forecast(X).accuracy


def test_a_sparse_matrix_may_have_a_million_columns(tickets):
    (texts, labels), (field, truth) = tickets(12), tickets(36, 1)
    X, field = map(HashingVectorizer().transform, (texts, field))
    FieldClassifier().fit(X, labels).adapt(field).save("model")
    model = fieldwise.load("model")
    assert model.n_features_in_ == 2**20
    assert model.score(field, truth) > 0.9
    with pytest.raises(InputError, match="X has 5 features"):
        model.predict(field[:, :5])


def test_no_other_sparse_column_is_folded_onto_a_labelled_one():
    every = sparse.eye_array(20_000, format="csr")
    columns = Columns.learn(every[[5, 7000, 19_999]])
    assert_array_equal(columns.read(every[::7])[:, 1:] @ columns.read(every[[7000]])[0, 1:], np.arange(2858) == 1000)


def test_every_command_reads_text(tickets, command):
    (texts, labels), (field, truth) = tickets(15), tickets(40, 1)
    pd.DataFrame({"ticket": texts, "who": NAMES[:15], "topic": labels}).to_csv("labelled.csv", index=False)
    pd.DataFrame({"ticket": field, "who": NAMES[:40]}).to_csv("field.csv", index=False)
    run = "run labelled.csv field.csv --label topic --out out --ask 3 --audit 3"
    assert "Left out 'who'" in command(run).stdout
    sheet = pd.read_csv("out/to_label.csv")
    assert sheet["ticket"].tolist() == [field[row - 1] for row in sheet["row"]]
    sheet.assign(topic=truth[sheet["row"] - 1]).to_csv("answers.csv", index=False)
    assert "6 answers" in command(f"{run} --answers answers.csv").stdout
    command("predict out/model.fieldwise field.csv --out again.csv")
    command("track labelled.csv field.csv --label topic --out stream --text ticket --encoder ngrams")
    for file in "out/decisions.csv", "again.csv", "stream/decisions.csv":
        assert np.mean(pd.read_csv(file)["decision"] == truth) > 0.9
    assert "once encoded" in command("plan labelled.csv --label topic").stdout
    assert "--label" in command("run labelled.csv field.csv --out other", code=2).stderr
