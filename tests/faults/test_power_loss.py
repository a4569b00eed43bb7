"""The disk model, against generated programs whose right answer follows from how they were built."""

import random

import pytest

from support import fractures, held, verdict, write

PROGRAM = """\
import os
def put(name, mode, *pieces):
    with open(name, mode, buffering=0) as file:
        for piece in pieces:
            file.write(piece)
def sync(name):
    os.fsync(os.open(name, os.O_RDONLY))
"""

# A replaced file is always whole, and all that was acknowledged is there.
CHECK = """\
for name in a d/b; do test "$(cut -c 2- $name)" = "$(cat filler)" || exit 1; done
while read -r name number; do
    case $name in
        log) grep -qx "$number$(cat filler)" log ;;
        new*) test "$(cat $name)" = "$number$(cat filler)" ;;
        *) test "$(cut -c 1 $name)" -ge "$number" ;;
    esac || exit 1
done < "$CHAOS_STDOUT"
"""


def protocol(seed, strict):
    """The lines of a correct program, in which every sync is needed."""
    choose, lines = random.Random(seed), []
    filler = b"x" * choose.choice([5, 700]) + b"\n"
    for number in range(1, choose.randint(2, 3) + 1):
        name, record = choose.choice(["a", "d/b", "log", f"new{number}"]), b"%d" % number + filler
        cut = choose.randrange(1, len(record))
        pieces = ", ".join(map(repr, choose.choice([[record], [record[:cut], record[cut:]]])))
        if name in ("a", "d/b"):
            draft, folder = choose.choice(["draft", "d/draft"]), "d" if "/" in name else "."
            lines += [f"put({draft!r}, 'wb', {pieces})", f"sync({draft!r})"]
            lines += [f"os.rename({draft!r}, {name!r})", f"sync({folder!r})"]
        else:
            lines += [f"put({name!r}, 'ab', {pieces})", f"sync({name!r})", *["sync('.')"] * (strict and name != "log")]
        lines.append(f"os.write(1, b'{name} {number}\\n')")
    return filler, lines


@pytest.mark.parametrize(("seed", "strict"), [(1, False), (2, True)], ids=["ordered", "strict"])
def test_a_correct_protocol_holds_and_breaks_without_any_one_of_its_syncs(seed, strict):
    filler, lines = protocol(seed, strict)
    write("filler", filler.decode())
    write("check.sh", CHECK)
    keys = {
        "setup": 'mkdir d; touch log; echo "0$(cat filler)" | tee a > d/b',
        "run": "python3 -S program.py",
        "check": "sh check.sh",
        "fault": {"kind": "power-loss", "strict": strict},
    }
    write("program.py", PROGRAM + "\n".join(lines))
    held(keys)
    for index in (index for index, line in enumerate(lines) if line.startswith("sync")):
        write("program.py", PROGRAM + "\n".join(lines[:index] + lines[index + 1 :]))
        assert verdict(keys).name == "fractured", f"without line {index} of {lines}"


def states(outside, run, setup="true", strict=False):
    """All that `f` is found to hold, or whether `a` and `b` exist."""
    log = outside / f"log{strict}"
    check = f'echo "$(ls -d a b 2> /dev/null | xargs)$(cat f 2> /dev/null | tr "\\0" 0)" >> {log}'
    fault = {"kind": "power-loss", "strict": strict}
    held({"setup": setup, "run": run, "fault": fault, "check": check, "trust_check": True, "writable": [str(outside)]})
    return set(log.read_text().splitlines())


def test_names_arrive_in_order_unless_the_disk_is_strict(outside):
    assert states(outside, "mkdir a; mkdir b") == {"", "a", "a b"}
    assert states(outside, "mkdir a; mkdir b", strict=True) == {"", "a", "b", "a b"}


@pytest.mark.parametrize(("barrier", "outcome"), [("", fractures), ("os.fsync(f);", held)])
def test_an_overwrite_can_arrive_without_an_earlier_append(barrier, outcome):
    write("add.py", f"import os; f = os.open('f', os.O_WRONLY); os.pwrite(f, b'r', 2); {barrier} os.pwrite(f, b'2', 0)")
    check = "grep -qx -e 1r -e '[12]rr' f"
    outcome({"setup": "printf 1r > f", "run": "python3 -S add.py", "fault": "power-loss", "check": check})


def test_a_write_can_lose_its_middle(outside):
    run = "python3 -S -c \"import os; os.write(os.open('f', os.O_WRONLY), b'n' * 3 * 4096)\""
    assert "n" * 4096 + "o" * 4096 + "n" * 4096 in states(outside, run, "head -c 12288 /dev/zero | tr '\\0' o > f")


def test_only_a_strict_disk_leaves_zeros(outside):
    assert states(outside, "printf 1234 >> f", "printf x > f") == {"x", "x12", "x1234"}
    assert states(outside, "printf 1234 >> f", "printf x > f", strict=True) == {"x", "x12", "x0000", "x1234"}


def test_an_overwrite_tears_only_between_sectors(outside):
    overwrite = "python3 -c \"import os; os.pwrite(os.open('f', os.O_WRONLY), b'n' * {}, 0)\"".format
    found = states(outside, overwrite(1024), "head -c 1024 /dev/zero | tr '\\0' o > f")
    assert found == {first * 512 + second * 512 for first in "on" for second in "on"}
    assert states(outside, overwrite(4), "printf oooo > f", strict=True) == {"oooo", "nnnn"}


