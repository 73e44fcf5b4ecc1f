"""A team of three and their owner, in Chromium."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
NAMES = ["ann", "bob", "cy"]
NEXT = {"barley": "oats", "oats": "wheat", "wheat": "barley"}


def test_a_team_of_three(truth, served, tab):
    loop, truth = served(team=NAMES), [name.replace("rye", "oats") for name in truth]
    pages = {name: tab(loop.links[name]) for name in NAMES}
    ann, bob, cy = pages.values()
    assert len({page.row for page in pages.values()}) == 3
    for hidden in "#finish", "#new", "[data-view=disputes]", "[data-view=suspects]":
        expect(ann(hidden)).to_be_hidden()
    expect(ann("#target")).to_be_disabled()

    first, second = ann.answer(truth[ann.row]), bob.answer(truth[bob.row])
    ann.press("ArrowLeft")
    assert ann.row == first and loop.listing("answers")["items"][0]["row"] == second
    for _ in range(20):
        for name, page in pages.items():
            page.answer(NEXT[truth[page.row]] if name == "cy" else truth[page.row])
        loop.wait()

    owner = tab(loop.links["owner"])
    owner.activate("Team")
    expect(owner(".people .trouble")).to_contain_text("cy")
    expect(owner(".people .trouble")).to_contain_text("taken for")
    disputes = loop.state()["disputes"]
    owner.activate("Settle")
    expect(owner(".votes")).to_contain_text("cy: ")
    owner.page.keyboard.type("+spelt\n")
    expect(owner("[data-view=disputes]")).to_have_attribute("data-count", str(disputes - 1))
    owner.activate("Revoke the link of cy")
    owner.activate("Revoke")
    expect(cy("#alert")).to_contain_text("revoked")

    assert "“cy” are clearly wrong" in owner.finish()
    expect(ann("body")).to_contain_text("Finished")
    assert (pd.read_csv("out/kept_answers.csv")["crop"] == "spelt").sum() == 1


def test_classes_are_renamed_described_and_merged_and_a_labelled_row_is_corrected(truth, served, tab):
    labelled = pd.read_csv("labelled.csv")
    labelled.assign(crop=labelled["crop"].mask(labelled.index == 1, "wheat")).to_csv("labelled.csv", index=False)
    before, page = Path("labelled.csv").read_bytes(), tab(served().links["owner"])
    page.press("+", "oat")
    page.activate("Suspects")
    page("#list li").filter(has_text="Row 2").first.get_by_role("button").press("Enter")
    expect(page("#classes .given")).to_contain_text("wheat")
    page.page.keyboard.press("2")
    expect(page("#list")).to_contain_text("Corrected from “wheat”")

    page.activate("Classes")
    field = page.page.get_by_label
    field("Name of barley").fill("winter barley")
    field("Description of barley").fill("sown in autumn")
    page.page.keyboard.press("Enter")
    expect(field("Description of winter barley")).to_have_value("sown in autumn")
    field("Name of oat", exact=True).fill("Oats")
    page.page.keyboard.press("Enter")
    page.activate("Merge")
    expect(page("#list kbd")).to_have_text(["1", "2", "3", "+"])
    page.activate("Label")
    expect(page("#classes button").first).to_have_attribute("title", "sown in autumn")
    page.press("1")
    assert "corrected on the page (1)" in page.finish() and Path("labelled.csv").read_bytes() == before
    assert set(pd.read_csv("out/decisions.csv")["decision"]) == {"winter barley", "oats", "wheat"}
