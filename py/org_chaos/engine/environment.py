"""The little of the user's environment that commands get."""

import os
import re
from pathlib import Path

from org_chaos.checkers.secret import Secret, made_up
from org_chaos.core.errors import NoEvidence, Unsupported
from org_chaos.core.state import is_within
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.redirect import redirect_variables
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.folders import expand_path, expand_variables

# With HOME moved, a toolchain must be told where it lives. The value is its usual place in the real home.
_TOOLCHAIN_HOMES = {
    "ASDF_DATA_DIR": ".asdf",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "MISE_DATA_DIR": ".local/share/mise",
    "NVM_DIR": ".nvm",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}
_PASSED = {
    *("PATH", "LANG", "LANGUAGE", "CONDA_PREFIX", "DOTNET_ROOT", "GEM_HOME", "GOMODCACHE", "GOROOT", "JAVA_HOME"),
    *("PYENV_VERSION", "PYTHONUSERBASE", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "VIRTUAL_ENV", *_TOOLCHAIN_HOMES),
}
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "LD_LIBRARY_PATH")
# A check that lists the files must not find caches that depend on how far a trial got.
_PYTHON = {"PYTHONDONTWRITEBYTECODE": "1"}
_SOUNDS_SECRET = re.compile(r"TOKEN|SECRET|PASS|KEY|CREDENTIAL", re.IGNORECASE)


def scrubbed(experiment: Experiment, layout: Layout) -> dict[str, str]:
    home = Path.home()
    env = {"PATH": os.defpath, **_PYTHON}
    env |= {name: str(home / place) for name, place in _TOOLCHAIN_HOMES.items() if os.path.isdir(home / place)}
    if any(home.glob(".local/lib/python*/site-packages")):
        env["PYTHONUSERBASE"] = str(home / ".local")
    env |= {name: value for name, value in os.environ.items() if name in _PASSED or name.startswith("LC_")}
    # The tests have passed with these, and may find the project by them.
    env |= {name: os.environ[name] for name in _SEARCH_PATHS if experiment.is_suite and name in os.environ}
    try:
        env |= {name: expand_variables(value) for name, value in experiment.env.items()}
    except KeyError as unset:
        raise Unsupported(f"`env` uses ${unset.args[0]}, which is not set here") from None
    return redirect_variables(layout, env) | {name: made_up(name) for name in Secret(experiment).variables}


def inherited(experiment: Experiment) -> set[str]:
    """The user's variables that its commands get if they are set, but for PATH."""
    named = {name for text in experiment.env.values() for name in re.findall(r"\$\{?(\w+)", text)}
    locale = {f"LC_{name}" for name in ("ALL", "COLLATE", "CTYPE", "MESSAGES", "MONETARY", "NUMERIC", "TIME")}
    return named | locale | _PASSED - {"PATH"} | set(_SEARCH_PATHS if experiment.is_suite else ())


def secrets(experiment: Experiment) -> dict[str, str]:
    """Made-up ones and the user's own that `env` hands on, by value. A report must show their names instead."""
    return {made_up(name): f"${name}" for name in Secret(experiment).variables} | {
        os.environ[name]: f"${name}"
        for key, text in experiment.env.items()
        for name in re.findall(r"\$\{?(\w+)", text)
        if _SOUNDS_SECRET.search(f"{key} {name}") and len(os.environ.get(name, "")) > 3
    }


def writable_paths(experiment: Experiment, project: str) -> tuple[str, ...]:
    try:
        paths = [os.path.realpath(expand_path(text, Path(project))) for text in experiment.writable]
    except KeyError as unset:
        raise Unsupported(f"`writable` uses ${unset.args[0]}, which is not set here") from None
    outside = [path for path in paths if not is_within(path, project)]  # The copy is writable anyway.
    for path in outside:
        if not os.path.exists(path):
            raise NoEvidence(f"`writable` names {path}, which does not exist; create it first")
    return tuple(sorted(set(outside)))
