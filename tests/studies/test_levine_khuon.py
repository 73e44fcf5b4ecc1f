"""The studies of Figures 3 to 7 against values worked out by other means."""

import pytest
from pytest import approx

from fieldwise.studies import run_study


def table(name, quick=False):
    return {row.quantity: row for row in run_study(name, quick).table}


def test_figure_3_and_the_misprinted_bound():
    rows = list(table("uniform-classes").values())
    assert [row.computed for row in rows] == approx([2.435897, 0.384615, 1.263736, 0.142857, 0.092857], abs=1e-6)
    assert [row.published for row in rows] == approx([2.435897, 0.384615, 1.263736, 0.142857, 0.216667], abs=1e-6)


def test_figure_4():
    rows = table("training-mix")
    assert rows["false alarm at K = 0.5, H1 share 0.8"].computed == approx(0.57143, abs=1e-5)
    assert [row.computed for row in rows.values()] == approx([row.published for row in rows.values()], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "published", "real"), [("linext-20-80", 0.57143, 0.415), ("linext-10-90", 0.75, 0.486)]
)
def test_figures_5_and_6_miss_equation_8(name, published, real):
    row = table(name)["false alarm at K = 0.5"]
    assert row.published == approx(published, abs=1e-5)
    assert row.computed == approx(real, abs=0.006)


def test_figure_7_is_as_good_as_the_map_test_only_without_the_overlap():
    rows = table("back-propagation", quick=True)
    for k, detection in {0.25: 0.665, 0.5: 0.792, 0.75: 0.899}.items():
        assert rows[f"detection at K = {k}"].computed == approx(detection, abs=0.06)
        assert rows[f"detection at K = {k}"].computed - rows[f"false alarm at K = {k}"].computed == approx(k, abs=0.03)
    assert rows["detection at K = 0.5, overlap kept"].computed > 0.93
