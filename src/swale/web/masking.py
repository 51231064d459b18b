"""Hiding what was not masked when it was stored: the passwords in definitions and in a run's params."""

import os
from typing import Any

import msgspec

from swale.client.views import Page, View, paged
from swale.definition.graph import Graph
from swale.operators.masking import MASK, Masker, secret_values

URLS = Masker()
"""Hides the password of any URL. Everything that the server sends passes through it."""

_CREDENTIAL_HEADERS = "authorization", "proxy-authorization", "cookie"
_HIDDEN = MASK.decode()


class DefinitionView(View, frozen=True):
    """A stored definition, unrendered. Keys at their defaults are left out, and durations are seconds."""

    graph: dict[str, Any]
    nodes: Page[dict[str, Any]]


def definition_view(graph: Graph, page: int, per_page: int) -> DefinitionView:
    """The graph's keys and a page of its nodes, as they may be shown."""
    masker = Masker.of(os.environ, graph.secrets)
    settings = msgspec.to_builtins(msgspec.structs.replace(graph, nodes=()))
    del settings["nodes"]
    if graph.notify:
        # Any part of an Apprise URL can be its secret.
        settings["notify"] = [_scheme_only(url) for url in graph.notify]
    nodes = paged(list(graph.nodes), page, per_page)
    shown = [_masked(msgspec.to_builtins(node), masker) for node in nodes.items]
    return DefinitionView(_masked(settings, masker), Page(shown, nodes.total, nodes.page, nodes.per_page))


def node_view(graph: Graph, name: str) -> dict[str, Any]:
    """One node's keys, as they may be shown."""
    shown: dict[str, Any] = _masked(
        msgspec.to_builtins(graph.by_name[name]), Masker.of(os.environ, graph.secrets)
    )
    return shown


def params_view(graph: Graph, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """The graph's params, or else those that a run or a schedule was given, as they may be shown."""
    params = graph.params if given is None else given
    shown: dict[str, Any] = _masked(params, Masker.of(os.environ, graph.secrets))
    return shown


def masked_json(data: bytes) -> bytes:
    """An answer of the API, as it may be shown. Runs and schedules lie at many depths in those."""
    if b'"params":{"' in data:
        data = msgspec.json.encode(_with_params_masked(msgspec.json.decode(data), Masker.of(os.environ, ())))
    return URLS.json(data) or data


def _with_params_masked(value: Any, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {
            key: (_masked if key == "params" else _with_params_masked)(part, masker)
            for key, part in value.items()
        }
    return [_with_params_masked(part, masker) for part in value] if isinstance(value, list) else value


def _scheme_only(url: str) -> str:
    scheme, separator, _ = url.partition("://")
    return f"{scheme}://{_HIDDEN}" if separator else url


def _masked(value: Any, masker: Masker) -> Any:
    """A definition's nesting was checked, so the recursion is bounded."""
    if isinstance(value, dict):
        return {
            key: _HIDDEN if _is_secret(key, part) else _masked(part, masker) for key, part in value.items()
        }
    if isinstance(value, list | tuple):
        return [_masked(part, masker) for part in value]
    return masker.text(value) if isinstance(value, str) else value


def _is_secret(key: str, value: object) -> bool:
    """Whether a secret was written out under a telling name. A reference to one is no secret."""
    if not isinstance(value, str) or "{{" in value:
        return False
    return key.lower() in _CREDENTIAL_HEADERS or value in secret_values({key.replace("-", "_"): value}, ())
