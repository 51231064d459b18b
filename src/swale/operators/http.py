"""The `http` operator."""

import codecs
import re
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec

from swale.operators.attempt import Attempt
from swale.operators.job import Failed
from swale.operators.operator import Duration, Operator, ParamFault, default_duration
from swale.operators.outputs import TOO_DEEP
from swale.operators.polling import next_poll
from swale.operators.program import TAIL_BYTES

if TYPE_CHECKING:
    from swale.operators.http_client import HttpClient, Response

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LONGEST_RETRY_AFTER = 86_400.0


class Poll(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Repeat the request until the value at `path` in the response's body is one of `done` or `failed`."""

    path: str
    done: list[Any]
    failed: list[Any] = []
    interval: Duration = default_duration(60)
    timeout: Duration = default_duration(86_400)


class HttpParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A request. `timeout` covers all of it, redirects included."""

    url: str
    method: str = "GET"
    headers: dict[str, str] = {}
    body: str | None = None
    timeout: Duration = default_duration(60)
    poll: Poll | None = None


class HttpOperator(Operator[HttpParams]):
    """Sends one request for each attempt or poll. The output is the response's status and body."""

    Params = HttpParams

    def __init__(self) -> None:
        self._client: HttpClient | None = None

    def check(self, params: HttpParams) -> list[ParamFault]:
        faults: list[ParamFault] = [
            (("headers", name), f"`{name}` is not a name for a header")
            for name in params.headers
            if not _TOKEN.fullmatch(name)
        ]
        if not _TOKEN.fullmatch(params.method):
            faults.append((("method",), f"`{params.method}` is not an HTTP method"))
        if (poll := params.poll) is not None:
            if not all(poll.path.split(".")):
                faults.append((("poll", "path"), f"`{poll.path}` is not a dotted path such as `job.state`"))
            if not poll.done:
                faults.append((("poll", "done"), "`done` must list at least one value"))
        return faults

    async def run(self, attempt: Attempt[HttpParams]) -> Any:
        from swale.definition.http_quoting import render_body, render_header, render_url
        from swale.operators.http_client import HttpClient, RequestError

        params, scope, began = attempt.params, attempt.scope, time.monotonic()
        url = render_url(params.url, scope)
        headers = {name: render_header(value, scope) for name, value in params.headers.items()}
        given = {name.lower(): value for name, value in headers.items()}
        if "idempotency-key" not in given:
            headers["Idempotency-Key"] = attempt.job.key
        body = None if params.body is None else render_body(params.body, given.get("content-type"), scope)

        if self._client is None:
            self._client = HttpClient(attempt.host.environ)
        request = f"`{params.method} {url}`"
        attempt.overdue = f"{request} failed: no complete response"
        attempt.limit(params.timeout)
        try:
            response = await self._client.send(params.method, url, headers, body)
        except RequestError as error:
            return Failed(f"{request} {error}", error.transient)
        if not 200 <= response.status < 300:
            return _refusal(attempt, request, response)
        try:
            output = {"status": response.status, "body": _value(response.body)}
        except RecursionError:
            return TOO_DEEP
        if params.poll is None:
            return output
        waited = attempt.job.waited + time.monotonic() - began
        return _polled(attempt, params.poll, request, output, waited, _retry_after(response))

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()


def _value(body: bytes) -> Any:
    body = body.removeprefix(codecs.BOM_UTF8)
    if not body.strip():
        return None
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError, UnicodeDecodeError:
        return body.decode(errors="replace")


def _refusal(attempt: Attempt[HttpParams], request: str, response: Response) -> Failed:
    shown = attempt.log.write(response.body, "body") + attempt.log.finish("body")
    tail = shown[-TAIL_BYTES:].decode(errors="replace").rstrip("\r\n")
    transient = response.status >= 500 or response.status == 429
    return Failed(f"{request} returned {response.status}: {tail}", transient, _retry_after(response))


def _retry_after(response: Response) -> float | None:
    """The header is a count of seconds or a date."""
    from email.utils import parsedate_to_datetime

    text = response.retry_after.strip()
    if not text:
        return None
    if text.isascii() and text.isdigit():
        seconds = float(text)
    else:
        try:
            when = parsedate_to_datetime(text)
        except ValueError, OverflowError:
            return None
        seconds = (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)


def _polled(
    attempt: Attempt[HttpParams],
    poll: Poll,
    request: str,
    output: dict[str, Any],
    waited: float,
    retry_after: float | None,
) -> Any:
    from swale.definition.templates import render_value
    from swale.flow.references import Reference, Unresolved, as_json, excerpt, resolve

    path = attempt.render(poll.path)
    try:
        # A path into a body means what a path into an item does.
        value = resolve(Reference(path, "item", tuple(path.split("."))), {"item": output["body"]})
    except Unresolved:
        body = excerpt(attempt.masker.text(as_json(output["body"])))
        return Failed(f"{request} returned no value at `{path}`: {body}")

    def among(choices: list[Any]) -> bool:
        return any(
            value == choice and isinstance(value, bool) == isinstance(choice, bool)
            for choice in render_value(choices, attempt.scope)
        )

    if among(poll.done):
        return output
    state = f"`{path}` is {excerpt(attempt.masker.text(as_json(value)))}"
    attempt.log.line(f"{request}: {state}")
    if among(poll.failed):
        attempt.log.line(as_json(output["body"]))
        return Failed(f"{request} reports a failure: {state}")
    overdue = f"{request} was not done within {poll.timeout}: {state}"
    return next_poll(waited, max(poll.interval, retry_after or 0), poll.timeout, state, overdue)
