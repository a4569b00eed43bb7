"""Following pytest and unittest: which test is running, which ones fail, and running only one of them."""

from __future__ import annotations

import sys
from posix import O_APPEND, O_CREAT, O_RDONLY, O_WRONLY, close, read, write
from posix import open as open_file

from .stack import Stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from importlib.machinery import ModuleSpec
    from typing import Any

_HAS_RUNNER = "ORG_CHAOS_HAS_RUNNER"  # A runner that a test starts is that test's business.
__unittest = True  # Keeps these frames out of its tracebacks.


class Tests:
    def __init__(self, folder: str) -> None:
        self._folder, self.current = folder, ""
        self._environ = sys.modules["os"].environ
        self.is_nested, self.is_under_pytest = _HAS_RUNNER in self._environ, False
        descriptor = open_file(f"{folder}/only", O_RDONLY)
        self.only = set(read(descriptor, 2**20).decode(errors="surrogateescape").split("\0")) - {""}
        close(descriptor)

    def take_charge(self) -> None:
        self._environ[_HAS_RUNNER] = "1"

    def note(self, outcome: str, test: str) -> None:
        descriptor = open_file(f"{self._folder}/outcomes", O_WRONLY | O_APPEND | O_CREAT)
        write(descriptor, f"{outcome} {test}\0".encode(errors="surrogateescape"))
        close(descriptor)


def install(folder: str, stacks: Stacks) -> Tests:
    tests = Tests(folder)
    hooks: dict[str, Callable[[Any], None]] = {"concurrent.futures.thread": lambda module: _follow_jobs(module, stacks)}
    if not tests.is_nested:
        hooks["_pytest.config"] = lambda module: _follow_pytest(module, tests)
        hooks["unittest"] = lambda module: _follow_unittest(module, tests)
    for name in [name for name in hooks if name in sys.modules]:
        hooks.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(hooks))
    return tests


class _AfterImport:
    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        spec: ModuleSpec | None = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, path)
        if spec:
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: object) -> None:
                execute(module)
                self._hooks[name](module)

            loader.exec_module = exec_module
        return spec


def _follow_jobs(module: Any, stacks: Stacks) -> None:
    """What is handed to a thread pool, as asyncio does with files, is done for whoever handed it over."""
    begin = module._WorkItem.__init__

    def __init__(self: Any, *arguments: object) -> None:
        begin(self, *arguments)
        self.submitted_by = stacks.walk(sys._getframe())

    module._WorkItem.__init__, stacks.runs_job = __init__, module._WorkItem.run.__code__


def _follow_unittest(module: Any, tests: Tests) -> None:
    run, add = module.TestCase.run, module.BaseTestSuite.addTest

    def run_test(self: Any, result: Any = None) -> object:
        if tests.current or result is None:
            return run(self, result)
        problems, tests.current = _problems(result), self.id()
        tests.take_charge()
        try:
            return run(self, result)
        finally:
            tests.note("failed" if _problems(result) > problems else "ran", tests.current)
            tests.current = ""

    def add_test(self: Any, test: Any) -> None:
        is_other = isinstance(test, module.TestCase) and tests.only and test.id() not in tests.only
        if not is_other or tests.current or tests.is_under_pytest:
            add(self, test)

    module.TestCase.run, module.BaseTestSuite.addTest = run_test, add_test


def _problems(result: object) -> int:
    return len(getattr(result, "failures", ())) + len(getattr(result, "errors", ()))


def _follow_pytest(module: Any, tests: Tests) -> None:
    make = module.get_config

    def get_config(*arguments: object, **named: object) -> object:
        config = make(*arguments, **named)
        if not tests.current:
            tests.take_charge()
            tests.is_under_pytest = True
            module.hookimpl(hookwrapper=True)(_Plugin.pytest_runtest_protocol)
            module.hookimpl(tryfirst=True)(_Plugin.pytest_collection)
            config.pluginmanager.register(_Plugin(tests), "org-chaos-agent")
        return config

    module.get_config = get_config


class _Plugin:
    def __init__(self, tests: Tests) -> None:
        self._tests = tests

    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> None:
        """All tests are run, and in one process, so that what happens belongs to one of them."""
        more = ["--maxfail=0", *["-n0"] * early_config.pluginmanager.hasplugin("xdist")]
        end = args.index("--") if "--" in args else len(args)
        args[end:end] = more + ["--tb=no"] * bool(self._tests.only)

    def pytest_collection(self, session: Any) -> None:
        """Importing the other test files would be most of the time that one test takes."""
        config = session.config
        files = sorted({config.rootpath / test.partition("::")[0] for test in self._tests.only})
        if files and all(file.is_file() for file in files) and not config.getoption("pyargs", False):
            config.args = list(map(str, files))

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if not self._tests.only or item.nodeid in self._tests.only]

    def pytest_runtest_protocol(self, item: Any) -> Generator[None, None, None]:
        self._tests.current = item.nodeid
        yield
        self._tests.current = ""

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.when == "call":
            self._tests.note("failed" if report.failed else "ran", report.nodeid)

    def pytest_sessionfinish(self, session: Any) -> None:
        if self._tests.only and not session.testscollected:  # The test may belong to a later command of the suite.
            session.exitstatus = 0
