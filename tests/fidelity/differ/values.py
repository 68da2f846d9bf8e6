"""Values that are valid or nearly so, and edits that put them anywhere in an object, by its OpenAPI schema."""

from random import Random
from typing import Any

from _sequences import REMOVE

Schema = dict[str, Any]
Edit = tuple[list[str | int], Any]

TEXTS = [
    "",
    "a",
    "web",
    "Web",
    "a.b",
    "a_b",
    "a b",
    "-a",
    "example.org/x",
    "/a",
    "../a",
    "80",
    "10.0.0.1",
    "a" * 64,
    "a" * 254,
]
NUMBERS = [0, 1, 1, 2, 3, -1, 80, 101, 3600, 65536, 2**31 - 1]
KEYS = ["a", "app", "example.org/x", "A b", ""]
RESOURCES = ["cpu", "memory", "storage", "pods", "example.org/x", "hugepages-2Mi", "requests.cpu", "a"]
OF_TYPE: dict[str, list[Any]] = {
    "Quantity": ["1", "1", "2", "100m", "1Gi", "0", "-1", "1.5", "0.0001", 3],
    "IntOrString": [1, 1, 80, 0, -1, 70000, "25%", "0%", "101%", "http", "A b", ""],
    "Time": ["2020-01-02T03:04:05Z", "2020-06-01T00:00:00+02:00"],
    "MicroTime": ["2020-01-02T03:04:05.000006Z"],
    "RawExtension": [{"a": 1}, {}],
    "JSON": [1, "a", {}],
}
# The valid values that a schema does not list. No address is beyond this machine, and no rule names a kind that exists, so
# that the real server calls nothing.
OF_FIELD: dict[str, list[Any]] = {
    "address": ["10.0.0.1"],
    "addresses": ["10.0.0.1", "fd00::1"],
    "apiGroup": ["example.org"],
    "apiGroups": ["example.org", "*"],
    "apiVersion": ["v1", "example.org/v1"],
    "apiVersions": ["v1", "*"],
    "cidr": ["10.1.0.0/16", "fd00::/64"],
    "cidrs": ["10.1.0.0/16", "fd00::/64"],
    "clusterIP": ["None"],
    "clusterIPs": ["None"],
    "driver": ["example.org"],
    "except": ["10.1.1.0/24"],
    "expression": ["true", "1 +", "1"],
    "fieldPath": ["metadata.name", "status.podIP"],
    "finalizers": ["example.org/x", "orphan"],
    "host": ["a.example.org", "*.example.org"],
    "ip": ["10.0.0.1", "fd00::1"],
    "kind": ["Thing", "User", "Group", "ServiceAccount"],
    "operator": ["In", "NotIn", "Exists", "DoesNotExist"],
    "path": ["/a", "a"],
    "podCIDR": ["10.1.0.0/24"],
    "podCIDRs": ["10.1.0.0/24"],
    "resource": ["limits.cpu"],
    "resources": ["things", "things/status"],
    "schedule": ["*/5 * * * *", "@daily", "61 * * * *"],
    "status": ["True", "False"],
    "timeZone": ["UTC", "Europe/Paris"],
    "url": ["https://127.0.0.1:1/a", "http://127.0.0.1:1"],
    "verbs": ["get", "*"],
}
# The fields of metadata that a client has a say in.
METADATA = ["annotations", "finalizers", "generateName", "generation", "labels", "ownerReferences"]


