"""A local HTTP server that answers from a script and records what it is asked."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    """What the server received. `path` is as it was sent, with its query."""

    method: str
    path: str
    headers: Message
    body: bytes
    client_port: int


@dataclass
class Reply:
    """What to answer. A body that is neither bytes nor text is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    stall: bool = False
    """Send the headers, and no body until the server closes."""


class HttpServer:
    """Gives its replies in order, and the last one for ever. A reply may be a function of the request."""

    def __init__(self, *replies):
        self.requests = []
        self.replies = list(replies) or [Reply()]
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()

    def answer(self, request):
        """Record a request, and choose its reply."""
        with self._lock:
            self.requests.append(request)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request) if callable(reply) else reply

    def close(self):
        """Stop listening."""
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def _serve(self):
        script = self.server.script
        received = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = script.answer(
            Request(self.command, self.path, self.headers, received, self.client_address[1])
        )
        body = reply.body if isinstance(reply.body, bytes | str) else json.dumps(reply.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(body)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if reply.stall:
            script.closing.wait()
        if self.command != "HEAD":
            self.wfile.write(body)
