"""Serving the pages and the API: in this process, or beside a daemon."""

import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from swale.client.client import Client
from swale.client.views import Health
from swale.errors import MissingExtra, UserError
from swale.web.sidecar import Sidecar

# They are looked for and not imported, so that a daemon does not carry them in its own memory.
if not all(map(find_spec, ("jinja2", "litestar", "uvicorn"))):
    raise MissingExtra("the web interface", "web")

HOST = "127.0.0.1"
PORT = 8750


def serve(client: Client, *, host: str = HOST, port: int = PORT) -> None:
    """Print the link, and serve the client's store until SIGINT or SIGTERM. Port 0 is any free one."""
    with _listen(host, port) as listener:
        # A place that holds something else is refused now, and not on every page.
        client.has_store()
        from swale.web.hosting import Host

        token, announcement = _access(listener, host)
        Host(client, token, None).run(listener, lambda: print(announcement, flush=True))


@contextmanager
def background(
    client: Client, *, host: str = HOST, port: int = PORT, health: Callable[[], Health]
) -> Iterator[None]:
    """Print the link, and serve from a child process, which cannot take this one's interpreter lock."""
    with _listen(host, port) as listener:
        token, announcement = _access(listener, host)
        with Sidecar(listener, client.connection.location, token, health):
            print(announcement, flush=True)
            yield


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UserError(f"{port} is not a port: give --port a number up to 65535")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise UserError(
            f"cannot listen on {host} port {port}: {why}; choose another --port or --host"
        ) from None


def _access(listener: socket.socket, host: str) -> tuple[str, str]:
    """The token, and the line that tells the user where to go."""
    name = {"": HOST, "0.0.0.0": HOST, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{name}:{listener.getsockname()[1]}/"
    if token := os.environ.get("SWALE_TOKEN", "").strip():
        return token, f"swale is at {url} (sign in with the value of SWALE_TOKEN)"
    token = secrets.token_urlsafe(24)
    return token, f"swale is at {url}?token={token}"
