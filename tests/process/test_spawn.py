import os
import signal

from org_chaos.process.spawn import spawn_shell
from support import IN_PLACE, fractures


def outcome(command):
    source, sink = os.pipe()
    process = spawn_shell(command, {"WORD": "Zoë", "PATH": os.defpath}, [0, sink, sink])
    os.close(sink)
    with open(source) as output:
        return output.read().replace(str(process), "ITS ID"), os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def test_a_python_without_setsid_still_starts_a_session_with_plain_signals(monkeypatch):
    def refuse(*arguments, **options):
        raise NotImplementedError

    monkeypatch.setattr(os, "posix_spawn", refuse)
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        found = outcome("echo $WORD $(cut -d' ' -f6 /proc/$$/stat); kill -USR1 $$")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert found == ("Zoë ITS ID\n", -signal.SIGUSR1)


def test_setsid_still_passes_on_a_failure():
    assert fractures({key: IN_PLACE[key] for key in ("setup", "run", "fault")}, check="setsid grep -q . f")
