"""Engines, pools and health."""

from litestar.datastructures import State

from swale.client.queues import QueueView
from swale.client.views import EngineView, Health, Page, paged
from swale.web.api.routing import PageNumber, PerPage, Swale, reads
from swale.web.health import health


@reads("/engines")
def list_engines(client: Swale, page: PageNumber = 1, per_page: PerPage = 50) -> Page[EngineView]:
    """The daemons, runs and backfills that are alive on the store."""
    return paged(client.engines() if client.has_store() else [], page, per_page)


@reads("/pools")
def list_pools(client: Swale, page: PageNumber = 1, per_page: PerPage = 50) -> Page[QueueView]:
    """The work in each pool."""
    return paged(client.queues.list() if client.has_store() else [], page, per_page)


@reads("/health")
def get_health(client: Swale, state: State) -> Health:
    """What `/healthz` judges, with the reason if it is unhealthy."""
    return health(client, state.daemon)


HANDLERS = [list_engines, list_pools, get_health]
