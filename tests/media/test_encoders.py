"""The cache of vectors, and how pretrained encoders are found. Those marked `pretrained` run the real ones."""

import hashlib
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fieldwise
from fieldwise import FieldClassifier, InputError
from fieldwise.features.encoders import cache, sentences
from fieldwise.features.encoders.sentences import MINILM, MULTILINGUAL, SentenceEncoder
from fieldwise.features.encoders.vision import DINO, ImageEncoder
from fieldwise.features.kinds.image import Image
from fieldwise.features.listening import listening

PARAPHRASES = {
    "animals": ["The dog chased a cat up the tree", "Horses graze beside the sheep", "My puppy barks at kittens"],
    "money": ["The bank raised its interest rates", "Shares fell on the stock market", "Investors fear inflation"],
}


@pytest.fixture
def hubless(monkeypatch):
    def refuse(*args, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.model_info", refuse)
    sentences._opened.cache_clear()


def test_the_cache_outlasts_a_run_and_gives_nothing_away(pictures, seen, monkeypatch):
    monkeypatch.setenv("FIELDWISE_CACHE", "kept")
    contents = pictures(5)[0]
    vectors = Image(DINO).encode(contents)
    cache._cache_in.cache_clear()
    assert_array_equal(Image(DINO).encode(contents[::-1]), vectors[::-1])
    assert len(seen) == 5
    stored = b"".join(file.read_bytes() for file in Path("kept").iterdir())
    assert vectors[0].astype(cache.STORED).tobytes()[:16] not in stored
    assert hashlib.sha256(contents[0]).digest()[:8] not in stored
    assert {path.stat().st_mode & 0o077 for path in [Path("kept"), *Path("kept").iterdir()]} == {0}


def test_a_full_cache_drops_the_oldest():
    store, vector = cache.Cache("file", 100_000), np.ones(384, cache.STORED)
    for block in range(50):
        store.put("encoder", {bytes([block, row]): vector for row in range(20)})
    assert list(store.get("encoder", [bytes([0, 0]), bytes([49, 0])])) == [bytes([49, 0])]
    assert store.get("another encoder", [bytes([49, 0])]) == {}
    del store
    assert Path("file").stat().st_size < 150_000


@pytest.mark.parametrize("file", ["kept", "kept/vectors.sqlite"])
def test_a_cache_that_cannot_be_used_stops_nothing(pictures, seen, monkeypatch, file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("no database" * 100)
    monkeypatch.setenv("FIELDWISE_CACHE", "kept")
    assert_array_equal(Image(DINO).encode(pictures(2)[0]), Image(DINO).encode(pictures(2)[0]))
    assert len(seen) == 2


def test_progress_counts_only_what_is_new(pictures, seen):
    class Counter(list):
        @contextmanager
        def progress(self, doing, total):
            self.append((doing, total))
            yield self.append

    contents = pictures(45)[0]
    with listening(heard := Counter()):
        Image(DINO).encode(contents[:5])
        Image(DINO).encode(contents * 2)
    assert heard == [("Encoding images", 40), 32, 8]


def test_an_encoder_that_cannot_be_had_says_what_is_missing(tickets, pictures, hubless, monkeypatch):
    Path("folder").mkdir()
    for encoder, message in [
        (MINILM.name, "MiniLM-L6-v2@751bff3 is no folder here, and cannot be had .* 'ngrams'"),
        ("someone/else", "someone/else is no folder here"),
        (Path("folder"), "folder is no encoder of text .* no onnx/model.onnx"),
        (3, "`encoder` must be a name"),
    ]:
        with pytest.raises(InputError, match=message):
            FieldClassifier(encoder=encoder).fit(*tickets(6))
    monkeypatch.setattr("fieldwise.features.encoders.pretrained.find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"needs torch. Install it with: pip install 'fieldwise\[images\]'"):
        FieldClassifier().fit(*pictures(6))


@pytest.mark.pretrained
def test_the_sentence_encoder_knows_paraphrases():
    labelled = [texts[row] for texts in PARAPHRASES.values() for row in (0, 1)]
    field = [texts[2] for texts in PARAPHRASES.values()]
    model = FieldClassifier(encoder=MINILM.name).fit(labelled, np.repeat(list(PARAPHRASES), 2))
    assert model.predict(field).tolist() == list(PARAPHRASES)


@pytest.mark.pretrained
def test_a_vector_depends_on_neither_batch_nor_threads(tickets, pictures):
    texts = [*tickets(40)[0], "long " * 900, "?"]
    for encoder, items in (MINILM, texts), (MULTILINGUAL, texts[-6:]), (DINO, pictures(5)[0]):
        with threadpool_limits(2):
            together = encoder.encode(items)
        with threadpool_limits(1):
            assert_array_equal(encoder.encode(items[::-3]), together[::-3])
            assert_array_equal(encoder.encode(items[1:2]), together[1:2])


@pytest.mark.pretrained
def test_a_model_records_its_encoder_and_takes_only_a_true_copy(tickets, request):
    model = FieldClassifier(encoder=MINILM.name).fit(*tickets(9))
    model.save("model")
    with MINILM.opening() as folder:
        shutil.copytree(folder, "copy")
    request.getfixturevalue("hubless")
    field = tickets(5, 1)[0]
    assert fieldwise.load("model").columns_.kinds[0].encoder == MINILM
    with pytest.raises(InputError, match="MiniLM-L6-v2@751bff3 is no folder here"):
        fieldwise.load("model").predict(field)
    assert_allclose(fieldwise.load("model", encoder="copy").predict_proba(field), model.predict_proba(field))
    assert SentenceEncoder.find("copy").identity == MINILM.identity

    sentences._opened.cache_clear()
    Path("copy/config.json").write_text("{}")
    with pytest.raises(InputError, match="not those that the model learned with"):
        fieldwise.load("model", encoder="copy").predict(["a new text"])


@pytest.mark.pretrained
def test_an_encoder_runs_none_of_its_own_code():
    with DINO.opening() as folder:
        shutil.copytree(folder, "own")
    Path("own/custom.py").write_text("open('ran', 'w')")
    Path("own/config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "custom.Config"}}')
    with pytest.raises(InputError, match="cannot be used"):
        ImageEncoder.find("own")
    assert not Path("ran").exists()


@pytest.mark.pretrained
def test_the_image_encoder_decides_folders(folders, command):
    command("run labelled field --out out")
    decisions = dict(line.split(",")[:2] for line in Path("out/decisions.csv").read_text().splitlines()[1:])
    assert decisions == folders
