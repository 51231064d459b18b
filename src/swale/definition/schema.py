"""The JSON Schema of a definition file, for editors. It is made from the types that the loader checks."""

from typing import Any

import msgspec

from swale import limits
from swale.definition.keys import DAG_ONLY, GraphKeys, NodeKeys
from swale.definition.nodes import Operators
from swale.definition.scalars import Scalar

_DEFINITIONS = "#/definitions/{name}"


def json_schema(operators: Operators) -> dict[str, Any]:
    """A draft 7 schema of the keys, types and bounds, with the params of each of those operators."""
    names = sorted(operators)
    (graph, node, *params), definitions = msgspec.json.schema_components(
        [GraphKeys, NodeKeys, *map(operators.params_type, names)],
        schema_hook=_custom,
        ref_template=_DEFINITIONS,
    )
    for definition in definitions.values():
        if "properties" in definition:
            # The loader refuses an unknown parameter, whatever the operator's type says.
            definition["additionalProperties"] = False
            definition["properties"] = {
                key: _for_toml(value) for key, value in definition["properties"].items()
            }
    node_keys = _target(node, definitions)
    for key in DAG_ONLY:
        del node_keys["properties"][key]
    node_keys["properties"]["operator"]["examples"] = names
    node_keys["allOf"] = [
        {
            "if": {"properties": {"operator": {"const": name}}, "required": ["operator"]},
            "then": {
                "properties": {"params": reference},
                "required": ["params"] if _target(reference, definitions).get("required") else [],
            },
        }
        for name, reference in zip(names, params, strict=True)
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "swale definition",
        "description": "A graph of nodes: one `[graph]` table, and a `[[node]]` table for each node.",
        "type": "object",
        "properties": {
            "graph": graph,
            "node": {"type": "array", "items": node, "minItems": 1, "maxItems": limits.NODES},
        },
        "required": ["graph", "node"],
        "additionalProperties": False,
        "definitions": definitions,
    }


def _custom(kind: type) -> dict[str, Any]:
    """An operator's own types describe themselves in their annotations, or else allow anything."""
    return dict(kind.schema) if issubclass(kind, Scalar) else {}


def _target(reference: dict[str, Any], definitions: dict[str, Any]) -> Any:
    return definitions[reference["$ref"].rpartition("/")[2]]


def _for_toml(schema: dict[str, Any]) -> dict[str, Any]:
    """A key's schema without null, which TOML cannot write."""
    schema = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    if options := [option for option in schema.pop("anyOf", ()) if option != {"type": "null"}]:
        schema = (options[0] if len(options) == 1 else {"anyOf": options}) | schema
    if "$ref" in schema and len(schema) > 1:
        # Draft 7 ignores whatever stands beside a reference.
        schema["allOf"] = [{"$ref": schema.pop("$ref")}]
    return schema
