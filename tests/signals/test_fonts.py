"""Reading pages in faces that were never seen, with and without training."""

import shutil

import numpy as np
import pytest

from fieldwise import InputError
from fieldwise.core.moments import Moments
from fieldwise.signals import FontReader, find_typefaces, print_glyphs, read_unlabelled
from fieldwise.signals.language import LATIN
from fieldwise.signals.shapes import Shapes
from fieldwise.studies._pages import letter_error, pages

FACES = find_typefaces()
UNSEEN = next(face for face in FACES if face.family == "cmtt10")
SEEN = [face for face in FACES if face != UNSEEN]
[TEXT] = pages(None, 1, 1000)


@pytest.fixture(scope="module")
def reader():
    return FontReader().fit_typefaces(SEEN)


def test_symbol_fonts_and_broken_files_are_passed_over(tmp_path):
    assert not {"cmex10", "cmsy10", "STIXSizeOneSym"} & {face.family for face in FACES}
    (tmp_path / "broken.ttf").write_text("not a font")
    shutil.copy(UNSEEN.path, tmp_path / "A.TTF")
    assert [face.family for face in find_typefaces(tmp_path)] == ["cmtt10"]


def test_a_face_is_learned_as_the_gaussian_posterior():
    shapes = Shapes(means=np.zeros((2, 1)), within=np.ones((2, 1, 1)), between=np.full((2, 1, 1), 4.0))
    face = shapes.in_face(Moments.of(np.array([[2.0]]), np.array([[1.0, 0.0]])))
    np.testing.assert_allclose(face.means.ravel(), [1.6, 0])
    np.testing.assert_allclose(face.variances.ravel(), [1.8, 5])


@pytest.mark.parametrize("text", [TEXT, TEXT.replace(" ", "")], ids=["spaces", "no spaces"])
def test_self_correction_halves_the_error_and_changes_nothing(reader, text):
    page = print_glyphs(UNSEEN, text, random_state=1)
    frozen, corrected = reader.read(page, adapt=False), reader.read(page)
    assert corrected.in_language and corrected.verdict.kept
    assert letter_error(corrected.by_shape, text) < letter_error(frozen.by_shape, text) / 2
    assert letter_error(corrected.text, text) < letter_error(frozen.text, text) / 2
    assert reader.read(page, adapt=False) == frozen


@pytest.mark.parametrize("length", [60, 250, 1000])
def test_random_letters_are_not_bent_into_english(reader, length):
    text = "".join(np.random.default_rng(0).choice(list(LATIN + "    "), length))
    page = print_glyphs(UNSEEN, text, random_state=1)
    reading = reader.read(page)
    assert not reading.in_language
    assert letter_error(reading.text, text) <= letter_error(reader.read(page, adapt=False).text, text)


def test_harmful_self_correction_is_rolled_back(reader, monkeypatch):
    page = print_glyphs(UNSEEN, TEXT, random_state=1)
    monkeypatch.setattr(Shapes, "self_correct", lambda self, rows, scores, decide: np.roll(scores, 1, axis=1))
    reading = reader.read(page)
    assert not reading.verdict.kept and reading.text == reader.read(page, adapt=False).text


def test_any_characters_can_be_the_classes():
    relabel = str.maketrans("ezq", "E7,")
    glyphs = np.concatenate([print_glyphs(face, LATIN * 10, random_state=0) for face in SEEN])
    reader = FontReader().fit(255 * glyphs, LATIN.translate(relabel) * 10 * len(SEEN), np.repeat(range(len(SEEN)), 260))
    reading = reader.read(255 * print_glyphs(UNSEEN, TEXT, random_state=1))
    assert reading.in_language and letter_error(reading.text, TEXT.translate(relabel)) < 0.05


def test_tiny_and_blank_pages_are_read(reader):
    assert [reader.read(print_glyphs(SEEN[0], text, 0, 0)).text for text in ("  ", "k", "ok")] == ["  ", "k", "ok"]


def test_a_page_is_read_with_no_training():
    reading = read_unlabelled(print_glyphs(FACES[0], TEXT, random_state=1), restarts=4)
    assert reading.in_language and letter_error(reading.text, TEXT) < 0.06


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda reader: reader.read(np.ones((3, 5, 5))), "25 pixels"),
        (lambda reader: reader.read([[1, 2], [3]]), "one size"),
        (lambda reader: reader.read(np.full((1, 320), np.nan)), "missing"),
        (lambda _: FontReader().fit(np.eye(3), "ab", [0, 1, 2]), "2 characters"),
        (lambda _: FontReader().fit(np.eye(2), ["a", "fi"], [0, 1]), "single"),
        (lambda _: FontReader().fit_typefaces(SEEN[:1]), "two typefaces"),
        (lambda _: read_unlabelled(np.eye(50)), "200 or more"),
        (lambda _: read_unlabelled(np.ones((300, 4))), "all alike"),
        (lambda _: print_glyphs(UNSEEN, "A"), "'A'"),
        (lambda _: find_typefaces("no such folder"), "not a folder"),
    ],
)
def test_a_mistake_is_named(reader, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(reader)
