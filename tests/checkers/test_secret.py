import bz2
import gzip
import io
import lzma
import random
import zipfile
import zlib

import pytest

from org_chaos.checkers.unpack import unpacked
from org_chaos.fs.store import Store
from support import fractures, held, needs


@pytest.mark.parametrize(
    ("leak", "where"),
    [
        ("echo user:$TOKEN | base64 -w 20", "the output of `run`, in base64"),
        ("echo $TOKEN | od -An -tx1 >&2", "the errors of `run`, in hexadecimal"),
        ("{ echo x | gzip; echo $TOKEN | gzip; } > ~/log.gz", "the file ~/log.gz"),
        ("touch $TMPDIR/$TOKEN", "the file $TMPDIR/$TOKEN"),
        ("{ head -c 65530 /dev/zero; echo $TOKEN; } > core", "the file core"),
    ],
)
def test_a_secret_is_found_on_an_error_path(leak, where):
    keys = {"run": f"echo a > f || {{ {leak}; }}", "secret": "TOKEN", "fault": {"kind": "io-error", "path": "f"}}
    [fracture] = fractures(keys)
    assert (fracture.observed, fracture.severity) == (f"$TOKEN shows in {where}", "critical")


def test_a_secret_may_stay_where_setup_has_put_it():
    held({"setup": "echo $TOKEN > .env", "run": "echo more >> .env", "secret": "TOKEN", "fault": "crash"})


def test_a_secret_is_found_in_a_git_object():
    needs("git")
    keys = {"run": "git init -q --template= && echo $TOKEN > t && git add t && rm t", "fault": "none"}
    assert "$TOKEN shows in the file .git/objects/" in fractures(keys, secret="TOKEN")[0].observed
    held(keys, secret="OTHER", run=f'test "$OTHER" && {keys["run"]}')


def zipped(data, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("first", data[:100_000])
        archive.writestr("second", data[100_000:])
    return file.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        zlib.compress,
        bz2.compress,
        lambda data: lzma.compress(data[:9], preset=0) + lzma.compress(data[9:], preset=0),
        zipped,
        lambda data: zipped(data, zipfile.ZIP_BZIP2),
        lambda data: zipped(data).partition(b"PK\x01\x02")[0],
    ],
    ids=["gzip", "zlib", "bzip2", "two-xz", "zip", "zip-of-bzip2", "zip-without-index"],
)
def test_a_compressed_file_is_unpacked_in_small_pieces(pack, tmp_path):
    store, data = Store(str(tmp_path)), random.Random(0).randbytes(100_000) + bytes(3 * 2**20) + b"end"
    pieces = list(unpacked(store, store.keep(packed := pack(data))))
    assert b"".join(pieces) == data
    assert max(map(len, pieces)) <= 2**20
    assert not any(unpacked(store, store.keep(packed[:6] + b"\xff" * 99)))
