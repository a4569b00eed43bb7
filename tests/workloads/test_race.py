import os
import tomllib

import pytest

from support import doubt, fractures, held, needs, unavailable, verdict, write

ADD = "read n < n; echo $((n + 1)) > n$CHAOS_COPY; mv n$CHAOS_COPY n"
COUNT = {"setup": "echo 0 > n", "run": ADD, "fault": "race", "check": "grep -qx 2 n"}


@pytest.mark.parametrize(
    ("run", "switches"),
    [
        (f"flock lock sh -c '{ADD}'", 2),
        (f"(flock 9; {ADD}) 9> lock", 2),
        (f"until mkdir lock 2> /dev/null; do sleep 0.01; done; {ADD}; rmdir lock", 1),
        ("python3 -S fcntl_lock.py", 2),
    ],
    ids=["flock", "flock on a descriptor", "polling", "fcntl"],
)
def test_a_lock_of_any_kind_holds(run, switches):
    needs("flock")
    write(
        "fcntl_lock.py", f"import fcntl, os; f = open('lock', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); os.system({ADD!r})"
    )
    assert held(COUNT, run=run, fault={"kind": "race", "switches": switches}).trials > 2


def test_what_a_copy_does_when_it_is_refused_a_lock_is_interleaved():
    needs("flock")
    run = f"(flock -n 9 || {{}}; {ADD}; flock -u 9) 9> lock".replace
    fault = {"kind": "race", "switches": 1}
    assert fractures(COUNT, run=run("{}", "true"), fault=fault)
    held(COUNT, run=run("{}", "flock 9"), fault=fault)


def test_a_lock_that_is_released_too_early_breaks():
    needs("flock")
    assert fractures(COUNT, run="n=$(flock lock cat n); echo $((n + 1)) | flock lock tee n")


def test_a_race_replays_exactly_and_its_trace_says_who_did_what():
    fracture = fractures(COUNT)[0]
    keys = tomllib.loads(fracture.replay)
    assert {fractures(keys)[0].trace for _ in range(3)} == {fracture.trace}
    assert fracture.trace.index("copy 2: rename n2 to n") < fracture.trace.index("copy 1: rename n1 to n")
    assert "`turns` pins race" in doubt(keys, check="grep -qx '[12]' n")


def test_orders_that_cannot_differ_are_skipped():
    run = "for n in 1 2 3 4 5; do echo $n >> own$CHAOS_COPY; done"
    assert held({"run": run, "fault": "race", "check": "cmp own1 own2 && grep -q 5 own1"}).trials == 2


def test_switches_bound_the_search():
    keys = {
        "run": "echo $CHAOS_COPY >> log; echo $CHAOS_COPY >> log",
        "check": "test $(uniq log | wc -l) -lt 4 -a -s log",
    }
    assert [verdict(keys, fault={"kind": "race", "switches": n}).name for n in (1, 2)] == ["held", "fractured"]


def test_no_switches_can_fracture_but_never_hold():
    fault = {"kind": "race", "switches": 0}
    assert "`switches = 0`" in doubt(COUNT, fault=fault)
    assert fractures(COUNT, fault=fault, run="echo $CHAOS_COPY > n")


def test_three_copies_each_report_their_status():
    needs("flock")
    check = 'grep -qx 3 n && test "$CHAOS_EXIT_1$CHAOS_EXIT_2$CHAOS_EXIT_3" = 000'
    held(
        COUNT,
        run=f"flock lock sh -c '{ADD}'",
        fault={"kind": "race", "copies": 3, "switches": 1},
        check=check,
        sample=8,
    )


def test_a_copy_that_waits_for_something_unseen_yields():
    """Only if the reader yields can the writer reach it in time."""
    reader = (
        "import os, select; print(len(select.select([os.open('pipe', os.O_RDWR)], [], [], 2)[0]), file=open('n', 'w'))"
    )
    write("reader.py", reader)
    fault = {"kind": "race", "with": "echo 1<> pipe", "order": []}
    assert fractures({"setup": "mkfifo pipe", "run": "python3 -S reader.py", "fault": fault, "check": "grep -qx 0 n"})


def test_closing_another_descriptor_drops_an_fcntl_lock():
    write(
        "add.py",
        "import fcntl\nf = open('n', 'r+'); fcntl.lockf(f, fcntl.LOCK_EX)\n"
        "f.write(str(int(open('n').read()) + 1)); f.close()",
    )
    assert fractures(COUNT, run="python3 -S add.py")


def test_two_names_of_one_file_conflict():
    add = "read n < {0}; echo $((n + 1)) 1<> {0}".format
    assert fractures(COUNT, setup="echo 0 > n; ln n m", run=add("n"), fault={"kind": "race", "with": add("m")})


def test_children_that_outlive_their_copy_finish():
    run = "(sleep 0.1; echo x >> log) & echo y >> log"
    keys = {"run": run, "fault": {"kind": "race", "order": []}, "check": "test $(wc -l < log) = 4"}
    assert doubt(keys).startswith("`order` pins race")


