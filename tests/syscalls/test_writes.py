"""Each way to write or to sync, in a flawed program that a fault breaks and a twin that it does not."""

import pytest

from support import BY_RENAME, doubt, fractures, held, needs, verdict, write

ENOSPC = {"kind": "io-error", "errors": "ENOSPC"}


def python(text):
    write("save.py", f"import ctypes, mmap, os, sys\n{text}\n")
    return "python3 -S save.py"


def outcome(is_safe):
    return held if is_safe else fractures


@pytest.mark.parametrize("is_safe", [False, True])
def test_a_file_with_no_name_can_fail_to_be_written(is_safe):
    run = python(
        "fd = os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o644)\n"
        f"assert os.write(fd, b'new\\n') == 4 or {not is_safe}\n"
        "os.link(f'/proc/self/fd/{fd}', 'g', src_dir_fd=os.open('.', 0)); os.rename('g', 'f')"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault="io-error")


@pytest.mark.parametrize(
    ("flag", "sync", "is_safe"),
    [(0, "", False), (0, "os.fsync(fd)", True), (0, "os.sync()", True), ("os.O_DSYNC", "", True)],
)
def test_a_file_with_no_name_must_be_synced_before_it_gets_one(flag, sync, is_safe):
    run = python(
        f"fd = os.open('.', os.O_TMPFILE | os.O_WRONLY | {flag}, 0o644); os.write(fd, b'new\\n'); {sync}\n"
        "os.link(f'/proc/self/fd/{fd}', 'g', src_dir_fd=os.open('.', 0)); os.rename('g', 'f'); os.sync()"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault="power-loss")


@pytest.mark.parametrize("is_safe", [False, True])
@pytest.mark.parametrize(
    "copy",
    ["os.sendfile(to, source, done, 9)", "os.sendfile(to, source, None, 9)", "os.copy_file_range(source, to, 9)"],
)
def test_a_copy_by_the_kernel_can_be_short(copy, is_safe):
    write("source", "abcdefgh\n")
    run = python(
        "source, to, done = os.open('source', 0), os.open('g', os.O_WRONLY | os.O_CREAT), 0\n"
        f"while done < {9 if is_safe else 1}: done += {copy}\n"
        "os.rename('g', 'f')"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault="io-error")


def test_a_copy_by_the_kernel_can_be_cut_by_a_power_loss():
    keys = {"setup": "seq 9999 > f", "fault": "power-loss", "check": "test -s f && { ! test -s g || cmp f g; }"}
    fractures(keys, run="cp f g")
    held(keys, run="cp f h && sync h && mv h g")


@pytest.mark.parametrize(("flags", "is_safe"), [("0", False), ("os.RWF_APPEND", True)])
def test_a_flag_can_make_a_write_an_append(flags, is_safe):
    run = python(f"assert os.pwritev(os.open('f', os.O_WRONLY), [b'the new one\\n'], 0, {flags}) == 12")
    check = "grep -qx -e old -e 'the new one' f"
    outcome(is_safe)({"setup": "echo old > f", "run": run, "fault": "io-error", "check": check})


@pytest.mark.parametrize("is_safe", [False, True])
def test_a_direct_write_is_short_by_whole_blocks(is_safe):
    run = python(
        "fd = os.open('g', os.O_WRONLY | os.O_CREAT | os.O_DIRECT)\n"
        f"assert os.write(fd, mmap.mmap(-1, 3 * 4096)) == 3 * 4096 or {not is_safe}\n"
        "os.rename('g', 'f')"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault="io-error")


def test_work_that_is_queued_for_the_kernel_is_named():
    needs("gcc")
    write(
        "save.c",
        """
        #include <fcntl.h>
        #include <linux/aio_abi.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            aio_context_t context = 0;
            struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_buf = (long) "new", .aio_nbytes = 3};
            struct iocb *requests[] = {&request};
            request.aio_fildes = open("f", O_WRONLY);
            return syscall(SYS_io_setup, 1, &context) || syscall(SYS_io_submit, context, 1, requests) != 1;
        }
        """,
    )
    assert "Linux AIO" in doubt(BY_RENAME, setup="echo old > f; gcc -o save save.c", run="./save; touch g")


@pytest.mark.parametrize(
    ("close", "is_safe"),
    [
        ("ctypes.CDLL(None).close(fd)", False),
        ("os.close(fd)", True),
        ("os.fsync(fd); ctypes.CDLL(None).close(fd)", True),
    ],
)
def test_an_error_can_come_only_at_close(close, is_safe):
    run = python(
        f"fd = os.open('g', os.O_WRONLY | os.O_CREAT); assert os.write(fd, b'new') == 3; {close}; os.rename('g', 'f')"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault={"kind": "io-error", "closes": True})
    held(BY_RENAME, run=run, fault="io-error")


