import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from org_chaos.sandbox import landlock
from org_chaos.sandbox.confinement import bubblewrap_problem
from scripted_llm import server  # noqa: F401
from support import unavailable

# A shell starts its background jobs with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest go first, so that no core is idle at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_known_answers.py", "test_docs.py", "test_depth.py"))


@pytest.fixture(autouse=True)
def own_surroundings(tmp_path_factory, tmp_path, monkeypatch):
    """Each test works in its own folder, finds this checkout's programs, and leaves nothing in the real home."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("PROJECTS_DIR", "ORG_CHAOS_NOTES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["bubblewrap", "landlock"])
def confinement(request, monkeypatch):
    if request.param == "bubblewrap" and (problem := bubblewrap_problem()):
        unavailable(f"needs bubblewrap: {problem}")
    if request.param == "landlock" and not landlock.is_usable():
        unavailable("needs Landlock")
    monkeypatch.setenv("ORG_CHAOS_SANDBOX", request.param)
    return request.param


@pytest.fixture
def outside(tmp_path_factory):
    """A folder of the user's that is no part of the project."""
    return tmp_path_factory.mktemp("outside")
