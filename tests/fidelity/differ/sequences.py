"""Draws a sequence of requests about one kind."""

import base64
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import yaml
from _sequences import REMOVE, edited
from kubeclient import APPLY, JSON_PATCH, MERGE, STRATEGIC, Client, Object
from values import Edit, Schema, Values

Step = dict[str, Any]

# A loop within the real server writes to these at a time of its own, so only dry runs of them can be compared.
TENDED = {"APIService", "CustomResourceDefinition", "FlowSchema"}
# Of the sequences that have one kind each, so many are about these.
WEIGHTS = {"Pod": 8, "Service": 3, "Job": 3, "Deployment": 2, "StatefulSet": 2, "CustomResourceDefinition": 2}
SHARE_OF_CUSTOM = 0.03


@dataclass
class Kind:
    api_version: str
    name: str
    collection: str
    verbs: list[str]
    subresources: list[str]
    schema: Schema
    sample: Object


class Catalog:
    """What the real server says that it serves."""

    def __init__(self, real: Client) -> None:
        key = ["-newkey", "ed25519", "-nodes", "-keyout", "/dev/null"]
        request = subprocess.run(
            ["openssl", "req", "-new", *key, "-subj", "/CN=a"], check=True, capture_output=True
        ).stdout
        text = (
            Path(__file__).with_name("objects.yaml").read_text().replace("$REQUEST", base64.b64encode(request).decode())
        )
        samples = yaml.safe_load(text)
        del samples["parts"]
        self.schemas: dict[str, Schema] = {}
        self.kinds: list[Kind] = []
        for api_version, of_version in samples.items():
            root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
            self.schemas |= real.request("GET", f"/openapi/v3{root}").body["components"]["schemas"]
            served = real.request("GET", root).body["resources"]
            self.kinds += [self.kind(api_version, root, served, name, sample) for name, sample in of_version.items()]

    def kind(self, api_version: str, root: str, served: list[Object], name: str, sample: Object) -> Kind:
        group, _, version = api_version.rpartition("/")
        named = {"group": group, "kind": name, "version": version}
        schema = next(it for it in self.schemas.values() if named in it.get("x-kubernetes-group-version-kind", []))
        resource = next(it for it in served if it["kind"] == name and "/" not in it["name"])
        parts = [
            it["name"].partition("/")[2]
            for it in served
            if it["name"].startswith(resource["name"] + "/") and "update" in it["verbs"]
        ]
        collection = f"{root}{'/namespaces/$NS' * resource['namespaced']}/{resource['name']}"
        return Kind(
            api_version, name, collection, resource["verbs"], [it for it in parts if it != "proxy"], schema, sample
        )

    def sequence(self, seed: int, only: list[str]) -> tuple[Kind, list[Step]]:
        rng = Random(seed)
        values = Values(rng, self.schemas)
        kinds = [it for it in self.kinds if not only or it.name in only]
        if kinds and rng.random() >= SHARE_OF_CUSTOM * (not only):
            kind = rng.choices(kinds, [WEIGHTS.get(it.name, 1) for it in kinds])[0]
            return kind, Drawing(values, kind).steps(12)
        kind, definition = self.custom_kind(values)
        return kind, [definition, *Drawing(values, kind).steps(60)]

    def custom_kind(self, values: Values) -> tuple[Kind, Step]:
        spec, status = values.custom_schema(), values.custom_schema()
        for part in spec, status:
            part["properties"]["replicas"] = {"type": "integer"}
        scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        parts = values.rng.choice([{}, {"status": {}}, {"status": {}, "scale": scale}])
        schema = {"type": "object", "properties": {"spec": spec, "status": status}}
        built_in = next(it for it in self.kinds if it.name == "CustomResourceDefinition")
        version = {
            "name": "v1",
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema},
            "subresources": parts,
        }
        body = Drawing(values, built_in).sample(0)
        collection = "/apis/$NS.example.org/v1/namespaces/$NS/things"
        create = {
            "method": "POST",
            "path": built_in.collection,
            "body": edited(body, [(["spec", "versions"], [version])]),
            "awaits": collection,
        }
        whole = {
            "type": "object",
            "properties": schema["properties"] | {"metadata": built_in.schema["properties"]["metadata"]},
        }
        return Kind(
            "$NS.example.org/v1", "Thing", collection, built_in.verbs, sorted(parts), whole, {"spec": {"replicas": 1}}
        ), create


