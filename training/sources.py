"""Simulated sources of guesses for a table's rows: models that share errors, rules, and crowds."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from fieldwise.features.columns import Columns
from fieldwise.features.encoding import Encoding
from training.tables import features

Generator = np.random.Generator
KINDS = "model", "models", "rules", "crowd"


def simulated_guesses(table: pd.DataFrame, kind: str, rng: Generator) -> pd.DataFrame:
    """Columns called `guess:N`, and perhaps `confidence:N`."""
    codes, classes = pd.factorize(table["label"])
    values = (columns := Columns.learn(features(table))).read(features(table))
    vectors = list(columns.vectors.values())
    points = Encoding.learn(values, columns.is_text, np.ones(columns.width, bool), vectors).points(values)
    points -= points.mean(axis=0)
    if kind == "rules":
        votes, confidence = _rules(codes, points, rng), {}
    elif kind == "crowd":
        votes, confidence = _crowd(codes, points, rng), {}
    else:
        votes, confidence = _models(codes, points, 1 if kind == "model" else rng.integers(2, 8), rng)
    names = np.array([*classes, None], object)
    return pd.DataFrame({f"guess:{j}": names[each] for j, each in enumerate(votes)} | confidence, table.index)


def _errors(points: np.ndarray, n_classes: int, rng: Generator) -> np.ndarray:
    """Standard normal scores for each class, of which some part follows the features."""
    smooth, part = points @ (points.T @ rng.normal(size=(len(points), n_classes))), rng.uniform(0, 0.6)
    return np.sqrt(part) * smooth / (smooth.std() + 1e-9) + np.sqrt(1 - part) * rng.normal(size=smooth.shape)


def _models(codes: np.ndarray, points: np.ndarray, n: int, rng: Generator) -> tuple[list[np.ndarray], dict]:
    """They lean toward some classes, may take one class for another as a whole, and are wrong on the same rows."""
    k, votes, confidence = codes.max() + 1, [], {}
    meaning = np.eye(k) + rng.uniform(0, 1.2) * rng.random((k, k)) ** 6 * (1 - np.eye(k)) * (k > 2)
    shared, part = _errors(points, k, rng) + rng.normal(size=k) * 0.4, rng.uniform(0.3, 0.9)
    skill, leaning = np.exp(rng.normal(0.25, 0.5)) + 0.4 * np.log(k), rng.random() * np.log(np.bincount(codes)) / 2
    for j in range(n):
        own = 0.0 if rng.random() < (0.15 if j else 0.03) else skill * rng.uniform(0.6, 1.2)
        scores = own * meaning[codes] + leaning + rng.normal(size=k) * (0.3 if own else 1.5)
        scores += np.sqrt(part) * shared * (own > 0) + np.sqrt(1 - part) * _errors(points, k, rng)
        votes.append(np.where(rng.random(len(codes)) < rng.choice([1, 1, 1, 0.95, 0.6]), scores.argmax(axis=1), -1))
        if rng.random() < 0.2:
            confidence[f"confidence:{j}"] = softmax(scores + rng.normal(size=scores.shape), axis=1).max(axis=1).round(1)
    return votes + votes[-1:] * (rng.random() < 0.05), confidence


def _rules(codes: np.ndarray, points: np.ndarray, rng: Generator) -> list[np.ndarray]:
    """Each names one class, for the rows that are most like an example of it."""
    k, n, insight, votes = codes.max() + 1, len(codes), rng.uniform(0.3, 3), []
    n_rules = k + round(np.exp(rng.uniform(0, 4)))
    for code in np.r_[np.arange(k), rng.choice(codes, n_rules - k)]:
        likeness = points @ points[rng.choice(np.flatnonzero(codes == code))]
        scores = likeness / (likeness.std() + 1e-9) + insight * rng.uniform(0.3, 1.5) * (codes == code)
        scores += rng.normal(size=n)
        coverage = np.clip(np.exp(rng.normal(-0.2, 1.1)) / n_rules, 3 / n, 0.5)
        votes.append(np.where(scores > np.quantile(scores, 1 - coverage), code, -1))
    return votes


def _crowd(codes: np.ndarray, points: np.ndarray, rng: Generator) -> list[np.ndarray]:
    """A few workers answer each row. Some rows are hard for all."""
    k, n_workers = codes.max() + 1, rng.integers(5, 80)
    shared, skill = rng.uniform(0.2, 1.2) * _errors(points, k, rng), rng.uniform(1, 3.5)
    turns = np.argsort(rng.exponential(size=(len(codes), n_workers)) / rng.lognormal(size=n_workers), axis=1)
    asked, votes = turns[:, : rng.choice([1, 2, 3, 3, 5])], []
    for worker in range(n_workers):
        scores = skill * rng.uniform(-0.1, 1.5) * np.eye(k)[codes] + shared + rng.normal(size=shared.shape)
        votes.append(np.where((asked == worker).any(axis=1), (scores + 0.4 * rng.normal(size=k)).argmax(axis=1), -1))
    return votes
