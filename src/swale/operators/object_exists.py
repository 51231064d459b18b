"""The `object_exists` operator."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import msgspec

from swale.errors import UserError
from swale.object_urls import object_store, split_url, summary
from swale.operators.attempt import Attempt
from swale.operators.job import Failed
from swale.operators.operator import Duration, Operator, default_duration
from swale.operators.polling import next_poll
from swale.periods.zones import utc_text

if TYPE_CHECKING:
    from obstore.store import ObjectStore

# A blip is ridden out within the poll. Anything longer is for the node's own retries.
_RETRIES = {"max_retries": 3, "retry_timeout": timedelta(seconds=15)}


class ObjectExistsParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """The object to wait for, how often to look, and for how long."""

    url: str
    interval: Duration = default_duration(60)
    timeout: Duration = default_duration(86_400)


class ObjectExistsOperator(Operator[ObjectExistsParams]):
    """Waits for a file or an object. Each poll is one request for its metadata."""

    Params = ObjectExistsParams

    def __init__(self) -> None:
        self._stores: dict[str, ObjectStore] = {}

    async def run(self, attempt: Attempt[ObjectExistsParams]) -> Any:
        from obstore.exceptions import BaseError

        params, began = attempt.params, time.monotonic()
        url = params.url
        if "{{" in url:
            from swale.definition.http_quoting import render_url

            url = render_url(url, attempt.scope)
        bucket, path = split_url(url)
        if not path:
            raise UserError(f"`{url}` does not open: it names no object")
        if bucket not in self._stores:
            self._stores[bucket] = object_store(url, retry_config=_RETRIES)[0]
        attempt.overdue = f"the head of `{url}` failed: no answer"
        try:
            found = await self._stores[bucket].head_async(path)
        except FileNotFoundError:
            waited = attempt.job.waited + time.monotonic() - began
            absent = f"no object at `{url}`"
            return next_poll(
                waited, params.interval, params.timeout, f"{absent} yet", f"{absent} within {params.timeout}"
            )
        except ValueError as error:
            raise UserError(f"`{url}` does not open: {summary(error)}") from error
        except (BaseError, OSError) as error:
            return Failed(f"the head of `{url}` failed: {summary(error)}", transient=True)
        modified = utc_text(found["last_modified"].timestamp())
        return {"url": url, "size": found["size"], "last_modified": modified}

    async def close(self) -> None:
        self._stores.clear()
