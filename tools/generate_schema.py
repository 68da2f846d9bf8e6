#!/usr/bin/env python3
"""Writes the tables in apiserver-mem/model/src/schema from a real Kubernetes control plane.

Discovery gives the resources, and OpenAPI the list types and required fields. OpenAPI does not say which zero
values a server keeps, nor the protobuf numbers, so those come from the struct tags in the kube-apiserver program.
kubectl and kube-apiserver are taken from PATH.
"""

import argparse
import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from go_types import MAP, POINTER, SCALARS, SLICE, STRUCT, GoField, GoProgram

OUT = Path(__file__).resolve().parent.parent / "apiserver-mem/model/src/schema"
PACKAGES = {
    "io.k8s.api.": "",
    "io.k8s.apimachinery.pkg.apis.": "",
    "io.k8s.apiextensions-apiserver.pkg.apis.": "",
    "io.k8s.kube-aggregator.pkg.apis.": "",
}
# Structs with a JSON form of their own.
SPECIAL = {
    "Time": "time",
    "MicroTime": "microtime",
    "Quantity": "quantity",
    "IntOrString": "int-or-string",
    "RawExtension": "any",
    "FieldsV1": "any",
    "JSON": "any",
    "JSONSchemaPropsOrArray": "schema-or-list",
    "JSONSchemaPropsOrBool": "schema-or-bool",
    "JSONSchemaPropsOrStringArray": "schema-or-names",
}


def openapi_name(go_name: str) -> str:
    host, _, rest = go_name.partition("/")
    return ".".join([*reversed(host.split(".")), *rest.split("/")])


def short_name(name: str) -> str:
    return next(name.removeprefix(package) for package in PACKAGES if name.startswith(package))


class Tables:
    def __init__(self, kubeconfig: str, program: GoProgram) -> None:
        self.kubeconfig, self.program = kubeconfig, program
        self.structs = {openapi_name(name): at for name, at in program.structs.items()}
        self.schemas: dict[str, Any] = {}
        self.types: dict[str, list[str]] = {}

    def fetch(self, path: str) -> Any:
        line = ["kubectl", "--kubeconfig", self.kubeconfig, "get", "--raw", path]
        return json.loads(subprocess.run(line, check=True, capture_output=True).stdout)

    def resources(self) -> Iterator[str]:
        groups = [version["groupVersion"] for group in self.fetch("/apis")["groups"] for version in group["versions"]]
        for api_version in ["v1", *groups]:
            path = "api/v1" if api_version == "v1" else f"apis/{api_version}"
            self.schemas |= self.fetch(f"/openapi/v3/{path}")["components"]["schemas"]
            listed = self.fetch(f"/{path}")["resources"]
            for resource in listed:
                if "/" not in resource["name"]:
                    yield self.resource(api_version, resource, [other["name"] for other in listed])

    def resource(self, api_version: str, resource: Any, names: list[str]) -> str:
        group, _, version = api_version.rpartition("/")
        wanted = {"group": group, "version": version, "kind": resource["kind"]}
        name = next(n for n, s in self.schemas.items() if wanted in s.get("x-kubernetes-group-version-kind", []))
        prefix = resource["name"] + "/"
        subresources = [other.removeprefix(prefix) for other in names if other.startswith(prefix)]
        lists = [resource["verbs"], resource.get("shortNames", []), resource.get("categories", []), subresources]
        scope = "namespaced" if resource["namespaced"] else "cluster"
        words = [api_version, resource["kind"], resource["name"], scope, self.expression(self.structs[name])]
        return " ".join(words + [",".join(entries) or "-" for entries in lists])

    def expression(self, type_: int) -> str:
        kind = self.program.kind(type_)
        if kind in (POINTER, SLICE, MAP):
            element = self.expression(self.program.element(type_))
            return "bytes" if element == "byte" else {POINTER: "*", SLICE: "[]", MAP: "{}"}[kind] + element
        if kind != STRUCT:
            return SCALARS[kind]
        name = openapi_name(self.program.qualified_name(type_))
        if special := SPECIAL.get(name.rsplit(".", 1)[1]):
            return special
        if name not in self.types:
            self.types[name] = []  # a type may contain itself
            self.types[name] = sorted(self.fields(type_, self.schemas[name], ""))
        return short_name(name)

    def fields(self, struct_: int, schema: Any, numbers: str) -> Iterator[str]:
        for field in self.program.fields(struct_):
            name = field.tags["json"].split(",")[0]
            number = field.tags.get("protobuf", ",0").split(",")[1]
            if name:
                words = [name, self.expression(field.type), numbers + number, *self.flags(name, field, schema)]
                yield "  " + " ".join(words)
            else:
                # An object's type is not in its message but in the envelope, so it comes under the unused number 0.
                yield from self.fields(field.type, schema, "0." if field.name == "TypeMeta" else f"{numbers}{number}.")

    def flags(self, name: str, field: GoField, schema: Any) -> Iterator[str]:
        described = schema["properties"][name]
        if "omitempty" not in field.tags["json"]:
            yield "always"
        if name in schema.get("required", []):
            yield "required"
        if "merge" in field.tags.get("patchStrategy", ""):
            yield "merge=" + field.tags.get("patchMergeKey", "")
        if "retainKeys" in field.tags.get("patchStrategy", ""):
            yield "retain-keys"
        if field.tags.get("patchStrategy") == "replace":
            yield "replaced"
        if described.get("x-kubernetes-list-type") == "map":
            yield "keys=" + ",".join(described["x-kubernetes-list-map-keys"])
        if described.get("x-kubernetes-list-type") == "set":
            yield "set"
        if map_type := described.get("x-kubernetes-map-type"):
            yield map_type
        if described.get("default"):
            yield "default=" + json.dumps(described["default"], separators=(",", ":"))

    def type_lines(self) -> Iterator[str]:
        of_subresources = ("api.authentication.v1.TokenRequest", "api.autoscaling.v1.Scale", "api.policy.v1.Eviction")
        for extra in (*of_subresources, "apimachinery.pkg.apis.meta.v1.Status"):
            self.expression(self.structs[f"io.k8s.{extra}"])
        for name in sorted(self.types, key=short_name):
            yield short_name(name) + (" atomic" if self.schemas[name].get("x-kubernetes-map-type") == "atomic" else "")
            yield from self.types[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", required=True)
    server = shutil.which("kube-apiserver")
    if not server:
        parser.error("kube-apiserver is not on PATH")
    tables = Tables(parser.parse_args().kubeconfig, GoProgram(Path(server)))
    heading = f"# Written by tools/generate_schema.py from Kubernetes {tables.fetch('/version')['gitVersion']}."
    for file, lines in (("resources.txt", tables.resources()), ("types.txt", tables.type_lines())):
        (OUT / file).write_text("\n".join([heading, *lines]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
