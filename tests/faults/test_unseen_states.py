"""States that no call shows: stores to a mapping, files with no name, change times, links and buffers."""

import pytest

from support import doubt, fractures, held, needs, write

OLD_OR_NEW = {
    "setup": "echo old > f",
    "run": "python3 -S save.py",
    "check": "case $(cat f) in new) ;; old) ! grep -q ok $CHAOS_STDOUT;; *) false;; esac",
}
PUBLISH = """
os.link(f"/dev/fd/{fd}", "t", src_dir_fd=folder, follow_symlinks=True)
os.rename("t", "f")
os.fsync(folder)
print("ok")
"""


def program(*lines):
    write("save.py", "\n".join(["import mmap, os", "folder = os.open('.', os.O_RDONLY)", *lines]))


@pytest.mark.parametrize(("steps", "outcome"), [("m.flush(); {}", fractures), ("{}; m.flush()", held)])
def test_a_store_is_saved_only_by_a_later_sync(steps, outcome):
    program("m = mmap.mmap(os.open('f', os.O_RDWR), 0)", steps.format("m[:3] = b'new'"), "print('ok')")
    outcome(OLD_OR_NEW, fault="power-loss", check="! grep -q ok $CHAOS_STDOUT || grep -q new f")


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ("os.write(fd, b'new'); os.fsync(fd); os.utime(fd, (1, 1))", held),
        ("os.write(fd, b'new'); os.sync()", held),
        ("os.ftruncate(fd, 3); m = mmap.mmap(fd, 3); m[:] = b'new'; m.flush()", held),
        ("os.write(fd, b'xxx'); os.sync(); m = mmap.mmap(fd, 3); m[:] = b'new'", fractures),
    ],
)
def test_an_unnamed_file_is_safe_if_it_was_synced_as_it_is(steps, outcome):
    program("fd = os.open('.', os.O_TMPFILE | os.O_RDWR, 0o644)", steps, PUBLISH)
    outcome(OLD_OR_NEW, fault="power-loss")


@pytest.mark.parametrize(("handler", "outcome"), [("os.fsync(fd)", fractures), ("raise", held)])
def test_a_failed_sync_of_an_unnamed_file_saves_nothing(handler, outcome):
    written = "fd = os.open('.', os.O_TMPFILE | os.O_RDWR, 0o644); assert os.write(fd, b'new') == 3"
    program(written, "try: os.fsync(fd)", f"except OSError: {handler}", PUBLISH)
    outcome(OLD_OR_NEW, fault=[{"kind": "io-error", "errors": "EIO"}, "power-loss"], depth=2)


@pytest.mark.parametrize(("flush", "outcome"), [(False, fractures), (True, held)])
def test_a_python_that_redirects_its_own_output_buffers_it(flush, outcome):
    program("os.dup2(os.open('t', os.O_CREAT | os.O_WRONLY), 1)", f"print('new', flush={flush})", "os.rename('t', 'f')")
    outcome(OLD_OR_NEW, fault="crash")


@pytest.mark.parametrize(("keeps_index", "outcome"), [(False, fractures), (True, held)])
def test_a_recovery_meets_the_change_times_that_the_kill_has_left(keeps_index, outcome):
    needs("tar")
    save = "cp index new && tar -g new" if keeps_index else "tar -g index"
    save += " -cf part data && mv part $(ls *.tar | wc -l).tar" + " && mv new index" * keeps_index
    keys = {
        "setup": "mkdir data; echo one > data/a; sleep .02; tar -g index -cf 0.tar data; sleep .02",
        "run": f"echo two > a; mv a data; sleep .02; {save}",
        "recover": save,
        "check": "mkdir r; for t in *.tar; do tar -o -g /dev/null -xf $t -C r || exit; done; cmp data/a r/data/a",
    }
    outcome(keys, fault="crash")


@pytest.mark.parametrize(("copy", "outcome"), [("ln", fractures), ("cp", held)])
def test_damage_reaches_every_hard_link(copy, outcome):
    keys = {"run": "{ grep -x whole data || cat spare; } > out", "check": "grep -qx whole out"}
    fault = {"kind": "damage", "path": "data", "how": ["empty", "missing"]}
    outcome(keys, setup=f"echo whole > data; {copy} data spare", fault=fault)


def test_damage_follows_a_symbolic_link_that_its_glob_names():
    setup = "mkdir conf; echo 1 > conf/a; echo 2 > real; ln -s ../real conf/b"
    keys = {"setup": setup, "run": "cat conf/a; cat conf/b > out", "check": "grep -qx 2 out"}
    assert "real is empty" in fractures(keys, fault={"kind": "damage", "path": "conf/*", "how": "empty"})[0].title


def test_each_double_star_may_stand_for_no_folder():
    setup = "mkdir -p w/site/p; echo old > w/site/i.html; echo old > w/site/p/a.html"
    run = "echo new > t; mv t w/site/p/a.html; echo new > w/site/i.html"
    assert fractures({"setup": setup, "run": run, "fault": "crash", "atomic": "**/site/**/*.html"})


def test_a_secret_in_a_writable_path_is_named(outside):
    keys = {"secret": "TOKEN", "fault": "none", "writable": [str(outside)]}
    held(keys, run=f'test -n "$TOKEN" && echo login > {outside}/log')
    assert f"$TOKEN is in {outside}/log" in doubt(keys, run=f"echo $TOKEN > {outside}/log")
