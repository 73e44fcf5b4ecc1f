"""What the tests of the estimators share."""

import pytest


@pytest.fixture(autouse=True)
def _quick(shared_fits):
    """Most of these tests learn from the same few rows."""
