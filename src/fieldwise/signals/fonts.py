"""Read a page in a typeface that was never seen, by letting the page teach its own letter shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError
from fieldwise.guard import StepVerdict, judge
from fieldwise.signals.context import posteriors_in_context, surprises
from fieldwise.signals.glyphs import Typeface, print_glyphs
from fieldwise.signals.language import LATIN, Language, english
from fieldwise.signals.naming import decipher_clusters
from fieldwise.signals.shapes import Shapes

MIN_UNLABELLED = 200
_FEWEST_TO_ADAPT = 20


@dataclass(frozen=True)
class Reading:
    """A page's text, with one character a glyph."""

    text: str
    by_shape: str
    """Each glyph decided on its own, from its shape and how common the letters are."""
    in_language: bool
    """Whether the page looked like the language. If not, the language played no part."""
    verdict: StepVerdict | None = None
    """The evidence on which the page's own shapes were kept or dropped."""

    def __str__(self) -> str:
        return self.text


@dataclass(eq=False, repr=False)
class FontReader(BaseEstimator):
    """A character classifier that is trained on many typefaces and corrects itself on each page.

    Glyphs are pictures of one size, with 0 for paper; a blank one is a space.

    Parameters
    ----------
    language : that of the pages. By default, English.
    n_features : the glyphs' principal components, which are modelled by one Gaussian a character.

    References
    ----------
    Nagy and Shelton (1966), Self-corrective character recognition system.
    Baird and Nagy (1994), A self-correcting 100-font classifier.

    Examples
    --------
    >>> from fieldwise.signals import find_typefaces, print_glyphs
    >>> unseen, *others = find_typefaces()
    >>> reader = FontReader().fit_typefaces(others)
    >>> print(reader.read(print_glyphs(unseen, "a page of a new face", noise=0.1, random_state=0)))
    a page of a new face
    """

    language: Language | None = None
    n_features: int = 44

    def fit(self, glyphs: ArrayLike, characters: Sequence[str], faces: ArrayLike) -> Self:
        """Learn from glyphs, the character that each shows, and the name or number of the face that each is in."""
        pixels, labels, faces = _pixels(glyphs), np.array(list(characters)), np.asarray(faces)
        if not len(pixels) == len(labels) == len(faces):
            raise InputError(f"There are {len(pixels)} glyphs, {len(labels)} characters and {len(faces)} face names.")
        if labels.dtype != "U1":
            raise InputError("Label each glyph with a single character.")
        inked = labels != " "
        self.classes_, codes = np.unique(labels[inked], return_inverse=True)
        if len(self.classes_) < 2 or len(np.unique(faces[inked])) < 2 or not np.ptp(pixels[inked], axis=0).any():
            raise InputError("Give glyphs of at least two characters in at least two typefaces.")
        self.projection_ = _projection(pixels[inked], self.n_features)
        rows = _features(self.projection_, pixels[inked])
        self.shapes_ = Shapes.learn(rows, one_hot(codes, len(self.classes_)), faces[inked])
        return self

    def fit_typefaces(self, faces: Sequence[Typeface], noise: float = 0.15, random_state: int | None = 0) -> Self:
        """Learn a to z from font files, printed by `print_glyphs` with this much noise."""
        rng, text = np.random.default_rng(random_state), LATIN * max(10, 300 // max(len(faces), 1))
        glyphs = [glyph for face in faces for glyph in print_glyphs(face, text, noise, rng)]
        return self.fit(glyphs, text * len(faces), np.repeat(np.arange(len(faces)), len(text)))

    def read(self, page: ArrayLike, *, adapt: bool = True) -> Reading:
        """Read glyphs of one typeface, in reading order. Nothing is carried over to the next page.

        What the page teaches is dropped if there is proof that it does harm: that the glyphs, each decided on its
        own, read less like the language or, where the page is not language, that they fit the shapes less well.
        """
        check_is_fitted(self)
        pixels = _pixels(page)
        if pixels.shape[1] != self.projection_.n_features_in_:
            raise InputError(f"These glyphs have {pixels.shape[1]} pixels, not {self.projection_.n_features_in_}.")
        inked = np.count_nonzero(pixels, axis=1) > 0
        if not inked.any():
            return Reading(" " * len(inked), " " * len(inked), in_language=False)
        rows = _features(self.projection_, pixels[inked])
        scores = self.shapes_.in_any_face().log_densities(rows)
        prose = _Prose(inked, self.classes_, self.language or english())
        plain = _Line(inked, self.classes_)
        if not adapt or len(rows) < _FEWEST_TO_ADAPT:
            return (prose if prose.is_in_order(scores) else plain).reading(scores)

        line, corrected = cast(_Line, prose), self.shapes_.self_correct(rows, scores, prose.posteriors)
        # In a very odd face, the language shows only once the shapes have been corrected.
        if not (prose.is_in_order(scores) or (len(rows) >= MIN_UNLABELLED and prose.is_in_order(corrected))):
            line, corrected = plain, self.shapes_.self_correct(rows, scores, plain.posteriors)
        verdict = judge(line.losses(scores), line.losses(corrected), caution=-1)
        return line.reading(corrected if verdict.kept else scores, verdict)


def read_unlabelled(
    page: ArrayLike,
    language: Language | None = None,
    *,
    n_clusters: int | None = None,
    restarts: int = 16,
    random_state: int | None = 0,
) -> Reading:
    """Read a page with no training at all: cluster its glyphs, decipher the clusters, then self-correct.

    A split letter does less harm than merged ones, so by default there are 35 to 60 clusters, more on a longer page.
    """
    language, pixels = language or english(), _pixels(page)
    inked = np.count_nonzero(pixels, axis=1) > 0
    if inked.sum() < MIN_UNLABELLED:
        raise InputError(f"The page has {inked.sum()} glyphs. It takes {MIN_UNLABELLED} or more to read it unaided.")
    n_clusters = min(n_clusters or min(30 + int(inked.sum()) // 40, 60), len(np.unique(pixels[inked], axis=0)))
    if n_clusters < 2:
        raise InputError("The glyphs on the page are all alike.")
    rows = _features(_projection(pixels[inked], 32), pixels[inked])
    clusters = np.full(len(inked), -1)
    clusters[inked] = KMeans(n_clusters, n_init=3, random_state=random_state).fit_predict(rows)
    space = None if inked.all() else -1
    naming = decipher_clusters(
        clusters, language, space=space, shared=True, restarts=restarts, random_state=random_state
    )

    letters = np.array(list(language.letters))
    named = np.array(list(naming.text))[inked, None] == letters
    groups = Moments.of(rows, one_hot(clusters[inked], n_clusters))
    whole, ridge = groups.total(), 1e-3 * rows.var(axis=0).mean() * np.eye(rows.shape[1])
    shapes = Shapes(whole.means, 2 * groups.pooled_covariance + ridge, whole.covariances)
    line = _Prose(inked, letters, language)
    scores = shapes.self_correct(rows, 30.0 * named, line.posteriors)
    return replace(line.reading(scores), in_language=line.is_in_order(scores))


class _Line:
    """Glyphs whose order means nothing. All methods take the inked glyphs' log likelihoods, by class."""

    def __init__(self, inked: Array, classes: Array) -> None:
        self.inked, self.classes = inked, classes

    def alone(self, scores: Array) -> Array:
        return softmax(scores + np.log(normalise(softmax(scores, axis=1).sum(axis=0) + 1)), axis=1)

    def posteriors(self, scores: Array) -> Array:
        return self.alone(scores)

    def losses(self, scores: Array) -> Array:
        return -logsumexp(scores, axis=1)

    def reading(self, scores: Array, verdict: StepVerdict | None = None) -> Reading:
        texts = self._spell(self.posteriors(scores)), self._spell(self.alone(scores))
        return Reading(*texts, in_language=isinstance(self, _Prose), verdict=verdict)

    def _spell(self, posteriors: Array) -> str:
        text = np.full(len(self.inked), " ")
        text[self.inked] = self.classes[posteriors.argmax(axis=1)]
        return "".join(text)


class _Prose(_Line):
    """Glyphs that spell a language. Capitals count as their letters, and digits and punctuation as spaces."""

    def __init__(self, inked: Array, classes: Array, language: Language) -> None:
        super().__init__(inked, classes)
        self.language = language
        self.symbols = np.array([next(iter(language.encode(name)), language.space) for name in classes.tolist()])
        self.spaces = not inked.all() or language.space in self.symbols
        self.members = one_hot(self.symbols, language.space + 1)
        self.log_shares = -np.log(np.bincount(self.symbols)[self.symbols])

    def alone(self, scores: Array) -> Array:
        return softmax(scores + self.log_shares + self.language.log_probs(1)[self.symbols], axis=1)

    def posteriors(self, scores: Array) -> Array:
        by_class = softmax(scores + self.log_shares, axis=1) + 1e-100
        by_symbol = one_hot(np.full(len(self.inked), self.language.space), self.language.space + 1)
        by_symbol[self.inked] = by_class @ self.members
        in_context = posteriors_in_context(by_symbol, self.language, self.spaces)
        return by_class * in_context[self.inked][:, self.symbols] / by_symbol[self.inked][:, self.symbols]

    def losses(self, scores: Array) -> Array:
        codes = np.full(len(self.inked), self.language.space)
        codes[self.inked] = self.symbols[self.alone(scores).argmax(axis=1)]
        return surprises(codes, self.language)

    def is_in_order(self, scores: Array) -> bool:
        """Whether the glyphs read clearly better as they stand than shuffled."""
        rng = np.random.default_rng(0)
        shuffled = np.mean([self.losses(rng.permutation(scores)) for _ in range(4)], axis=0)
        verdict = judge(shuffled, self.losses(scores), caution=3)
        return verdict.kept and verdict.gain > 1e-6


def _pixels(glyphs: ArrayLike) -> Array:
    try:
        pictures = np.asarray(glyphs, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError("The glyphs must be pictures of numbers, all of one size.") from error
    if pictures.ndim < 2 or not pictures.size or not np.isfinite(pictures).all():
        raise InputError("Give one or more glyphs, each a picture with no missing pixels.")
    return pictures.reshape(len(pictures), -1)


def _projection(pixels: Array, n_features: int) -> PCA:
    return PCA(min(n_features, *pixels.shape), svd_solver="covariance_eigh").fit(pixels)


def _features(projection: PCA, pixels: Array) -> Array:
    return projection.transform(pixels).astype(np.float64)
