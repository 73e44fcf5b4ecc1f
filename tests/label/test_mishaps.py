"""What a hurried person does to the page, in Chromium. No answer is saved that they did not give."""

import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from fieldwise.jobs.label.job import Listed
from fieldwise.jobs.label.loop import Loop
from fieldwise.jobs.label.table import TableItems, _TableLesson

pytestmark = pytest.mark.browser
INTENTS = [
    *("age_limit", "refund", "request-refund", "card arrival", "card_not_working", "lost_or_stolen_card"),
    *(
        f"{verb}_{thing}"
        for verb in ("change", "cancel", "verify", "pending")
        for thing in ("pin", "transfer", "top_up", "identity", "payment", "account")
    ),
]


def kept():
    path = Path("out/kept_answers.csv")
    return pd.read_csv(path).set_index("row")["crop"].to_dict() if path.exists() else {}


@pytest.fixture
def intents(truth, served, tab):
    Path("classes.txt").write_text("\n".join(INTENTS).replace("refund\n", "refund: wants the money back\n", 1))
    return tab(served(reading={"classes": Path("classes.txt")}).links["owner"])


def test_a_double_click_or_tap_is_one_answer(truth, served, tab):
    loop = served()
    page, phone = tab(loop.links["owner"]), {"viewport": {"width": 390, "height": 720}, "has_touch": True}
    for done, selector in enumerate(["#classes button >> nth=0", "#skip", "#undo"]):
        page.page.wait_for_timeout(400)
        page(selector).dblclick(delay=120)
        page.settle()
        assert [loop.state()[name] for name in ("answers", "skipped")] == [[1, 0], [1, 1], [1, 0]][done]
    page = tab(loop.links["owner"], **phone)
    box, row = page("#classes button >> nth=1").bounding_box(), page.row
    # The clock stands still, so that the taps are a tenth of a second apart however slow the machine is.
    page.page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', {get: () => window.now})")
    for moment in 1000, 1100:
        page.page.evaluate(f"window.now = {moment}")
        page.page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        page.page.wait_for_selector(f'#item:not([data-row="{row}"])')
    page.settle()
    assert loop.n_answers == 2 and kept()[row] == "oats"


def test_typing_searches_word_by_word_also_while_an_answer_is_saved(intents, monkeypatch):
    page, said = intents, {}
    for typed, name in {
        "age limit": "age_limit",
        "refund": "refund",
        "work card": "card_not_working",
        "refnud req": "request-refund",
        "money": "refund",
        "Card-Arrival": "card arrival",
    }.items():
        said[page.press(typed[0], typed[1:])] = name
    assert kept() == said

    saving, answer = threading.Event(), Loop.answer
    monkeypatch.setattr(Loop, "answer", lambda *args, **options: saving.wait() and answer(*args, **options))
    row = page.row
    page.page.keyboard.type("oats\n/age lim")
    saving.set()
    page.page.wait_for_selector(f'#item:not([data-row="{row}"])')
    expect(page("#search")).to_have_value("age lim")
    assert kept() == said | {row: "oats"}
    assert kept() | {page.press("Enter"): "age_limit"} == kept()

    page.page.keyboard.press("Escape")
    name = (
        page(
            "#classes button",
        )
        .filter(has=page.page.locator("kbd", has_text="a"))
        .inner_text()
    )
    assert kept() | {page.press("a"): name[1:].strip()} == kept()


def test_a_class_is_made_only_on_purpose_and_enter_saves_what_is_highlighted(intents):
    page = intents
    page.page.keyboard.type("zzz\n")
    expect(page("#said")).to_have_text("No class fits that.")
    expect(page("#classes .picked")).to_have_count(0)
    page("#search").fill("card")
    expect(page("#classes .picked")).to_contain_text("card arrival")
    page.click("#new")
    expect(page("#classes .picked")).to_contain_text("New class “card”")
    assert {page.press("Enter"): "card"} == kept()
    assert kept() | {page.press("+", "Age limit"): "age_limit"} == kept()


def test_two_tabs_undo_their_own_answers_and_are_told_when_their_item_changes(truth, served, tab):
    link = served().links["owner"]
    one, two = tab(link), tab(link)
    own = two.press("1")
    expect(one("#alert")).to_contain_text("This item has changed")
    one.page.keyboard.press("2")
    expect(one("#alert")).to_contain_text("that answer was not saved")
    assert kept() == {own: "barley"}
    others = one.press("2")
    expect(two("#item")).to_have_attribute("data-row", str(one.row))
    two.press("ArrowLeft")
    assert kept() == {others: "oats"} and two.row == own
    expect(two("#undo")).to_be_disabled()


