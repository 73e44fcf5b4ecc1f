"""What a user would write in place of fieldwise. `python peers.py NAME ARGUMENT...` runs one as a script.

Each function imports only what it needs, since a script is timed as a whole process.
"""

import sys


def plain_trees(labelled, field):
    import pandas as pd
    from sklearn.ensemble import ExtraTreesClassifier

    known, rows = pd.read_csv(labelled, engine="pyarrow"), pd.read_csv(field, engine="pyarrow")
    model = ExtraTreesClassifier(100, n_jobs=-1).fit(known.drop(columns="label"), known["label"])
    pd.DataFrame({"decision": model.predict(rows)}).to_csv("decisions.csv", index=False)


def trees(X, n_rows):
    """100 extra trees for a table with categories and gaps, on all cores if there are rows enough to gain by that."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer((codes, list(X.select_dtypes(exclude="number"))), remainder="passthrough")
    return make_pipeline(columns, ExtraTreesClassifier(100, n_jobs=-1 if n_rows >= 1000 else 1, random_state=0))


def scaled(X):
    """The same table as points, for linear models and neighbours."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(X.select_dtypes(exclude="number"))
    return make_column_transformer(flags, remainder=make_pipeline(SimpleImputer(), StandardScaler()))


def read(path):
    import pandas as pd

    return pd.read_parquet(path) if str(path).endswith(".parquet") else pd.read_csv(path, engine="pyarrow")


def write(classes, proba, **more):
    import pandas as pd

    columns = {"decision": classes[proba.argmax(axis=1)], "confidence": proba.max(axis=1).round(4)}
    pd.DataFrame(columns | more).to_csv("decisions.csv", index=False)


def run(field, *labelled):
    import pandas as pd

    known, rows = pd.concat(map(read, labelled)), read(field)
    model = trees(rows, len(rows)).fit(known[rows.columns], known["label"])
    write(model.classes_, model.predict_proba(rows))


def predict(model, field):
    import joblib

    model = joblib.load(model)
    write(model.classes_, model.predict_proba(read(field)))


def reweighted(held_out, codes, field):
    """Calibrate scores, find the field's shares by QuaPy's EM, and so correct them. Also give the mean confidence."""
    import numpy as np
    from quapy.method.aggregative import EMQ
    from sklearn.linear_model import LogisticRegression

    calibration = LogisticRegression().fit(np.log(held_out + 1e-6), codes)
    _, proba = EMQ.EM(np.bincount(codes) / len(codes), calibration.predict_proba(np.log(field + 1e-6)))
    return proba, proba.max(axis=1).mean()


def whole_job(labelled, field):
    """Most of what `run` does: decide in the field's shares, forecast, find wrong labels and choose the next ones."""
    import os

    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml
    import numpy as np
    import pandas as pd
    from cleanlab.filter import find_label_issues
    from quapy.method.aggregative import EMQ
    from sklearn.model_selection import cross_val_predict

    known, rows = read(labelled), read(field)
    X, (classes, codes) = known[rows.columns], np.unique(known["label"], return_inverse=True)
    held_out = cross_val_predict(model := trees(X, len(rows)), X, codes, method="predict_proba")
    _, proba = EMQ.EM(np.bincount(codes) / len(codes), model.fit(X, codes).predict_proba(rows))
    write(classes, proba)
    names = {code: f"p{code}" for code in range(len(classes))}
    reference, analysis = (
        pd.DataFrame(scores, columns=list(names.values())).assign(decided=scores.argmax(axis=1))
        for scores in (held_out, proba[:20_000])  # as many rows as fieldwise forecasts from
    )
    columns = {"y_pred": "decided", "y_pred_proba": names, "y_true": "label"}
    cbpe = nannyml.CBPE(["accuracy", "f1"], **columns, problem_type="classification_multiclass", chunk_number=1)
    cbpe.fit(reference.assign(label=codes)).estimate(analysis).to_df().to_csv("forecast.csv")
    suspects = find_label_issues(codes, held_out, return_indices_ranked_by="self_confidence", n_jobs=1)
    known.iloc[suspects].to_csv("suspect_labels.csv")
    rows.iloc[np.argsort(np.diff(np.sort(proba)[:, -2:])[:, 0])[:30]].to_csv("to_label.csv")


