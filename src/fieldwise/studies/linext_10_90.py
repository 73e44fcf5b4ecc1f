"""Levine and Khuon's Figure 6: LINEXT trained on 10 H0 and 90 H1 rows."""

from fieldwise.studies import Study
from fieldwise.studies._uniform_test import linext_study


def run(quick: bool = False) -> Study:
    return linext_study(0.9, quick)
