"""Requests, over aiohttp. No cookie or `.netrc` is used, so a request carries only what its node gives."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
import msgspec
from yarl import URL

from swale import __version__
from swale.limits import MIB, OUTPUT_BYTES

_REDIRECTS = 10
_HARMLESS_HEADERS = {"accept", "accept-language", "content-type", "idempotency-key", "user-agent"}
_LEGAL_IN_URL = "%/:?@!$&'()*+,;=[]"


class Response(msgspec.Struct, frozen=True):
    """The last response to a request. The body of one that is not a success may be cut short."""

    status: int
    body: bytes
    retry_after: str


class RequestError(Exception):
    """A request got no usable response. The message goes on from the request's name."""

    def __init__(self, message: str, *, transient: bool) -> None:
        super().__init__(message)
        self.transient = transient


class HttpClient:
    """One pool of connections, on the running loop. The caller sets the time limit."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._proxies = {
            kind: proxy
            for kind in ("http", "https", "all", "no")
            if (proxy := environ.get(f"{kind}_proxy", environ.get(f"{kind.upper()}_PROXY")))
        }
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"User-Agent": f"swale/{__version__}"},
            skip_auto_headers=["Content-Type"],
            max_field_size=64 * 1024,
        )

    async def send(self, method: str, url: str, headers: dict[str, str], body: str | None) -> Response:
        """Send a request and follow its redirects, or raise `RequestError`."""
        try:
            data = None if body is None else body.encode(errors="surrogateescape")
            return await self._follow(method, _exact(url), headers, data)
        except ValueError as error:
            if isinstance(error, aiohttp.ClientConnectionError):
                # A certificate's error is a ValueError too.
                raise _failed(error) from error
            raise RequestError(f"is not a valid request: {error}", transient=False) from error
        except (aiohttp.ClientError, OSError) as error:
            raise _failed(error) from error

    async def close(self) -> None:
        """Close every connection."""
        await self._session.close()

    async def _follow(self, method: str, url: URL, headers: dict[str, str], data: bytes | None) -> Response:
        """aiohttp would pass on to another host any header but `Authorization`, such as `X-Api-Key`."""
        for _ in range(_REDIRECTS + 1):
            async with self._session.request(
                method,
                url,
                headers=headers,
                data=data,
                proxy=self._proxy(url),
                allow_redirects=False,
                middlewares=() if method.isupper() else (_spelled(method),),
            ) as response:
                status, location = response.status, response.headers.get("Location")
                if status not in (301, 302, 303, 307, 308) or location is None:
                    return Response(status, await _body(response), response.headers.get("Retry-After", ""))
            before, url = url, _exact(urljoin(str(url), location))
            if not _same_party(before, url):
                headers = {name: text for name, text in headers.items() if name.lower() in _HARMLESS_HEADERS}
            if (status == 303 and method.upper() != "HEAD") or (status < 303 and method.upper() == "POST"):
                method, data = "GET", None
                headers = {n: text for n, text in headers.items() if not n.lower().startswith("content-")}
        raise RequestError(f"failed: more than {_REDIRECTS} redirects", transient=True)

    def _proxy(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if proxy is None or proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _exact(text: str) -> URL:
    """Only what a URL cannot hold is escaped. yarl would also undo escapes, which can break a signature."""
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("a URL begins with `http://` or `https://` and a host")
    rest = parts.path + (f"?{parts.query}" if parts.query else "")
    rest = quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", rest), _LEGAL_IN_URL, errors="surrogateescape")
    return URL(
        f"{parts.scheme}://{URL(f'{parts.scheme}://{parts.netloc}').raw_authority}{rest}", encoded=True
    )


def _same_party(before: URL, after: URL) -> bool:
    """The same origin, or the same host moving to TLS on the usual ports."""
    ends = (before.scheme, before.port), (after.scheme, after.port)
    return before.host == after.host and (ends[0] == ends[1] or ends == (("http", 80), ("https", 443)))


def _spelled(method: str) -> aiohttp.ClientMiddlewareType:
    """A method's case matters, and aiohttp makes it upper."""

    async def respell(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.method = method
        return await send(request)

    return respell


async def _body(response: aiohttp.ClientResponse) -> bytes:
    """The limit counts the bytes after any decompression."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > OUTPUT_BYTES:
            if response.status >= 300:
                break
            raise RequestError(
                f"returned a body over the limit of {OUTPUT_BYTES // MIB} MiB: "
                "download it to a file in a `shell` or `python` node",
                transient=False,
            )
    return bytes(body)


def _failed(error: Exception) -> RequestError:
    text = str(error)
    # aiohttp gives a response that it cannot parse the status 400, which the server never sent.
    if isinstance(error, aiohttp.ClientHttpProxyError):
        text = f"the proxy answered {error.status} {error.message}"
    elif isinstance(error, aiohttp.ClientResponseError):
        text = f"the response cannot be read: {error.message}"
    elif isinstance(error, aiohttp.ClientPayloadError):
        text = f"the response cannot be read: {text.replace('400, message:', '')}"
    return RequestError(f"failed: {' '.join(text.split()) or type(error).__name__}", transient=True)