class Values:
    def __init__(self, rng: Random, schemas: dict[str, Schema]) -> None:
        self.rng = rng
        self.schemas = schemas

    def resolved(self, schema: Schema) -> tuple[str, Schema]:
        """The last part of the name of its type, if it has one, and what that stands for."""
        reference = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        if not reference:
            return "IntOrString" if schema.get("x-kubernetes-int-or-string") else "", schema
        name, found = reference.rpartition(".")[2], self.schemas[reference]
        if name == "ObjectMeta":
            found = found | {"properties": {field: found["properties"][field] for field in METADATA}}
        return name, found

    def value(self, schema: Schema, field: str, depth: int = 0) -> Any:
        """The deeper a value lies within the one that is asked for, the likelier it is to be valid."""
        rng = self.rng
        name, schema = self.resolved(schema)
        is_odd = rng.random() < (0.1 if depth else 0.5)
        if name in OF_TYPE:
            return rng.choice(OF_TYPE[name]) if is_odd else OF_TYPE[name][0]
        match schema.get("type"):
            case "string" if schema.get("format") == "byte":
                return rng.choice(["YQ==", ""])
            case "string" if "enum" in schema:
                return rng.choice(["", "Other"] if is_odd and rng.random() < 0.5 else schema["enum"])
            case "string":
                return rng.choice(TEXTS if is_odd else OF_FIELD.get(field, ["a", "web"]))
            case "integer":
                return rng.choice(NUMBERS) if is_odd else rng.choice([1, 2])
            case "number":
                return rng.choice([0, 1, 1.5, -2])
            case "boolean":
                return rng.random() < 0.5
            case "array":
                count = rng.choice([0, 2, 2]) if is_odd else 1
                return [self.value(schema["items"], field, depth + 1) for _ in range(count)]
        if isinstance(items := schema.get("additionalProperties"), dict):
            return {self.key(items, is_odd): self.value(items, "", depth + 1)}
        fields = schema.get("properties", {})
        optional = rng.sample(sorted(fields), min(len(fields), rng.choice([0, 1, 1, 2]) if depth < 4 else 0))
        required = [it for it in schema.get("required", []) if it in fields and rng.random() < 0.95]
        return {it: self.value(fields[it], it, depth + 1) for it in required + optional}

    def key(self, items: Schema, is_odd: bool) -> str:
        keys = RESOURCES if self.resolved(items)[0] == "Quantity" else KEYS
        return self.rng.choice(keys if is_odd else keys[:2])

    def edit(self, schema: Schema, present: Any, path: list[str | int], field: str = "") -> Edit:
        """Goes down through what is there, and then sets or removes something."""
        rng = self.rng
        name, found = self.resolved(schema)
        fields = {
            key: it for key, it in found.get("properties", {}).items() if path or key not in ("apiVersion", "kind")
        }
        if name not in OF_TYPE and present and (not path or rng.random() < 0.92):
            if isinstance(present, list) and "items" in found:
                index = rng.randrange(len(present)) if rng.random() < 0.8 else len(present)
                return self.edit(found["items"], (present + [None])[index], [*path, index], field)
            if isinstance(present, dict) and fields:
                parts = [key for key in fields if isinstance(present.get(key), dict | list) and key != "metadata"]
                key = rng.choice(parts if parts and rng.random() < 0.65 else sorted(fields))
                return self.edit(fields[key], present.get(key), [*path, key], key)
        odds = rng.random()
        if present is not None and odds < 0.15:
            return path, REMOVE
        if odds > 0.99:
            return (
                rng.choice([(path, None), (path, [[]]), ([*path[:-1], "unknown"], 1)])
                if isinstance(path[-1], str)
                else (path, {})
            )
        return path, self.value(schema, field)

    def custom_schema(self, depth: int = 0) -> Schema:
        """A structural schema, for a custom resource."""
        rng = self.rng
        if depth == 0 or depth < 3 and rng.random() < 0.25:
            fields = {name: self.custom_schema(depth + 1) for name in "abcdef"[: 6 - 2 * depth]}
            extras = [
                {},
                {},
                {"required": ["a"]},
                {"x-kubernetes-preserve-unknown-fields": True},
                {"x-kubernetes-map-type": "atomic"},
                {"maxProperties": 2},
                {"x-kubernetes-validations": [{"rule": "has(self.a) || !has(self.b)"}]},
            ]
            return {"type": "object", "properties": fields} | rng.choice(extras if depth else extras[:2] + extras[3:5])
        text, number = {"type": "string"}, {"type": "integer"}
        keyed = {"type": "object", "required": ["name"], "properties": {"name": text, "size": number | {"default": 1}}}
        schema: Schema = rng.choice(
            [
                text,
                text | {"enum": ["a", "web"]},
                text | {"maxLength": 3, "minLength": 1},
                text | {"pattern": "^[a-z]+$"},
                text | {"default": "a"},
                text | {"format": rng.choice(["date-time", "ipv4", "hostname", "byte", "duration", "uri"])},
                text | {"maxLength": 100, "x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
                number,
                number | {"minimum": 1, "maximum": 100, "exclusiveMaximum": True},
                number | {"multipleOf": 2, "default": 2},
                {"type": "number", "minimum": 0},
                {"type": "boolean"},
                {"x-kubernetes-int-or-string": True},
                {"type": "array", "items": text, "maxItems": 1},
                {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
                {
                    "type": "array",
                    "items": keyed,
                    "x-kubernetes-list-type": "map",
                    "x-kubernetes-list-map-keys": ["name"],
                },
                {"type": "object", "additionalProperties": number},
            ]
        )
        return schema | ({"nullable": True} if rng.random() < 0.15 else {})
