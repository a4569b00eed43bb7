import pytest

from support import fractures, held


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