class Drawing:
    def __init__(self, values: Values, kind: Kind) -> None:
        self.values, self.rng, self.kind = values, values.rng, kind

    def sample(self, number: int | str) -> Object:
        meta = {"name": f"$NS-{number}", "labels": {"of": "$NS"}}
        return {"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": meta} | self.kind.sample

    def edits(self, within: str = "") -> list[Edit]:
        schema, present = self.kind.schema, self.sample(0)
        if within in schema["properties"]:
            fields = self.values.resolved(schema["properties"][within])[1].get("properties", {})
            chosen = self.rng.sample(sorted(fields), min(len(fields), self.rng.choice([1, 1, 2])))
            return [([within, it], self.values.value(fields[it], it)) for it in chosen]
        return [self.values.edit(schema, present, []) for _ in range(self.rng.choice([1, 1, 1, 2]))]

    def query(self) -> Object:
        return self.rng.choice(
            [{}] * 12 + [{"dryRun": "All"}, {"fieldValidation": "Strict"}, {"fieldManager": "other"}]
        )

    def create(self, number: int, **query: str) -> Step:
        return {
            "method": "POST",
            "path": self.kind.collection,
            "query": query,
            "body": self.sample(number),
            "edits": self.edits(),
        }

    def steps(self, count: int) -> list[Step]:
        if "get" not in self.kind.verbs:
            return [self.create(0) for _ in range(count // 3)]
        if self.kind.name in TENDED:
            return [self.create(0, dryRun="All") for _ in range(count)]
        plain = self.create(0) | {"edits": []}
        # If the first is refused, the second gives the rest something to work on.
        steps = [self.create(0), plain]
        makers = [self.another, self.replace, self.patch, self.apply, self.part, self.read, self.delete]
        steps += [self.rng.choices(makers, [5, 3, 4, 2, 3, 1, 1])[0]() for _ in range(count - 2)]
        if self.rng.random() < 0.15 and "labels" in plain["body"]["metadata"]:
            steps.append(
                {
                    "method": "WATCH",
                    "path": self.kind.collection,
                    "query": {"labelSelector": "of=$NS"},
                    "body": self.sample("end"),
                }
            )
        return steps

    def path(self, part: str = "") -> str:
        return f"{self.kind.collection}/{self.sample(0)['metadata']['name']}{'/' * bool(part)}{part}"

    def another(self) -> Step:
        return self.create(1, **self.rng.choice([{"dryRun": "All"}, self.query()]))

    def replace(self, part: str = "", edits: list[Edit] | None = None) -> Step:
        version = self.rng.choice([[]] * 8 + [[(["metadata", "resourceVersion"], it)] for it in (REMOVE, "1")])
        return {
            "method": "PUT",
            "path": self.path(part),
            "query": self.query(),
            "edits": (edits or self.edits()) + version,
        }

    def patch(self, part: str = "", edits: list[Edit] | None = None) -> Step:
        edits = edits or self.edits()
        sort = self.rng.choice([MERGE, STRATEGIC, JSON_PATCH])
        body = self.operations(edits) if sort == JSON_PATCH else self.partial(edits, sort == STRATEGIC)
        return {"method": "PATCH", "path": self.path(part), "query": self.query(), "type": sort, "body": body}

    def operations(self, edits: list[Edit]) -> list[Object]:
        def pointer(path: list[str | int]) -> str:
            return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)

        ops = self.rng.choice([["add"], ["add"], ["add"], ["replace"], ["add", "test"]])
        return [
            {"op": "remove", "path": pointer(path)}
            if value == REMOVE
            else {"op": op, "path": pointer(path), "value": value}
            for path, value in edits
            for op in ops
        ]

    def partial(self, edits: list[Edit], is_strategic: bool) -> Object:
        """The part of the edited sample that holds the edits. A list is given whole."""
        whole: Any = edited(self.sample(0), edits)
        body: Object = {}
        for path, _ in edits:
            way = path[: next((index for index, part in enumerate(path) if isinstance(part, int)), len(path))]
            value = whole
            for part in way:
                value = value.get(part) if isinstance(value, dict) else None
            if is_strategic and isinstance(value, dict) and self.rng.random() < 0.1:
                value = value | {"$patch": self.rng.choice(["replace", "delete"])}
            body = edited(body, [(way, value)])
        return body

    def apply(self, part: str = "", edits: list[Edit] | None = None) -> Step:
        query = {"fieldManager": self.rng.choice(["one", "two"]), "force": self.rng.choice(["true", "false"])}
        return {
            "method": "PATCH",
            "path": self.path(part),
            "query": query,
            "type": APPLY,
            "body": self.sample(0),
            "edits": edits or self.edits(),
        }

    def part(self) -> Step:
        part = self.rng.choice(self.kind.subresources or [""])
        if part == "scale":
            return self.rng.choice([self.replace, self.patch])(
                part, [(["spec", "replicas"], self.rng.choice([0, 2, -1, REMOVE]))]
            )
        edits = self.edits({"status": "status", "approval": "status", "finalize": "spec"}.get(part, ""))
        if part == "resize":
            amounts = {"requests": {"cpu": self.rng.choice(["1", "200m"])}} | self.rng.choice(
                [{}, {"limits": {"cpu": "1"}}]
            )
            edits = self.rng.choice([edits, [(["spec", "containers", 0, "resources"], amounts)]])
        elif part == "ephemeralcontainers":
            edits = [
                (
                    ["spec", "ephemeralContainers"],
                    [{"name": self.rng.choice(["a", "app"]), "image": self.rng.choice("ab")}],
                )
            ]
        return self.rng.choice(
            [self.replace] if part == "finalize" else [self.replace, self.patch, self.patch, self.apply]
        )(part, edits)

    def read(self) -> Step:
        if self.rng.random() < 0.3:
            return {
                "method": "GET",
                "path": self.path(self.rng.choice(["", *(it for it in self.kind.subresources if it != "finalize")])),
            }
        labels = self.rng.choice(["", ",app", ",!a", ",a in (a,web)", ",a=?"])
        more = self.rng.choice(
            [{}, {}, {"limit": 1}, {"fieldSelector": "metadata.name!=$NS-0"}, {"fieldSelector": "spec.other=a"}]
        )
        return {"method": "GET", "path": self.kind.collection, "query": {"labelSelector": f"of=$NS{labels}"} | more}

    def delete(self) -> Step:
        options = self.rng.choice(
            [
                {},
                {"propagationPolicy": self.rng.choice(["Orphan", "Foreground", "Background", "Other"])},
                {"orphanDependents": True},
                {"gracePeriodSeconds": self.rng.choice([0, 5, -1])},
                {"dryRun": ["All"]},
                {
                    "preconditions": self.rng.choice(
                        [{"uid": "$UID"}, {"uid": "a"}, {"resourceVersion": "$RV"}, {"resourceVersion": "1"}]
                    )
                },
            ]
        )
        if self.rng.random() < 0.2:
            return {
                "method": "DELETE",
                "path": self.kind.collection,
                "query": {"labelSelector": "of=$NS"},
                "body": options,
            }
        return {"method": "DELETE", "path": self.path(), "body": options}
