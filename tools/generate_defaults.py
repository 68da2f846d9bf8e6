#!/usr/bin/env python3
"""Writes the tables of default roles and of feature gates from a real Kubernetes control plane.

kubectl is taken from PATH.
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MARK = "kubernetes.io/bootstrapping"


def rule_line(rule: Any) -> str:
    fields = ["nonResourceURLs"] if "nonResourceURLs" in rule else ["apiGroups", "resources", "resourceNames"]
    words = [",".join(item or "-" for item in rule[field]) for field in ["verbs", *fields] if field in rule]
    return " ".join(["url" if "nonResourceURLs" in rule else "rule", *words])


def parts(item: Any) -> Iterator[str]:
    yield from (f"label {key}" for key in item["metadata"]["labels"] if key != MARK)
    if "roleRef" in item:
        yield f"role {item['roleRef']['kind']} {item['roleRef']['name']}"
        for subject in item.get("subjects", []):
            yield f"subject {subject['kind']} {subject['name']} {subject.get('namespace', '')}".strip()
    elif "aggregationRule" in item:
        # Its rules are the work of a controller.
        for selector in item["aggregationRule"]["clusterRoleSelectors"]:
            yield f"aggregates {','.join(selector['matchLabels'])}"
    else:
        yield from map(rule_line, item["rules"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", required=True)
    kubeconfig = parser.parse_args().kubeconfig

    def get(*words: str) -> str:
        line = ["kubectl", "--kubeconfig", kubeconfig, "get", *words]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    heading = (
        f"# Written by tools/generate_defaults.py from Kubernetes {json.loads(get('--raw', '/version'))['gitVersion']}."
    )
    kinds = "clusterroles,clusterrolebindings,roles,rolebindings"
    roles = []
    for item in json.loads(get(kinds, "--all-namespaces", "--selector", MARK, "--output", "json"))["items"]:
        roles.append(f"{item['kind']} {item['metadata']['name']} {item['metadata'].get('namespace', '')}".strip())
        roles += [f"  {part}" for part in parts(item)]
    found = re.findall(r'^kubernetes_feature_enabled\{name="(\w+)".*\} (\d)$', get("--raw", "/metrics"), re.MULTILINE)
    gates = [f"{name}={'true' if value == '1' else 'false'}" for name, value in found]
    for file, lines in (
        ("apiserver-mem/src/rbac/defaults.txt", roles),
        ("sim/cli/src/envtest/feature_gates.txt", gates),
    ):
        (ROOT / file).write_text("\n".join([heading, *lines]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
