"""`run` and `predict` on small files: the outputs, the options, the labelling loop and the safety of a folder."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import fieldwise
from fieldwise.cli import app
from fieldwise.jobs.decisions import Decided
from fieldwise.tables import write_csv

CLASSES = np.array(["01", "=1+1", "<b>", "owl"])
OUTPUTS = {"decisions.csv", "summary.json", "report.html", "to_label.csv", "model.fieldwise", "suspect_labels.csv"}
OUTPUTS |= {"ledger.sqlite"}
RUN = "run labelled.csv field.csv --label Kind --id tag --out out"


def animals(n, n_classes, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_classes, size=n)
    values = (3 * np.eye(4)[codes] + rng.normal(size=(n, 4))).round(3)
    columns = {"tag": [f"{number:04}" for number in range(n)], "kind": CLASSES[codes]}
    return columns | {"a": values[:, 0], "b": values[:, 1], "c": values[:, 2], "row": values[:, 3]}


LABELLED, FIELD = animals(45, 3, seed=0), animals(200, 4, seed=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, request):
    """Work in a folder with the two files. Drawing the report is slow, so it is done only where it is looked at."""
    monkeypatch.chdir(tmp_path)
    write_csv("labelled.csv", LABELLED)
    write_csv("field.csv", FIELD)
    if "report" not in request.node.name:
        monkeypatch.setattr("fieldwise.jobs.table.round.write_report", lambda path, findings: path.write_text("page"))


def run(line, *more, **options):
    result = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False, **options)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def refusal(line):
    before = contents()
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1), result.output
    assert contents() == before
    return result.stderr


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def save(path, lines, **dialect):
    with Path(path).open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(lines[0]), **dialect)
        writer.writeheader()
        writer.writerows(lines)


def summary(out="out"):
    return json.loads(Path(out, "summary.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)


def truth(row):
    return str(FIELD["kind"][int(row) - 1])


def filled(sheet="out/to_label.csv"):
    return [line | {"kind": truth(line["row"])} for line in rows(sheet)]


def test_a_run_writes_its_files_and_report():
    printed = run(RUN)
    assert {path.name for path in Path("out").glob("[!.]*")} == OUTPUTS
    decisions = rows("out/decisions.csv")
    assert list(decisions[0]) == ["tag", "decision", "confidence", "rejected", "reason"]
    assert [line["tag"] for line in decisions] == FIELD["tag"]
    assert {line["decision"] for line in decisions} == {"01", "'=1+1", "<b>"}
    right = np.array([line["decision"].lstrip("'") for line in decisions]) == FIELD["kind"]
    assert right[FIELD["kind"] != "owl"].mean() > 0.85
    assert summary()["truth"]["accuracy"] == right.mean()
    assert f"Adapted accuracy   {right.mean():6.1%}" in printed
    assert summary()["columns"] == {"used": ["a", "b", "c", "row"], "left_out": {"tag": "the id"}}
    assert np.trace(summary()["forecast"]["confusion"]) == pytest.approx(summary()["forecast"]["accuracy"])
    assert "&lt;b&gt;" in Path("out/report.html").read_text(encoding="utf-8")
    sheet = rows("out/to_label.csv")
    assert [line["why"] for line in sheet] == ["asked"] * 30 + ["audit"] * 20
    assert {line["kind"] for line in sheet} == {""}
    assert len({line["row"] for line in sheet}) == 50


def test_the_field_s_labels_only_score_the_run():
    run(RUN)
    write_csv("bare.csv", {name: FIELD[name] for name in ["row", "c", "tag", "b", "a"]})
    run("run labelled.csv bare.csv --label kind --id tag --out bare")
    assert rows("bare/decisions.csv") == rows("out/decisions.csv")
    assert (summary("bare")["forecast"], summary("bare")["truth"]) == (summary()["forecast"], None)


def test_without_a_field_the_rows_with_no_label_are_decided():
    both = {name: np.r_[LABELLED[name], FIELD[name]] for name in FIELD}
    write_csv("both.csv", both | {"kind": [*LABELLED["kind"], *["?"] * 200]})
    assert "--unlabelled='?'" in refusal("run both.csv --label kind --out one")
    run("run both.csv --label kind --out one --ignore tag --unlabelled ?")
    run(RUN)
    assert [int(line["row"]) for line in rows("one/decisions.csv")] == list(range(46, 246))
    assert [list(line.values())[1:] for line in rows("one/decisions.csv")] == [
        list(line.values())[1:] for line in rows("out/decisions.csv")
    ]


def test_the_options_reach_the_model():
    Path("costs.csv").write_text("true;01;<B>\n01;0;2,5\n<b>;7;\n")
    write_csv("labelled.csv", LABELLED | {"farm": [f"f{n % 9}" for n in range(45)]})
    priors = "--prior 01=20% --prior =1+1=0.3 --prior <b>=0.5"
    run(
        f"{RUN} {priors} --costs costs.csv --groups farm --max-error 0.001 --reject-cost 0.4 --seed 3 --ask 2 --audit 0"
    )
    model = fieldwise.load("out/model.fieldwise")
    assert model.costs_.tolist() == [[0, 2.5, 1], [7, 0, 1], [1, 1, 0]]
    assert model.priors == {"01": 0.2, "=1+1": 0.3, "<b>": 0.5}
    assert (model.max_error, model.reject_cost, model.random_state) == (0.001, 0.4, 3)
    assert summary()["columns"]["left_out"]["farm"] == "the row groups"
    rejected = [line for line in rows("out/decisions.csv") if line["rejected"] == "true"]
    assert len(rejected) == summary()["rows"]["rejected"] > 0
    assert all(line["reason"] and line["decision"] for line in rejected)
    assert len(rows("out/to_label.csv")) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run labelled.csv gone.csv --label kind --out out", "gone.csv: No such file"),
        ("run labelled.csv - --label kind --out out", "cannot be a pipe"),
        ("run labelled.csv --label kind --out out", "there is no field"),
        ("run labelled.csv field.csv --label kind --out field.csv", "needs a folder"),
        ("run labelled.csv field.csv --label kind --id kind --out out", "cannot also be given"),
        ("run labelled.csv field.csv --label kind --id name --out out", "field.csv has no column 'name'"),
        (f"{RUN} --ignore z", "no column 'z'"),
        (f"{RUN} --max-error 5", "between 0 and 1"),
        (f"{RUN} --prior 01", "CLASS=NUMBER"),
        (f"{RUN} --prior 01=1", "no share for the class"),
        (f"{RUN} --target-miss yak=0.1", "'yak'"),
        (f"{RUN} --scheduler unused", "needs Parquet"),
        ("predict field.csv field.csv --out new.csv", "not a fieldwise model"),
        ("predict model field.csv --out field.csv", "is an input"),
        ("predict model field.csv --out labelled.csv", "something other than decisions"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(line, cause):
    assert cause in refusal(line)


def test_predict_gives_the_run_s_decisions_from_a_file_or_a_pipe():
    run(RUN)
    for _ in range(2):
        printed = run("predict out/model.fieldwise field.csv --id tag --label kind --out again.csv")
    assert rows("again.csv") == rows("out/decisions.csv")
    assert f"Accuracy {summary()['truth']['accuracy']:.1%}" in printed
    piped = run("predict out/model.fieldwise - --id tag --out -", input=Path("field.csv").read_bytes())
    assert piped == Path("again.csv").read_text()
    assert "belongs to the run" in refusal("predict out/model.fieldwise field.csv --out out/decisions.csv")


def test_predict_takes_a_model_that_was_fitted_in_python():
    frame = pytest.importorskip("pandas").DataFrame({"a": FIELD["a"], "high": FIELD["b"] > 1})
    model = fieldwise.FieldClassifier().fit(frame, (FIELD["kind"] == "01").astype(int))
    model.save("own.fieldwise")
    frame.to_csv("frame.csv")
    run("predict own.fieldwise frame.csv --out decided.csv")
    assert [int(line["decision"]) for line in rows("decided.csv")] == model.predict(frame).tolist()


def test_answers_are_kept_over_rounds_and_add_a_class():
    run(RUN)
    before, first = summary()["truth"]["accuracy"], filled()
    save("out/to_label.csv", first)
    typed = Path("out/to_label.csv").read_bytes()
    assert "Add --answers out/to_label.csv" in refusal(RUN)
    assert "no labelled row has: 'owl'" in run(f"{RUN} --answers out/to_label.csv")
    assert Path("out/to_label.filled-1.csv").read_bytes() == typed
    assert "owl" in summary()["classes"]
    assert summary()["truth"]["accuracy"] > before + 0.1
    assert (summary()["forecast"]["audited"], summary()["truth"]["rows"]) == (20, 150)

    second = filled()
    assert not {line["row"] for line in first} & {line["row"] for line in second}
    assert {line["round"] for line in second} == {"2"}
    save("second.csv", second[10:45])
    run(f"{RUN} --answers second.csv")
    kept = {line["row"]: line["kind"].lstrip("'") for line in rows("out/kept_answers.csv")}
    assert kept == {line["row"]: line["kind"] for line in first + second[10:45]}
    assert summary()["forecast"]["audited"] == 35
    decisions = rows("out/decisions.csv")
    assert all(decisions[int(row) - 1]["decision"].lstrip("'") == label for row, label in kept.items())

    run("run labelled.csv field.csv --label kind --id tag --out elsewhere --answers out/kept_answers.csv")
    assert (rows("elsewhere/decisions.csv"), summary("elsewhere")["forecast"]) == (decisions, summary()["forecast"])


def test_a_spreadsheet_may_sort_the_sheet_and_save_it_its_own_way():
    run(RUN)
    save("clean.csv", filled())
    saved = [
        {name.upper(): cell.replace(".", ",") for name, cell in reversed(line.items())}
        | {"TAG": line["tag"].lstrip("0"), "KIND": line["kind"].lstrip("0").upper().replace("OWL", "owl"), "note": ""}
        for line in sorted(filled(), key=lambda line: line["b"])
    ]
    save("saved.csv", saved, delimiter=";")
    for name in ("clean", "saved"):
        run(f"run labelled.csv field.csv --label kind --id tag --out {name} --answers {name}.csv")
    assert rows("saved/kept_answers.csv") == rows("clean/kept_answers.csv")
    assert rows("saved/decisions.csv") == rows("clean/decisions.csv")


def test_answers_by_id_are_no_audit_and_can_be_corrected():
    Path("own.csv").write_text("tag,kind\n7,owl\n0011,01\n")
    run(f"{RUN} --answers own.csv")
    Path("own.csv").write_text("row,kind\n8,<b>\n")
    assert "row 8 was changed from 'owl' to '<b>'" in run(f"{RUN} --answers own.csv")
    assert [(line["tag"], line["kind"]) for line in rows("out/kept_answers.csv")] == [("0007", "<b>"), ("0011", "01")]
    assert summary()["forecast"]["audited"] == 0


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ("row,kind\n201,owl\n", "line 2: the field in field.csv has no row '201'"),
        ("tag,kind\nx9,owl\n", "line 2: 0 field rows have the tag 'x9'"),
        ("row,kind\n5,owl\n5,01\n", "line 3: row 5 is answered twice"),
        ("row,kind,a,b\n5,owl,70,80\n", "line 2: these are not the cells of row 5"),
        ("row,kind,tag\n5,owl,0100\n", "line 2: these are not the cells of row 5"),
        ("row,kind,why,chance\n5,owl,audit,0.00\n", "line 2: an audit row's chance"),
        ("row,kind\n5,?\n", "is '?' a class"),
        ("row,kind\n5,\n", "has no answer in column 'kind'"),
        ("a,kind\n5,owl\n", "belong to no row"),
    ],
)
def test_answers_that_do_not_fit_are_refused(answers, cause):
    Path("answers.csv").write_text(answers)
    assert cause in refusal(f"{RUN} --answers answers.csv")


def test_a_class_cannot_be_given_two_new_names():
    assert "two new names, 'b' and 'c'" in refusal(f"{RUN} --rename a=b --rename a=c")


@pytest.mark.parametrize("size", [1, 25])
def test_a_small_field_can_be_answered_in_full(size):
    write_csv("field.csv", {name: cells[:size] for name, cells in FIELD.items()})
    run(RUN)
    save("out/to_label.csv", filled())
    for _ in range(2):
        run(f"{RUN} --answers out/to_label.csv")
    assert rows("out/to_label.csv") == []
    assert [line["decision"].lstrip("'") for line in rows("out/decisions.csv")] == FIELD["kind"][:size].tolist()


def test_a_folder_serves_one_job():
    run(RUN)
    first = rows("out/decisions.csv"), rows("out/to_label.csv")
    run(RUN)
    assert (rows("out/decisions.csv"), rows("out/to_label.csv")) == first
    write_csv("field.csv", animals(200, 4, seed=2))
    assert "already holds a run on other files" in refusal(RUN)
    Path("report.html").write_text("mine")
    assert "report.html that is not ours" in refusal("run labelled.csv field.csv --label kind --out .")


def test_answers_saved_during_a_run_survive_it(monkeypatch):
    run(RUN)

    def save_meanwhile(path, findings):
        path.write_text("page")
        Path("out/to_label.csv").write_text("row,kind\n5,owl\n")

    monkeypatch.setattr("fieldwise.jobs.table.round.write_report", save_meanwhile)
    run(RUN)
    assert Path("out/to_label.filled-1.csv").read_text() == "row,kind\n5,owl\n"


KILLED = """
import os, signal
from fieldwise.cli import main
from fieldwise.jobs.table import round

