"""Trying a graph's `notify` URLs."""

import os

from swale.client.connection import Connection
from swale.client.definitions import Definition, is_file, load
from swale.client.views import View
from swale.engine.alerts import wording
from swale.engine.alerts.targets import deliver, describe
from swale.errors import Refused


class Delivery(View, frozen=True):
    """What became of an alert at one URL. Both fields are masked."""

    target: str
    error: str | None


def notify_test(connection: Connection, target: Definition) -> list[Delivery]:
    """Send one alert to each URL, with this process's variables. Nothing is stored or tried again."""
    if is_file(target):
        graph = load(connection, target)[0]
    else:
        record = connection.graph(str(target))
        graph = connection.blueprints[(record.published or record.latest).definition].graph
    if not graph.notify:
        raise Refused(
            f"graph `{graph.name}` has no `notify`: add one to its definition, "
            'such as notify = ["{{ env.ALERT_URL }}"]'
        )
    errors = dict(deliver([(url, wording.trial(graph.name)) for url in graph.notify], os.environ))
    return [
        Delivery(describe(url, index, os.environ), errors[index]) for index, url in enumerate(graph.notify)
    ]
