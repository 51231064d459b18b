"""An event loop of the engine's own, for a caller that waits, and the signals that stop it."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable

import uvloop


def run_until_stopped(serve: Callable[[], Awaitable[None]], stop: Callable[[], None]) -> None:
    """Serve on a new loop: in a thread, if this one has a loop, as a notebook's does.

    In the main thread, SIGINT, SIGTERM and SIGHUP call `stop`.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        inside_loop = False
    else:
        inside_loop = True
    main = _with_signals(serve, stop)
    if not inside_loop:
        uvloop.run(main)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(uvloop.run, main)
        try:
            finished.result()
        except KeyboardInterrupt:
            stop()
            finished.result()


async def _with_signals(serve: Callable[[], Awaitable[None]], stop: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    signals = []
    if threading.current_thread() is threading.main_thread():
        # Under nohup, SIGHUP is ignored and stays so.
        hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL else []
        signals = [signal.SIGINT, signal.SIGTERM, *hangup]
    before = {number: signal.getsignal(number) for number in signals}
    for number in signals:
        loop.add_signal_handler(number, stop)
    try:
        await serve()
    finally:
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)
