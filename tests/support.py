"""What many tests share."""

import os
import shutil
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

from org_chaos.core.verdict import Fractured, Held, Inconclusive
from org_chaos.pipeline.settings import Settings
from org_chaos.pipeline.single import try_keys
from org_chaos.spec import toml
from places import EMACS30

IN_PLACE = {"setup": "echo old > f", "run": "echo new > f", "fault": "crash", "atomic": ["f"]}
BY_RENAME = IN_PLACE | {"run": "echo new > g && mv g f"}


def unavailable(reason):
    (pytest.fail if os.environ.get("ORG_CHAOS_TESTS_MAY_SKIP") == "no" else pytest.skip)(reason)


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            unavailable(f"needs the program {program}")


def write(name, text):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def block(keys):
    return f"#+begin_src chaos\n{toml.dumps(keys)}\n#+end_src\n"


def note(criteria, name="note.org", drawer="", rest="", title="Demo"):
    """Write a note with one project. `criteria` gives the keys of an experiment, or None, by heading."""
    headings = "".join(f"*** {heading}\n{block(keys) if keys else ''}" for heading, keys in criteria.items())
    text = f"* {title}\n:PROPERTIES:\n:BUILD: t\n:PROJECT_PATH: .\n{drawer}:END:\n** Success Criteria\n{headings}{rest}"
    return write(name, text)


def verdict(keys, seed=0, jobs=1, **more):
    return try_keys(keys | more, Path.cwd(), Settings(jobs=jobs, seed=seed))


def held(keys, **more):
    result = verdict(keys, **more)
    assert isinstance(result, Held), result
    return result.evidence


def doubt(keys, **more):
    result = verdict(keys, **more)
    assert isinstance(result, Inconclusive), result
    return result.reason


def fractures(keys, **more):
    result = verdict(keys, **more)
    assert isinstance(result, Fractured), result
    return result.fractures


def org_chaos(*arguments, **options):
    done = subprocess.run(["org-chaos", *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def snapshot(folder):
    paths = (path for path in Path(folder).rglob("*") if not path.is_dir())
    return {
        str(p.relative_to(folder)): (os.readlink(p) if p.is_symlink() else p.read_bytes(), p.lstat().st_mode)
        for p in paths
    }


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def commit(tag):
    needs("git")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", tag], ["tag", tag]):
        subprocess.run([*git, *command], check=True)


def emacs30():
    if not os.access(EMACS30, os.X_OK):
        unavailable("needs Emacs 30; name it in ORG_CHAOS_TEST_EMACS30")
    return EMACS30
