"""A record whose cells are all null gets one decision, in its place."""

import pytest

from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel"])
def test_decisions_line_up_with_the_field(bench, writer):
    field = bench.rows(60).drop([0, 30]).reindex(range(60))
    path = bench.path / "field.xlsx"
    getattr(field.drop(columns=["y", "id"]), writer)(path, index=False)
    run(RunOptions(labelled=bench.path / "labelled.csv", field=path, label="y", out=bench.path / "out"), bench)
    decisions = bench.read("out/decisions.csv")
    assert decisions["row"].tolist() == list(range(1, 61))
    assert decisions["rejected"][[0, 30]].all() and (decisions["decision"] == field["y"]).sum() >= 56
