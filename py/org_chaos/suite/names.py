"""Telling tests and build tools from the project's own code, by the names that people give them."""

import re

TEST_WORDS = frozenset(
    [
        "test",
        "tests",
        "testing",
        "testsuite",
        "testsuites",
        "testcase",
        "testcases",
        "testlib",
        "testutil",
        "testutils",
        "testhelper",
        "testhelpers",
        "conftest",
        "runtest",
        "runtests",
        "unittest",
        "unittests",
        "selftest",
        "selftests",
    ]
)
"""Anywhere in a file's path from the project folder."""

_OF_PROGRAMS = TEST_WORDS | {"t", "spec", "specs", "bats", "regress", "regression", "smoke", "e2e", "deps", "ci"}
_DRIVERS = re.compile(r"(run|all|do|make)?[-_]?(check|checks|verify|all|run)?(\.\w+)?|check[-_].*\.(ba)?sh|test.*")
_BUILD_TOOLS = frozenset(
    [
        "configure",
        "config.status",
        "config.guess",
        "config.sub",
        "libtool",
        "missing",
        "depcomp",
        "compile",
        "install-sh",
        "ylwrap",
        "autogen.sh",
        "bootstrap",
        "build",
        "build.sh",
        "build-script-build",
        "makefile.pl",
        "build.pl",
        "gradlew",
        "mvnw",
    ]
)
_OTHERS_CODE = frozenset({"node_modules", "vendor", "site-packages", "build-aux", ".venv", "venv", ".tox"})


def is_test_program(path: str) -> bool:
    """A script or a binary."""
    words = re.split(r"[/_.-]", path.lower())
    return not _OF_PROGRAMS.isdisjoint(words) or bool(_DRIVERS.fullmatch(path.rpartition("/")[2].lower()))


def is_tool(path: str) -> bool:
    """It lies in the project, but works for whoever starts it."""
    parts = path.lower().split("/")
    return parts[-1] in _BUILD_TOOLS or not _OTHERS_CODE.isdisjoint(parts)
