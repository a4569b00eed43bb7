"""Everything that a worker owns, set up inside its sandbox."""

import os
import resource
import stat
import time
from collections.abc import Collection, Iterable

from org_chaos.core.calls import FileCall
from org_chaos.core.reads import Reads
from org_chaos.core.state import AREAS, State, is_noise, is_within
from org_chaos.fs.disk import Disk
from org_chaos.fs.folders import copy_tree, remove
from org_chaos.fs.store import Store
from org_chaos.net.ports import Ports
from org_chaos.process.monitor import LimitMonitor
from org_chaos.process.supervisor import Supervisor
from org_chaos.sandbox import landlock
from org_chaos.sandbox.bytecode import Bytecode
from org_chaos.sandbox.layout import Layout
from org_chaos.sandbox.lending import Loans
from org_chaos.sandbox.originals import Originals
from org_chaos.sandbox.readable import readable_paths
from org_chaos.sandbox.redirect import redirect_files
from org_chaos.sandbox.shadows import anchors
from org_chaos.syscalls import kernel
from org_chaos.syscalls.audit import Audit
from org_chaos.syscalls.decode import Decoder
from org_chaos.syscalls.guard import Guard
from org_chaos.syscalls.reads import ReadLog
from org_chaos.syscalls.seccomp import Stop

_CLOCK_REALTIME_COARSE = 5
_NOTED = ("mmap", "fsync", "fdatasync", "sync", "syncfs")


class Sandbox:
    def __init__(self, layout: Layout, lifeline: int, confined: bool) -> None:
        self.layout = layout
        copy_tree(layout.pristine, layout.tree)
        os.mkdir(layout.aside)
        areas = {f"{layout.tree}/{area}": area for area in AREAS}
        shadows = layout.shadows if confined else {}
        areas |= {folder: area for area, folder in shadows.items()}
        self._writable = writable = (*areas, layout.aside, *layout.writable)
        uses_landlock = confined and layout.confinement == "landlock"
        if kernel.IS_LINUX:
            kernel.adopt_orphans()
            if confined:
                kernel.drop_privileges()
        guard = None
        if uses_landlock:
            landlock.confine((*writable, layout.store), readable_paths(layout))
            guard = Guard(writable, layout.network)
        elif layout.shielded and layout.confinement == "landlock":
            guard = _shield_links(layout)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        self.disk = Disk(layout.tree, layout.pristine, Store(layout.store))
        redirect_files(layout, self.disk)
        monitor = LimitMonitor(layout.tree, layout.pristine)
        self.originals = Originals(layout)
        self.bytecode = Bytecode(layout)
        self.reset_at = 0  # By the clock that files get their times from.
        self.reads = ReadLog(self.originals.note, self.bytecode.takes)
        self.supervisor = Supervisor(layout.working_folder, lifeline, guard, monitor, self.reads)
        lent = {f"{layout.project}/{name}": f"project/{name}" for name in layout.lent}
        self.guard = guard
        places = dict.fromkeys(anchors(layout), "") | areas | {layout.working_folder: "project"} | lent
        self.decoder = Decoder(places, {layout.shadowed(area): folder for area, folder in shadows.items()})
        self.loans = Loans(layout)
        self.ports = Ports(layout.has_own_network, guard.ports if guard else set())

    def reset(self, floor: State, delta: State) -> None:
        """End all processes, and put the files into a known state."""
        self.supervisor.end_all()
        self.decoder.unnamed.forget()
        self.bytecode.compile()
        self.disk.restore(floor, delta)
        self.reset_at = time.clock_gettime_ns(_CLOCK_REALTIME_COARSE if kernel.IS_LINUX else time.CLOCK_REALTIME)

    def written_by_services(self) -> set[str]:
        return self._names(path for path, is_written in self.reads.by_services.items() if is_written)

    def is_known_to_services(self, changed: Collection[str]) -> bool:
        """Whether one may have seen, or may remember, any of these paths."""
        sought = self.reads.sought_by_services
        listed = self._names(path for way, path in sought if way == "list")
        used = self._names([*self.reads.by_services, *(path for _, path in sought)])
        return any(os.path.dirname(path) in listed or any(is_within(own, path) for own in used) for path in changed)

    def _names(self, paths: Iterable[str]) -> set[str]:
        """In the trial, with and without their links resolved."""
        near = (path for path in paths if path.startswith((*self._writable, self.layout.working_folder)))
        places = (place for path in near for place in (os.path.normpath(path), os.path.realpath(path)))
        return set(filter(None, map(self.decoder.inside, places)))

    def log_reads(self) -> None:
        """From now on, and as for a new experiment."""
        self.reset({}, {})
        self.disk.consulted.clear()
        self.reads.restart()

    def take_reads(self) -> Reads:
        """Those since the last time. What was moved, replaced or removed counts, though nothing may have opened it."""
        self.reads.finish()
        for path in self.disk.consulted if self.reads.is_on else ():
            if path.startswith("project/") and not is_noise(path):
                self.reads.add("look", self.layout.working_folder + path.removeprefix("project"))
        self.disk.consulted.clear()
        return self.originals.take()

    def audit(self) -> Audit:
        """One that knows what this sandbox refuses."""
        layout = self.layout
        return Audit((*self._writable, layout.working_folder), layout.network, self.decoder.lent, anchors(layout))

    def let_pass(self, stop: Stop) -> None:
        """For a tapped call that is no point, such as one of a service that is starting."""
        call = self.decoder.decode(stop) if stop.name in _NOTED else None
        self.let_through(stop, call or FileCall("pass"))

    def let_through(self, stop: Stop, call: FileCall) -> None:
        if call.operation == "sync":
            self.decoder.note_sync(stop, call, has_worked=True)
            stop.answer()  # Nothing in a throwaway copy needs to reach a real disk.
            return
        if call.operation == "map":
            self.disk.mapped.add(call.path)
        stop.proceed()

    def put_aside(self, name: str, data: bytes, mode: int = 0o644) -> str:
        """Make a file for commands to use, outside the states, and give its path."""
        path = f"{self.layout.aside}/{name}"
        try:
            present = os.lstat(path)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        else:
            if present.st_mode != stat.S_IFREG | mode or present.st_nlink > 1:  # A command has tampered with it.
                remove(path)
            elif not present.st_size and not data:
                return path
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, mode)
        try:
            # Emptying the file first would make ext4 flush it, at every trial.
            os.write(descriptor, data)
            os.ftruncate(descriptor, len(data))
            os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)
        return path

    def as_shown(self, text: str) -> str:
        """`text` with the trial's paths, which differ from run to run, as the user knows them."""
        layout = self.layout
        names = {f"{layout.tree}/project": layout.project, f"{layout.tree}/home": "~", f"{layout.tree}/tmp": "$TMPDIR"}
        for path, name in (names | self.decoder.lent).items():
            text = text.replace(path, name)
        return text


def _shield_links(layout: Layout) -> Guard:
    from org_chaos.sandbox.links import all_but

    others = (*all_but([path for path, _ in layout.shielded]), layout.scratch)
    kernel.forgo_new_privileges()
    landlock.confine(others, scoped=False)
    return Guard(others, network=True)
