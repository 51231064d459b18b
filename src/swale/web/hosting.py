"""Running the application under uvicorn."""

import gc
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn

from swale.client.client import Client
from swale.web.app import create_app
from swale.web.health import DaemonHealth
from swale.web.pacing import Paced
from swale.web.rendering import compile_templates

_SIGNALS = signal.SIGINT, signal.SIGTERM


class Host:
    """One server, which holds back while `busy` says that an engine beside it is.

    It keeps no access log, since a link that signs in holds the token.
    """

    def __init__(
        self, client: Client, token: str, daemon: DaemonHealth, busy: Callable[[], bool] | None = None
    ) -> None:
        compile_templates()
        app = create_app(client, token, daemon)
        config = uvicorn.Config(
            app if busy is None else Paced(app, busy),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        """Serve until `stop` or, in the main thread, a signal. `ready` is called once signals are handled."""
        # uvicorn raises a signal again after it has shut down, which must not end the process.
        handled = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, lambda *_: self.stop()) for number in handled}
        # A large run's page makes many short-lived objects. Each collection would walk Litestar's too.
        gc.freeze()
        try:
            ready()
            self._server.run([listener])
        finally:
            gc.unfreeze()
            for number, handler in before.items():
                signal.signal(number, handler)

    def stop(self) -> None:
        """Finish the requests in hand and return from `run`. Any thread may call this."""
        self._server.should_exit = True