def die_midway(path, findings):
    path.write_text("half a page")
    os.kill(os.getpid(), signal.SIGKILL)

round.write_report = die_midway
main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_while_writing_leaves_the_earlier_run_and_the_answers_whole():
    run(RUN)
    save("out/to_label.csv", filled())
    before, line = contents("out"), f"{RUN} --answers out/to_label.csv"
    assert subprocess.run([sys.executable, "-c", KILLED, *line.split()]).returncode == -signal.SIGKILL
    assert {path: content for path, content in contents("out").items() if path in before} == before
    assert {path.name for path in Path("out").glob("[!.]*")} - {"ledger.sqlite-journal"} == OUTPUTS
    run(line)
    assert len(rows("out/kept_answers.csv")) == 50
    assert not list(Path("out").glob("*partial*"))


@pytest.fixture
def large_field(monkeypatch):
    """A field that is many samples and many chunks long, as CSV and as a folder of Parquet."""
    monkeypatch.setattr("fieldwise.jobs.rows.field.SAMPLE_ROWS", 60)
    monkeypatch.setattr("fieldwise.tables.text.BLOCK_BYTES", 1000)
    monkeypatch.setattr("fieldwise.tables.formats.parquet.BATCH_CELLS", 100)
    table = pa.table(FIELD)
    Path("parts").mkdir()
    for number, (start, stop) in enumerate([(0, 90), (90, 90), (90, 200)]):
        pq.write_table(table[start:stop], f"parts/{number}.parquet", row_group_size=40)


