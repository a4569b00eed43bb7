import os

import pytest

from support import BY_RENAME, IN_PLACE, doubt, fractures, held, write


@pytest.mark.parametrize(
    "statement",
    [
        "os.writev(fd, [piece[:1], piece[1:]])",
        "os.pwrite(fd, piece, at)",
        "os.sendfile(fd, source, at, 2)",
        "os.copy_file_range(source, fd, 2)",
        "mmap.mmap(fd, 4)[at : at + 2] = piece; os.fsync(fd)",
    ],
)
def test_every_way_to_write_is_seen(statement):
    write("source", "new\n")
    write(
        "save.py",
        f"""
        import mmap, os
        fd, source = os.open("f", os.O_RDWR), os.open("source", os.O_RDONLY)
        for at, piece in ((0, b"ne"), (2, b"w\\n")):
            {statement}
        """,
    )
    assert fractures(IN_PLACE, run="python3 save.py")[0].observed == "f is neither as before nor as after"


def test_a_call_that_changes_nothing_is_no_point():
    assert held(BY_RENAME, run="mkdir -p .; rm -f absent; : >> f; echo x > /dev/null; " + BY_RENAME["run"]).points == 4


def test_pythons_byte_code_is_no_state():
    write("module.py", "")
    assert "changes no file" in doubt({"run": "python3 -E -c 'import module'", "fault": "crash", "timeout": 60})


def test_a_link_that_is_swapped_is_followed_as_a_program_would():
    keys = {"setup": "mkdir 1 2; echo a > 1/f; echo b > 2/f; ln -s 1 now", "fault": "crash", "atomic": ["now/f"]}
    held(keys, run="ln -s 2 next && mv -T next now")
    assert fractures(keys, run="rm now; ln -s 2 now")[0].observed == "now/f is missing"


def test_work_left_to_a_child_after_the_exit_is_still_attacked():
    (fracture,) = fractures(BY_RENAME, run="(sleep 0.3; echo new > g; mv g f) &")
    assert fracture.cause == "acknowledged-before-written"


def test_a_tapped_org_chaos_says_that_it_cannot_tap():
    inner = "org-chaos try --setup 'echo a > f' --run 'echo b > f' --atomic f --fault crash"
    reason = doubt({"run": inner, "fault": "crash", "timeout": 120})
    assert "Linux allows one watcher" in reason or (os.geteuid() and "forbids other processes to inspect" in reason)


def test_endless_output_meets_a_stated_limit():
    assert "limit of 64 MB of output" in doubt({"run": "yes", "fault": "none"})
