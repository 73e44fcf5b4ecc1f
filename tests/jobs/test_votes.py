"""Several people's sheets. What stands never depends on their order."""

import json
from itertools import combinations, permutations

import pytest

from fieldwise.answers.consensus import SETTLED, Consensus
from fieldwise.errors import InputError
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.run import run

OTHER = {"a": "b", "b": "a"}


def passing(bench, *paths):
    files = {name: bench.path / f"{name}.csv" for name in ("labelled", "field")}
    return run(RunOptions(**files, out=bench.path / "out", label="y", id="id", answers=paths), bench)


def kept(bench):
    return bench.read("out/kept_answers.csv").set_index("id")["y"].to_dict()


def answers(sheet):
    return dict(zip(sheet["id"], sheet["y"], strict=True))


def with_errors(sheet, lines):
    return sheet.assign(y=sheet["y"].mask(sheet.index.isin(lines), sheet["y"].map(OTHER)))


def first_sheet(bench):
    bench.run(field := bench.rows(300), id="id")
    return bench.filled(field)


@pytest.fixture
def sheet(once):
    return once(first_sheet)


@pytest.mark.parametrize("names", ["ann bob cy", "cy ann bob", "ann cy bob"])
@pytest.mark.parametrize("way", ["signed", "at once", "in turn", "in folders"])
def test_two_who_agree_outvote_a_third(way, names, bench, sheet):
    paths = []
    for name in names.split():
        own = with_errors(sheet, range(10 * (name == "cy")))
        own = own.assign(**{"answered by": [name] + [None] * 49}) if way == "signed" else own
        (bench.path / name).mkdir()
        paths.append(bench.save(own, f"{name}/to_label.csv" if way == "in folders" else f"{name}.csv"))
        if way == "in turn":
            outcome = passing(bench, paths[-1])
    outcome = outcome if way == "in turn" else passing(bench, *paths)
    team = json.loads(outcome.json())["team"]
    (flagged,) = (person for person in team["people"] if person["is_flagged"])
    assert kept(bench) == answers(sheet) and (team["disputes"], len(team["people"])) == (10, 3)
    assert flagged["name"].startswith("cy") and sum(count for *_, count in flagged["confusions"]) == 10
    assert team["agreement"] == pytest.approx((40 + 10 / 3) / 50)
    if way != "signed":
        assert json.loads(passing(bench, paths[names.split().index("cy")]).json())["team"] == team


def test_one_person_still_corrects_a_row_by_passing_it_again(bench, sheet):
    passing(bench, bench.save(sheet[:20], "half.csv"))
    passing(bench, bench.save(with_errors(sheet, [30]), "all.csv"))
    passing(bench, bench.save(with_errors(sheet, [0])[:1], "fix.csv"))
    outcome = passing(bench, bench.save(with_errors(sheet, [1, 30])[1:], "all.csv"))
    assert kept(bench) == answers(with_errors(sheet, [0, 1, 30])) and outcome.findings.team is None


def test_people_correct_their_own_answers_and_the_owner_settles(bench, sheet):
    ann, bob = (sheet.assign(**{"answered by": name}) for name in ("Ann", "bob"))
    passing(bench, bench.save(with_errors(ann, [0]), "a.csv"), bench.save(with_errors(bob, [1, 2]), "b.csv"))
    passing(bench, bench.save(ann[:1].assign(**{"answered by": " ANN"}), "again.csv"))
    export = bench.read("out/kept_answers.csv")
    assert export.set_index("id")["all answers"][sheet["id"][0]] == "Ann: {0}; bob: {0}".format(sheet["y"][0])
    bench.save(
        export.assign(y=export["y"].mask(export["id"] == sheet["id"][5], OTHER[sheet["y"][5]])), "out/kept_answers.csv"
    )
    passing(bench)
    passing(bench, bench.save(with_errors(sheet, [6])[["id", "y"]][6:7], "mine.csv"))
    assert [kept(bench)[sheet["id"][line]] for line in (5, 6)] == [OTHER[sheet["y"][line]] for line in (5, 6)]
    with pytest.raises(InputError, match="answered twice"):
        passing(bench, bench.save(ann.iloc[[9, 9]].assign(y=["a", "b"]), "twice.csv"))


def test_an_audit_allows_for_disputes_until_they_are_settled(bench, sheet):
    ann, bob = (sheet.assign(**{"answered by": name}) for name in ("ann", "bob"))
    disputed = passing(bench, bench.save(ann, "a.csv"), bench.save(with_errors(bob, range(44, 50)), "b.csv"))
    standing = sheet.assign(y=sheet["id"].map(kept(bench)), **{"answered by": "bob"})
    agreed = passing(
        bench, bench.save(standing, "b.csv"), bench.save(standing.assign(**{"answered by": "ann"}), "a.csv")
    )
    (low, high), (sure_low, sure_high) = (each.forecasts.field.audit_interval for each in (disputed, agreed))
    doubt = sum(entry.doubt for entry in disputed.known.answers)
    assert (
        doubt > 1
        and sure_low - low == pytest.approx(doubt / 20 * 250 / 300 + doubt / 300, rel=0.25)
        and high > sure_high
    )
    assert "People disagree on some items (6)" in str(disputed) and "disagree" not in str(agreed)


def test_a_record_decides_between_two_and_a_tie_does_not_go_by_order():
    record = {item: {"ann": "ab"[item % 2], "cy": "ab"[item % 3 % 2], SETTLED: "ab"[item % 2]} for item in range(30)}
    for votes in permutations([("ann", "b"), ("cy", "a")]):
        assert Consensus.of(record | {99: dict(votes)}).labels[99] == "b"
        alone = Consensus.of({99: dict(votes)})
        assert alone.labels[99] == "a" and alone.doubts[99] == pytest.approx(0.5)
        assert not any(each.is_flagged for each in alone.records.values())


def test_with_many_classes_a_few_checks_are_enough_to_side_with_those_who_agree():
    pairs, ballots = list(combinations(["ann", "bob", "cy"], 2)), {}
    for item in range(60):
        true, other = str(item % 29), str((item + 1 + item % 7) % 29)
        ballots[item] = {name: other if name == "cy" and item % 5 < 2 else true for name in pairs[item % 3]}
    found = Consensus.of(ballots)
    assert found.n_disputes == 16 and found.labels == {item: str(item % 29) for item in ballots}
