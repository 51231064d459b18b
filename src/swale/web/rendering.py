"""From a template and what a handler has read to a page."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from litestar import Request, Response, get
from markupsafe import Markup

from swale.client.views import moment
from swale.web import wording
from swale.web.api.routing import PREFIX
from swale.web.masking import URLS

Visit = Request[Any, Any, Any]

STATIC = Path(__file__).with_name("static")
_FILES = b"".join(file.read_bytes() for file in sorted(STATIC.iterdir()))
STATIC_URL = f"/static/{hashlib.sha256(_FILES).hexdigest()[:12]}"

shows = partial(get, sync_to_thread=True)


def _shown(value: object) -> object:
    """Every value that a template prints passes through here, before it is escaped."""
    if isinstance(value, str) and "://" in value and not isinstance(value, Markup):
        return URLS.text(value)
    return "" if value is None else value


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(wording.FILTERS)
_templates.globals.update(STATIC=STATIC_URL, API=PREFIX)


def compile_templates() -> None:
    """Do it now, and not during the first visit to each page."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(template: str, **context: Any) -> str:
    """A template's text."""
    return _templates.get_template(template).render(context)


def render_page(request: Visit, template: str, *, status: int = 200, **context: Any) -> Response[str]:
    """The page, or 304 if the browser, which asks again and again, already shows just this."""
    query = {name: value for name, value in request.query_params.items() if value}

    def link(**changes: object) -> str:
        """This page with some of its query changed. None removes a name."""
        kept = {name: value for name, value in (query | changes).items() if value is not None}
        return path + (f"?{urlencode(kept)}" if kept else "")

    path, now = (
        "/" + request.scope["path"].lstrip("/\\"),
        moment(request.app.state.client.connection.clock.now()),
    )
    text = render(template, path=path, link=link, now=now, status=status, **context)
    tag = f'W/"{hashlib.sha256(text.encode()).hexdigest()[:32]}"'
    if status == 200 and request.headers.get("if-none-match") == tag:
        text, status = "", 304
    return Response(text, status_code=status, media_type="text/html", headers={"etag": tag})
