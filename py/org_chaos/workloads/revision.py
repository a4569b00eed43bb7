"""The project's files in an earlier git revision. The repository is only read, and none of its filters or hooks run."""

import os
import stat
import subprocess

from org_chaos.core.errors import NoEvidence, Unsupported
from org_chaos.core.reads import Read
from org_chaos.core.state import Entry, State, is_folder
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.words import clip


def earlier_files(sandbox: Sandbox, revision: str) -> State:
    """What to lay over the copy. Files that git does not track, such as a virtual environment, stay as they are."""
    layout, store = sandbox.layout, sandbox.disk.store
    unshadowed = f"{layout.scratch}/real"  # Under bubblewrap the copy, which may lack .git, hides the project.
    folder = unshadowed if os.path.lexists(f"{unshadowed}/.git") else layout.project
    sandbox.reset({}, {})
    sandbox.originals.keep(Read("revision", revision), commit_named(folder, revision))
    rows = [row.split(None, 3) for row in _git(folder, "ls-tree", "-rz", "--end-of-options", revision).split(b"\0")]
    blobs = [row for row in rows if row[1:2] == [b"blob"]]
    if not blobs:
        raise NoEvidence(f"the revision {revision} has no file in the project folder")
    tracked = (f"project/{os.fsdecode(name)}" for name in _git(folder, "ls-files", "-z").split(b"\0") if name)
    files: State = {path: None for path in tracked if not is_folder(sandbox.disk.pristine(path))}
    data, at = _git(folder, "cat-file", "--batch", given=b"".join(row[2] + b"\n" for row in blobs)), 0
    for mode, _, _, name in blobs:
        start = data.index(b"\n", at) + 1
        if not (size := data[at:start].split()[-1]).isdigit():
            raise NoEvidence(f"this clone lacks {os.fsdecode(name)} of {revision}; fetch the whole history")
        at = start + int(size) + 1
        content, is_link = store.keep(data[start : at - 1]), stat.S_ISLNK(int(mode, 8))
        files[f"project/{os.fsdecode(name)}"] = Entry("link" if is_link else "file", int(mode, 8), content)
    return with_folders(sandbox, files)


def commit_named(folder: str, revision: str) -> str:
    """Empty if there is none."""
    try:
        return _git(folder, "rev-parse", "--verify", "--end-of-options", revision).decode().strip()
    except NoEvidence:
        return ""


def with_folders(sandbox: Sandbox, files: State) -> State:
    """`files`, and the folders that they need and the pristine copy lacks."""
    folders: State = {}
    for path in (path for path, entry in files.items() if entry):
        while (path := os.path.dirname(path)) and not is_folder(files.get(path, sandbox.disk.pristine(path))):
            folders[path] = Entry("folder", stat.S_IFDIR | 0o755)
    return files | folders


def _git(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"  # The copy is a mount of its own.
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=env)
    except FileNotFoundError:
        raise Unsupported("upgrade needs git, which is not installed") from None
    if done.returncode:
        said = clip(done.stderr.decode(errors="replace").strip().partition("\n")[0], 120)
        raise NoEvidence(f"git cannot give the earlier revision ({said})")
    return done.stdout
