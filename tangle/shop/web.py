import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PLACE = "INSERT INTO orders VALUES (nullif(:'key', '')) ON CONFLICT DO NOTHING"


class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        key = self.headers.get("Idempotency-Key", "")
        failed = subprocess.run(["sh", "sql.sh", PLACE, f"--set=key={key}"]).returncode
        self.send_response(503 if failed else 201)
        self.send_header("Content-Length", "0")
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