@pytest.mark.parametrize(
    ("save", "is_safe"),
    [
        ("os.write(os.open('g', os.O_WRONLY | os.O_CREAT | os.O_DSYNC), b'new')", True),
        ("os.write(os.open('g', os.O_WRONLY | os.O_CREAT), b'new'); os.sync()", True),
        ("fd = os.open('g', os.O_WRONLY | os.O_CREAT); os.write(fd, b'new'); os.fdatasync(fd)", True),
        ("fd = os.open('g', os.O_WRONLY | os.O_CREAT); os.fsync(fd); os.write(fd, b'new')", False),
        ("os.write(os.open('g', os.O_WRONLY | os.O_CREAT), b'new'); os.fsync(os.open('f', os.O_RDONLY))", False),
    ],
)
def test_what_counts_as_a_sync(save, is_safe):
    write("save.py", f"import os; {save}; os.rename('g', 'f')")
    keys = {
        "setup": "echo old > f",
        "run": "python3 save.py",
        "fault": "power-loss",
        "check": "grep -qx -e old -e new f",
    }
    assert (held if is_safe else fractures)(keys)


def test_a_renamed_folder_takes_its_files_along():
    keys = {"setup": "mkdir -p old/in; echo x > old/in/f", "fault": "power-loss", "check": "test $(cat */in/f) = x"}
    held(keys, run="mv old new")


def test_the_states_grow_in_line_with_the_points():
    def trials(files):
        run = f"for n in $(seq {files}); do echo data > f$n; done"
        return held({"setup": "echo x > kept", "run": run, "fault": "power-loss", "check": "test -s kept"}).trials

    assert trials(24) < 2.3 * trials(12)


def survives(program, setup, **invariant):
    write("save.py", "import mmap, os\n" + program)
    return verdict({"setup": setup, "run": "python3 -S save.py", "fault": "power-loss", **invariant}).name


KEPT = "test -e f && { test $CHAOS_EXIT != 0 || grep -q DATA f; }"
PAGES = "head -c 12288 /dev/zero > f"


@pytest.mark.parametrize(("offset", "expected"), [(0, "fractured"), (8192, "held")])
def test_a_partial_sync_makes_only_its_own_bytes_safe(offset, expected):
    write_twice = (
        "os.pwrite(os.open('f', 1), b'DATA', 8192); os.pwrite(os.open('f', 1 | os.O_DSYNC), b'DATA'[: {}], {})"
    )
    assert survives(write_twice.format(4 if offset else 1, offset), PAGES, check=KEPT) == expected
    mapped = f"m = mmap.mmap(os.open('f', 2), 0); m[8192:8196] = b'DATA'; m.flush({offset}, 4096)"
    assert survives(mapped, PAGES, check=KEPT) == expected


@pytest.mark.parametrize(("later", "expected"), [("pass", "held"), ("os.write(fd, b'more')", "fractured")])
def test_a_file_without_a_name_is_safe_as_far_as_it_was_synced(later, expected):
    link = "here = os.open('.', 0); os.link(f'/proc/self/fd/{fd}', 'f', dst_dir_fd=here); os.fsync(here)"
    program = f"fd = os.open('.', os.O_TMPFILE | 1); os.write(fd, b'DATA'); os.fsync(fd); {later}; {link}"
    assert survives(program, "true", atomic=["f"]) == expected


def test_a_sync_through_a_removed_name_counts():
    program = (
        "fd = os.open('t', os.O_CREAT | 1); os.link('t', 'f'); os.unlink('t'); os.write(fd, b'DATA'); os.fsync(fd)"
    )
    assert survives(program, "true", check="test $CHAOS_EXIT != 0 || grep -q DATA f") == "held"


def test_an_overwrite_that_also_grows_the_file_can_tear():
    program = "fd = os.open('f', 1); os.write(fd, b'n' * 8193); os.fsync(fd)"
    assert survives(program, "head -c 8192 /dev/zero | tr '\\0' o > f", check="grep -qxE 'o+|n+' f") == "fractured"


def test_a_synced_folder_may_take_the_place_of_another():
    run = "mkdir new && echo 1 > new/a && sync new/a new && mv -T new out && sync ."
    held({"setup": "mkdir out", "run": run, "fault": "power-loss", "atomic": ["out"]})


@pytest.mark.parametrize("other", ["a", "z"])
def test_a_fracture_replays_whatever_the_run_would_have_touched_later(other):
    keys = {"setup": f"echo old > m; echo 1 > {other}", "run": f"echo newline >> m; sync m; echo 2 >> {other}"}
    assert fractures(keys, fault="power-loss", check="grep -qx old m && ! grep -qvx -e old -e newline m")


def test_a_loss_that_does_no_harm_is_not_blamed():
    keys = {"setup": "echo 1 | tee junk > f", "run": "echo 2 >> junk; echo DATA >> f; rm junk", "fault": "power-loss"}
    assert [fracture.cause for fracture in fractures(keys, check=KEPT)] == ["acknowledged-before-durable"]