def test_a_streamed_field_gives_the_same_run_in_any_format(large_field):
    Path("own.csv").write_text("row,kind\n" + "".join(f"{row},{truth(row)}\n" for row in range(1, 200, 20)))
    run(f"{RUN} --answers own.csv")
    run("run labelled.csv parts --label kind --id tag --out parquet --answers own.csv")
    assert [line["tag"] for line in rows("out/decisions.csv")] == FIELD["tag"]
    assert (summary()["rows"]["sampled"], summary()["rows"]["answered"]) == (60, 10)
    for name in ("decisions.csv", "to_label.csv"):
        assert rows(f"parquet/{name}") == rows(f"out/{name}")
    chances = [float(line["chance"]) for line in rows("out/to_label.csv") if line["why"] == "audit"]
    assert sum(1 / chance for chance in chances) == pytest.approx(200, rel=0.2)


def test_a_network_decides_a_very_large_field_alike_in_run_and_predict_and_any_format(monkeypatch):
    monkeypatch.setattr("fieldwise.jobs.table.round.WORTH_IMITATING", 12_000)
    monkeypatch.setattr("fieldwise.tables.text.BLOCK_BYTES", 30_000)
    write_csv("field.csv", field := animals(25_000, 3, seed=2))
    pq.write_table(pa.table(field), "field.parquet")
    Path("own.csv").write_text("row,kind\n7,owl\n")
    run(f"{RUN} --answers own.csv --probabilities")
    run("predict out/model.fieldwise field.parquet --id tag --out again.csv --probabilities")
    decided, again = rows("out/decisions.csv"), rows("again.csv")
    assert fieldwise.load("out/model.fieldwise")._model.student and summary()["truth"]["accuracy"] > 0.94
    assert decided[:6] + decided[7:] == again[:6] + again[7:] and again[6]["decision"] == "owl"


