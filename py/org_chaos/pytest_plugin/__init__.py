"""The switch for collecting criteria as tests. Every pytest run loads this file, so it imports nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("org-chaos")
    group.addoption("--org-chaos", action="store_true", help="Collect the criteria of Org notes as tests.")
    group.addoption("--org-chaos-strict", action="store_true", help="A criterion with no experiment fails.")
    group.addoption(
        "--org-chaos-jobs", type=int, metavar="N", help="Trials at once. Default: all cores, or 1 under xdist."
    )
    group.addoption("--org-chaos-seed", type=int, default=0, metavar="N", help="Chooses the points of a sample.")
    group.addoption("--org-chaos-unconfined", action="store_true", help="Run even where commands cannot be confined.")


def pytest_configure(config: "pytest.Config") -> None:
    if config.getoption("org_chaos"):
        config.pluginmanager.import_plugin("org_chaos.pytest_plugin.criteria")
