"""Made-up tickets and pictures, and a stand-in for the image network, so that these tests need no download."""

import io
import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from fieldwise.cli import app
from fieldwise.features.encoders import cache, vision

TOPICS = {
    "billing": "invoice refund charged payment overcharged receipt",
    "login": "password locked signin account username reset",
    "shipping": "parcel courier delivery tracking warehouse late",
}
FILLERS = [
    "please",
    "help",
    "with",
    "my",
    "the",
    "again",
    "today",
    "since",
    "order",
    "thanks",
    "about",
    "this",
    "really",
    "still",
    "need",
]
COLOURS = {"blue": (40, 60, 200), "green": (40, 190, 60), "red": (200, 50, 40)}


@pytest.fixture(autouse=True)
def _afresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache._cache_in.cache_clear()


@pytest.fixture(scope="session")
def tickets():
    def draw(n, seed=0):
        rng, labels = np.random.default_rng(seed), np.resize(list(TOPICS), n)
        words = ([*rng.choice(TOPICS[label].split(), 4, replace=False), *rng.choice(FILLERS, 2)] for label in labels)
        return [" ".join(rng.permutation(each)).capitalize() for each in words], labels

    return draw


@pytest.fixture(scope="session")
def pictures():
    """PNG files of three colours, as bytes."""

    def draw(n, seed=0):
        rng, labels, files = np.random.default_rng(seed), np.resize(list(COLOURS), n), []
        for label in labels:
            pixels = (COLOURS[label] + 25 * rng.standard_normal((12, 16, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
            files.append(file.getvalue())
        return files, labels

    return draw


@pytest.fixture
def folders(pictures):
    """labelled/CLASS/N.png and a flat field/N.png. Gives the field's true classes by name."""
    for folder, n, seed in [("labelled", 9, 0), ("field", 36, 1)]:
        for number, (content, label) in enumerate(zip(*pictures(n, seed), strict=True)):
            file = Path(folder, label if folder == "labelled" else "", f"{number}.png")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    return {f"{number}.png": label for number, label in enumerate(pictures(36, 1)[1])}


@pytest.fixture
def seen(monkeypatch):
    """The network's vector is the pixels of an 8 by 8 square. Gives a list with an entry for each image it has met."""
    met = []

    def network(pixels):
        met.extend(filter(np.any, pixels))
        return np.tile(pixels.reshape(len(pixels), -1) - 127.5, 2)

    monkeypatch.setattr(vision, "_opened", lambda encoder: (8, network))
    monkeypatch.setattr(vision.ImageEncoder, "one_thread", lambda self: nullcontext())
    return met


@pytest.fixture
def word_vectors():
    """Writes an ONNX encoder that looks each word up in a table, with these JSON files. Gives the table by word."""

    def write(folder, settings=(), seed=0, apart=None):
        import onnx
        from onnx import helper
        from tokenizers import Tokenizer, models, pre_tokenizers

        words = ["?", *" ".join([*TOPICS.values(), *FILLERS]).split()]
        table = np.random.default_rng(seed).normal(size=(len(words), 48)).astype(np.float32)
        graph = helper.make_graph(
            [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
            "words",
            [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "tokens"])],
            [helper.make_tensor_value_info("states", onnx.TensorProto.FLOAT, ["texts", "tokens", 48])],
            [onnx.numpy_helper.from_array(table, "table")],
        )
        for name, content in {"onnx/model.onnx": None, **dict(settings)}.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(json.dumps(content))
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, f"{folder}/onnx/model.onnx", save_as_external_data=bool(apart), location=apart)
        tokenizer = Tokenizer(models.WordLevel({word: code for code, word in enumerate(words)}, "?"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.save(f"{folder}/tokenizer.json")
        return dict(zip(words, table, strict=True))

    return write


@pytest.fixture
def command(monkeypatch, request):
    """Runs a command line. Drawing the report is slow, so it is done only where it is looked at."""
    if "report" not in request.node.name:
        monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))

    def run(line, code=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
