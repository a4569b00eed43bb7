import os
import signal
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from org_chaos.process.plain import SHELLS_OWN, plain_words
from org_chaos.process.spawn import spawn_shell
from support import BY_RENAME, IN_PLACE, fractures, held, needs, write

ENV = {"WORD": "Zoë", "PATH": f"bin:{os.defpath}"}


def outcome(command, may_skip_shell):
    source, sink = os.pipe()
    process = spawn_shell(command, ENV, [0, sink, sink], may_skip_shell)
    os.close(sink)
    with open(source) as output:
        return output.read().replace(str(process), "ITS ID"), os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def test_a_python_without_setsid_still_starts_a_session_with_plain_signals(monkeypatch):
    def refuse(*arguments, **options):
        raise NotImplementedError

    monkeypatch.setattr(os, "posix_spawn", refuse)
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        found = outcome("echo $WORD $(cut -d' ' -f6 /proc/$$/stat); kill -USR1 $$", may_skip_shell=False)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert found == ("Zoë ITS ID\n", -signal.SIGUSR1)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"ab=-/.%'\"$`\\*?[]{},~#!;&|<>() \t\né", "' '", '"a b"', "''"]), max_size=8))
@example(["'^{\"count\": [0-9]*}$'", " ", "state.json\n"])
def test_a_plain_command_has_the_words_that_the_shell_would_give_it(pieces):
    arguments = "".join(pieces)
    if words := plain_words(f"program {arguments}"):
        printed = subprocess.run(["sh", "-c", f"printf '%s\\0' program {arguments}"], capture_output=True, check=True)
        assert tuple(printed.stdout.decode().split("\0")[:-1]) == words


def test_no_word_of_bash_is_taken_for_a_program():
    needs("bash")
    assert set(subprocess.check_output(["bash", "-c", "compgen -bk"], text=True).split()) <= SHELLS_OWN


@pytest.mark.parametrize(
    "command",
    ["printenv WORD", "WORD=x printenv WORD", "echo -e a", "absent", "./folder", "./locked", "bare", "ls", "''"],
)
def test_skipping_the_shell_changes_nothing(command):
    write("bin/bare", "echo it names no interpreter").chmod(0o755)
    write("bin/ls", "not executable")
    write("locked", "#!/bin/sh")
    os.mkdir("folder")
    assert outcome(command, may_skip_shell=True) == outcome(command, may_skip_shell=False)


def test_a_plain_check_is_started_without_a_shell(confinement):
    write("check", "#!/bin/sh\ntest $(cut -d' ' -f6 /proc/$$/stat) = $$ && test -s f").chmod(0o755)
    held(BY_RENAME, check="./check")


def test_setsid_still_passes_on_a_failure():
    assert fractures({key: IN_PLACE[key] for key in ("setup", "run", "fault")}, check="setsid grep -q . f")
