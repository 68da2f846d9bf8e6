"""`managedFields` as a flat list, of only those fields that the object has."""

import json
from collections.abc import Iterator
from typing import Any

from difference import changed
from kubeclient import Object


def owned(fields: Object, value: Any) -> Iterator[str]:
    """The paths in a `fieldsV1` that lead to something, and to something that is not empty."""
    for step, below in fields.items():
        sort, _, name = step.partition(":")
        if sort == "f":
            found = [value[name]] if isinstance(value, dict) and name in value else []
        elif sort == "k" and isinstance(value, list):
            found = [it for it in value if all(it.get(key, part) == part for key, part in json.loads(name).items())]
        else:
            found = [it for it in value if it == json.loads(name)] if sort == "v" and isinstance(value, list) else []
        if found and found[0] not in ({}, []):
            yield from (f"{name}/{inner}" for inner in owned(below, found[0])) if below else [name]


def with_plain_owners(found: Object) -> Object:
    entries = found.get("metadata", {}).get("managedFields", [])
    return changed(
        found,
        managedFields={
            f"{entry['manager']} {entry['operation']} {entry.get('subresource', '')} {path}": True
            for entry in entries
            for path in owned(entry["fieldsV1"], found)
        },
    )
