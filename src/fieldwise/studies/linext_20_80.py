"""Levine and Khuon's Figure 5: LINEXT trained on 20 H0 and 80 H1 rows."""

from fieldwise.studies import Study
from fieldwise.studies._uniform_test import linext_study


def run(quick: bool = False) -> Study:
    return linext_study(0.8, quick)
