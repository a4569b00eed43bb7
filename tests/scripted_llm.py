"""A language model that says what a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    """Speaks OpenAI's chat protocol. A turn of the script is a text, a function of the prompt, or how to fail."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        turn = self.server.script.pop(0)
        turn = turn(request["messages"][-1]["content"]) if callable(turn) else turn
        turn = {"text": turn} if isinstance(turn, str) else turn
        if turn.get("hangs"):
            self.server.is_over.wait(120)
        text = turn.get("text", "")
        pieces = [{"delta": {"content": piece}} for piece in (text[:9], text[9:])]
        pieces.append({"delta": {}, "finish_reason": turn.get("ends", "stop")})
        events = [json.dumps({"id": "1", "choices": [{"index": 0} | piece]}) for piece in pieces]
        body = "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")).encode()
        self.send_response(turn.get("status", 200))
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    """A loopback server that `llm` knows as the model "scripted"."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.requests, server.is_over = [], [], threading.Event()
    server.handle_error = lambda *client: None  # One that has timed out is gone.
    home, base = tmp_path_factory.mktemp("llm"), f"http://127.0.0.1:{server.server_port}/v1"
    model = {"model_id": "scripted", "model_name": "scripted", "api_base": base, "supports_schema": True}
    (home / "extra-openai-models.yaml").write_text(json.dumps([model]))
    monkeypatch.setenv("LLM_USER_PATH", str(home))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.is_over.set()
    server.shutdown()
    server.server_close()
