"""What is compared of a run: its verdict, the objects that it ends with, and the sorts of write in it."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

Object = dict[str, Any]

# They follow from the order of writes, from chance or from the time, in which no two runs agree.
UNSTEADY = {
    "ca.crt",
    "clusterIP",
    "clusterIPs",
    "containerID",
    "generation",
    "hostIP",
    "hostIPs",
    "ip",
    "managedFields",
    "nodePort",
    "observedGeneration",
    "podIP",
    "podIPs",
    "resourceVersion",
    "uid",
}
UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
ADDRESS = re.compile(r"\b10\.\d+\.\d+\.\d+(/\d+)?")
PLACE = re.compile(r'((?:nodeName|selected-node|zone)": "|\["(?=zone-))[^"]+')
REFUSED_POD = re.compile(r'(pods "[^"]+-)\w{5}(?=" is forbidden)')
TOKEN_VOLUME = re.compile(r"kube-api-access-\w+")
HASH_LABELS = ("pod-template-hash", "controller-revision-hash", "controller.kubernetes.io/hash")


@dataclass
class Outcome:
    # The check that has failed.
    verdict: str | None
    # By kind and name, the fields of each object. Those with generated names share one.
    objects: dict[str, list[Object]]
    writes: set[str]
    # When each step began, in microseconds.
    steps: list[int]
    digest: str

    @staticmethod
    def of(run: Object, trace: list[Object], items: list[Object]) -> "Outcome":
        writes = [entry for entry in trace if entry["type"] == "write" and entry["process"] != "user"]
        made = [entry["object"] for entry in writes if "object" in entry]
        objects = defaultdict(list)
        names = Names(made + items)
        for item in items:
            if item["kind"] not in ("Event", "Lease"):
                meta = item["metadata"]
                objects[f"{item['kind']} {meta.get('namespace', '')}/{names.steady(meta['name'])}"].append(
                    names.fields_of(item)
                )
        steps = [entry["micros"] for entry in trace if entry["type"] == "step"]
        verdict = next((it["invariant"] for it in run["violations"]), None)
        return Outcome(verdict, objects, set(filter(None, map(sort_of, writes))), steps, run["digest"])


def sort_of(write: Object) -> str | None:
    if write["kind"] == "Event":
        event = write.get("object")
        return (
            event
            and f"{write['controller']} reports {event['type']} {event['reason']} of a {event['involvedObject']['kind']}"
        )
    did = {"ADDED": "creates", "MODIFIED": "changes", "DELETED": "deletes"}[
        "DELETED" if write["verb"] == "delete" else write["event"]
    ]
    part = f"the {write['subresource']} of " if "subresource" in write else ""
    return None if write["kind"] == "Lease" else f"{write['controller']} {did} {part}a {write['kind']}"


class Names:
    """Spells alike what is drawn at random, and the hashes of templates, which towtank works out in its own way."""

    def __init__(self, objects: list[Object]) -> None:
        self.spelled: dict[str, str] = {}
        self.generated: set[str] = set()
        for it in objects:
            meta = it["metadata"]
            template = (
                it.get("data", it).get("spec", {}).get("template")
                if it["kind"] in ("ReplicaSet", "ControllerRevision")
                else None
            )
            for digest in [meta.get("labels", {}).get(label) for label in HASH_LABELS] if template else []:
                if digest:
                    text = json.dumps(dict(self.fields(template, "")), sort_keys=True).replace(digest, "")
                    self.spelled[digest] = "#" + hashlib.sha256(text.encode()).hexdigest()[:4]
        self.generated = {
            it["metadata"]["name"]
            for it in objects
            if it["metadata"]["name"][:-5] == it["metadata"].get("generateName")
        }

    def steady(self, text: str) -> str:
        text = re.sub(r"[a-z0-9.-]+", lambda name: name[0][:-5] + "*" if name[0] in self.generated else name[0], text)
        text = REFUSED_POD.sub(r"\1*", text)
        text = re.sub(r"[a-z0-9]+", lambda word: self.spelled.get(word[0], word[0]), UID.sub("UID", text))
        return TOKEN_VOLUME.sub("TOKEN", ADDRESS.sub("ADDRESS", TIME.sub("TIME", text)))

    def fields_of(self, item: Object) -> Object:
        """Which of several equal nodes a pod gets is up to chance. Where it matters, a scenario expects it."""
        is_chosen = item["kind"] in ("Pod", "Endpoints", "EndpointSlice", "PersistentVolume", "PersistentVolumeClaim")
        return dict(self.fields(json.loads(PLACE.sub(r"\1", json.dumps(item))) if is_chosen else item, ""))

    def fields(self, value: Any, path: str) -> list[tuple[str, Any]]:
        """Each plain value, by its path."""
        if isinstance(value, dict):
            return [
                it
                for key, part in value.items()
                if key not in UNSTEADY
                for it in self.fields(part, f"{path}.{self.steady(key)}")
            ]
        if isinstance(value, list):
            if path.endswith(".conditions"):
                return self.fields({it["type"]: it for it in value}, path)
            # The order of a list is often that of a map.
            items = sorted((self.fields(it, "") for it in value), key=lambda it: json.dumps(sorted(it)))
            return [(f"{path}[{index}]{inner}", part) for index, item in enumerate(items) for inner, part in item]
        return [] if value is None else [(path, self.steady(value) if isinstance(value, str) else value)]


def differences(real: Outcome, ours: list[Outcome]) -> list[str]:
    """What the real run has and none of ours, or all of ours and not the real one."""
    found = [f"only real: {it}" for it in sorted(real.writes - set.union(*(it.writes for it in ours)))]
    found += [f"only ours: {it}" for it in sorted(set.intersection(*(it.writes for it in ours)) - real.writes)]
    for name in sorted({name for it in [real, *ours] for name in it.objects}):
        wanted, each = real.objects.get(name, []), [it.objects.get(name, []) for it in ours]
        if all(len(it) != len(wanted) for it in each):
            found.append(f"{name}: real has {len(wanted)}, ours {len(each[0])}")
            continue
        alike = [it for it in each if len(it) == len(wanted)]
        for path in sorted({path for group in [wanted, *alike] for it in group for path in it}):
            values = [sorted(json.dumps(it.get(path)) for it in group) for group in [wanted, *alike]]
            if values[0] not in values[1:]:
                found.append(f"{name} {path}: real {' '.join(values[0])}, ours {' '.join(values[1])}")
    return found
