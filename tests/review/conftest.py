from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def repository(own_surroundings):
    """Keeps the search for standing documents inside the test's folder."""
    Path(".git").mkdir()
