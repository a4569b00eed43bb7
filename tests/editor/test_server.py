import json
import subprocess

import psutil
import pytest
from epc.client import EPCClient

from support import BY_RENAME, note


@pytest.fixture
def backend():
    with subprocess.Popen(["org-chaos", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        port, token = server.stdout.readline().split()
        client = EPCClient(("127.0.0.1", int(port)))
        yield (
            server,
            token,
            lambda **request: json.loads(client.call_sync("request", [json.dumps(request)], timeout=60)),
        )
        client.close()


def test_the_backend_listens_on_loopback_only_and_ends_with_its_input(backend):
    server, _, _ = backend
    assert {connection.laddr.ip for connection in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
    server.stdin.close()
    assert server.wait(60) == 0


def test_nothing_runs_without_the_token_or_without_consent(backend):
    _, token, ask = backend
    path = note({"TODO A": BY_RENAME})
    request = {"method": "actuate", "name": "demo", "notes": str(path)}
    assert ask(**request) == ask(**request, token="é") == {"error": "the request has no valid token"}
    granted = ask(**request, token=token)["consent"]["digests"]
    assert ask(**request, token=token, granted=granted)["result"]["summary"] == "1 held"


def test_a_cancellation_that_overtakes_its_request_still_counts(backend):
    _, token, ask = backend
    request = {"token": token, "method": "block", "file": str(note({"TODO A": BY_RENAME})), "line": 8}
    granted = ask(**request)["consent"]["digests"]
    ask(token=token, method="cancel", ids=[7])
    assert ask(**request, id=7, granted=granted) == {"cancelled": True}
    assert ask(**request, id=8, granted=granted)["result"].startswith("held")
