"""The differences that are known. docs/fidelity.md lists them by these names."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from difference import Difference, changed
from kubeclient import Object
from owners import with_plain_owners

# The fields by which the items of some list are told apart.
LIST_KEYS = ("name", "type", "ip", "uid", "containerPort", "port", "mountPath", "devicePath", "topologyKey", "device")
# Fields whose feature gates are off in 1.34, as they appear in a request.
GATED = re.compile(
    r'"image"(\],|:) \{|\b(clusterTrustBundle|deprecatedTopology|errorCode|fileKeyRef|hostnameOverride|podCertificate|'
    r"nodeAllocatableUpdatePeriodSeconds|preferredHolder|restartPolicyRules|stopSignal|terminatingReplicas|tolerance)\b")
GATED_OF_DEVICES = re.compile(
    r"\b(allNodes|allocationTimestamp|allowMultipleAllocations|binding\w*Conditions|bindsToNode|capacity|consume\w+|"
    r"distinctAttribute|extendedResourceName|nodeName|nodeSelector|perDeviceNodeSelection|shareID|sharedCounters|taints)\b")


def parts_of(value: Any) -> Iterator[Any]:
    yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []:
        yield from parts_of(part)


def repeats_an_item(it: Difference) -> bool:
    """Whether a list that was sent, or that the real server now has, has two items with one key."""
    def has_twins(items: list[Any]) -> bool:
        keys = [json.dumps([item.get(key) for key in LIST_KEYS] if isinstance(item, dict) else item) for item in items]
        return len(set(keys)) < len(keys)

    values = [it.step.get("body"), [value for _, value in it.step.get("edits", [])], it.real.get("body")]
    return any(isinstance(part, list) and has_twins(part) for value in values for part in parts_of(value))


def names_a_gated_field(it: Difference) -> bool:
    is_of_devices = "/resource.k8s.io/" in it.step["path"]
    sent = it.step.get("edits") or it.step.get("body")
    return bool((GATED_OF_DEVICES if is_of_devices else GATED).search(json.dumps(sent)))


def has_only_other_owners(it: Difference) -> bool:
    return it.is_gone_after(lambda found: changed(found, managedFields=None))


def is_outside_the_part(it: Difference) -> bool:
    return it.step["path"].endswith(("/resize", "/ephemeralcontainers", "/finalize")) or it.kind == "CertificateSigningRequest"


def without_v1_annotations(found: Object) -> Object:
    notes = found.get("metadata", {}).get("annotations", {})
    return changed(found, managedFields=None, annotations={key: it for key, it in notes.items() if not key.startswith("autoscaling.alpha.")})


def only_continues(it: Difference) -> bool:
    return "limit" in it.step.get("query", {}) and all(where == "/body/metadata/continue" for where, *_ in it.parts())


RULES: dict[str, Callable[[Difference], bool]] = {
    "further-causes": lambda it: it.real["code"] == it.ours["code"] == 422 and bool(set(it.real["causes"]) & set(it.ours["causes"])),
    "owners-of-nothing": lambda it: it.is_gone_after(with_plain_owners),
    "owners-of-a-part": lambda it: is_outside_the_part(it) and has_only_other_owners(it),
    "items-without-keys": lambda it: has_only_other_owners(it) and (repeats_an_item(it) or "managedFields" not in json.dumps(it.real)),
    "gated-fields": lambda it: names_a_gated_field(it) and (
        it.both_refuse() or it.is_gone_after(lambda found: changed(found, managedFields=None, generation=None))),
    "v1-annotations": lambda it: it.kind == "HorizontalPodAutoscaler" and it.is_gone_after(without_v1_annotations),
    "no-aggregation": lambda it: it.kind == "APIService" and it.is_gone_after(lambda found: with_plain_owners(found | {"status": {}})),
    "order-of-finalizers": lambda it: it.kind == "Namespace" and it.is_gone_after(
        lambda found: changed(found, finalizers=sorted(found["metadata"].get("finalizers", [])))),
    "empty-last-page": only_continues,
}


def rule_for(difference: Difference) -> str | None:
    return next((name for name, applies in RULES.items() if applies(difference)), None)
