"""`swale daemon`."""

import gc
import os
import re
import signal
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import click

from swale.cli.commands.ui import host_option, port_option
from swale.cli.options import at_least, location_option, parsed_by
from swale.errors import UserError
from swale.periods.durations import parse_duration

_POOL = r"([a-z0-9_]+)=0*([1-9][0-9]{0,8})(?:@([a-z]+://\S+))?"


class _Pool(NamedTuple):
    name: str
    size: int
    cluster: str | None


def _pool(text: str) -> _Pool:
    if (found := re.fullmatch(_POOL, text)) is None:
        cluster = " or `gpu=8@tcp://scheduler:8786`" if "@" in text else ""
        raise UserError(f"`{text}` is not `name=steps`, such as `warehouse=2`{cluster}")
    return _Pool(found[1], int(found[2]), found[3])


def _seconds(text: str) -> float:
    return parse_duration(f"{text}s" if text.isdecimal() else text)


def _retention(text: str) -> float | None:
    return None if text == "forever" else parse_duration(text)


@click.command()
@click.option("--concurrency", type=at_least(1), default=4, metavar="N", help="Slots of the `default` pool.")
@click.option(
    "--pool",
    "pools",
    type=parsed_by(_pool),
    multiple=True,
    metavar="NAME=N[@URL]",
    help="Serve a named pool of N slots; with @tcp://host:port, on that Dask cluster. Repeatable.",
)
@click.option(
    "--sync-interval",
    type=parsed_by(_seconds),
    default="30",
    metavar="DURATION",
    help="How often it reads the published graphs again unprompted. A bare number is seconds.",
)
@click.option(
    "--retention",
    type=parsed_by(_retention),
    default="90d",
    metavar="DURATION|forever",
    help="How long settled runs and their logs are kept.",
)
@click.option(
    "--grace",
    type=parsed_by(_seconds),
    default="20s",
    metavar="DURATION",
    help="How long running attempts get to finish after a signal.",
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="Of the log on stderr."
)
@click.option("--ui", is_flag=True, help="Also serve the web page, the HTTP API and the metrics.")
@host_option
@port_option
@location_option
def daemon(
    store: str | None, pools: tuple[_Pool, ...], log_format: str, ui: bool, host: str, port: int, **more: Any
) -> None:
    """Run the published graphs until a signal comes.

    It fires schedules, applies requests and runs detached backfills. SWALE_LOG filters its log.
    """
    source = click.get_current_context().get_parameter_source
    if not ui and click.core.ParameterSource.COMMANDLINE in (source("host"), source("port")):
        raise click.UsageError("--host and --port are for --ui")
    # A signal that comes before the engine has its own handlers ends the daemon as cleanly as one after.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _serve(store, {pool.name: pool for pool in pools}, log_format, (host, port) if ui else None, more)


def _serve(
    store: str | None,
    pools: dict[str, _Pool],
    log_format: str,
    address: tuple[str, int] | None,
    settings: dict[str, Any],
) -> None:
    import logging

    from swale.cli.daemon_log import DaemonLog, set_levels
    from swale.client.client import Client
    from swale.daemon import Daemon

    if address is not None:
        from swale.web.server import background
    if clusters := {name: pool.cluster for name, pool in pools.items() if pool.cluster}:
        settings["clusters"] = clusters
    sizes = {name: pool.size for name, pool in pools.items()}
    log = logging.getLogger("swale")
    with ExitStack() as stack:
        listener = stack.enter_context(DaemonLog(as_json=log_format == "json").listening())
        set_levels(os.environ.get("SWALE_LOG", ""))
        server = Daemon(store, pools=sizes, listener=listener, **settings)
        if address is not None:
            host, port = address
            client = stack.enter_context(Client(server.store))
            stack.enter_context(background(client, host=host, port=port, health=lambda: server.health))
        # It lives long, so what finished runs leave behind must be collected soon; the modules need not be.
        gc.freeze()
        gc.set_threshold(5_000)
        served = ", ".join(
            f"{name}={n}" for name, n in ({"default": settings["concurrency"]} | sizes).items()
        )
        log.info("started on %s as process %d, with pools %s", server.store.url, os.getpid(), served)
        server.run()
        log.info("stopped")
