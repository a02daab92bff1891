"""The JSON Schemas that are shipped. Each is made from the record that reads or writes its format.

`forgeonce schema --write schema` renews the files. Those here are links, and a wheel holds their contents.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from forgeonce.forges.registry import KINDS
from forgeonce.policy.language import policy_file
from forgeonce.repo.plan import Plan
from forgeonce.review.plan.marker import Marker
from forgeonce.review.receipt import Receipt
from forgeonce.review.render.decision_record import DecisionRecord

Schema = dict[str, Any]


def _of(record: type) -> Schema:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(record)


def _plan() -> Schema:
    return _of(Plan) | {"properties": {"forge": {"enum": list(KINDS)}}}


def _receipt() -> Schema:
    """`--json` prints the receipt so far beside an error."""
    return _of(Receipt) | {"properties": {"error": {"type": "string"}, "detail": {"type": "string"}}}


SCHEMAS: Mapping[str, Callable[[], Schema]] = {
    "marker": lambda: _of(Marker),
    "receipt": _receipt,
    "decision-record": lambda: _of(DecisionRecord),
    "plan": _plan,
    "policy": policy_file.json_schema,
}


def schema_text(name: str) -> str:
    return json.dumps(_portable(msgspec.to_builtins(SCHEMAS[name]())), indent=2) + "\n"


def _portable(node: Any) -> Any:
    r"""Patterns in a schema are JavaScript's, which has no `\Z`, and whose `$` means the same."""
    if isinstance(node, list | tuple):
        return list(map(_portable, node))
    if not isinstance(node, dict):
        return node
    pattern = node.get("pattern")
    mended = {"pattern": pattern.replace(r"\Z", "$")} if isinstance(pattern, str) else {}
    return {key: _portable(value) for key, value in node.items()} | mended
