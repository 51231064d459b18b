"""The application: the routes, behind the gate."""

from litestar import Litestar, Router
from litestar.config.compression import CompressionConfig
from litestar.datastructures import CacheControlHeader, State
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.static_files import create_static_files_router
from litestar.types import ASGIApp

import swale
from swale.client.client import Client
from swale.limits import MIB
from swale.web import monitoring
from swale.web.api import assets, backfills, graphs, logs, runs, schedules, system
from swale.web.api.routing import PREFIX, MaskedResponse
from swale.web.failures import answer_failure
from swale.web.gate import Gate
from swale.web.health import DaemonHealth
from swale.web.pages import assets as asset_pages
from swale.web.pages import backfills as backfill_pages
from swale.web.pages import graph, overview, run
from swale.web.pages import schedules as schedule_pages
from swale.web.rendering import STATIC, STATIC_URL


def create_app(client: Client, token: str, daemon: DaemonHealth = None) -> ASGIApp:
    """The pages and the API of a client's store, for those who have the token."""
    calls = (graphs, runs, logs, assets, backfills, schedules, system)
    pages = (overview, graph, run, asset_pages, backfill_pages, schedule_pages, monitoring)
    api = [
        Router(PREFIX, route_handlers=module.HANDLERS, tags=[module.__name__.rpartition(".")[2]])
        for module in calls
    ]
    # The folder's URL holds a digest of its files, so a browser may keep them for good.
    forever = CacheControlHeader(private=True, max_age=365 * 86400, immutable=True)
    app = Litestar(
        [
            Router("/", route_handlers=api, response_class=MaskedResponse),
            Router(
                "/",
                route_handlers=[each for page in pages for each in page.HANDLERS],
                include_in_schema=False,
            ),
            create_static_files_router(STATIC_URL, [STATIC], cache_control=forever),
        ],
        dependencies={"client": Provide(lambda: client, sync_to_thread=False)},
        state=State({"client": client, "daemon": daemon}),
        exception_handlers={Exception: answer_failure},
        compression_config=CompressionConfig("gzip", minimum_size=8192, gzip_compress_level=1),
        request_max_body_size=MIB,
        logging_config=None,
        openapi_config=_openapi(),
    )
    return Gate(app, token)


def _openapi() -> OpenAPIConfig:
    """The document alone: Litestar's pages for it load their scripts from elsewhere."""
    return OpenAPIConfig(
        title="swale",
        version=swale.__version__,
        description="Reads and steers one store. It cannot publish a definition or run a file.",
        # Its router serves the document at its root, and answers for every other name below it.
        path=f"{PREFIX}/openapi.json",
        render_plugins=[JsonRenderPlugin(media_type="application/json")],  # type: ignore[arg-type]
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
