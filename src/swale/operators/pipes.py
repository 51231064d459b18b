"""The engine's ends of a child's pipes, read and written without blocking the loop."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence

_CHUNK = 64 * 1024
_PIPE_CHUNKS = 16  # A pipe holds at most 1 MiB, unless root raised the limit.


def open_pipes(*to_child: bool) -> tuple[list[int], list[int]]:
    """This process's ends and the child's, of a pipe in each of these directions. Raises OSError."""
    ours: list[int] = []
    theirs: list[int] = []
    try:
        for outward in to_child:
            reading, writing = os.pipe()
            ours.append(writing if outward else reading)
            theirs.append(reading if outward else writing)
    except OSError:
        close_all(ours + theirs)
        raise
    return ours, theirs


def close_all(descriptors: Iterable[int]) -> None:
    """Close each."""
    for descriptor in descriptors:
        os.close(descriptor)


class Drain:
    """Hands what arrives on a pipe to `receive`, and closes the pipe at its end.

    While `congested()` holds, reading pauses, and so in time does the writer.
    """

    __slots__ = ("_congested", "_descriptor", "_ended", "_loop", "_pause", "_receive")

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        descriptor: int,
        receive: Callable[[bytes], None],
        congested: Callable[[], bool],
        ended: Callable[[], None],
    ) -> None:
        self._loop = loop
        self._descriptor = descriptor
        self._receive = receive
        self._congested = congested
        self._ended = ended
        self._pause: asyncio.TimerHandle | None = None
        os.set_blocking(descriptor, False)
        loop.add_reader(descriptor, self._readable)

    def flush(self) -> None:
        """Hand over what the pipe holds now, congested or not."""
        for _ in range(_PIPE_CHUNKS):
            if self._descriptor < 0 or not self._read():
                break

    def close(self) -> None:
        """Hand over what the pipe holds, and end although a process may still have it open."""
        self.flush()
        if self._descriptor >= 0:
            self._end()

    def _read(self) -> bool:
        try:
            data = os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._receive(data)
        else:
            self._end()
        return bool(data)

    def _readable(self) -> None:
        if self._read() and self._descriptor >= 0 and self._congested():
            self._loop.remove_reader(self._descriptor)
            self._resume()

    def _resume(self) -> None:
        if self._congested():
            self._pause = self._loop.call_later(0.005, self._resume)
        else:
            self._pause = None
            self._loop.add_reader(self._descriptor, self._readable)

    def _end(self) -> None:
        if self._pause is not None:
            self._pause.cancel()
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)
        self._descriptor = -1
        self._ended()


class Feed:
    """Writes bytes to a pipe as fast as the child takes them, and closes it. The child need not read."""

    __slots__ = ("_descriptor", "_loop", "_rest", "_waiting")

    def __init__(self, loop: asyncio.AbstractEventLoop, descriptor: int, pieces: Sequence[bytes]) -> None:
        self._loop = loop
        self._descriptor = descriptor
        self._rest = [memoryview(piece) for piece in reversed(pieces)]
        self._waiting = False
        os.set_blocking(descriptor, False)
        self._write()
        if self._descriptor >= 0:
            self._waiting = True
            loop.add_writer(descriptor, self._write)

    def close(self) -> None:
        """Give up on what is not written yet."""
        if self._descriptor >= 0:
            if self._waiting:
                self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1
            self._rest = []

    def _write(self) -> None:
        rest = self._rest
        try:
            while rest:
                rest[-1] = rest[-1][os.write(self._descriptor, rest[-1]) :]
                if rest[-1]:
                    return
                rest.pop()
        except BlockingIOError:
            return
        except BrokenPipeError:
            pass
        self.close()
