"""Definitions, params and the API's answers, as the server may show them."""

import os
from typing import Any

import msgspec

from swale.client.masking import HIDDEN, masked, masked_params, with_params_masked
from swale.client.views import Page, View, paged
from swale.definition.graph import Graph
from swale.operators.masking import Masker

URLS = Masker()
"""Hides the password of any URL. Everything that the server sends passes through it."""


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
    shown = [masked(msgspec.to_builtins(node), masker) for node in nodes.items]
    return DefinitionView(masked(settings, masker), Page(shown, nodes.total, nodes.page, nodes.per_page))


def node_view(graph: Graph, name: str) -> dict[str, Any]:
    """One node's keys, as they may be shown."""
    return masked_params(msgspec.to_builtins(graph.by_name[name]), graph.secrets)


def params_view(graph: Graph, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """The graph's params, or else those that a run or a schedule was given, as they may be shown."""
    return masked_params(graph.params if given is None else given, graph.secrets)


def masked_json(data: bytes) -> bytes:
    """An answer of the API, as it may be shown."""
    data = with_params_masked(data)
    return URLS.json(data) or data


def _scheme_only(url: str) -> str:
    scheme, separator, _ = url.partition("://")
    return f"{scheme}://{HIDDEN}" if separator else url
