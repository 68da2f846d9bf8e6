"""The differences that are known. docs/fidelity.md lists them by these names."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from difference import Difference, changed
from kubeclient import APPLY, JSON_PATCH, Object
from owners import with_plain_owners

# The fields by which the items of some list are told apart.
LIST_KEYS = ("name", "type", "ip", "uid", "containerPort", "port", "mountPath", "devicePath", "topologyKey", "device")
OTHER_PARTS = ("/resize", "/ephemeralcontainers", "/finalize")
# Fields whose feature gates are off in 1.34, as they appear in a request.
GATED = re.compile(
    r'"image"(\],|:) \{|\b(clusterTrustBundle|deprecatedTopology|errorCode|extendedResourceClaimStatus|allocatedResourcesStatus|fileKeyRef|hostnameOverride|podCertificate|'
    r"nodeAllocatableUpdatePeriodSeconds|preferredHolder|restartPolicyRules|stopSignal|terminatingReplicas|tolerance)\b"
)
GATED_OF_DEVICES = re.compile(
    r'"devices".*\b(allNodes|capacity|nodeName|nodeSelector)\b|\b(allocationTimestamp|allowMultipleAllocations|bind\w+|'
    r"consume\w+|distinctAttribute|extendedResourceName|perDeviceNodeSelection|shareID|sharedCounters|taints)\b"
)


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
    gated = GATED_OF_DEVICES if "/resource.k8s.io/" in it.step["path"] else GATED
    return bool(gated.search(sent(it)))


def is_trace_of_a_dropped_field(where: str, real: Any, ours: Any) -> bool:
    return "/managedFields" in where or where.endswith("/generation") or not real and not ours


def has_only_other_owners(it: Difference) -> bool:
    return it.is_gone_after(lambda found: changed(found, managedFields=None))


def is_outside_the_part(it: Difference) -> bool:
    if it.kind not in ("CertificateSigningRequest", "ServiceCIDR") and not it.step["path"].endswith(OTHER_PARTS):
        return False
    contested = {
        cause.split(".")[1]
        for answer in (it.real, it.ours)
        for cause in answer.get("causes", [])
        if "ManagerConflict" in cause
    }
    # A conflict over the spec, in a write that is meant for the spec, would be a mistake.
    return (
        has_only_other_owners(it)
        or bool(contested)
        and not (contested & {"spec"} and it.step["path"].endswith(("-0", *OTHER_PARTS)))
    )


def sent(it: Difference) -> str:
    return json.dumps(it.step.get("edits") or it.step.get("body"))


def echoes_a_status(it: Difference) -> bool:
    if it.kind == "TokenReview":
        return '"status"' in sent(it) and it.is_gone_after(
            lambda found: changed(found | {"status": {}}, managedFields=None)
        )
    return (
        "qosClass" in sent(it)
        and it.real["code"] == 201
        and it.after(with_plain_owners).places() == {"/body/status/qosClass"}
    )


def tells_empty_from_absent(it: Difference) -> bool:
    emptied = set(re.findall(r'"(\w+)"(?:\],|:|, "value":) (?:\[\]|\{\}|"")', sent(it).replace("/", '"')))
    if it.real["code"] == 422 and it.ours["code"] != 422:
        return it.ours["code"] < 500 and all(
            re.sub(r".*\.| FieldValue(Forbidden|Required)", "", cause) in emptied for cause in it.real["causes"]
        )
    # An empty caBundle stays one until the next write, which the server then takes for a change.
    may_count = bool(emptied) or it.kind.endswith("WebhookConfiguration")
    return all(
        where.endswith("/generation")
        and may_count
        or "/managedFields/" in where
        and bool(emptied)
        or not real
        and not ours
        and where.rpartition("/")[2] in emptied
        for where, real, ours in it.after(with_plain_owners).parts()
    )


def causes(it: Difference) -> tuple[set[str], set[str]] | None:
    return (set(it.real["causes"]), set(it.ours["causes"])) if it.real["code"] == it.ours["code"] == 422 else None


def leaves_a_null(it: Difference) -> bool:
    has_no_name = it.real["code"] == 400 and '[["metadata"], "$REMOVE"]' in sent(it)
    is_null = it.kind == "Thing" and it.real["code"] == 422 and 'Invalid value: "null"' in it.messages[0]
    return it.step.get("type") == APPLY and it.ours["code"] == 200 and (has_no_name or is_null)


def without_v1_annotations(found: Object) -> Object:
    notes = found.get("metadata", {}).get("annotations", {})
    return changed(
        found,
        managedFields=None,
        annotations={key: it for key, it in notes.items() if not key.startswith("autoscaling.alpha.")},
    )


def writes_once_more(it: Difference) -> bool:
    scaled = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Thing")
    if it.step["method"] != "WATCH" or it.kind not in ("CertificateSigningRequest", "PersistentVolumeClaim", *scaled):
        return False
    real = it.real["body"]
    return any(real[:at] + real[at + 1 :] == it.ours["body"] for at, event in enumerate(real) if event[0] == "MODIFIED")


def loses_the_replicas(it: Difference) -> bool:
    parts = it.after(with_plain_owners).parts()
    return all("/managedFields/" in where and where.endswith(" spec/replicas") and not real for where, real, _ in parts)


def only_continues(it: Difference) -> bool:
    return "limit" in it.step.get("query", {}) and it.places() == {"/body/metadata/continue"}


RULES: dict[str, Callable[[Difference], bool]] = {
    "further-causes": lambda it: (both := causes(it)) is not None and both[0] < both[1],
    "fewer-causes": lambda it: (both := causes(it)) is not None and bool(both[0] & both[1]),
    "owners-of-nothing": lambda it: it.is_gone_after(with_plain_owners),
    "owners-of-a-part": is_outside_the_part,
    "items-without-keys": lambda it: (
        has_only_other_owners(it) and (repeats_an_item(it) or "managedFields" not in json.dumps(it.real))
    ),
    "gated-fields": lambda it: (
        names_a_gated_field(it)
        and (causes(it) is not None or all(is_trace_of_a_dropped_field(*part) for part in it.parts()))
    ),
    "v1-annotations": lambda it: it.kind == "HorizontalPodAutoscaler" and it.is_gone_after(without_v1_annotations),
    "no-aggregation": lambda it: (
        it.kind == "APIService" and it.is_gone_after(lambda found: with_plain_owners(found | {"status": {}}))
    ),
    "order-of-finalizers": lambda it: (
        it.kind == "Namespace"
        and it.is_gone_after(lambda found: changed(found, finalizers=sorted(found["metadata"].get("finalizers", []))))
    ),
    "scale-without-replicas": lambda it: (
        it.kind == "Thing"
        and it.step["path"].endswith("/scale")
        and it.step.get("type") == JSON_PATCH
        and it.ours.get("causes") == []
        and it.ours["code"] == 422
    ),
    "empty-last-page": only_continues,
    "echoed-status": echoes_a_status,
    "empty-or-absent": tells_empty_from_absent,
    "null-after-apply": leaves_a_null,
    "status-creates": lambda it: (
        it.step["path"].endswith("/status") and it.real["code"] in (201, 422, 500) and it.ours["code"] == 404
    ),
    "name-of-a-class": lambda it: "runtimeClassName" in sent(it) and (it.real["code"], it.ours["code"]) == (500, 403),
    "split-entry": loses_the_replicas,
    "small-overhead": lambda it: (
        it.kind == "RuntimeClass" and "0.0001" in sent(it) and all("/podFixed/" in where for where in it.places())
    ),
    "write-without-change": writes_once_more,
    "no-answer": lambda it: it.kind == "Service" and it.real["code"] in (504, 599),
}


def rule_for(difference: Difference) -> str | None:
    return next((name for name, applies in RULES.items() if applies(difference)), None)
