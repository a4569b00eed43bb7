import os
import signal

from org_chaos.lab.spawn import spawn_through_libc


def test_a_python_without_setsid_still_starts_a_session_with_plain_signals():
    source, sink = os.pipe()
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        command = "echo $WORD $(cut -d' ' -f6 /proc/$$/stat); kill -USR1 $$"
        process = spawn_through_libc(["sh", "-c", command], {"WORD": "Zoë", "PATH": os.defpath}, [0, sink, sink])
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]) == -signal.SIGUSR1
    assert os.read(source, 99).decode() == f"Zoë {process}\n"