def check(held_out, field):
    import numpy as np

    known, rows = read(held_out), read(field)
    classes, codes = np.unique(known["label"], return_inverse=True)
    write(classes, reweighted(known[rows.columns].to_numpy(), codes, rows.to_numpy())[0])


def curve(X, y):
    """Error at five sizes by cross-validation, and a power law through it."""
    import numpy as np
    from sklearn.model_selection import learning_curve

    sizes, _, scores = learning_curve(trees(X, 0), X, y, n_jobs=-1 if len(X) >= 1000 else 1, shuffle=True)
    errors = 1 - scores.mean(axis=1)
    return sizes, errors, np.polyfit(np.log(sizes), np.log(errors + 1e-3), 1)


def plan(pilot):
    from matplotlib.figure import Figure

    known, figure = read(pilot), Figure()
    figure.subplots().loglog(*curve(known.drop(columns="label"), known["label"])[:2])
    figure.savefig("plan.png")


def bayes(X, y):
    from river.naive_bayes import GaussianNB

    model = GaussianNB()
    for row, label in zip(X.to_dict("records"), y, strict=True):
        model.learn_one(row, label)
    return model


def follow(model, records):
    """With no labels to hand, it learns from its own decisions."""
    decided = []
    for record in records:
        decided.append(model.predict_one(record))
        model.learn_one(record, decided[-1])
    return decided


def track(labelled, stream):
    import pandas as pd

    known = read(labelled)
    decided = follow(bayes(known.drop(columns="label"), known["label"]), read(stream).to_dict("records"))
    pd.DataFrame({"decision": decided}).to_csv("decisions.csv", index=False)


def demo():
    from matplotlib.figure import Figure
    from sklearn.datasets import load_digits
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.metrics import confusion_matrix

    (X, y), figure = load_digits(return_X_y=True), Figure()
    figure.subplots().imshow(confusion_matrix(y[30:], ExtraTreesClassifier().fit(X[:30], y[:30]).predict(X[30:])))
    figure.savefig("errors.png")


def linear(vectors, labels, field):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=10).fit(vectors, labels)
    write(model.classes_, model.predict_proba(field))


def sentence_encoder():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


def text(labelled, field):
    known, rows, encode = read(labelled), read(field), sentence_encoder().encode
    linear(encode(list(known["text"])), known["label"], encode(list(rows["text"])))


def images(labelled, field):
    from pathlib import Path

    import numpy as np
    import torch
    from PIL import Image
    from transformers import AutoModel

    model, known = AutoModel.from_pretrained("facebook/dinov2-small"), sorted(Path(labelled).glob("*/*"))
    pixels = np.array([Image.open(file).resize((224, 224)) for file in [*known, *sorted(Path(field).iterdir())]])
    batches = torch.tensor(pixels / 58 - 2, dtype=torch.float32).permute(0, 3, 1, 2).split(8)
    with torch.inference_mode():
        vectors = torch.cat([model(batch).pooler_output for batch in batches]).numpy()
    linear(vectors[: len(known)], [file.parent.name for file in known], vectors[len(known) :])


def forest(scene, labels):
    import rasterio
    from sklearn.ensemble import RandomForestClassifier

    with rasterio.open(scene) as bands, rasterio.open(labels) as known:
        codes = known.read(1)
        return RandomForestClassifier(100, n_jobs=-1).fit(bands.read()[:, codes > 0].T, codes[codes > 0])


def paint(model, scene):
    import rasterio
    from rasterio.windows import Window

    codes = {"count": 1, "dtype": "uint8"}
    with rasterio.open(scene) as bands, rasterio.open("map.tif", "w", **bands.profile | codes) as made:
        for top in range(0, bands.height, 256):
            window = Window(0, top, bands.width, min(256, bands.height - top))
            strip = bands.read(window=window)
            made.write(model.predict(strip.reshape(len(strip), -1).T).reshape(strip.shape[1:]), 1, window=window)


def map_scene(scene, labels):
    paint(forest(scene, labels), scene)


def predict_scene(model, scene):
    import joblib

    paint(joblib.load(model), scene)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
