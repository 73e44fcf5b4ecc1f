"""Export a model of each table in a folder, and score and time the ONNX files where fieldwise is not installed.

    python benchmarks/export.py make DATA WORK
    OTHER/bin/python benchmarks/export.py score WORK
    OTHER/bin/python benchmarks/export.py time WORK

OTHER is an environment with only onnxruntime and scikit-learn. A table gives 500 labelled rows, or half if it has under
1,000. The model adapts to half of the others, and is scored on those and on the rest, which nothing has seen.
Times are CPU time on one thread. The 100 extra trees are timed on rows that are already imputed and one-hot encoded,
and then with the time that a OneHotEncoder takes for the categories, which the ONNX file reads as text.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import OneHotEncoder


def make(data, work):
    import pandas as pd

    import fieldwise

    work.mkdir(parents=True, exist_ok=True)
    for path in sorted(data.glob("*.parquet")):
        table = pd.read_parquet(path).sample(frac=1, random_state=0)[:4000]
        X, y = table.drop(columns=["label", "domain", "row", "col"], errors="ignore"), table["label"].to_numpy(str)
        n = min(500, len(y) // 2)
        n_field, rest = (len(y) - n) // 2, X[n:]
        model, start = fieldwise.FieldClassifier().fit(X[:n], y[:n]).adapt(rest[:n_field]), time.process_time()
        (file := work / f"{path.stem}.onnx").unlink(missing_ok=True)
        try:
            said = fieldwise.export(model, file).fidelity
        except fieldwise.InputError as refusal:
            said = refusal
        seconds = time.process_time() - start
        print(f"{path.stem} ({seconds:.0f} s): {said}", flush=True)
        inputs = fieldwise.onnx_inputs(model, rest)
        for name in (name for name in rest if name in inputs and inputs[name].dtype == object):
            inputs[name] = rest[[name]].astype(object).fillna("").to_numpy(str)  # as the table spells them
        encoded = pd.get_dummies(X).astype(np.float32)
        np.savez(
            file.with_suffix(".npz"),
            **{
                f"input {name}": cells.astype(str) if cells.dtype == object else cells for name, cells in inputs.items()
            },
            encoded=encoded.fillna(encoded.median()).fillna(0).to_numpy(),
            labels=y[:n],
            truth=y[n:],
            decided=model.predict(rest).astype(str),
            proba=model.predict_proba(rest),
            rejected=model.decide(rest)["rejected"].to_numpy(),
            is_new=np.arange(len(rest)) >= n_field,
            seconds=seconds,
        )


def exported(work):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for file in sorted(work.glob("*.onnx")):
        session, task = onnxruntime.InferenceSession(file, options), np.load(file.with_suffix(".npz"))
        inputs = {each.name: task[f"input {each.name}"] for each in session.get_inputs()}
        yield file.stem, session, {k: v.astype(object) if v.dtype.kind == "U" else v for k, v in inputs.items()}, task


def score(work):
    rows, rejects = [], np.zeros(4)
    for name, session, inputs, task in exported(work):
        decided, proba, rejected = session.run(["decision", "probabilities", "rejected"], inputs)
        new, truth, theirs = task["is_new"], task["truth"], task["decided"]
        gain, members = 1.0 * (decided == truth) - (theirs == truth), truth[:, None] == np.unique(task["labels"])
        brier = np.sum((proba - members) ** 2 - (task["proba"] - members) ** 2, axis=1)
        recall = np.mean([gain[truth == each].mean() for each in np.unique(truth)])
        figures = gain.mean(), gain[new].mean(), recall, brier.mean(), np.mean((decided == theirs)[new])
        rows.append([*(100 * np.array(figures)), task["seconds"]])
        rejects += len(new), task["rejected"].sum(), rejected.sum(), (rejected & task["rejected"]).sum()
        print(f"{name:24}", *(f"{figure:8.2f}" for figure in rows[-1]))
    print("Against the full model, in points: accuracy, on new rows, mean recall, Brier; then agreement, and seconds")
    summarise(rows)
    print(f"{len(rows)} of {len(list(work.glob('*.npz')))} exported.")
    print("Of {:,.0f} rows, the model rejects {:,.0f}, the file {:,.0f}, and both {:,.0f}.".format(*rejects))


def race(work, n_rows):
    rows = []
    for name, session, inputs, task in exported(work):
        n, drawn = len(task["labels"]), np.random.default_rng(0).integers(len(task["truth"]), size=n_rows)
        one, many = ({key: cells[some] for key, cells in inputs.items()} for some in ([0], drawn))
        trees = ExtraTreesClassifier(100, random_state=0).fit(task["encoded"][:n], task["labels"])
        alone = np.median([microseconds(session.run, None, one, repeats=200) for _ in range(5)])
        ours, theirs = microseconds(session.run, None, many), microseconds(trees.predict, task["encoded"][n:][drawn])
        texts = [cells for cells in many.values() if cells.dtype == object]
        encoding = sum(microseconds(OneHotEncoder(handle_unknown="ignore").fit(x[:n]).transform, x) for x in texts)
        rows.append([len(inputs), alone, ours / n_rows, theirs / n_rows, theirs / ours, (theirs + encoding) / ours])
        print(f"{name:24}", *(f"{figure:8.2f}" for figure in rows[-1]), flush=True)
    print(f"Columns; µs for one row; µs a row among {n_rows:,}, for ONNX and for the trees; the ratio; with encoding")
    summarise(rows)
    _, alone, _, _, *ratios = np.transpose(rows)
    print(f"Of {len(rows)}, {sum(alone < 100)} take under 100 µs for one row.")
    print("{} are five times as fast as the trees, and {} with encoding.".format(*(sum(each >= 5) for each in ratios)))


def microseconds(function, *arguments, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        function(*arguments)
    return 1e6 * (time.process_time() - start) / repeats


def summarise(rows):
    for summary in (np.mean, np.median, np.min, np.max):
        print(f"{summary.__name__:24}", *(f"{figure:8.2f}" for figure in summary(rows, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["make", "score", "time"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()
    {"make": make, "score": score, "time": lambda work: race(work, args.rows)}[args.step](*args.folders)