def test_a_bad_cell_far_down_leaves_no_output(large_field):
    write_csv("field.csv", FIELD | {"a": [*map(str, FIELD["a"][:-1]), "high"]})
    assert "field.csv, line 201: column 'a'" in refusal(RUN)


def test_workers_give_the_same_decisions_also_if_one_is_killed(large_field, doomed_client, monkeypatch):
    address = doomed_client.scheduler.address
    run("run labelled.csv parts --label kind --ignore tag --out here")
    with pytest.importorskip("distributed").get_task_stream(doomed_client) as tasks:
        run(f"run labelled.csv parts --label kind --ignore tag --out there --scheduler {address}")
    assert sum("decide_part" in str(task["key"]) for task in tasks.data) >= 6
    workers, moved = list(doomed_client.run(os.getpid).values())[:1], Decided.moved

    def kill_a_worker_once(chunk, by):
        while workers:
            os.kill(workers.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return moved(chunk, by)

    monkeypatch.setattr(Decided, "moved", kill_a_worker_once)
    run(f"predict here/model.fieldwise parts --out again.csv --scheduler {address}")
    assert rows("there/decisions.csv") == rows("again.csv") == rows("here/decisions.csv")
    assert summary("there") == summary("here")
    assert not workers


@pytest.mark.parametrize("options", ["", "--groups site --answers own.csv --probabilities --explain"])
def test_workers_decide_one_file_that_was_read_ahead(large_field, dask_cluster, options):
    write_csv("labelled.csv", LABELLED | {"site": ["east", "west", "north"] * 15})
    pq.write_table(pa.table(FIELD | {"site": ["east", "south"] * 100}), "field.parquet", row_group_size=40)
    Path("own.csv").write_text("row,kind\n7,owl\n")
    line = f"run labelled.csv field.parquet --label kind --id tag {options}"
    run(f"{line} --out here")
    run(f"{line} --out there --scheduler {dask_cluster.scheduler.address}")
    assert rows("there/decisions.csv") == rows("here/decisions.csv")
    assert summary("there") == summary("here")


def test_a_scheduler_that_does_not_answer_is_named(large_field, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("fieldwise.jobs.cluster.WAIT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        line = f"run labelled.csv parts --label kind --out out --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "No Dask scheduler answers" in refusal(line)