def test_a_recent_answer_is_corrected_and_after_a_restart_undo_takes_that_back(truth, served, tab):
    page = tab(served().links["owner"])
    rows, waiting = [page.press("1") for _ in range(3)], page.row
    expect(page("#recent button")).to_have_count(3)
    page.click("#recent button >> nth=2")
    expect(page("#item")).to_have_attribute("data-row", str(rows[0]))
    page.press("3")
    assert page.row == waiting and kept()[rows[0]] == "wheat"
    page = tab(served().links["owner"])
    page.page.keyboard.press("ArrowLeft")
    expect(page("#said")).to_have_text("Undone: “wheat”.")
    assert kept() == dict.fromkeys(rows, "barley")


def test_a_forecast_that_is_behind_says_so_and_a_target_loses_no_click(truth, served, tab, monkeypatch):
    page, learning, learn = tab((loop := served()).links["owner"]), threading.Event(), TableItems.learn
    monkeypatch.setattr(TableItems, "learn", lambda *args: learning.wait(60) and learn(*args))
    page("#target").fill("90")
    page.click("#classes button >> nth=0", delay=150)
    expect(page("#count")).to_have_text("1 answer")
    assert loop.state()["target"] == 0.9
    expect(page("#forecast h2")).to_have_text("Forecast accuracy after 0 answers")
    expect(page("#forecast .basis")).to_contain_text("Catching up")
    learning.set()
    expect(page("#forecast h2")).to_have_text("Forecast accuracy after 1 answer")
    expect(page("#forecast .basis")).to_contain_text("90% interval")
    learning.clear()
    page.press("ArrowLeft")
    expect(page("#forecast .basis")).to_contain_text("Catching up")
    learning.set()


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_a_suspended_server_is_noticed_and_ctrl_c_ends_it_with_two_tabs_open(truth, server, tab):
    process = server("out")
    one, two = tab(process.address), tab(process.address)
    process.send_signal(signal.SIGSTOP)
    one.page.keyboard.press("1")
    for page in one, two:
        expect(page("#alert")).to_contain_text("The server is not answering")
    process.send_signal(signal.SIGCONT)
    expect(one("#count")).to_have_text("1 answer")
    expect(one("#alert")).to_be_hidden()
    # Connections that are always busy are the hardest to end.
    two.page.evaluate("for (const _ of [1, 2, 3]) (async () => { while (await fetch('state').catch(() => 0)); })(); 0")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0 and "The answers are kept (1)" in process.stdout.read()
    expect(one("#alert")).to_contain_text("The server has stopped")


def test_the_last_page_of_a_list_shrinks_and_back_stays_in_the_page(truth, served, tab, monkeypatch):
    monkeypatch.setattr(_TableLesson, "rejected", lambda _: [Listed(row, None, "Odd") for row in range(1, 52)])
    page = tab((loop := served()).links["owner"])
    page.activate("Rejected")
    for words in "1 to 25 of 51", "26 to 50 of 51":
        expect(page(".pages small")).to_have_text(words)
        page.activate("Next")
    expect(page(".pages small")).to_have_text("51 to 51 of 51")
    page.activate("Answer")
    expect(page("#item")).to_have_attribute("data-row", "51")
    page.page.go_back()
    expect(page('[data-row="51"]').last).to_be_focused()
    page.activate("Answer")
    expect(page("#back")).to_be_visible()
    page.page.keyboard.press("1")
    expect(page(".pages small")).to_have_text("26 to 50 of 50")
    assert kept() == {51: "barley"} and page.page.url == loop.links["owner"]


def test_from_no_labels_short_and_empty_texts_and_labels_of_one_class(tmp_path, monkeypatch, served, tab):
    monkeypatch.chdir(tmp_path)
    rng, words = np.random.default_rng(0), {"fruit": "apple pear plum fig lime", "tool": "saw axe drill file awl"}
    truth, kinds = (
        np.resize(list(words), 90),
        [f"{a}{b}{c}" for a in "bdklms" for b in "aeiou" for c in ("n", "r", "t")],
    )
    texts = ["" if row == 4 else f"{kinds[row]} {rng.choice(words[name].split())}" for row, name in enumerate(truth)]
    labels = ["fruit" if row in (0, 2, 4) else "" for row in range(90)]
    pd.DataFrame({"item": texts, "size": rng.random(90), "label": labels}).to_csv("shop.csv", index=False)
    loop = served("shop.csv", out=Path("out"))
    page = tab(loop.links["owner"])
    expect(page("#count")).to_have_text("3 answers")
    for _ in range(25):
        page.answer(truth[page.row - 1])
    page.activate("Answers")
    page.activate("Next")
    page('button[data-row="5"]').press("Enter")
    expect(page("#item .text")).to_have_text("This is empty.")
    assert "Left out" not in loop.finish().text
    assert np.mean(pd.read_csv("out/decisions.csv")["decision"] == truth) > 0.9
