"""Learning from guesses and from class names, beside Snorkel's label model, Dawid-Skene and cleanlab's CROWDLAB.

pip install snorkel cleanlab crowd-kit
python benchmarks/guesses.py accuracy|shares GUESSES [--rows N] [--seeds N]
python benchmarks/guesses.py names TEXTS...
python benchmarks/guesses.py speed [--rows N]

GUESSES is a folder of Parquet files with a `label`, a `text`, `guess:SOURCE` and perhaps `confidence:SOURCE`.
The true labels are random rows, and the others are scored. Forecasts come from the member of the meta-model's ensemble
that was not trained on the set.
"""

import argparse
import time
import warnings
import zlib
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from fieldwise import FieldClassifier
from fieldwise.checking.hard_labels import audit_hard_labels
from fieldwise.meta import model as meta

BEST_KNOWN = ("guess:gpt-4o", "guess:gpt-4", "guess:mixtral-8x22b")


def left_out(path: Path):
    ensemble, number = meta.for_guesses().forecaster, zlib.crc32(path.stem.partition("_")[0].encode()) % 4
    member = replace(ensemble, parameters={name: cells[[number]] for name, cells in ensemble.parameters.items()})
    return patch.object(meta, "for_guesses", lambda: meta.MetaModel(member, member))