OLD = {"setup": "echo old > f", "check": 'test $CHAOS_EXIT = 0 && test -s f && test "$(cat seen)" = 4'}
CALLS = "import fcntl, mmap, os, termios; f = os.open('f', 0); o = os.open('o', os.O_WRONLY | os.O_CREAT)"


def flawed_and_correct(keys, flawed, correct, observer, switches=1):
    fault = {"kind": "race", "with": observer, "switches": switches}
    held(keys, run=correct, fault=fault)
    return fractures(keys, run=flawed, fault=fault)[0]


@pytest.mark.parametrize(
    "size",
    [
        "os.copy_file_range(f, o, 9)",
        "os.sendfile(o, f, 0, 9)",
        "os.splice(f, os.pipe()[1], 9)",
        "os.fstat(f).st_size",
        "os.lseek(f, 0, os.SEEK_END)",
        "fcntl.ioctl(f, termios.FIONREAD, bytes(4))[0]",
        "mmap.mmap(f, 4, mmap.MAP_PRIVATE, mmap.PROT_READ).find(bytes([10])) + 1",
    ],
    ids=["copy_file_range", "sendfile", "splice", "fstat", "lseek", "ioctl", "mmap"],
)
def test_any_way_to_see_an_open_file_is_a_read(size):
    write("see.py", f"{CALLS}; print({size})")
    fracture = flawed_and_correct(OLD, "echo new > f", "echo new > g; mv g f", "python3 -SI see.py > seen")
    assert fracture.cause == "half-written-read"


@pytest.mark.parametrize(
    ("flawed", "correct", "observer"),
    [
        ("mv d e; mv e d", "mkdir e; rmdir e", "cd d"),
        ("rm link; ln -s d link", "ln -s d new; mv -T new link", ": < link/f"),
        ("rm link; ln -s d link", "ln -s d new; mv -T new link", "test -d link"),
        (": > d/f; echo x > d/f", "echo x 1<> d/f", "test -s alias"),
        ("echo x > d/f", "echo x 1<> d/f", "test -s twin"),
    ],
    ids=["chdir", "through a link", "at a link", "behind a link", "by another name"],
)
def test_the_way_to_a_name_is_a_read(flawed, correct, observer):
    setup = "mkdir d; echo x > d/f; ln -s d link; ln -s d/f alias; ln d/f twin"
    flawed_and_correct({"setup": setup, "check": "test $CHAOS_EXIT = 0 && grep -q x d/f"}, flawed, correct, observer)


def test_asking_for_the_working_folder_is_a_read():
    observer = "cd d || exit 0; case $(env pwd -P) in */e) exit 7; esac"
    keys = {"setup": "mkdir d; echo x > d/f", "check": "test $CHAOS_EXIT != 7 && grep -q x d/f"}
    flawed_and_correct(keys, "mv d e; mv e d", "mkdir e; rmdir e", observer, switches=2)


def test_a_change_of_owner_conflicts():
    # Even for the same owner, it clears the set-user-ID bit.
    keys = {"setup": "echo x | tee f g; chmod 4755 f", "check": "test $CHAOS_EXIT = 0 && test -u f && grep -q x f"}
    flawed_and_correct(keys, "chown $(id -u) f; chmod u+s f", "chown $(id -u) g", "test -u f")


def test_a_program_that_another_copy_changes_never_holds():
    setup = "cp /bin/sh binary; echo '#!/bin/sh' > script; chmod +x script"
    keys = {"setup": setup, "check": "test $CHAOS_EXIT = 0 && test -x script"}

    def racing(run, other):
        return keys | {"run": run, "fault": {"kind": "race", "with": other, "switches": 1}}

    assert "executes binary" in doubt(racing("./binary -c :", "mv binary away; mv away binary"))
    assert "executes script" in doubt(racing("./script", "chmod -x script; chmod +x script"))
    held(racing("./binary script && ./script", "cp script new; mv new script"))


def test_extended_attributes_conflict():
    try:
        os.setxattr(write("probe", ""), "user.a", b"1")
    except OSError:
        unavailable("needs a file system with extended attributes")
    python = 'python3 -S -c "import os; {}"'.format
    put, drop = "os.setxattr('f', 'user.a', b'1')", "os.removexattr('f', 'user.a')"
    keys = {"setup": "echo x > f", "check": "test $CHAOS_EXIT = 0 && grep -q x f"}
    observer = python("assert not os.listxattr('f')")
    fault = {"kind": "race", "with": observer, "switches": 1}
    assert fractures(keys, run=python(f"{put}; {drop}"), fault=fault)
    held(keys, run=python(f"{put}; {drop}".replace("'f'", "'probe'")), fault=fault)


def test_inspecting_a_file_that_no_other_copy_changes_adds_no_order():
    write("see.py", f"{CALLS.partition('; o =')[0]}; os.fstat(f); print(os.lseek(f, 0, os.SEEK_END))")
    keys = {"setup": "echo old > f", "run": "python3 -SI see.py > own$CHAOS_COPY", "fault": "race"}
    assert held(keys, check="grep -q 4 own1 && grep -q 4 own2").trials == 2
