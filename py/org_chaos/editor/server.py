"""The backend for Emacs. One EPC method takes a JSON string and returns one; an error is a value too.

EPC has no authentication, so every request must carry the token that was printed to whoever started the server.
"""

import contextlib
import hmac
import json
import os
import secrets
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from epc.handler import EPCClosed, ThreadingEPCHandler
from epc.server import ThreadingEPCServer

from org_chaos.core.errors import Cancelled
from org_chaos.editor import blocks, completion, diagnostics, finding, fractures, projects, reviews
from org_chaos.editor.request import Fields, Reply, Request, Unsaved
from org_chaos.editor.runs import Runs
from org_chaos.errors import NoteError, Remedy
from org_chaos.org.parse import USER_KEYWORDS
from org_chaos.pipeline.consent import ConsentNeeded
from org_chaos.pipeline.settings import Progress, Settings
from org_chaos.report.quoting import printable

if TYPE_CHECKING:
    from org_chaos.editor.drafts import Drafts

_PROGRESS_INTERVAL = 0.2
_CLEAN_UP_SECONDS = 30
_MAX_MESSAGE = 2**23  # EPC hangs on a message over 16 MiB, and quoting can double ours.
_REMEDIES = {
    Remedy.FORCE: "use C-u M-x chaos-actuate",
    Remedy.OVERWRITE: "overwrite it with C-u M-x chaos-actuate",
    Remedy.CORRECT_NOTES: "correct org-chaos-notes or ORG_CHAOS_NOTES",
}


class Backend:
    def __init__(self) -> None:
        self.token = secrets.token_hex(16)
        self.notify: Callable[[Reply], None] = lambda progress: None
        self._cancels: defaultdict[object, threading.Event] = defaultdict(threading.Event)  # By the request's id.
        self._busy, self._ending = 0, False
        self._change = threading.Condition()
        runs = Runs()
        self._methods: dict[str, Callable[[Request], object]] = {
            "names": finding.names,
            "overview": projects.overview,
            "ready": projects.ready_at,
            "news": projects.news,
            "actuate": runs.actuate,
            "publish": runs.publish,
            "draft": lambda request: self._drafts.draft(request),
            "draft-vet": lambda request: self._drafts.vet(request),
            "draft-accept": lambda request: self._drafts.accept(request),
            "block": blocks.run,
            "mistakes": blocks.mistakes,
            "diagnostics": diagnostics.in_file,
            "complete": completion.complete,
            "replay": fractures.replay,
            "keep": fractures.keep,
            "review": reviews.review,
            "prompt": reviews.prompt,
            "project-prompt": reviews.project_prompt,
            "cancel": self._cancel,
        }

    @cached_property
    def _drafts(self) -> "Drafts":
        from org_chaos.editor.drafts import Drafts

        return Drafts()

    def is_token(self, offered: object) -> bool:
        return hmac.compare_digest(str(offered).encode(errors="replace"), self.token.encode())

    def request(self, text: object = None, *_: object) -> str:
        """Carry out one request."""
        try:
            request = json.loads(str(text))
            if not self.is_token(request["token"]):
                raise KeyError
        except (ValueError, KeyError, TypeError, RecursionError):
            return json.dumps({"error": "the request has no valid token"})
        reply = json.dumps(self._answer(request))
        return reply if len(reply) < _MAX_MESSAGE else json.dumps({"error": "the answer is too large for Emacs"})

    def _answer(self, fields: Fields) -> Reply:
        """One of `result`, `error`, `cancelled`, `consent` and `unsaved`. After a question, it may come again."""
        name = str(fields.get("id"))
        with self._change:
            if self._ending:
                return {"cancelled": True}
            cancel = self._cancels[name]
            self._busy += 1
        try:
            settings = Settings(fields.get("jobs"), 0, bool(fields.get("unconfined")), self._teller(fields), cancel)
            request = Request(fields, replace(settings, changed=bool(fields.get("changed"))))
            USER_KEYWORDS.set(tuple(fields.get("keywords") or ()))
            return {"result": self._methods[fields["method"]](request)}
        except ConsentNeeded as question:
            return {"consent": {"text": question.text, "digests": question.digests, "file": str(request.file)}}
        except Unsaved as question:
            return {"unsaved": question.args[0]}
        except Cancelled:
            return {"cancelled": True}
        except NoteError as error:
            return {"cancelled": True} if cancel.is_set() else {"error": _for_emacs(error)}
        except Exception as error:  # Emacs would otherwise get an error that it cannot read.
            return {"error": f"the backend failed: {error!r}"}
        finally:
            with self._change:
                self._cancels.pop(name, None)
                self._busy -= 1
                self._change.notify_all()

    def _cancel(self, request: Request) -> None:
        """Each request has a thread, so this one may have overtaken those that it names."""
        with self._change:
            for name in request.fields["ids"]:
                self._cancels[str(name)].set()

    def shut_down(self) -> None:
        """Cancel all requests, and wait until their trials and scratch folders are gone."""
        with self._change:
            self._ending = True
            for cancel in self._cancels.values():
                cancel.set()
            self._change.wait_for(lambda: not self._busy, timeout=_CLEAN_UP_SECONDS)

    def _teller(self, fields: Fields) -> Callable[[Progress], None]:
        told, doing = 0.0, ""

        def tell(progress: Progress) -> None:
            nonlocal told, doing
            if progress.found:
                self.notify({"id": fields.get("id"), "found": printable(progress.found.title)})
            elif progress.doing != doing or time.monotonic() - told > _PROGRESS_INTERVAL:
                told, doing = time.monotonic(), progress.doing
                self.notify({"id": fields.get("id"), "text": _brief(progress), "doing": doing})

        return tell


def _brief(progress: Progress) -> str:
    """For the mode line."""
    (criterion, criteria), (done, trials) = progress.criteria, progress.trials
    if not criteria:
        return progress.doing
    words = (f"{criterion + 1}/{criteria}" * (criteria > 1), progress.fault)
    return " ".join(filter(None, [*words, f"{done}/{trials}" * bool(trials)]))


def _for_emacs(error: NoteError) -> str:
    return "\n".join(problem.located(problem.text(_REMEDIES.__getitem__)) for problem in error.problems)


class _Handler(ThreadingEPCHandler):  # type: ignore[misc]
    _writing = threading.Lock()

    def _send(self, *arguments: object) -> None:
        with self._writing, contextlib.suppress(OSError, EPCClosed):  # Replies at once would corrupt the stream.
            super()._send(*arguments)


def serve() -> None:
    backend, server = Backend(), ThreadingEPCServer(("127.0.0.1", 0))
    server.RequestHandlerClass, server.daemon_threads = _Handler, True
    server.register_function(backend.request, "request")
    trusted: set[object] = set()

    def subscribe(token: object = None, port: object = None, *_: object) -> bool:
        """Send progress to the connection from this port, and to no stranger's."""
        if backend.is_token(token):
            trusted.update(client for client in server.clients if client.client_address[1] == port)
        return True

    def notify(progress: Reply) -> None:
        for client in filter(trusted.__contains__, list(server.clients)):
            client.call("progress", [json.dumps(progress)], errback=lambda error: None)

    server.register_function(subscribe)
    backend.notify = notify
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], backend.token, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        while os.read(0, 4096):  # Emacs closes the pipe when it ends, even when it is killed.
            pass
        for number in (signal.SIGHUP, signal.SIGTERM):  # One may follow, and must not cut the clean-up short.
            signal.signal(number, signal.SIG_IGN)
    backend.shut_down()
    os._exit(0)
