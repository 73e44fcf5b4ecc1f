"""Whatever a user does, in whatever order, the ledger and the outputs agree with a dictionary of the answers."""

import json
import os
import shutil
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest

from fieldwise.answers import LEDGER, Ledger
from fieldwise.answers.store import Store
from fieldwise.jobs.label import labelling
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run

STEPS = 22


class User:
    def __init__(self, bench, seed, monkeypatch):
        self.bench, self.rng, self.monkeypatch, self.out = (
            bench,
            np.random.default_rng(seed),
            monkeypatch,
            bench.path / "out",
        )
        self.id, self.classes, self.files = [None, "id"][seed % 2], ["a", "b", "c"], []
        self.field = bench.rows(70)
        self.answers = {}  # by id, with None for a skip
        self.undoable, self.from_files = [], set()
        bench.save(self.field, "field.csv")
        self.rerun()

    def pick(self, options):
        return list(options)[self.rng.integers(len(options))]

    def id_at(self, row):
        return self.field["id"].iloc[row - 1]

    @property
    def given(self):
        return {id: label for id, label in self.answers.items() if label}

    def command(self, *sheets):
        files = {name: self.bench.path / f"{name}.csv" for name in ("labelled", "field")}
        run(RunOptions(**files, out=self.out, label="y", id=self.id, answers=sheets, ask=3, audit=3), self.bench)

    def rerun(self, *sheets):
        self.command(*sheets)
        decisions = self.bench.read("out/decisions.csv").set_index(self.field["id"])
        summary, n = json.loads((self.out / "summary.json").read_text()), len(self.given)
        assert decisions["decision"][list(self.given)].to_dict() == self.given
        assert (summary["rows"]["answered"], summary["forecast"]["answered"]) == (n, n)
        assert summary["forecast"]["interval"][0] >= n / len(self.field) - 1e-9
        decided = decisions["decision"].value_counts().reindex(summary["classes"], fill_value=0) / len(decisions)
        assert np.sum(summary["forecast"]["confusion"], axis=0) == pytest.approx(decided.to_numpy(), abs=0.02)
        assert (f"The {n} answered row" in (self.out / "report.html").read_text(encoding="utf-8")) == (n > 0)
        self.check()

    def check(self):
        with closing(Ledger.read(self.out / LEDGER)) as ledger:
            assert {self.id_at(row): entry.label for row, entry in ledger.entries.items()} == self.answers
        kept = self.bench.read("out/kept_answers.csv") if (self.out / "kept_answers.csv").exists() else None
        assert ({} if kept is None else dict(zip(kept["id"], kept["y"], strict=True))) == self.given

    def said_in_a_file(self, said):
        self.undoable = [change for change in self.undoable if change[0] not in said]
        self.answers = {id: label for id, label in (self.answers | said).items() if said.get(id, True)}
        self.from_files |= set(said.items())

    @contextmanager
    def killed(self):
        """Leave the folder as it was just before some file moved in. Says whether the ledger had been committed."""
        replace, commit, left, copy = os.replace, Store.commit, [self.rng.integers(14)], self.bench.path / "killed"
        state = {"committed": False}

        def snapshot():
            left[0] -= 1
            if left[0] == -1:
                shutil.copytree(self.out, copy)

        def committing(store):
            snapshot()
            commit(store)
            state["committed"] |= left[0] >= 0

        with self.monkeypatch.context() as patch:
            patch.setattr(os, "replace", lambda *paths: (snapshot(), replace(*paths)))
            patch.setattr(Store, "commit", committing)
            yield state
        if copy.exists():
            shutil.rmtree(self.out)
            copy.rename(self.out)

    def use_the_page(self):
        with labelling(LabelOptions(source=self.out), self.bench) as loop:
            for action in self.rng.choice(["answer", "answer", "answer", "skip", "correct", "undo", "undo"], 5):
                state = loop.state()
                assert (state["last"] and self.id_at(state["last"]["row"])) == (self.undoable or [[None]])[-1][0]
                if action == "undo" and self.undoable:
                    loop.undo(state["last"]["row"])
                    id, before = self.undoable.pop()
                    self.answers = {key: label for key, label in self.answers.items() if key != id} | before
                elif action != "undo" and state["row"]:
                    id = self.pick(self.given) if action == "correct" and self.given else self.id_at(state["row"])
                    was, row = self.answers.get(id), self.field["id"].tolist().index(id) + 1
                    label = None if action == "skip" else self.pick([name for name in self.classes if name != was])
                    loop.answer(row, label, was)
                    self.undoable.append((id, {id: was} if id in self.answers else {}))
                    self.answers[id] = label
                self.check()

    def pass_a_file(self, lines):
        self.files.append(path := self.bench.save(lines, f"answers-{len(self.files)}.csv"))
        said = dict(zip(lines["id"], lines["y"], strict=True))
        if self.rng.random() < 0.4:
            with self.killed() as state:
                self.command(path)
            if state["committed"]:
                self.said_in_a_file(said)
            self.rerun()
        self.said_in_a_file(said)
        self.rerun(path)

    def fill_in_the_sheet(self):
        sheet = self.bench.read("out/to_label.csv")
        sheet = sheet[~sheet["id"].isin(list(self.answers)) & ~sheet["id"].isin([id for id, _ in self.from_files])]
        if len(sheet := sheet.sample(frac=0.7, random_state=self.rng)):
            self.pass_a_file(sheet.assign(y=self.rng.choice(self.classes, len(sheet))))

    def correct_by_file(self):
        new = [(id, name) for id in self.given for name in self.classes if (id, name) not in self.from_files]
        if new and self.id:
            self.pass_a_file(pd.DataFrame([self.pick(new)], columns=["id", "y"]))

    def read_an_old_file_again(self):
        if self.files:
            path = self.pick(self.files)
            self.rerun(
                shutil.copy(path, path.with_stem(f"copy-{self.rng.integers(1e9)}")) if self.rng.random() < 0.5 else path
            )

    def edit_the_export(self):
        if len(self.given) > 2:
            kept = self.bench.read("out/kept_answers.csv").sample(frac=1, random_state=self.rng)
            (gone, changed), was = kept["id"][:2], kept["y"].iloc[1]
            label = self.pick([name for name in self.classes if name != was])
            self.bench.save(kept[1:].assign(y=kept["y"].mask(kept["id"] == changed, label)), "out/kept_answers.csv")
            self.said_in_a_file({gone: None, changed: label})
            self.rerun()

    def add_rows(self):
        parts = [self.field, self.bench.rows(6)]
        self.field = pd.concat(parts[:: self.pick([1, -1])], ignore_index=True)
        self.bench.save(self.field, "field.csv")
        self.pick([self.rerun, self.use_the_page])()

    def correct_a_label(self):
        labelled, row = self.bench.read("labelled.csv"), self.rng.integers(40)
        labelled.loc[row, "y"] = self.pick(self.classes[:2])
        self.bench.save(labelled, "labelled.csv")

    def rename_a_class(self):
        self.rerun()
        old, new = self.classes[0], f"{self.classes[0]}x"
        self.bench.save(self.bench.read("labelled.csv").replace({"y": {old: new}}), "labelled.csv")

        def renamed(answers):
            return {id: new if label == old else label for id, label in answers.items()}

        self.classes[0], self.answers = new, renamed(self.answers)
        self.undoable = [(id, renamed(before)) for id, before in self.undoable]
        self.from_files |= {(id, new) for id, label in self.from_files if label == old}
        self.rerun()


ACTIONS = [User.use_the_page] * 3 + [User.fill_in_the_sheet, User.correct_by_file, User.read_an_old_file_again] * 2
ACTIONS += [User.rerun, User.edit_the_export, User.add_rows, User.correct_a_label, User.rename_a_class]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_the_ledger_the_decisions_and_the_report_follow_a_dictionary(seed, plain_bench, monkeypatch):
    user = User(plain_bench, seed, monkeypatch)
    for _ in range(STEPS):
        user.pick(ACTIONS)(user)
    user.rerun()
    assert user.given
