"""`swale queues`."""

from typing import TYPE_CHECKING

import click

from swale.cli.options import at_least, client_option, completion, json_option
from swale.cli.streams import out, print_json
from swale.cli.text import indented, table, utc

if TYPE_CHECKING:
    from swale.client.client import Client

_names = completion(lambda client, _: (queue.name for queue in client.queues.list()))


@click.command()
@click.argument("queue", required=False, shell_complete=_names)
@click.option("--limit", type=at_least(0), default=20, metavar="N", help="List a queue's oldest N dead jobs.")
@json_option
@client_option
def queues(client: Client, queue: str | None, limit: int, as_json: bool) -> None:
    """Show the work in each pool, or one pool's dead jobs."""
    if queue is None:
        _counts(client, as_json)
    else:
        _dead(client, queue, limit, as_json)


def _counts(client: Client, as_json: bool) -> None:
    found = client.queues.list()
    if as_json:
        print_json({"queues": found})
        return
    rows = [(q.name, q.pending, q.scheduled, q.claimed, q.done, q.dead, q.size) for q in found]
    out.lines(table("QUEUE PENDING SCHEDULED CLAIMED DONE DEAD SIZE", rows, colour=False, optional=["SIZE"]))


def _dead(client: Client, queue: str, limit: int, as_json: bool) -> None:
    jobs = client.queues.dead(queue, limit=limit)
    if as_json:
        print_json({"queue": queue, "dead": jobs})
        return
    rows = [(job.id, job.run_id, f"{job.attempts}/{job.allowed}", utc(job.enqueued)) for job in jobs]
    errors = (f"{job.id}: {indented(job.error, 2)}" for job in jobs)
    out.lines([*table("JOB RUN ATTEMPTS ENQUEUED", rows, colour=False), *errors])
