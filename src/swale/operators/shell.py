"""The `shell` operator."""

import os
from collections.abc import Awaitable
from typing import Any

import msgspec

from swale.errors import PermanentError
from swale.operators.attempt import Attempt
from swale.operators.operator import Duration, Operator, ParamFault
from swale.operators.program import declared_env, env_faults, run_program

# Linux refuses a variable of 128 KiB, with its name and its NUL.
_VARIABLE_BYTES = 128 * 1024 - 32


class ShellParams(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A command for `sh -c`, or with `strict` for `bash -euo pipefail -c`."""

    command: str
    env: dict[str, str] = {}
    strict: bool = False
    timeout: Duration | None = None


class ShellOperator(Operator[ShellParams]):
    """Runs a command, with the attempt's identity and inputs in `SWALE_*` variables."""

    Params = ShellParams

    def check(self, params: ShellParams) -> list[ParamFault]:
        return env_faults(params.env) if params.env else []

    def run(self, attempt: Attempt[ShellParams]) -> Awaitable[Any]:
        job, params = attempt.job, attempt.params
        env = {
            b"SWALE_RUN_ID": job.run_id.encode(),
            b"SWALE_GRAPH": job.run.graph.encode(),
            b"SWALE_PARTITION": job.run.partition.encode(),
            b"SWALE_NODE": job.node.name.encode(),
            b"SWALE_ATTEMPT": b"%d" % job.attempt,
            b"SWALE_IDEMPOTENCY_KEY": job.key.encode(),
        }
        _pass_inputs(attempt, env)
        if params.env:
            env |= declared_env(attempt, params.env)
        command = params.command
        if "{{" in command:
            from swale.definition.shell_quoting import render_shell

            command, values = render_shell(command, attempt.scope)
            env |= {name.encode(): os.fsencode(value) for name, value in values.items()}
        if params.timeout is not None:
            attempt.limit(params.timeout)
        if not params.strict:
            shell = attempt.site.which("sh") or "/bin/sh"
            return run_program(attempt, ("sh", "-c", command), env=env, executable=shell)
        if (bash := attempt.site.which("bash")) is None:
            raise PermanentError("cannot start `bash`: it is not on PATH; install it, or remove `strict`")
        return run_program(attempt, ("bash", "-euo", "pipefail", "-c", command), env=env, executable=bash)


def _pass_inputs(attempt: Attempt[ShellParams], env: dict[bytes, bytes]) -> None:
    """Put the inputs and the item each in a variable, or if it is too long in a file that another names."""
    inputs, item = attempt.inputs, attempt.job.item
    if sum(map(len, inputs.pieces)) <= _VARIABLE_BYTES:
        env[b"SWALE_INPUTS"] = b"".join(inputs.pieces)
    else:
        env[b"SWALE_INPUTS_FILE"] = bytes(path := attempt.temporary(".json"))
        (inputs.write if item is None else inputs.link)(path)
    if item is None:
        return
    if len(item) <= _VARIABLE_BYTES:
        env[b"SWALE_ITEM"] = item
    else:
        env[b"SWALE_ITEM_FILE"] = bytes(path := attempt.temporary(".json"))
        path.write_bytes(item)