@pytest.mark.parametrize(("reserved", "is_safe"), [(2, False), (4, True)])
def test_reserved_space_does_not_run_out(reserved, is_safe):
    run = python(
        f"fd = os.open('f', os.O_WRONLY); os.posix_fallocate(fd, 0, {reserved})\n"
        "os.write(fd, b'ne'); os.write(fd, b'w!')"
    )
    outcome(is_safe)(BY_RENAME, run=run, fault=ENOSPC)


@pytest.mark.parametrize(("error", "is_safe"), [("EIO", False), ("ENOSPC", True)])
@pytest.mark.parametrize("undo", ["os.ftruncate(fd, 4)", "os.rename('backup', 'f')"])
def test_a_roll_back_needs_no_space(undo, error, is_safe):
    run = python(
        "fd = os.open('f', os.O_WRONLY | os.O_APPEND)\n"
        "try: assert os.write(fd, b'one') == os.write(fd, b'two') == 3\n"
        f"except (OSError, AssertionError): {undo}; raise"
    )
    fault = {"kind": "io-error", "errors": error}
    outcome(is_safe)(BY_RENAME, setup="echo old > f; cp f backup", run=run, fault=fault)


SUMMED = {
    "setup": "python3 -S -c \"import os; open('f', 'w').write('old'); os.setxattr('f', 'user.sum', b'old')\"",
    "check": "python3 -S -c \"import os; assert os.getxattr('f', 'user.sum') == open('f', 'rb').read()\"",
}


@pytest.mark.parametrize(("fault", "is_safe"), [("crash", False), ("io-error", False), ("crash", True)])
def test_an_extended_attribute_is_a_change(fault, is_safe):
    steps = ["os.setxattr('g', 'user.sum', b'new')", "os.rename('g', 'f')"]
    steps = steps if is_safe else [steps[1], steps[0].replace("'g'", "'f'")]
    run = python("\n".join(["with open('g', 'w') as file: file.write('new')", *steps]))
    outcome(is_safe)(SUMMED, run=run, fault=fault)


@pytest.mark.parametrize(("sync", "is_safe"), [("", False), ("os.fsync(os.open('f', 0))", True)])
def test_an_extended_attribute_must_be_synced(sync, is_safe):
    run = python(f"os.setxattr('f', 'user.seen', b''); {sync}")
    check = "test -s f && python3 -S -c \"import os; assert os.listxattr('f') or $CHAOS_EXIT\""
    outcome(is_safe)({"setup": "echo x > f", "run": run, "fault": "power-loss", "check": check})


@pytest.mark.parametrize(
    ("sync", "is_safe"),
    [
        ("libc.syncfs(fd)", True),
        ("libc.syncfs(os.open(os.environ['TMPDIR'], 0))", False),
        ("libc.syncfs(os.open('/proc', 0))", False),
        ("libc.fsync(os.open('f', os.O_PATH))", False),
        ("libc.sync_file_range(fd, 0, 0, 7)", False),
        ("mmap.mmap(fd, 8192).flush(4096, 4096)", True),
        ("mmap.mmap(fd, 8192).flush(0, 4096)", False),
        ("mmap.mmap(fd, 8192, mmap.MAP_PRIVATE).flush()", False),
        ("m = mmap.mmap(fd, 8192); libc.msync(ctypes.byref(ctypes.c_char.from_buffer(m), 4097), 99, 4)", False),
    ],
)
def test_only_a_sync_that_reaches_the_data_counts(sync, is_safe):
    run = python(f"libc, fd = ctypes.CDLL(None), os.open('f', os.O_RDWR); os.pwrite(fd, b'new', 8189); {sync}")
    check = "test -s f && { test $CHAOS_EXIT != 0 || grep -q new f; }"
    assert verdict({"setup": "echo old > f", "run": run, "fault": "power-loss", "check": check}).name == (
        "held" if is_safe else "fractured"
    )


def test_the_numbers_of_released_replay_blocks_do_not_count_attributes():
    run = python("os.setxattr('f', 'user.seen', b''); open('f', 'w').write('new')")
    (fracture,) = fractures(BY_RENAME, run=run, fault={"kind": "crash", "at": 2})
    assert "before it can write" in fracture.title
