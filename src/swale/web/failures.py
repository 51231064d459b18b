"""From an error to the answer that a program or a person gets."""

import logging
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException

from swale.errors import NotFound, Refused, StoreError, SwaleError, UserError
from swale.web.api.routing import MaskedResponse, Problem, is_for_programs
from swale.web.rendering import render_page

_STATUSES = (NotFound, 404), (Refused, 409), (UserError, 400), (StoreError, 503)

log = logging.getLogger("swale")


def answer_failure(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    """JSON under the API, and a page elsewhere. A bug's details go to the log alone."""
    path = request.scope["path"]
    status, text = 500, "this is a bug in swale: the server's log has the details"
    if isinstance(error, SwaleError):
        status, text = next((code for kind, code in _STATUSES if isinstance(error, kind)), 500), str(error)
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, text = error.status_code, _describe(error, path)
    else:
        log.error("%s %r failed", request.method, path, exc_info=error)
    if is_for_programs(path):
        headers = error.headers if isinstance(error, HTTPException) else None
        return MaskedResponse(
            Problem(text), status_code=status, headers=headers, media_type="application/json"
        )
    return render_page(request, "failure.html", status=status, text=text)


def _describe(error: HTTPException, path: str) -> str:
    if error.status_code == 404:
        return f"there is nothing at `{path}`"
    if isinstance(error.extra, list):
        return "; ".join(f"`{fault.get('key', 'body')}`: {fault['message']}" for fault in error.extra)
    return error.detail
