"""Who gets in. It stands outside the router, so that no route, known or not, can be left open by mistake."""

import hashlib
import hmac
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from litestar import Request
from litestar.datastructures import Cookie, MutableScopeHeaders
from litestar.enums import MediaType, ScopeType
from litestar.response.base import ASGIResponse
from litestar.serialization import encode_json
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from swale.web.api.routing import Problem, is_for_programs
from swale.web.rendering import STATIC, render

_OPEN = "/healthz"
_SIGN_OUT = "/sign-out"
_FORM_BYTES = 16 * 1024
_COOKIE_SECONDS = 30 * 86400

# Even the static files need the token, so the page that asks for it carries its own style.
_SIGN_IN_STYLE = (STATIC / "sign-in.css").read_text()
_STYLE_DIGEST = b64encode(hashlib.sha256(_SIGN_IN_STYLE.encode()).digest()).decode()
_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{_STYLE_DIGEST}'; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

_Request = Request[Any, Any, Any]


class Gate:
    """Admits the token as `Authorization: Bearer`, or the cookie that signing in with it gives."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode(errors="surrogateescape")
        self._session = hmac.new(self._token, b"swale session", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == ScopeType.HTTP:
            answer = await self._stop(Request(scope, receive)) or self._app
            await answer(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send)

    async def _stop(self, request: _Request) -> ASGIResponse | None:
        """The gate's own answer, or None to let the request through."""
        path, reads = request.scope["path"], request.method in ("GET", "HEAD")
        if path == _OPEN and reads:
            return None
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer" and self._is_token(credentials.encode("latin-1"))
        # A browser sends its cookie unasked, so the cookie counts for a change only with proof of origin.
        own_site = _is_from_own_site(request)
        cookie = request.cookies.get(_cookie_name(request), "").encode(errors="replace")
        signed_in = hmac.compare_digest(cookie, self._session.encode())
        if not reads and (own_site is False or (own_site is None and signed_in and not bearer)):
            return _problem(403, "a change is accepted only from swale's own pages, or with the bearer token")
        if is_for_programs(path):
            wanted = "send the token as `Authorization: Bearer <token>`"
            return None if bearer or signed_in else _problem(401, wanted)
        if path == _SIGN_OUT and not reads:
            return _redirect(request, "/", None)
        offered = dict(_query(request)).get("token") if reads else await _posted_token(request)
        if offered is not None and (signed_in or self._is_token(offered.encode())):
            return _redirect(request, _without_token(request), self._session)
        if bearer or signed_in:
            return None
        page = render(
            "sign_in.html", style=_SIGN_IN_STYLE, wrong=offered is not None, to=_without_token(request)
        )
        return _refusal(401, page, MediaType.HTML)

    def _is_token(self, offered: bytes) -> bool:
        return hmac.compare_digest(offered.strip(), self._token)


def _is_from_own_site(request: _Request) -> bool | None:
    """What a browser says of where the request was made. None if nothing was said."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site == "same-origin"
    if (origin := request.headers.get("origin")) is not None:
        return origin.partition("://")[2] == request.headers.get("host")
    return None


def _cookie_name(request: _Request) -> str:
    """Cookies do not tell ports apart, and two servers on one host must not sign each other out."""
    return "swale_" + hashlib.sha256(request.headers.get("host", "").encode()).hexdigest()[:8]


def _query(request: _Request) -> list[tuple[str, str]]:
    return parse_qsl(request.scope["query_string"].decode("latin-1"))


async def _posted_token(request: _Request) -> str | None:
    form = b""
    while len(form) <= _FORM_BYTES:
        message: Any = await request.receive()
        form += message.get("body", b"")
        if not message.get("more_body"):
            return dict(parse_qsl(form.decode("latin-1"))).get("token")
    return ""


def _without_token(request: _Request) -> str:
    """The same page. One slash alone opens it, so that it cannot name another host."""
    query = urlencode([pair for pair in _query(request) if pair[0] != "token"])
    return "/" + quote(request.scope["path"].lstrip("/")) + (f"?{query}" if query else "")


def _redirect(request: _Request, to: str, session: str | None) -> ASGIResponse:
    # Lax, and not Strict, so that a link from a chat or an alert opens signed in.
    cookie = Cookie(
        _cookie_name(request),
        value=session or "",
        max_age=_COOKIE_SECONDS if session else 0,
        httponly=True,
        samesite="lax",
        secure=request.scope["scheme"] == "https",
    )
    return ASGIResponse(status_code=303, headers={"location": to}, cookies=[cookie])


def _problem(status: int, text: str) -> ASGIResponse:
    return _refusal(status, encode_json(Problem(text)), MediaType.JSON)


def _refusal(status: int, body: bytes | str, kind: MediaType) -> ASGIResponse:
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    return ASGIResponse(body=body, status_code=status, media_type=kind, headers=headers)
