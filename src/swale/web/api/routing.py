"""What the routes have in common: their arguments, their errors and their paging."""

from functools import partial
from typing import Annotated, Any

import msgspec
from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, QueryParameter, SkipValidation
from litestar.serialization import default_serializer
from litestar.types import Serializer

from swale.client.client import Client
from swale.client.views import View
from swale.limits import MEMBERS
from swale.web.masking import masked_json

PREFIX = "/api/v1"
FAR = 10**15
"""Past any offset, and within what every store and every browser counts exactly."""

Swale = NamedDependency[SkipValidation[Client]]
Name = FromPath[str]
PageNumber = Annotated[int, QueryParameter(ge=1, le=FAR, description="Pages count from 1.")]
PerPage = Annotated[int, QueryParameter(ge=1, le=500)]
Limit = Annotated[int, QueryParameter(ge=1, le=1000)]
Offset = Annotated[int, QueryParameter(ge=0, le=FAR)]
Search = Annotated[str, QueryParameter(description="Only names that hold this.")]
Before = Annotated[str | None, QueryParameter(description="The `next` of the previous answer.")]
Last = Annotated[
    str | None, QueryParameter(description="The window's last partition; by default the newest.")
]
Member = Annotated[
    int | None, QueryParameter(ge=0, le=MEMBERS, description="The index of a mapped node's member.")
]
Serial = Annotated[
    int | None, QueryParameter(ge=1, le=FAR, description="An attempt's `serial`; by default the last.")
]


class Problem(View, frozen=True):
    """Why a request was not done."""

    error: str


class Listing[T](View, frozen=True):
    """Part of a history, newest first. Unless `next` is null, pass it as `before` for older ones."""

    items: list[T]
    next: str | None


class Order(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of the bodies that are posted."""


class MaskedResponse[T](Response[T]):
    """JSON without the password of any URL, or a secret in `params`."""

    def render(self, content: Any, media_type: str, enc_hook: Serializer = default_serializer) -> bytes:
        data = super().render(content, media_type, enc_hook)
        return masked_json(data) if media_type == "application/json" else data


_FAILURES = {
    status: ResponseSpec(Problem, generate_examples=False, description=text)
    for status, text in {
        400: "The request is mistaken.",
        401: "The token is missing or wrong.",
        403: "The request came from another site.",
        404: "What was named does not exist.",
        409: "The state of the store does not allow it.",
        503: "The store cannot be reached.",
    }.items()
}

# The client blocks, so every handler runs in a thread.
reads = partial(get, sync_to_thread=True, responses=_FAILURES)
changes = partial(post, sync_to_thread=True, responses=_FAILURES, status_code=200)


def is_for_programs(path: str) -> bool:
    """Whether a path is answered with JSON when something is wrong."""
    return path.startswith("/api/") or path in ("/metrics", "/healthz")
