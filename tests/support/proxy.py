"""A loopback TCP proxy that adds latency, counts requests, and loses traffic on demand."""

import re
import socket
import threading
import time
from contextlib import suppress

from support.services import HOST

_REQUEST_LINE = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP/1\.1\r\n")


class Proxy:
    """A context manager that forwards `port` to a server's port.

    A round trip begins when a client speaks after the server has, and is held up by `latency` seconds.
    `round_trips` counts them, and `requests` has the method and target of each that is HTTP.
    """

    def __init__(self, server_port, *, latency=0.0):
        self.latency = latency
        self.round_trips = 0
        self.requests = []
        self.forward = lambda data: data
        """Gives what the server gets for what a client sent."""
        self.answer = lambda request, data: data
        """Gives what a client gets for what the server sent; None hangs up on the client."""
        self._server_port = server_port
        self._listener = socket.create_server((HOST, 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._sockets = set()
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *error):
        self._closed = True
        socket.create_connection((HOST, self.port)).close()
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def rerouted(self, url):
        """A URL of the server, by way of this proxy."""
        return url.replace(f":{self._server_port}/", f":{self.port}/")

    def cut(self):
        """Hang up on every connection."""
        for each in list(self._sockets):
            _hang_up(each)

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closed:
                client.close()
                return
            threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection((HOST, self._server_port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.add(client)
            turn = {"answered": True, "request": b""}
            answering = threading.Thread(target=self._downstream, args=[server, client, turn], daemon=True)
            answering.start()
            with suppress(OSError):
                self._upstream(client, server, turn)
            _hang_up(server)
            answering.join()
            self._sockets.remove(client)

    def _upstream(self, client, server, turn):
        while data := client.recv(1 << 18):
            if turn["answered"]:
                turn.update(answered=False, request=data)
                with self._lock:
                    self.round_trips += 1
                if line := _REQUEST_LINE.match(data):
                    self.requests.append((line[1].decode(), line[2].decode()))
                if self.latency:
                    time.sleep(self.latency)
            server.sendall(self.forward(data))

    def _downstream(self, server, client, turn):
        with suppress(OSError):
            while (data := server.recv(1 << 18)) and (data := self.answer(turn["request"], data)) is not None:
                turn["answered"] = True
                client.sendall(data)
        _hang_up(client)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
