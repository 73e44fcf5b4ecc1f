"""Make samples of all that users store, each with the results that it must give.

Run it once for each new version of the format, into a folder named after that version. Keep the earlier folders:
every release must open them all. It needs the `images` extra, and downloads the encoders.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from make_folders import write_folders
from make_rows import CROPS, DRIFT, cycle, draw
from scipy.sparse import csr_array
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import normalize

from fieldwise import FieldClassifier, Tracker


def models(rng):
    """Each model with the rows to try it on."""
    model = FieldClassifier(costs={("oats", "barley"): 2}, max_error=0.05).fit(*draw(rng, cycle(18)))
    field, truth = draw(rng, np.r_[3, 3, cycle(58)], DRIFT)
    yield "costs", model.adapt(field).teach(field[:8], truth[:8]), draw(rng, cycle(12, 4), DRIFT)[0]

    X, y = draw(rng, cycle(24))
    model = FieldClassifier(priors={"barley": 2, "oats": 1, "wheat": 1}, reject_cost=0.2)
    yield "frozen", model.fit(X, y, sample_weight=1 + cycle(24, 2), groups=cycle(24, 8)), draw(rng, cycle(12))[0]

    model = FieldClassifier().fit(*draw(rng, cycle(6), bands=6)).adapt(draw(rng, cycle(150), 1, bands=6)[0])
    assert any(step.kept and "clusters" in step.name for step in model.diagnosis_.steps)
    yield "clusters", model, draw(rng, cycle(12), 1, bands=6)[0]

    model = FieldClassifier().fit(*draw(rng, cycle(15), bands=66)).adapt(draw(rng, cycle(45), 1, bands=66)[0])
    yield "wide", model, draw(rng, cycle(8), 1, bands=66)[0]

    X, y = draw(rng, cycle(12, 2), bands=1030)
    bands = X.filter(like="band").to_numpy()
    yield "very-wide", FieldClassifier().fit(bands[:6], cycle(6, 2)), bands[6:]

    field = draw(rng, cycle(60), bands=2)[0].assign(weight=np.nan)
    model = FieldClassifier().fit(*draw(rng, cycle(24), bands=2)).adapt(field)
    assert model.diagnosis_.dropped == ("weight",)
    yield "lost-column", model, draw(rng, cycle(12), bands=2)[0]

    field, truth = draw(rng, cycle(60), DRIFT, bands=2)
    field["band 0"] = np.nan
    model = FieldClassifier(GaussianNB()).fit(*draw(rng, cycle(24), bands=2)).adapt(field)
    yield "own-estimator", model.teach(field[:5], truth[:5]), draw(rng, cycle(12), DRIFT, bands=2)[0]

    field, truth = draw(rng, cycle(80, 4))
    model = FieldClassifier().fit(*draw(rng, cycle(24))).adapt(field).teach(field[:12], truth[:12])
    yield "new-class", model, draw(rng, cycle(12, 4))[0]

    def at_sites(n, first):
        rows, crops = draw(rng, cycle(n), np.outer(first + np.arange(n) // 3 % 3, DRIFT))
        return rows.assign(site=[f"site {first + row // 3 % 3}" for row in range(n)]), crops

    model = FieldClassifier().fit(*at_sites(135, 0), groups="site").adapt(at_sites(324, 3)[0], groups="site")
    assert model.sources_
    yield "sites", model, at_sites(12, 3)[0]

    model, (field, truth) = FieldClassifier().fit(*draw(rng, cycle(24))), draw(rng, cycle(60), DRIFT)
    model.adapt(field).teach(field[:9], truth[:9]).adapt(draw(rng, cycle(60), 2 * DRIFT)[0])
    yield "batches", model, draw(rng, cycle(12), 2 * DRIFT)[0]

    model, (field, truth) = FieldClassifier(max_miss={"oats": 0.2}).fit(*draw(rng, cycle(30))), draw(rng, cycle(90))
    yield "cap", model.adapt(field).teach(field[:45], truth[:45], audit=True), draw(rng, cycle(12))[0]

    field = draw(rng, cycle(10_000))[0]
    yield "network", FieldClassifier().fit(*draw(rng, cycle(30))).adapt(field[:90]).distil(field), field[:12].copy()

    def described(n):
        rows, crops = draw(rng, cycle(n))
        notes = [f"The {crop} on plot {rng.integers(999)} stood well in the rain this year" for crop in crops]
        farms = [f"farm {row % 54}" for row in range(n)]
        took = [f"{rng.integers(25, 60)}:{rng.integers(10, 60)}" for _ in crops]
        return rows.assign(note=notes, farm=farms, took=took), crops

    model = FieldClassifier(kinds={"note": "text", "farm": "category"}, encoder="ngrams").fit(*described(108))
    yield "text-and-categories", model, described(12)[0]

    words = normalize(rng.random((18, 600)) < 0.02 + 0.1 * (cycle(18)[:, None] == cycle(600)))
    yield "sparse", FieldClassifier().fit(csr_array(words[:12]), CROPS[cycle(12)]), words[12:]

    cells = rng.integers(0, 16, (3012, 3))
    crops = CROPS[(cells[:, 0] // 2 + (cells[:, 1] > 4)) % 2]
    yield "boosted", FieldClassifier().fit(cells[:3000], crops[:3000]), cells[3000:]

    def guessed(n):
        rows, crops = draw(rng, cycle(n))
        return rows.assign(guess=np.where(rng.random(n) < 0.8, crops, rng.choice([*CROPS[:3], ""], n))), crops

    rows, crops = guessed(120)
    model = FieldClassifier(guesses=["guess"]).fit(rows, np.where(np.arange(120) < 9, crops, None))
    yield "guesses", model, guessed(12)[0]

    model = FieldClassifier(metric="f1", positive="oats").fit(*draw(rng, cycle(60, 6) // 5))
    yield "metric", model.adapt(draw(rng, cycle(90, 6) // 5)[0]), draw(rng, cycle(12, 2))[0]


def encoder_models(rng):
    """These open and are saved again without their encoders."""
    crops = CROPS[cycle(6)]
    notes = [f"The {crop} on plot {plot} stood well in the rain this year" for plot, crop in enumerate(crops)]
    yield "text", FieldClassifier().fit(notes, crops)
    pictures = [b"P6 16 16 255\n" + rng.integers(0, 80 * (1 + code), 768, np.uint8).tobytes() for code in cycle(6)]
    yield "images", FieldClassifier(kinds={"x0": "image"}).fit(pictures, crops)


def trackers(rng):
    """Each tracker after 130 rows, with the rows that come next."""
    tracker = Tracker(max_error=0.05, transitions="learn").fit(*draw(rng, cycle(18)))
    stream, truth = draw(rng, np.arange(160) // 4 % 3, np.linspace([0, 0], [2, -1], 160))
    tracker.track(stream[:130])
    yield "ordered", tracker.teach(stream[100:103], truth[100:103]), stream[130:]

    tracker = Tracker().fit(*draw(rng, cycle(90), bands=66))
    stream = draw(rng, cycle(160), np.linspace([0, 0], [3, -2], 160), bands=66)[0]
    tracker.track(stream[:130])
    yield "wide", tracker, stream[130:]

    tracker = Tracker(reject_cost=0.3).fit(*draw(rng, cycle(60), bands=1))
    stream = draw(rng, cycle(160), 60 * rng.standard_normal((160, 2)), bands=1)[0]
    tracker.track(stream[:130])
    assert tracker.alarm_ is not None
    yield "alarm", tracker, stream[130:]

    tracker = Tracker(GaussianNB()).fit(*draw(rng, cycle(30), bands=1))
    stream = draw(rng, cycle(160), bands=1)[0].assign(weight=np.nan)
    tracker.track(stream[:130])
    assert tracker.dropped_ == ("weight",)
    yield "own-estimator", tracker, stream[130:]

    tracker, (stream, truth) = Tracker().fit(*draw(rng, cycle(30))), draw(rng, cycle(160, 4))
    tracker.track(stream[:130])
    yield "new-class", tracker.teach(stream[120:128], truth[120:128]), stream[130:]


def write_model(path, model, rows):
    if isinstance(rows, pd.DataFrame):
        rows.loc[0, "height"], rows.loc[1, "soil"], rows.loc[2, "weight"] = np.nan, "peat", 500.0
    model.save(path)
    expected = {"decisions": listed(model.decide(rows)), "proba": model.predict_proba(rows).round(6).tolist()}
    expected |= {"classes": model.classes_.tolist(), "held_out_accuracy": model.held_out_accuracy_}
    expected["diagnosis"] = str(model.diagnosis_) if hasattr(model, "diagnosis_") else None
    write_json(path, {"rows": listed(rows) if isinstance(rows, pd.DataFrame) else rows.tolist()} | expected)


def write_tracker(path, tracker, rows):
    tracker.save(path, note={"offset": 130})
    expected = {"rows": listed(rows), "decisions": listed(tracker.track(rows, details=True))}
    expected |= {"alarms": list(map(str, tracker.alarms_)), "second_look": listed(tracker.second_look())}
    write_json(path, expected | {"history": listed(tracker.history_)})


def listed(table):
    return json.loads(pd.DataFrame(table).to_json(orient="split", double_precision=6, index=False))


def write_json(path, content):
    path.with_suffix(".json").write_text(json.dumps(content, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder, such as tests/stored/3")
    out = parser.parse_args().out
    out.mkdir()
    for name, model, rows in models(np.random.default_rng(0)):
        write_model(out / f"model-{name}.fieldwise", model, rows)
    for name, tracker, rows in trackers(np.random.default_rng(0)):
        write_tracker(out / f"tracker-{name}.fieldwise", tracker, rows)
    for name, model in encoder_models(np.random.default_rng(0)):
        model.save(out / f"encoder-{name}.fieldwise")
    write_folders(out)
