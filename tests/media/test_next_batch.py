"""Texts and images carry from one batch into the next."""

import shutil
from pathlib import Path

import pandas as pd

import fieldwise


def test_answers_for_texts_carry_over(tickets, command):
    for seed, (name, n) in enumerate([("labelled", 15), ("first", 60), ("second", 60)]):
        pd.DataFrame(dict(zip(["ticket", "topic"], tickets(n, seed), strict=True))).to_csv(f"{name}.csv", index=False)
    options = "--label topic --encoder ngrams --ask 3 --audit 0"
    command(f"run labelled.csv first.csv --out first {options}")
    pd.read_csv("first/to_label.csv").assign(topic="spam").to_csv("first/to_label.csv", index=False)
    assert "given 3 answers" in command(f"run labelled.csv second.csv --out second --after first {options}").stdout
    assert "spam" in fieldwise.load("second/model.fieldwise").classes_


def test_answers_for_images_carry_over_once_they_are_taught(folders, seen, command):
    command("run labelled field --out first --ask 3 --audit 0")
    pd.read_csv("first/to_label.csv").assign(label="pink").to_csv("first/to_label.csv", index=False)
    shutil.copytree("field", "later")
    assert (
        "First run that batch again, with --answers"
        in command("run labelled later --out second --after first", 2).stderr
    )
    command("run labelled field --out first --answers first/to_label.csv")
    Path("field").rename("gone")
    assert "given 3 answers" in command("run labelled later --out second --after first").stdout
    assert "pink" in fieldwise.load("second/model.fieldwise").classes_
