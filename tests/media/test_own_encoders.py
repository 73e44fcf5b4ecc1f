"""An encoder that the user names, in ONNX: its settings, its files, and texts that are too long for it."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fieldwise
from fieldwise import FieldClassifier, InputError
from fieldwise.features.encoders.sentences import MINILM, SentenceEncoder
from fieldwise.features.kinds.text import Text

POOLING, MODULE, WHOLE = "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"
PROMPT = {"prompts": {"ask": "help ", "other": "thanks "}, "default_prompt_name": "ask"}
COMMIT = "0123456789" * 4


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize(
    ("settings", "words", "pool"),
    [
        ({}, "refund ? late", np.sum),
        ({POOLING: {"pooling_mode": "cls"}}, "refund", np.sum),
        ({POOLING: {"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}}, "late", np.sum),
        ({POOLING: {"pooling_mode_max_tokens": True}}, "refund ? late", np.max),
        ({POOLING: {"pooling_mode": "weightedmean"}}, "refund ? ? late late late", np.sum),
        ({POOLING: {"pooling_mode": ["lasttoken", "cls"]}}, "late refund", np.concatenate),
        ({WHOLE: PROMPT}, "help refund ? late", np.sum),
        ({MODULE: {"do_lower_case": True}}, "refund parcel late", np.sum),
        ({MODULE: {"max_seq_length": 2}, WHOLE: PROMPT}, "help refund", np.sum),
        ({"tokenizer_config.json": {"model_max_length": 2, "truncation_side": "left"}}, "? late", np.sum),
    ],
)
def test_pooling_prompt_case_and_length_are_the_encoder_s_own(word_vectors, settings, words, pool):
    table = word_vectors("own", settings)
    expected = unit(pool([table[word] for word in words.split()], axis=0))
    assert_allclose(SentenceEncoder.find("own").encode(["refund PARCEL late"])[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"modules.json": [{"type": "sentence_transformers.models.Dense"}]},
        {WHOLE: PROMPT, POOLING: {"include_prompt": 0}},
    ],
)
def test_settings_that_only_the_library_can_follow_are_refused(word_vectors, settings):
    word_vectors("own", settings)
    with pytest.raises(InputError, match=r"needs model.safetensors, and pip install 'fieldwise\[multilingual\]'"):
        SentenceEncoder.find("own")


@pytest.mark.parametrize(
    "settings", [{MODULE: {"max_seq_length": 7}}, {"config.json": {"max_position_embeddings": 18}}]
)
def test_every_word_of_a_long_text_counts_alike(word_vectors, settings):
    table = word_vectors("own", settings)
    kind, text = Text(SentenceEncoder.find("own")), " ".join(["refund"] * 64 + ["parcel"] * 192)
    vectors = kind.encode(["late", text, "locked"])
    assert vectors[1] @ unit(unit(table["refund"]) + 3 * unit(table["parcel"])) > 0.999
    assert_allclose(vectors[[0, 2]], [unit(table["late"]), unit(table["locked"])], atol=1e-3)


def test_a_model_of_release_0_2_keeps_its_mean_of_256_tokens_and_says_so(word_vectors):
    table = word_vectors("own", {POOLING: {"pooling_mode": "max"}})
    today, text = SentenceEncoder.find("own"), "late refund " * 128 + "parcel " * 99
    assert Text(today).encode([text])[0] @ unit(table["parcel"]) > 0.3
    with pytest.warns(UserWarning, match="reads only a text's first 256 tokens"):
        vector = Text(replace(today, legacy=True)).encode([text])[0]
    assert_allclose(vector, unit(table["late"] + table["refund"]), atol=1e-3)


@pytest.mark.parametrize("name", ["encoder-text", "encoder-images"])
def test_files_of_release_0_2_keep_their_way_of_reading_when_saved_again(name):
    fieldwise.load(Path(__file__).parents[1] / "stored" / "2" / f"{name}.fieldwise").save("again")
    columns = fieldwise.load("again").columns_
    assert [columns.kind_of(each).encoder.legacy for each in columns.item_names] == [True]


def test_the_default_shares_only_short_texts_cached_vectors_with_release_0_2():
    earlier = replace(MINILM, legacy=True)
    assert earlier.identity == MINILM.identity
    assert [earlier.cache_tag(text) == MINILM.cache_tag(text) for text in ("? " * 127, "?" * 255)] == [True, False]


@pytest.mark.parametrize("apart", ["model.onnx_data", "weights"])
def test_weights_in_a_second_file_are_part_of_the_encoder(word_vectors, tickets, apart):
    for folder, seed in ("first", 0), ("retrained", 1):
        table = word_vectors(folder, seed=seed, apart=apart)
        assert_allclose(Text(SentenceEncoder.find(folder)).encode(["late"])[0], unit(table["late"]), atol=1e-3)
    FieldClassifier(encoder="first").fit(*tickets(9)).save("model")
    with pytest.raises(InputError, match="not those that the model learned with"):
        fieldwise.load("model", encoder="retrained").predict(["my refund today"])


def test_all_its_files_are_fetched_and_then_found_without_the_hub(word_vectors, monkeypatch):
    table, snapshot = word_vectors("remote", apart="data"), Path("hub/models--acme--words/snapshots", COMMIT).resolve()
    files = [file.relative_to("remote").as_posix() for file in Path("remote").rglob("*") if file.is_file()]

    def download(repository, file, revision):
        (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(Path("remote", file), snapshot / file)

    info = SimpleNamespace(sha=COMMIT, siblings=[SimpleNamespace(rfilename=file) for file in files])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with monkeypatch.context() as online:
        online.setattr("huggingface_hub.model_info", lambda *args, **options: info)
        online.setattr("huggingface_hub.hf_hub_download", download)
        fetched = SentenceEncoder.find("acme/words")
    assert_allclose(fetched.encode(["late"])[0], unit(table["late"]), atol=1e-6)
    assert {SentenceEncoder.find(f"acme/words{at}") for at in ("", f"@{COMMIT}", f"@{COMMIT[:7]}")} == {fetched}
    with pytest.raises(InputError, match="cannot be had"):
        SentenceEncoder.find("acme/words@another")


@pytest.mark.pretrained
def test_the_default_reads_what_follows_long_headers(tickets):
    headers = " ".join(f"X-Relay-{hop}: passed by host-{hop}.example.net at 10:0{hop % 10};" for hop in range(18))
    (texts, labels), (field, truth) = tickets(12), tickets(15, 1)
    model = FieldClassifier(encoder=MINILM.name, kinds={"x0": "text"}).fit([f"{headers} {x}" for x in texts], labels)
    assert model.score([f"{headers} {text}" for text in field], truth) > 0.9
