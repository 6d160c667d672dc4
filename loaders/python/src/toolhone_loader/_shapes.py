"""Reads and rewrites a tool in whichever shape its framework gives it, without importing any of them."""

import copy
import json
from collections.abc import Mapping
from typing import Any, TypeVar

Tool = TypeVar("Tool")

_SCHEMAS = (
    "inputSchema",
    "input_schema",
    "parameters_json_schema",
    "params_json_schema",
    "tool_call_schema",
    "parameters",
)


def _field(tool: Any, name: str) -> Any:
    return tool.get(name) if isinstance(tool, Mapping) else getattr(tool, name, None)


def _is_nested(tool: Any) -> bool:
    """OpenAI's chat format has the definition under `function`."""
    return isinstance(tool, Mapping) and isinstance(tool.get("function"), Mapping)


def _plain(value: Any) -> Any:
    """As JSON has it. A schema may be a Pydantic class, and annotations an instance of one."""
    if isinstance(value, type):
        value = value.model_json_schema() if hasattr(value, "model_json_schema") else None
    elif hasattr(value, "model_dump"):
        value = value.model_dump(by_alias=True, exclude_none=True)
    return json.loads(json.dumps(value, allow_nan=False))


def definition(tool: Any) -> dict[str, Any] | None:
    """In the shape of MCP. None for a provider's own tool, which has no description to change."""
    tool = tool["function"] if _is_nested(tool) else tool
    name, description = _field(tool, "name"), _field(tool, "description")
    schema = next((found for field in _SCHEMAS if (found := _field(tool, field)) is not None), None)
    if not isinstance(name, str) or (schema is None and not isinstance(description, str)):
        return None
    annotations = _plain(_field(tool, "annotations"))
    # toolhone promotes no tool unasked that a person must approve.
    if _field(tool, "needs_approval") or _field(tool, "kind") == "unapproved":
        annotations = {"readOnlyHint": False}
    found = {"name": name, "description": description or "", "inputSchema": _plain(schema) or {"type": "object"}}
    return {**found, "annotations": annotations} if annotations else found


def described(tool: Tool, description: str) -> Tool:
    """A copy, since other sessions share the program's own."""
    changed: Any = dict(tool) if isinstance(tool, Mapping) else copy.copy(tool)
    if _is_nested(tool):
        changed["function"] = described(changed["function"], description)
    elif isinstance(changed, dict):
        changed["description"] = description
    else:
        # A frozen class refuses the usual way.
        object.__setattr__(changed, "description", description)
    result: Tool = changed
    return result
