"""Asking a language model, through `llm`. It gets text and gives text: no tools, and nothing is logged."""

import threading
import time
from concurrent.futures import Future, wait
from itertools import takewhile
from typing import Any

from org_chaos.core.errors import Cancelled
from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.report.quoting import printable
from org_chaos.review.errors import NoReview
from org_chaos.review.schema import Schema
from org_chaos.words import clip

_POLL = 0.05
_REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "done_reason", "status")
_UNFINISHED = ("length", "max_tokens", "incomplete", "content_filter", "safety")


class Speaker:
    def __init__(self, name: str, options: dict[str, str], timeout: float, cancel: threading.Event) -> None:
        try:
            import llm  # Optional.
        except ImportError:
            raise NoteError(Problem("a language model needs llm; run: pip install 'org-chaos[review]'")) from None
        try:
            self._model = llm.get_model(name)
            self._model.Options(**options)
        except llm.UnknownModelError:
            hint = suggest(name, llm.get_model_aliases(), "`llm models` lists those that it has")
            raise NoteError(Problem(f'llm has no model named "{name}"; {hint}')) from None
        except ValueError as error:
            raise NoteError(Problem(f"an option does not suit {name}: {clip(str(error), 200)}")) from None
        self._name, self._options, self._timeout, self._cancel = name, options, timeout, cancel

    def ask(self, prompt: str, schema: Schema) -> str:
        """Raises `NoReview` unless the model finishes its reply in time."""
        reply: Future[str] = Future()
        deadline = time.monotonic() + self._timeout

        def work() -> None:
            try:
                reply.set_result(self._reply(prompt, schema, deadline))
            except Exception as error:  # Each plugin has errors of its own.
                reply.set_exception(error)

        # `llm` has no timeout and no way to cancel, so the thread may be left behind until the next piece comes.
        threading.Thread(target=work, daemon=True).start()
        while not wait([reply], _POLL).done and not self._is_given_up(deadline):
            pass
        if self._cancel.is_set():
            raise Cancelled
        if not reply.done():
            raise self._timed_out()
        if not (error := reply.exception()):
            return reply.result()
        raise error if isinstance(error, NoReview) else self._failure(f"failed ({clip(printable(str(error)), 300)})")

    def _reply(self, prompt: str, schema: Schema, deadline: float) -> str:
        options: dict[str, Any] = {**self._options, "schema": schema if self._model.supports_schema else None}
        # Streamed where it can be, or the client of a slow model would give up by itself and start over.
        response = self._model.prompt(prompt, stream=self._model.can_stream, **options)
        text = "".join(takewhile(lambda piece: not self._is_given_up(deadline), response))
        if self._is_given_up(deadline):
            raise self._timed_out()
        if reason := _unfinished(response.json()):
            raise self._failure(f"was cut off ({reason})")
        return text

    def _is_given_up(self, deadline: float) -> bool:
        return self._cancel.is_set() or time.monotonic() > deadline

    def _timed_out(self) -> NoReview:
        return self._failure(f"timed out after {self._timeout:g} s")

    def _failure(self, what: str) -> NoReview:
        return NoReview.because(f"the language model {self._name} {what}")


def _unfinished(record: object) -> str | None:
    """Each provider says in a place of its own why a reply ended."""
    if isinstance(record, dict):
        reasons = (str(record.get(key)).lower() for key in _REASON_KEYS)
        return next((reason for reason in reasons if reason in _UNFINISHED), None) or _unfinished([*record.values()])
    return next(filter(None, map(_unfinished, record)), None) if isinstance(record, list) else None
