"""Our vectors against those of sentence-transformers and transformers."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fieldwise import InputError
from fieldwise.features.columns import Columns
from fieldwise.features.encoders.sentences import MINILM, MULTILINGUAL, SentenceEncoder
from fieldwise.features.encoders.vision import DINO, ImageEncoder

pytestmark = pytest.mark.pretrained
ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My parcel is LATE!", "Où est mon colis ?", "card 4929-1 was declined " * 12 + "again", "ok", "猫 🐈"]
TINY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def ours(items, kind, encoder):
    return Columns.learn(items, kinds={"x0": kind}, encoder=encoder).read(items)[:, 1:]


def least_cosine(vectors, others):
    return np.min(np.sum(vectors * others, axis=1) / np.linalg.norm(others, axis=1))


def by_library(name, texts=TEXTS):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(name), device="cpu").encode(texts)


@pytest.fixture(scope="module")
def photos():
    """As files, and as Pillow opens them. Their shapes differ, and one is a JPEG that is decoded at half its size."""
    fractal = Image.effect_mandelbrot((256, 256), (-2, -1.2, 0.8, 1.2), 30)
    image, files = Image.merge("RGB", [fractal, Image.linear_gradient("L"), Image.radial_gradient("L")]), []
    for size, form in ((320, 200), "PNG"), ((90, 150), "PNG"), ((2400, 2100), "JPEG"):
        image.resize(size).save(file := io.BytesIO(), form)
        files.append(file.getvalue())
    return files, [Image.open(io.BytesIO(file)) for file in files]


@pytest.mark.parametrize("name", [MINILM.name, MULTILINGUAL.name, ORIGINAL, "intfloat/e5-small-v2"])
def test_a_text_encoder_gives_its_library_s_vectors(name):
    assert least_cosine(ours(TEXTS, "text", name), by_library(ORIGINAL if name == MINILM.name else name)) > 0.98


@pytest.mark.parametrize(
    "modes", [["cls_token"], ["lasttoken", "max_tokens"], ["weightedmean_tokens", "mean_sqrt_len_tokens"]]
)
def test_onnx_files_give_the_library_s_vectors_under_any_pooling_prompt_and_length(modes):
    shutil.copytree(SentenceEncoder.find(ORIGINAL).folder(), "own")
    for file, settings in {
        "1_Pooling/config.json": {"word_embedding_dimension": 384, "pooling_mode_mean_tokens": False}
        | {f"pooling_mode_{mode}": True for mode in modes},
        "config_sentence_transformers.json": {"prompts": {"ask": "query: "}, "default_prompt_name": "ask"},
        "sentence_bert_config.json": {"max_seq_length": 20},
    }.items():
        Path("own", file).write_text(json.dumps(settings))
    expected = by_library("own")
    assert least_cosine(SentenceEncoder.find("own").encode(TEXTS), expected) > 0.999
    Path("own/model.safetensors").unlink()
    shutil.copy(MINILM.folder() / MINILM.files[0], "own")
    assert least_cosine(SentenceEncoder.find("own").encode(TEXTS), expected) > 0.999


def test_further_modules_are_run_and_digested_but_no_pickle_or_foreign_code():
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.base.modules import Dense

    model = SentenceTransformer(ORIGINAL, device="cpu").append(Dense(384, 40))
    model.max_seq_length = 16
    model.save("own", create_model_card=False)
    encoder, (weights,) = SentenceEncoder.find("own"), Path("own").glob("*_Dense/model.safetensors")
    assert least_cosine(encoder.encode(TEXTS), model.encode(TEXTS)) > 0.999
    assert weights.relative_to("own").as_posix() in encoder.files
    assert least_cosine(*(encoder.encode_whole([f"{TEXTS[2]} {end}"]) for end in ("dog", "tax"))) < 0.99999
    Path("own/custom.py").write_text("open('ran', 'w')")
    Path("own/modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "custom.Module"}]')
    with pytest.raises(InputError, match="cannot be used"):
        SentenceEncoder.find("own")
    assert not Path("ran").exists()
    weights.rename(weights.with_name("pytorch_model.bin"))
    with pytest.raises(InputError, match=r"has no \d_Dense/model.safetensors"):
        SentenceEncoder.find("own")


def test_a_bare_transformer_with_few_positions_reads_a_long_text(word_vectors):
    from transformers import BertConfig, BertModel

    word_vectors("own")
    shutil.rmtree("own/onnx")
    BertModel(BertConfig(vocab_size=40, max_position_embeddings=16, **TINY)).save_pretrained("own")
    vectors = ours(["late " * 300 + "parcel", "late " * 300 + "refund"], "text", "own")
    assert np.abs(vectors[0] - vectors[1]).max() > 0


@pytest.mark.parametrize("name", [DINO.name, "microsoft/resnet-18", "microsoft/swin-tiny-patch4-window7-224"])
def test_an_image_encoder_gives_its_library_s_vectors(photos, name):
    from transformers import AutoImageProcessor, AutoModel

    whole = {"do_center_crop": False, "size": {"height": 224, "width": 224}} if name == DINO.name else {}
    inputs = AutoImageProcessor.from_pretrained(name, **whole)(images=photos[1], return_tensors="pt")
    expected = AutoModel.from_pretrained(name)(**inputs).pooler_output.flatten(1).detach().numpy()
    assert least_cosine(ours(photos[0], "image", name), expected) > 0.98


@pytest.mark.parametrize("family", ["ViT", "CLIP", "MobileViT", "IJepa", "ViTMAE"])
def test_each_family_of_image_networks_is_prepared_and_pooled_in_its_own_way(photos, family):
    """A classifier's checkpoint has no pooler, CLIP projects, MobileViT takes BGR, and I-JEPA has no class token."""
    import transformers as lib

    vision = TINY | {"image_size": 224, "patch_size": 56}
    model, pool = {
        "ViT": lambda: (lib.ViTForImageClassification(lib.ViTConfig(**vision)), lambda m, x: m.vit(x)[0][:, 0]),
        "CLIP": lambda: (
            lib.CLIPModel(lib.CLIPConfig(text_config=TINY, vision_config=vision)),
            lambda m, x: m.visual_projection(m.vision_model(x).pooler_output),
        ),
        "MobileViT": lambda: (
            lib.MobileViTModel(
                lib.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, initializer_range=0.3)
            ),
            lambda m, x: m(x).pooler_output,
        ),
        "IJepa": lambda: (lib.IJepaModel(lib.IJepaConfig(**vision)), lambda m, x: m(x)[0].mean(1)),
        "ViTMAE": lambda: (lib.ViTMAEModel(lib.ViTMAEConfig(**vision)), lambda m, x: m(x)[0][:, 0]),
    }[family]()
    model.eval().save_pretrained("own")
    model.config.mask_ratio = 0.0
    processor = f"{family if family in ('CLIP', 'MobileViT') else 'ViT'}ImageProcessor"
    Path("own/preprocessor_config.json").write_text(json.dumps({"image_processor_type": processor}))
    pixels = lib.AutoImageProcessor.from_pretrained("own")(images=photos[1][:2], return_tensors="pt").pixel_values
    vectors = ImageEncoder.find("own").encode([*photos[0][:2], b"no image"])
    assert least_cosine(vectors[:2], pool(model, pixels).detach().numpy()) > 0.9999
    assert np.isnan(vectors[2]).all()