def coded(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true classes, the votes, and the best-known model's guess or else the majority's."""
    classes, guesses = pd.Index(sorted(set(table["label"]))), table.filter(like="guess:")
    votes = np.column_stack([classes.get_indexer(guesses[name]) for name in guesses])
    counts = (votes[..., None] == np.arange(len(classes))).sum(axis=1)
    known = [guesses.columns.get_loc(name) for name in BEST_KNOWN if name in guesses]
    majority = (counts + counts.mean(axis=0) * 1e-6).argmax(axis=1)
    return classes.get_indexer(table["label"]), votes, votes[:, known[0]] if known else majority


def snorkel(votes, told, k, seed):
    """It needs three sources. The true labels give it the class shares."""
    from snorkel.labeling.model import LabelModel

    votes, model = np.tile(votes, 3) if votes.shape[1] < 3 else votes, LabelModel(k, verbose=False)
    shares = np.bincount(told[told >= 0], minlength=k) + 1.0
    model.fit(votes, class_balance=shares / shares.sum(), seed=seed, progress_bar=False)
    return model.predict_proba(votes)


def dawid_skene(votes, told, k):
    """The true labels are its golden tasks."""
    from crowdkit.aggregation import DawidSkene

    rows, sources = np.nonzero(votes >= 0)
    long = pd.DataFrame({"task": rows, "worker": sources, "label": votes[rows, sources]})
    gold = pd.Series(told)[(told >= 0) & (votes >= 0).any(axis=1)].rename_axis("task")
    proba = DawidSkene(n_iter=100).fit(long, true_labels=gold if len(gold) else None).probas_
    proba = proba.reindex(columns=range(k), fill_value=0)
    return proba.reindex(range(len(votes))).fillna(proba.mean()).to_numpy()


def regressed(vectors, labels, k, seed):
    """Out-of-fold probabilities from a logistic regression on the texts' vectors."""
    proba = np.zeros((len(labels), k))
    for train, test in KFold(5, shuffle=True, random_state=seed).split(vectors):
        model = LogisticRegression(C=10, max_iter=300).fit(vectors[train], labels[train])
        proba[np.ix_(test, model.classes_)] = model.predict_proba(vectors[test])
    return proba


def crowdlab(votes, told, majority, vectors, k, seed):
    """The true labels are one more annotator, and overrule the majority in training its classifier."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    proba, votes = regressed(vectors, np.where(told >= 0, told, majority), k, seed), np.c_[votes, told]
    votes, decided = votes[:, (votes >= 0).any(axis=0)], proba.argmax(axis=1)
    if ((votes >= 0).sum(axis=1) > 1).sum() == 0:  # it needs two annotators on some row
        return majority
    voted = (votes >= 0).any(axis=1)
    found = get_label_quality_multiannotator(np.where(votes < 0, np.nan, votes)[voted], proba[voted], verbose=False)
    decided[voted] = found["label_quality"]["consensus_label"]
    return decided


def accuracy(path: Path, args) -> list[dict]:
    table, found = pd.read_parquet(path)[: args.rows], []
    (y, votes, best), X = coded(table), table.drop(columns="label")
    for n, seed in ((m, s) for m in (0, 20, 100) for s in range(args.seeds if m or args.peers else 1)):
        rest, k = np.random.default_rng(seed).permutation(len(y))[n:], y.max() + 1
        told, labels = y.copy(), table["label"].to_numpy(object, copy=True)
        told[rest], labels[rest] = -1, None
        with left_out(path):
            model = FieldClassifier(guesses="guess:*", random_state=seed).fit(X, labels)
        ours = np.mean(model.predict(X.iloc[rest]) == table["label"].to_numpy(str)[rest])
        low, high = model.forecast(X.iloc[rest]).interval
        scores = {"fieldwise": ours, "best-known guess": np.mean(best[rest] == y[rest])}
        if args.peers:
            vectors = np.nan_to_num(model.columns_.read(X)[:, model.columns_.vectors["text"]])
            peers = {"Snorkel": snorkel(votes, told, k, seed).argmax(1)}
            peers["Dawid-Skene"] = dawid_skene(votes, told, k).argmax(1)
            peers["CROWDLAB"] = crowdlab(votes, told, best, vectors, k, seed)
            scores |= {name: np.mean(decided[rest] == y[rest]) for name, decided in peers.items()}
        sources = [(each, votes[:, j]) for j, each in enumerate(model.guesses_.values()) if each.coverage]
        holds = [each.interval[0] <= np.mean((own == y)[own >= 0]) <= each.interval[1] for each, own in sources]
        scores |= {"forecast holds": low <= ours <= high, "width": high - low, "sources' hold": np.mean(holds)}
        found.append({"labels": n, "set": path.stem} | scores)
    return found


def shares(path: Path, args) -> list[dict]:
    """From 100 true labels, for the best-known guess. Each seed stands for 100 draws."""
    y, _, best = coded(pd.read_parquet(path)[: args.rows])
    true, found = np.bincount(y) / len(y), []
    for seed in range(100 * args.seeds):
        told = np.where(np.random.default_rng(seed).permutation(len(y)) < 100, y, -1)
        estimates = audit_hard_labels(best, told, len(true), seed=seed).shares
        holds = (estimates.low <= true + 1e-9) & (true - 1e-9 <= estimates.high)
        found += [
            {"set": path.stem, "class": code, "holds": holds[code], "width": width}
            for code, width in enumerate(estimates.high - estimates.low)
        ]
    return found


def names(path: Path, args) -> list[dict]:
    """With the real names and with codes for names. Labels go to `fit`, or are taught to a model of the names."""
    table, found = pd.read_parquet(path), []
    for seed in range(args.seeds):
        some = table.sample(frac=1, random_state=seed)[: args.rows]
        X, y, classes = some[["text"]], some["label"].to_numpy(str), sorted(set(table["label"]))
        with left_out(path):
            alone = FieldClassifier(descriptions=classes, random_state=seed).fit(X, None)
        right, (low, high) = np.mean(alone.predict(X) == y), alone.forecast(X).interval
        scores = {"names alone": right, "forecast holds": low <= right <= high, "width": high - low}
        codes = np.char.mod("K%d", np.searchsorted(classes, y))
        for n in 20, 100:
            for title, truth, listed in (
                ("labels", y, None),
                ("+names", y, classes),
                ("codes", codes, None),
                ("+list", codes, np.unique(codes)),
            ):
                model = FieldClassifier(descriptions=listed, random_state=seed)
                model.fit(X, np.where(np.arange(len(y)) < n, truth, None))
                scores[f"{n} {title}"] = np.mean((model.predict(X) == truth)[n:])
            scores[f"{n} taught"] = np.mean((alone.forget().teach(X[:n], y[:n]).predict(X) == y)[n:])
        found.append({"set": path.stem} | scores)
    return found


def speed(n_rows: int) -> None:
    """Each side goes from 20 columns of numbers and 20 of votes to a class for every row."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows)
    numbers = rng.normal(size=(n_rows, 20)) + 0.3 * rng.normal(size=(3, 20))[y]
    votes = np.where(
        rng.random((n_rows, 20)) < rng.uniform(0.2, 0.7, 20), y[:, None], rng.integers(3, size=(n_rows, 20))
    )
    votes[rng.random(votes.shape) < 0.7] = -1
    X = pd.DataFrame(numbers).add_prefix("x").join(pd.DataFrame(votes).add_prefix("rule "))

    def ours(rows):
        return FieldClassifier(guesses="rule *").fit(X[rows], None).predict(X[rows])

    def theirs(rows):
        labels = snorkel(votes[rows], np.full(1, -1), 3, 0).argmax(axis=1)
        return LogisticRegression().fit(numbers[rows], labels).predict(numbers[rows])

    for name, work in ("fieldwise", ours), ("Snorkel and logistic regression", theirs):
        work(slice(2000))
        clocks = time.perf_counter(), time.process_time()
        right = np.mean(work(slice(None)) == y)
        wall, cpu = time.perf_counter() - clocks[0], time.process_time() - clocks[1]
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU, {right:.1%} right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "shares", "names", "speed"])
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.what == "speed":
        return speed(args.rows or 1_000_000)
    paths = [file for path in args.paths for file in (sorted(path.glob("*.parquet")) if path.is_dir() else [path])]
    found = pd.DataFrame(row for path in paths for row in globals()[args.what](path, args))
    means = 100 * found.groupby([name for name in ("labels", "set", "class") if name in found]).mean()
    print(means.round(1).to_string(), end="\n\n")
    overall = means.groupby("labels").mean() if "labels" in found else means.groupby("set").mean().mean()
    print(overall.round(2).to_string())
    return print(f"The worst class holds {means['holds'].min():.1f}") if "holds" in means else None


if __name__ == "__main__":
    main()
