"""The differences that are known. docs/fidelity.md lists them by these names."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubeclient import Object


@dataclass
class Difference:
    kind: str
    step: Object
    real: Object
    ours: Object
    # What each server said in refusing.
    messages: tuple[str, str]

    def parts(self) -> list[tuple[str, Any, Any]]:
        """Where the two answers differ, with what each has there."""
        return unequal(self.real, self.ours, "")

    def both_refuse(self) -> bool:
        return self.real["code"] >= 300 and self.ours["code"] >= 300

    def is_gone_after(self, change: Callable[[Object], Object]) -> bool:
        """Whether both servers agree once each object in their answers has been changed so."""
        def whole(body: Any) -> Any:
            if not isinstance(body, dict):
                return body
            return body | {"items": [change(it) for it in body["items"]]} if "items" in body else change(body)

        return self.real["code"] == self.ours["code"] < 300 and whole(self.real["body"]) == whole(self.ours["body"])


def unequal(real: Any, ours: Any, where: str) -> list[tuple[str, Any, Any]]:
    if isinstance(real, dict) and isinstance(ours, dict):
        return [it for key in real | ours for it in unequal(real.get(key), ours.get(key), f"{where}/{key}")]
    if isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours) and where != "/causes":
        return [it for pair in zip(real, ours, strict=True) for it in unequal(*pair, f"{where}/*")]
    return [] if real == ours else [(where, real, ours)]


def owned(fields: Object, value: Any) -> Object:
    """The part of a `fieldsV1` that names something which `value` has, and has once."""
    kept = {}
    for step, below in fields.items():
        sort, _, name = step.partition(":")
        if sort == "f":
            found = [value[name]] if isinstance(value, dict) and name in value else []
        elif sort == "k" and isinstance(value, list):
            found = [it for it in value if all(it.get(key, part) == part for key, part in json.loads(name).items())]
        else:
            found = [it for it in value if it == json.loads(name)] if sort == "v" and isinstance(value, list) else []
        if len(found) == 1 and found[0] not in ({}, []) and ((inner := owned(below, found[0])) or not below):
            kept[step] = inner
    return kept


def with_plain_owners(it: Object) -> Object:
    meta = it.get("metadata", {})
    entries = [entry | {"fieldsV1": owned(entry["fieldsV1"], it)} for entry in meta.get("managedFields", [])]
    return it | {"metadata": meta | {"managedFields": sorted(json.dumps(it, sort_keys=True) for it in entries if it["fieldsV1"])}}


def with_read_annotations(it: Object) -> Object:
    meta = it.get("metadata", {})
    read = {key: json.loads(text) if key.startswith("autoscaling.alpha.") else text for key, text in meta.get("annotations", {}).items()}
    return with_plain_owners(it | {"metadata": meta | {"annotations": read}})


def more_causes(it: Difference) -> bool:
    return it.real["code"] == it.ours["code"] == 422 and bool(set(it.real["causes"]) & set(it.ours["causes"]))


def is_not_available(it: Difference) -> bool:
    return it.kind == "APIService" and it.is_gone_after(lambda it: with_plain_owners(it | {"status": {}}))


RULES: dict[str, Callable[[Difference], bool]] = {
    "further-causes": more_causes,
    "owners-of-nothing": lambda it: it.is_gone_after(with_plain_owners),
    "order-in-annotations": lambda it: it.kind == "HorizontalPodAutoscaler" and it.is_gone_after(with_read_annotations),
    "no-aggregation": is_not_available,
}


def rule_for(difference: Difference) -> str | None:
    return next((name for name, applies in RULES.items() if applies(difference)), None)
