"""The labelling page, answered by a program that knows the labels.

python benchmarks/labelling.py latency [--people 5]            how soon the next item shows in Chromium
python benchmarks/labelling.py team DATA --tasks LIST...       three people, one 30% wrong, against one who is right
python benchmarks/labelling.py cold DATA --tasks LIST...       50 answers from no labels, against 50 random labels
python benchmarks/labelling.py stopping DATA --tasks LIST...   how often "target met" is false
"""

import argparse
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from tasks import BATCH_KINDS, FIELD_ROWS, add_task_lists, read_tasks

from fieldwise.answers import LEDGER, Ledger
from fieldwise.answers.history import OWNER
from fieldwise.jobs import Listener
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label.loop import Loop
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run

# From the key going down to the second frame after the item changed, by when that item has been painted.
TIMER = """() => {
  window.waits = [];
  performance.setResourceTimingBufferSize(1e5);
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const painted = () => requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - pressed)));
  const changed = ([change]) => change.oldValue !== change.target.dataset.row && painted();
  new MutationObserver(changed).observe(document.getElementById("item"), {attributeOldValue: true});
}"""
# The pages press their own keys, so that no person waits for another's turn in this program.
TYPIST = """([truth, n, moments]) => {
  const press = () => document.body.dispatchEvent(
    new KeyboardEvent("keydown", {key: truth[document.getElementById("item").dataset.row - 1], bubbles: true}));
  for (let done = 0; done < n; done++) setTimeout(press, 1000 * (done + moments[0] + 0.4 * moments[done]));
}"""
SERVED = """() => {
  const answers = performance.getEntriesByType("resource").filter(({name}) => name.endsWith("/answer"));
  return answers.map(({duration}) => duration);
}"""


def answer(loop: Loop, truth: np.ndarray, n: int, lag: int) -> Iterator[dict]:
    """Answer `n` items. The model catches up after every `lag` of them, and the page's state is then given."""
    for done in range(1, n + 1):
        if (row := loop.state()["row"]) is None:
            return
        loop.answer(row, truth[row - 1])
        loop.prepare()
        if not done % lag:
            loop.wait()
            yield loop.state()


def accuracy_of(loop: Loop, truth: np.ndarray) -> float:
    """Of the page's model on the whole field, with the answered rows as they were answered."""
    lesson = loop._learner.learned.lesson
    return np.mean(lesson._model.predict(lesson._known.sample.inputs) == truth)


@contextmanager
def job(X: pd.DataFrame, y: np.ndarray, field: pd.DataFrame) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        labelled, rows, out = (Path(folder, name) for name in ("labelled.csv", "field.csv", "out"))
        X.assign(label=y).to_csv(labelled, index=False)
        field.to_csv(rows, index=False)
        run(RunOptions(labelled=labelled, field=rows, label="label", out=out), Listener())
        yield out


