"""What monitors ask for: `/healthz` and Prometheus's `/metrics`."""

from collections.abc import Iterator
from contextlib import suppress

from litestar import Response, get, route
from litestar.datastructures import State

from swale.client.metrics import Metric
from swale.errors import StoreError
from swale.web.api.routing import Swale
from swale.web.health import health

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@route("/healthz", http_method=["GET", "HEAD"], sync_to_thread=True)
def healthz(client: Swale, state: State) -> Response[dict[str, str]]:
    """It needs no token, so it does not say what is wrong."""
    found = health(client, state.daemon)
    if not found.healthy:
        return Response({"status": "unhealthy"}, status_code=503)
    return Response({"status": "standby" if found.standby else "ok"})


@get("/metrics", sync_to_thread=True, media_type="text/plain; version=0.0.4")
def metrics(client: Swale, state: State) -> str:
    """Prometheus's text format."""
    healthy = health(client, state.daemon).healthy
    found = [Metric("swale_healthy", "1 if /healthz answers 200.", (), {(): healthy})]
    # While the store is away, that one figure is all there is to say.
    with suppress(StoreError):
        found += client.metrics() if client.has_store() else []
    return "".join(line for metric in found for line in _lines(metric))


def _lines(metric: Metric) -> Iterator[str]:
    yield f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.kind}\n"
    for values, sample in metric.samples.items():
        pairs = zip(metric.labels, values, strict=True)
        labels = ",".join(f'{label}="{value.translate(_ESCAPES)}"' for label, value in pairs)
        yield f"{metric.name}{f'{{{labels}}}' if labels else ''} {sample:.15g}\n"


HANDLERS = [healthz, metrics]
