"""A server on loopback that the cluster calls, as it does a webhook or an extender."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Callee(ThreadingHTTPServer):
    """Keeps the name and the body of each call. A subclass's `answer` gives a body, or else a code and a body."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.calls = []

    def handle_error(self, *_):
        """Some cases have the caller give up on a call."""

    @contextmanager
    def serving(self):
        with self:
            threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        name = self.path.split("?")[0].strip("/").replace("/", "_")
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((name, sent))
        answer = self.server.answer(name, sent)
        code, body = answer if isinstance(answer, tuple) else (200, answer)
        text = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)