def latency(rows: int, columns: int, before: int, timed: int, people: int) -> None:
    """Each person has a page of their own, and answers once a second, at a random moment. Then the server is killed."""
    from playwright.sync_api import sync_playwright

    values, codes = make_classification(rows + 200, columns, n_informative=10, n_classes=7, random_state=0)
    table, truth = pd.DataFrame(values.round(4)).add_prefix("x"), (codes + 1).astype(str)
    names, rng = [f"person {number}" for number in range(1, people)], np.random.default_rng(0)
    with job(table[rows:], truth[rows:], table[:rows]) as out, sync_playwright() as playwright:
        with answered(out, truth[:rows], dict.fromkeys([OWNER, *names], 0.1 * (people > 1)), before, 250, 0):
            pass
        command = [sys.executable, "-m", "fieldwise", "label", out, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
                pages = [browser.new_page() for _ in range(people)]
                for page in pages:
                    page.goto(server.stdout.readline().split()[-1])
                    page.wait_for_selector("#item h2")
                    page.evaluate(TIMER)
                for page in pages:
                    page.evaluate(TYPIST, ["".join(truth[:rows]), timed, rng.random(timed).tolist()])
                time.sleep(timed + 2)
                waits = [wait for page in pages for wait in page.evaluate("waits")]
                served = [wait for page in pages for wait in page.evaluate(SERVED)]
            finally:
                server.kill()
        with closing(Ledger.read(out / LEDGER)) as ledger:
            kept = sum(map(len, ledger.history.votes.values())) - before
    print(f"{rows:,} rows x {columns}, {before:,} answers before, {people} at one a second each")
    for what, some in ("The next item shows", waits), ("The server's reply comes", served):
        middle, high, most = np.percentile(some, [50, 95, 100])
        print(f"{what} after {middle:.0f} ms; 95th percentile {high:.0f} ms; at most {most:.0f} ms")
    print(f"Of {len(waits)} confirmed answers, {kept} were in the ledger after the server was killed")


def cold(data: Path, lists: list[Path], seeds: int, n: int = 50) -> None:
    """Both are scored on the rows that they were given no label for. The peer's figure is the mean of five draws."""
    names = dict.fromkeys(line["data"] for path in lists for line in tomllib.loads(path.read_text())["few"])
    results = []
    for name, seed in ((name, seed) for name in names for seed in range(seeds)):
        table = pd.read_parquet(data / f"{name}.parquet").drop(columns=["row", "col", "domain"], errors="ignore")
        table = table.sample(min(len(table), FIELD_ROWS), random_state=seed)
        field, truth = table.drop(columns="label"), "class " + table["label"].to_numpy(str).astype(object)
        with TemporaryDirectory() as folder:
            field.to_csv(file := Path(folder, "field.csv"), index=False)
            with labelling(LabelOptions(source=file, out=(out := Path(folder, "out"))), Listener()) as loop:
                forecasts = {}
                for state in answer(loop, truth, n, 5):
                    if (done := state["answers"]) in (n // 2, n) and (shown := state["progress"]):
                        true, (low, high) = accuracy_of(loop, truth), shown["figure"]["interval"]
                        figures = {
                            "too high by": shown["figure"]["value"] - true,
                            "holds": low <= true <= high,
                            "width": high - low,
                        }
                        forecasts |= {f"{name} at {done}": 100 * figure for name, figure in figures.items()}
                loop.finish()
            right = pd.read_csv(out / "decisions.csv")["decision"].to_numpy() == truth
            ours = np.delete(right, pd.read_csv(out / "kept_answers.csv")["row"] - 1).mean()
        numbers, rng = pd.get_dummies(field).to_numpy(float), np.random.default_rng(seed)
        draws = [np.split(rng.permutation(len(truth)), [n]) for _ in range(5)]
        forest = ExtraTreesClassifier(random_state=seed)
        peer = np.mean(
            [forest.fit(numbers[some], truth[some]).score(numbers[rest], truth[rest]) for some, rest in draws]
        )
        results.append(
            {"data": name, "fieldwise": 100 * ours, "extra trees": 100 * peer, "lead": 100 * (ours - peer)} | forecasts
        )
    means = pd.DataFrame(results).groupby("data").mean()
    print(pd.concat([means, means.mean().to_frame("mean").T]).round(1).to_string())


@contextmanager
def answered(out: Path, truth: np.ndarray, errors: dict[str, float], n: int, lag: int, seed: int) -> Iterator[Loop]:
    """These people take turns, and each gives another class at random so often. No dispute is settled."""
    rng, classes, people = np.random.default_rng(seed), np.unique(truth), list(errors)
    with labelling(LabelOptions(source=out, team=[name for name in people if name != OWNER]), Listener()) as loop:
        # So that the result does not depend on the machine's speed, the model learns after every `lag` answers.
        catch_up, loop._learner.catch_up, loop._given.export = loop._learner.catch_up, lambda: None, lambda: None
        for done in range(1, n + 1):
            if (row := loop.state(person := people[done % len(people)])["row"]) is not None:
                label = truth[row - 1]
                label = rng.choice(classes[classes != label]) if rng.random() < errors[person] else label
                loop.answer(row, str(label), person=person)
            if not done % lag or done == n:
                catch_up()
                loop.wait()
        yield loop


def simulated(out: Path, truth: np.ndarray, errors: dict[str, float], n: int, lag: int, seed: int) -> dict:
    with answered(out, truth, errors, n, lag, seed) as loop:
        lesson, now = loop._learner.learned.lesson, loop._given.now
        decided, (low, high) = lesson._model.predict(lesson._known.sample.inputs), lesson.forecast().interval
    decided, rows = np.array(decided, object), [entry.row - 1 for entry in now.answers]
    decided[rows] = [entry.label for entry in now.answers]
    flagged = "+".join(name for name, record in now.consensus.records.items() if record.is_flagged)
    figures = {"accuracy": 100 * np.mean(decided == truth), "holds": 100.0 * (low <= np.mean(decided == truth) <= high)}
    figures["audited"] = sum(bool(entry.probability) for entry in now.answers)
    return figures | {"items": len(rows), "wrong": np.sum(decided[rows] != truth[rows]), "flagged": flagged}


def team(data: Path, lists: list[Path], every: int, n: int, lag: int, seeds: int) -> None:
    """Second opinions count among the `n` answers. The accuracy is that of all the decisions."""
    results = []
    for task in [task for path in lists for task in read_tasks(path, data, BATCH_KINDS, range(seeds))][::every]:
        truth, labels = ("class " + each.astype(object) for each in (task.truth, task.y))
        with job(task.X, labels, task.field) as out:
            alone = simulated(shutil.copytree(out, out.with_name("alone")), truth, {OWNER: 0}, n, lag, task.seed)
            three = simulated(out, truth, {"ann": 0, "bob": 0, "cy": 0.3}, n, lag, task.seed)
        results.append(
            {
                "task": task.name,
                "alone": alone["accuracy"],
                "its audit": alone["audited"],
                "lost": alone["accuracy"] - three["accuracy"],
            }
            | three
        )
    shown = pd.DataFrame(results).set_index("task")
    print(shown.round(1).to_string(), shown.mean(numeric_only=True).round(2).to_string(), sep="\n\n")
    print(f"Flagged: {shown['flagged'].replace('', 'no one').value_counts().to_dict()}")


def stopping(data: Path, lists: list[Path], every: int, n: int, lag: int) -> None:
    """Each job is judged for every target from 50% to 99%, at the first look at which it would be shown as met.

    It is false if the model of that moment is less accurate on the whole field, with answered rows as answered.
    """
    tasks = [task for path in lists for task in read_tasks(path, data, ["few", "prior", "shift", "mixed"], range(1))]
    targets, results = np.arange(50, 100) / 100, []
    for number, task in enumerate(tasks[::every]):
        truth, labels = ("class " + each.astype(object) for each in (task.truth, task.y))
        with job(task.X, labels, task.field) as out, labelling(LabelOptions(source=out), Listener()) as loop:
            looks = []
            for state in answer(loop, truth, n, lag):
                shown = state["progress"]
                looks.append((shown["proved"], shown["figure"]["interval"][0], accuracy_of(loop, truth)))
        proved, low, accuracy = np.array(looks).T
        for rule, bound in ("page", proved), ("a fixed interval", low):
            for target in targets[targets <= bound.max()]:
                first = np.argmax(bound >= target)
                near = target > accuracy[-1] - 0.1
                results.append({"job": number, "rule": rule, "near": near, "false": accuracy[first] < target})
    shown = pd.DataFrame(results)
    print(f"{number + 1} jobs of {n} answers, with a look after every {lag}")
    for rule, some in shown.groupby("rule"):
        near, ever = some[some["near"]], some.groupby("job")["false"].any().sum()
        print(f"{rule}: false for {some['false'].sum()} of {len(some):,} targets that were shown as met,", end=" ")
        print(f"{near['false'].sum()} of {len(near):,} within ten points of the end, and for any in {ever} jobs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["latency", "team", "cold", "stopping"])
    parser.add_argument("data", type=Path, nargs="?")
    add_task_lists(parser, required=False)
    for name, default in {
        "rows": 100_000,
        "columns": 24,
        "before": 1000,
        "timed": 100,
        "seeds": 3,
        "people": 1,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    for name, default in {"every": 3, "answers": 300, "lag": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    if given.mode == "latency":
        latency(given.rows, given.columns, given.before, given.timed, given.people)
    elif not (given.data and given.tasks):
        parser.error("give DATA and --tasks")
    elif given.mode == "team":
        team(given.data, given.tasks, given.every, given.answers, given.lag, given.seeds)
    elif given.mode == "cold":
        cold(given.data, given.tasks, given.seeds)
    else:
        stopping(given.data, given.tasks, given.every, given.answers, given.lag)
