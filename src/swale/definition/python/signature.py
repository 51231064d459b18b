"""What a node's function asks for."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

Function = Callable[..., Any]

CONTEXT = "ctx"
ITEM = "item"
"""In a mapped node, the parameter that takes the member's item."""
DAG_CALL = "<dag>"
"""The `call` of a node whose function is found in the definition's `Dag`, by the node's name."""
DAG_PARAMS = {"call": DAG_CALL}

_KEPT = 20_000


class Signature(NamedTuple):
    """The parameters of a function that can be given by name."""

    names: tuple[str, ...] = ()
    required: frozenset[str] = frozenset()
    rest: str | None = None
    """The name of its `**` parameter."""
    positional_only: tuple[str, ...] = ()
    """Those that need a value and cannot be given by name."""
    fault: str | None = None
    """Why the rest is not known, if the function is to blame."""


_signatures: dict[Hashable, Signature] = {}


def signature_of(function: Function) -> Signature:
    """The function's signature, read once for all the closures and partials of one piece of code."""
    shape = _shape(function)
    signature = _signatures.get(shape)
    if signature is None:
        signature = _read(function)
        if len(_signatures) >= _KEPT:
            _signatures.clear()
        if shape is not None:
            _signatures[shape] = signature
    return signature


def innermost(function: Function) -> Any:
    """What the user wrote, beneath partials, decorators, bound methods and callable objects."""
    if type(function) is FunctionType and not function.__dict__:
        return function
    inner: Any = inspect.unwrap(function)
    if isinstance(inner, partial):
        return innermost(inner.func)
    if inspect.ismethod(inner):
        return innermost(inner.__func__)
    call = type(inner).__call__
    return innermost(call) if inspect.isfunction(call) and not isinstance(inner, type) else inner


def _shape(function: Function) -> Hashable | None:
    """A key that functions share only if their signatures are the same, where one is cheap to make."""
    if type(function) is FunctionType and not function.__dict__:
        return function.__code__, len(function.__defaults__ or ()), *(function.__kwdefaults__ or ())
    if type(function) is partial and (inner := _shape(function.func)):
        return inner, len(function.args), *function.keywords
    return None


def _read(function: Function) -> Signature:
    try:
        parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    except ValueError:  # Many functions written in C do not tell.
        return Signature()
    except Exception as error:  # Annotations are evaluated only now.
        return Signature(fault=f"an annotation of its function is not valid: {error}")
    bound = function.keywords if isinstance(function, partial) else {}
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return Signature(
        tuple(p.name for p in named if p.name not in bound),
        frozenset(p.name for p in named if p.default is p.empty),
        next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None),
        tuple(p.name for p in parameters if p.kind is p.POSITIONAL_ONLY and p.default is p.empty),
    )
