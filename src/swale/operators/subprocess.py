"""The `subprocess` operator."""

from collections.abc import Awaitable
from typing import Any

import msgspec

from swale.operators.attempt import Attempt
from swale.operators.operator import Duration, Operator, ParamFault
from swale.operators.program import declared_env, env_faults, run_program


class SubprocessParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A program and its arguments. No shell reads them."""

    argv: list[str]
    env: dict[str, str] = {}
    timeout: Duration | None = None


class SubprocessOperator(Operator[SubprocessParams]):
    """Runs a program, with the attempt's identity, params and inputs as a JSON document on stdin."""

    Params = SubprocessParams

    def check(self, params: SubprocessParams) -> list[ParamFault]:
        faults = env_faults(params.env)
        if not params.argv:
            faults.append((("argv",), "argv must not be empty"))
        return faults

    def run(self, attempt: Attempt[SubprocessParams]) -> Awaitable[Any]:
        job, params = attempt.job, attempt.params
        argv = [attempt.render(argument) for argument in params.argv]
        env = {b"SWALE_IDEMPOTENCY_KEY": job.key.encode()}
        rendered = job.node.params | {"argv": list(map(_unicode, argv))}
        if params.env:
            env |= declared_env(attempt, params.env)
            rendered["env"] = {name: _unicode(attempt.render(value)) for name, value in params.env.items()}
        interval = job.run.interval
        before = {
            "run_id": job.run_id,
            "graph": job.run.graph,
            "partition": job.run.partition,
            "node": job.node.name,
            "attempt": job.attempt,
            "params": rendered,
        }
        after = {
            "interval": interval and {"start": interval.start.isoformat(), "end": interval.end.isoformat()},
            "item": msgspec.Raw(job.item or b"null"),
            "idempotency_key": job.key,
        }
        if params.timeout is not None:
            attempt.limit(params.timeout)
        document = (
            msgspec.json.encode(before)[:-1] + b',"inputs":',
            *attempt.inputs.pieces,
            b"," + msgspec.json.encode(after)[1:],
        )
        return run_program(attempt, argv, env=env, stdin=document)


def _unicode(text: str) -> str:
    """A variable may hold bytes that are not UTF-8. A program can be given them, but JSON cannot."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
