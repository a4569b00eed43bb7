"""The backend for Emacs. One EPC method takes a JSON string and returns one; an error is a value too.

EPC has no authentication, so every request must carry the token that was printed to whoever started the server.
"""

import contextlib
import hmac
import json
import os
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from epc.handler import EPCClosed, ThreadingEPCHandler
from epc.server import ThreadingEPCServer

from org_chaos.errors import NoteError
from org_chaos.lab.errors import Cancelled
from org_chaos.org.parse import parse
from org_chaos.org.text import Text
from org_chaos.pipeline.actuate import actuate
from org_chaos.pipeline.scan import scan
from org_chaos.pipeline.settings import Progress, Settings
from org_chaos.pipeline.single import run_block
from org_chaos.report.quoting import inert
from org_chaos.report.results import Json
from org_chaos.report.text import tally, verdict_lines

_PROGRESS_INTERVAL = 0.2
_MAX_MESSAGE = 2**23  # EPC hangs on a message over 16 MiB, and quoting can double ours.


class Backend:
    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.notify: Callable[[Json], None] = lambda progress: None
        self._runs: set[threading.Event] = set()
        self._change = threading.Condition()
        self._notified = 0.0

    def request(self, text: object = None, *_: object) -> str:
        """Carry out one request."""
        try:
            request = json.loads(str(text))
            if not hmac.compare_digest(str(request["token"]).encode(errors="replace"), self.token.encode()):
                raise KeyError
        except (ValueError, KeyError, TypeError, RecursionError):
            return json.dumps({"error": "the request has no valid token"})
        reply = json.dumps(self._answer(request))
        return reply if len(reply) < _MAX_MESSAGE else json.dumps({"error": "the answer is too large for Emacs"})

    def _answer(self, request: Json) -> Json:
        methods = {"scan": self._scan, "actuate": self._actuate, "block": self._block, "cancel": self._cancel}
        cancel = threading.Event()
        with self._change:
            self._runs.add(cancel)
        try:
            return {"result": methods[request["method"]](request, Settings(on_progress=self._tell, cancel=cancel))}
        except NoteError as error:
            return {"error": str(error)}
        except Cancelled:
            return {"error": "cancelled"}
        except Exception as error:  # Emacs would otherwise get an error that it cannot read.
            return {"error": f"the backend failed: {error!r}"}
        finally:
            with self._change:
                self._runs.remove(cancel)
                self._change.notify_all()

    def _scan(self, request: Json, settings: Settings) -> Json:
        return scan(*map(Path, request["paths"]), notes=request.get("notes")).to_json()

    def _actuate(self, request: Json, settings: Settings) -> Json:
        results = actuate(request["name"], notes=request["notes"], on_progress=self._tell, cancel=settings.cancel)
        return results.to_json() | {"summary": tally(results), "status": results.exit_status}

    def _block(self, request: Json, settings: Settings) -> str:
        document = parse(Text.of(request["text"]), Path(request["file"]))
        return inert("\n".join(verdict_lines(run_block(document, request["line"], settings))))

    def _cancel(self, request: Json | None = None, settings: Settings | None = None) -> bool:
        with self._change:
            for cancel in self._runs:
                cancel.set()
        return True

    def shut_down(self) -> None:
        """Return when no trial and no scratch folder is left."""
        self._cancel()
        with self._change:
            self._change.wait_for(lambda: not self._runs, timeout=30)

    def _tell(self, progress: Progress) -> None:
        if time.monotonic() - self._notified > _PROGRESS_INTERVAL:
            self._notified = time.monotonic()
            self.notify(progress._asdict())


class _Handler(ThreadingEPCHandler):  # type: ignore[misc]
    _writing = threading.Lock()

    def _send(self, *arguments: Any) -> None:
        with self._writing, contextlib.suppress(OSError, EPCClosed):  # Replies at once would corrupt the stream.
            super()._send(*arguments)


def serve() -> None:
    backend, server = Backend(), ThreadingEPCServer(("127.0.0.1", 0))
    server.RequestHandlerClass, server.daemon_threads = _Handler, True
    server.register_function(backend.request, "request")
    trusted: set[object] = set()

    def subscribe(token: object = None, port: object = None, *_: object) -> bool:
        """Send progress to the connection from this port, and to no stranger's."""
        if hmac.compare_digest(str(token).encode(errors="replace"), backend.token.encode()):
            trusted.update(client for client in server.clients if client.client_address[1] == port)
        return True

    def notify(progress: Json) -> None:
        for client in filter(trusted.__contains__, list(server.clients)):
            client.call("progress", [json.dumps(progress)], errback=lambda error: None)

    server.register_function(subscribe)
    backend.notify = notify
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], backend.token, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        while os.read(0, 4096):  # Emacs closes the pipe when it ends, even when it is killed.
            pass
    backend.shut_down()
    os._exit(0)
