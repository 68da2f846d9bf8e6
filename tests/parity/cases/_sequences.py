"""Requests as data, so that one sequence can be sent to two servers, shrunk, and kept as a case.

A step has a `method` and a `path`, and may have a `query`, a `type`, a `body` and `edits`. A PUT without a body sends
the object as it is then. In any text, $NS stands for the case's namespace, and $RV and $UID for those of the last
object seen.
"""

import copy
import json
import re
import time

from _api import STREAMED
from kubeclient import JSON

REMOVE = "$REMOVE"
UID = re.compile(r"(?!0{8})[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
GENERATED = re.compile(r"(kube-api-access-|made-)[a-z0-9]{5}")
# Any time that a sequence names is from before this year.
NOW = re.compile(r"(?!2020)20\d\d-\d\d-\d\dT[\d:.]+Z")
ALLOCATED = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}


def edited(value, edits):
    """A copy in which each [path, value] is set. A path that leads through something else replaces that."""
    for path, new in edits:
        value = put(value, path, new)
    return value


def put(value, path, new):
    if not path:
        return copy.deepcopy(new)
    head, *rest = path
    if isinstance(head, int):
        items = list(value) if isinstance(value, list) else []
        old = items[head] if head < len(items) else None
        items[head : head + 1] = [] if new == REMOVE and (not rest or old is None) else [put(old, rest, new)]
        return items
    fields = dict(value) if isinstance(value, dict) else {}
    if new == REMOVE and (not rest or head not in fields):
        fields.pop(head, None)
    else:
        fields[head] = put(fields.get(head), rest, new)
    return fields


def steady(value, key=""):
    """Without what no two servers agree on: versions, UIDs, the time, and what is drawn or allocated."""
    if isinstance(value, dict):
        # Go writes null for what is unset, and a client cannot tell that from an absent field.
        return {steady(name): steady(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        items = [steady(item, key) for item in value]
        # They are in the order of their times, which are whole seconds.
        return sorted(items, key=lambda it: json.dumps(it, sort_keys=True)) if key == "managedFields" else items
    if key in ("resourceVersion", "continue") or key in ALLOCATED and re.fullmatch(r"10\.96\..*|3\d{4}", str(value)):
        return key.upper()
    return GENERATED.sub(r"\1*", NOW.sub("NOW", UID.sub("UID", value))) if isinstance(value, str) else value


def answer_of(reply):
    if reply.code < 300:
        return {"code": reply.code, "body": steady(reply.body)}
    status = reply.body if isinstance(reply.body, dict) else {}
    causes = {f"{it.get('field', '')} {it.get('reason', '')}" for it in status.get("details", {}).get("causes", [])}
    return {"code": reply.code, "reason": status.get("reason", ""), "causes": sorted(map(steady, causes))}


class Player:
    """Sends the steps of one sequence to one server."""

    def __init__(self, k):
        self.k = k
        self.names = {"$NS": k.ns, "$RV": "1", "$UID": "00000000-0000-4000-8000-000000000000"}
        self.first_version = None
        self.message = ""
        self.generated = set()
        # The paths of what has been created.
        self.made = set()

    def filled(self, value):
        return json.loads(re.sub(r"\$(NS|RV|UID)", lambda match: self.names[match[0]], json.dumps(value)))

    def send(self, step):
        """The answer to one step, in the form that is compared."""
        step = self.filled(step)
        path, body = step["path"], step.get("body")
        if step["method"] == "WATCH":
            return self.watch(path, body, step.get("query", {}))
        if step["method"] == "PUT" and body is None:
            found = self.k.request("GET", path.removesuffix("/finalize"))
            body = found.body if found.code == 200 else {"metadata": {"name": self.filled("$NS-0")}}
        body = edited(body, step.get("edits", []))
        # The server keeps some fields as their text, and takes the spaces that a patch would drop for a change.
        text = None if body is None else json.dumps(body, separators=(",", ":"), sort_keys=True).encode()
        try:
            reply = self.k.request(
                step["method"], path, text, content_type=step.get("type", JSON), **step.get("query", {})
            )
        except TimeoutError:
            return {"code": 599, "reason": "no answer", "causes": []}
        self.message = reply.body.get("message", "") if isinstance(reply.body, dict) else reply.body
        meta = reply.body.get("metadata") or {} if reply.code < 300 else {}
        if "uid" in meta and "dryRun" not in step.get("query", {}):
            self.names |= {"$RV": meta.get("resourceVersion", "1"), "$UID": meta["uid"]}
            self.first_version = self.first_version or meta.get("resourceVersion")
        if reply.code == 201 and "uid" in meta:
            self.made.add(f"{path}/{meta['name']}" if step["method"] == "POST" else path.removesuffix("/status"))
        if step.get("awaits"):
            self.first_version = None
            self.await_ready(step["awaits"])
        if meta.get("generateName") and meta.get("name", "")[:-5] == meta["generateName"][:58]:
            self.generated.add(meta["name"])
        text = json.dumps(answer_of(reply))
        for name in self.generated:
            text = text.replace(name, "GENERATED")
        return json.loads(text.replace(self.k.ns, "NS"))

    def await_ready(self, path):
        for _ in range(200):
            # Until its cache of the kind is there, the server keeps no history for a watch.
            if self.k.request("GET", path).code == 200 and next(self.k.watch(path, **STREAMED))["type"] != "HTTP":
                return
            time.sleep(0.025)

    def watch(self, path, last, query):
        """What has happened since the first write. The object `last` is created to mark the end of that."""
        if not self.first_version or self.k.request("POST", path, last).code >= 300:
            return {"code": 200, "body": []}
        self.made.add(f"{path}/{last['metadata']['name']}")
        seen = []
        for event in self.k.watch(path, timeout=10, resourceVersion=self.first_version, **query):
            meta = event["object"].get("metadata", {})
            if meta.get("name") == last["metadata"]["name"]:
                break
            seen.append(
                [
                    event["type"],
                    steady(
                        "GENERATED"
                        if meta.get("name") in self.generated
                        else meta.get("name", "").replace(self.k.ns, "NS")
                    ),
                    meta.get("generation"),
                ]
            )
        return {"code": 200, "body": seen}


def see_sequence(k, *steps):
    """Observes the answer to the last step."""
    player = Player(k)
    k.see("answer", [player.send(step) for step in steps][-1])
