"""Builders, waits and summaries for the workloads_* and cluster_* cases."""

import functools
import threading
import time
from collections import Counter
from contextlib import ExitStack

from _api import CLUSTER_SCOPED, HOLD, Resource, ok
from kubeclient import JSON_PATCH, MERGE

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
GATE = [{"name": "example.com/gate"}]
REVISION = "deployment.kubernetes.io/revision"


# Requests

def url(k, kind, name="", ns=None):
    return Resource(k, kind, ns=ns).path + (f"/{name}" if name else "")


def submit(k, kind, name, metadata=None, ns=None, **fields):
    objects = Resource(k, kind, ns=ns)
    return objects.post(objects.body(name, metadata, **fields))


def create(k, kind, name, metadata=None, ns=None, **fields):
    """Creates an object, retrying a 403 briefly because admission reads from caches."""
    deadline = time.monotonic() + 3
    while (reply := submit(k, kind, name, metadata, ns, **fields)).code == 403 and time.monotonic() < deadline:
        time.sleep(0.05)
    if kind in CLUSTER_SCOPED:
        k.undo.callback(k.request, "DELETE", url(k, kind, name))
    return ok(reply)


def get(k, kind, name, ns=None):
    reply = k.request("GET", url(k, kind, name, ns))
    return None if reply.code == 404 else ok(reply)


def items(k, kind, selector=""):
    return ok(k.request("GET", url(k, kind), labelSelector=selector))["items"]


def patch(k, kind, name, **body):
    return ok(k.request("PATCH", url(k, kind, name), body, content_type=MERGE))


def delete(k, kind, name, **options):
    return ok(k.request("DELETE", url(k, kind, name), options))


def release(k, kind, name):
    patch(k, kind, name, metadata={"finalizers": None})


def tidy(case):
    """For a case that holds pods or shared room, or changes cluster-scoped objects: undoes that on the way out."""
    @functools.wraps(case)
    def run(k):
        with ExitStack() as k.undo:
            try:
                case(k)
            finally:
                k.request("DELETE", url(k, "Namespace", k.ns))
                k.request("DELETE", url(k, "Pod"), {"gracePeriodSeconds": 0})
    return run


def change_node(k, name, labels=None, **spec):
    """Sets labels and spec fields that the node did not have, until the case ends."""
    labels = labels or {}
    k.undo.callback(wait, k, "Node", name, lambda node: not node["spec"].get("taints"))
    k.undo.callback(patch, k, "Node", name, metadata={"labels": dict.fromkeys(labels)}, spec=dict.fromkeys(spec))
    patch(k, "Node", name, metadata={"labels": labels}, spec=spec)
    quiet()


# Builders

def template(image="v1", labels=None, annotations=None, container=None, **spec):
    """A pod template. ready_after, exit_after, exit_code and stop_after become the towtank/* annotations."""
    notes = {"towtank/" + key.replace("_", "-"): str(spec.pop(key))
             for key in ("ready_after", "exit_after", "exit_code", "stop_after") if key in spec} | (annotations or {})
    return {"metadata": {"labels": labels or {"app": "web"}, **({"annotations": notes} if notes else {})},
            "spec": {"containers": [{"name": "main", "image": image, **(container or {})}], **spec}}


def task(**options):
    """The template of a pod that runs to completion."""
    return template(restartPolicy="Never", **options)


def requests(**amounts):
    return {"resources": {"requests": amounts}}


def pod(k, name, metadata=None, ns=None, **options):
    shape = template(**options)
    return create(k, "Pod", name, shape["metadata"] | (metadata or {}), ns, spec=shape["spec"])


def started(k, name, metadata=None, ns=None, **options):
    """Creates a pod and waits until it runs."""
    pod(k, name, metadata, ns, **options)
    return wait(k, "Pod", name, lambda p: p["status"]["phase"] == "Running", ns)


def workload(k, kind, name, shape=None, metadata=None, **spec):
    """Creates a controller that selects the labels of its template, unless it is a Job with a generated selector."""
    shape = shape or template()
    labels = shape["metadata"]["labels"]
    if kind != "Job" or spec.get("manualSelector"):
        spec.setdefault("selector", labels if kind == "ReplicationController" else {"matchLabels": labels})
    return create(k, kind, name, metadata, spec={"template": shape, **spec})


def running(k, kind, name, replicas, shape=None, metadata=None, **spec):
    """Creates a controller and waits until `replicas` pods are ready; for a DaemonSet that is only the expectation."""
    workload(k, kind, name, shape, metadata, **spec, **({} if kind == "DaemonSet" else {"replicas": replicas}))
    return rolled_out(k, kind, name, replicas)


def set_template(k, kind, name, shape):
    change = [{"op": "replace", "path": "/spec/template", "value": shape}]
    return ok(k.request("PATCH", url(k, kind, name), change, content_type=JSON_PATCH))


def roll(k, kind, name, replicas, shape):
    set_template(k, kind, name, shape)
    return rolled_out(k, kind, name, replicas)


def scale(k, kind, name, replicas):
    patch(k, kind, name, spec={"replicas": replicas})


def rolling(surge, unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def ref(owner, **flags):
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner), "uid": uid(owner),
            **flags}


def owned(k, kind, name, *references, hold=False):
    return create(k, kind, name, {"ownerReferences": list(references), "finalizers": [HOLD] if hold else []})


def volume(k, suffix, size="1Gi", modes=("ReadWriteOnce",), metadata=None, **spec):
    """Creates the PersistentVolume NS-suffix, in a storage class that only this case uses."""
    name = f"{k.ns}-{suffix}"
    create(k, VOLUME, name, metadata, spec={
        "capacity": {"storage": size}, "accessModes": modes, "storageClassName": k.ns,
        "csi": {"driver": "disk.example.com", "volumeHandle": name}, **spec})
    return phase(k, VOLUME, name, "Available")


def claim_spec(k, size="1Gi", modes=("ReadWriteOnce",), **spec):
    return {"accessModes": modes, "storageClassName": k.ns, **requests(storage=size), **spec}


def cron_job(k, name, schedule, shape, **spec):
    job = {"metadata": {"labels": {"from": "cron"}, "annotations": {"note": "kept"}}, "spec": {"template": shape}}
    create(k, "CronJob", name, spec={"schedule": schedule, "timeZone": "UTC", "jobTemplate": job, **spec})


def make_overdue(k, name):
    """Moves a CronJob's last run two years back, so that its latest scheduled time has been missed."""
    past = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 2 * 366 * 86400))
    patch(k, "CronJob", f"{name}/status", status={"lastScheduleTime": past})


def service(k, name, ports=({"port": 80},), metadata=None, **spec):
    return create(k, "Service", name, metadata, spec={"selector": {"app": "web"}, "ports": ports, **spec})


def budget(k, name, **spec):
    create(k, "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": "web"}}, **spec})


def evict(k, name):
    return k.request("POST", url(k, "Pod", f"{name}/eviction"),
                     {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})


def quota(k, name, hard, **spec):
    create(k, "ResourceQuota", name, spec={"hard": hard, **spec})
    counted = wait(k, "ResourceQuota", name, lambda q: q["status"]["used"].keys() == hard.keys())
    quiet()  # for admission to learn of it
    return counted


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": values} if values else {})}


def node_affinity(*terms):
    """Each term is a list of expressions."""
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": term} for term in terms]}}}


def pod_affinity(kind, app, key=HOST, **term):
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **term}]}}


def spread(skew, key=ZONE, **constraint):
    return [{"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule",
             "labelSelector": {"matchLabels": {"app": "web"}}, **constraint}]


def other_namespace(k, suffix, metadata=None):
    name = name_of(create(k, "Namespace", f"{k.ns}-{suffix}", metadata))
    wait(k, "ServiceAccount", "default", ns=name)
    return name


# Waits

def quiet():
    """Gives the controllers time to catch up, or to do something that they should not."""
    time.sleep(0.5)


def wait(k, kind, name, test=bool, ns=None):
    """The object, once it exists and passes `test`. A test that reads a missing field has not passed yet."""
    last = None

    def probe():
        nonlocal last
        try:
            return (last := get(k, kind, name, ns)) and test(last) and last
        except KeyError:
            return None
    try:
        return k.until(f"{kind} {name}", probe)
    except TimeoutError as error:
        raise TimeoutError(f"{error}; its status is {last and last.get('status')}") from None


def gone(k, kind, name):
    k.until(f"{kind} {name} to go", lambda: not get(k, kind, name))


def phase(k, kind, name, value):
    return wait(k, kind, name, lambda o: o["status"]["phase"] == value)


def count(k, kind, number, selector=""):
    """The objects of a kind, once there are exactly `number`."""
    return k.until(f"{number} of {kind}", lambda: len(found := items(k, kind, selector)) == number and [found])[0]


def settled(k, kind, name, **counts):
    """The object, once its status describes its current generation (a Job's cannot say) and has these counts."""
    return wait(k, kind, name,
                lambda o: (kind == "Job" or o["status"]["observedGeneration"] == o["metadata"]["generation"])
                and all(o["status"].get(field, 0) == value for field, value in counts.items()))


def rolled_out(k, kind, name, replicas):
    fields = {"DaemonSet": "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberAvailable",
              "Deployment": "replicas updatedReplicas availableReplicas",
              "StatefulSet": "replicas updatedReplicas currentReplicas availableReplicas"}
    return settled(k, kind, name, **dict.fromkeys(fields.get(kind, "replicas availableReplicas").split(), replicas))


def reaches(k, kind, name, condition, value="True", reason=None):
    def test(obj):
        found = conditions(obj)[condition]
        return found[0] == value and reason in (None, found[1])
    return wait(k, kind, name, test)


def bound(k, name):
    return wait(k, "Pod", name, node_of)["spec"]["nodeName"]


def place(k, name, **options):
    """Creates a pod, and returns its node or the reason why it has none."""
    pod(k, name, **options)
    found = wait(k, "Pod", name, lambda p: node_of(p) or conditions(p)["PodScheduled"][0] == "False", options.get("ns"))
    return node_of(found) or conditions(found)["PodScheduled"][1]


def usage(k, name, used):
    """A quota's status, once it reports these amounts."""
    return wait(k, "ResourceQuota", name, lambda q: used.items() <= q["status"]["used"].items())["status"]


class History:
    """Everything that happens to one kind from now on, beginning with the objects that exist."""

    END = "end-of-history"

    def __init__(self, k, kind="Pod"):
        self.k, self.kind, self.events = k, kind, []
        self.existing = {uid(o) for o in items(k, kind)}
        self.reader = threading.Thread(target=self._read, args=[k.watch(url(k, kind))], daemon=True)
        self.reader.start()

    def _read(self, stream):
        for event in stream:
            if name_of(event["object"]) == self.END:
                return
            self.events.append(event)

    def close(self):
        """Reads up to the present, which a short-lived marker object pins down."""
        if self.reader.is_alive():
            marker = template(labels={"marker": "end"}, schedulingGates=GATE)
            if self.kind == "Pod":
                create(self.k, "Pod", self.END, spec=marker["spec"])
            else:
                workload(self.k, self.kind, self.END, marker, replicas=0)
            self.reader.join(30)
            assert not self.reader.is_alive(), "the watch fell behind"
            delete(self.k, self.kind, self.END)
        return self.events

    def states(self):
        """The list of objects as it stood after each event, once all the existing ones have been announced."""
        state, unannounced = {}, set(self.existing)
        for event in self.close():
            state[uid(event["object"])] = event["object"]
            if event["type"] == "DELETED":
                del state[uid(event["object"])]
            unannounced.discard(uid(event["object"]))
            if not unannounced:
                yield list(state.values())

    def steps(self, *wanted, label=None):
        """In order, the first time that each pod was created, ready, deleting, gone and, if wanted, stopped."""
        wanted = wanted or ("created", "ready", "deleting", "gone")
        done, steps = {(old, step) for old in self.existing for step in ("created", "ready")}, []
        for event in self.close():
            p, removed = event["object"], event["type"] == "DELETED"
            reached = {"created": True, "ready": is_ready(p), "deleting": is_deleting(p) or removed,
                       "stopped": p["status"]["phase"] in ("Succeeded", "Failed") or removed, "gone": removed}
            for step, is_reached in reached.items():
                if is_reached and (uid(p), step) not in done and step in wanted:
                    done.add((uid(p), step))
                    steps.append(f"{step} {(label or name_of)(p)}")
        return steps


# Summaries

def name_of(obj):
    return obj["metadata"]["name"]


def uid(obj):
    return obj["metadata"]["uid"]


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def notes_of(obj):
    return obj["metadata"].get("annotations", {})


def node_of(p):
    return p["spec"].get("nodeName")


def image_of(obj):
    return obj["spec"].get("template", obj)["spec"]["containers"][0]["image"]


def is_deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


def is_ready(p):
    return conditions(p).get("Ready", [None])[0] == "True" and not is_deleting(p)


def names(k, kind="Pod", selector=""):
    return sorted(map(name_of, items(k, kind, selector)))


def tally(values):
    return dict(sorted(Counter(values).items()))


def owners(obj):
    return sorted(f"{r['kind']}/{r['name']}" for r in obj["metadata"].get("ownerReferences", []))


def references(obj):
    return [{key: value for key, value in r.items() if key != "uid"}
            for r in obj["metadata"].get("ownerReferences", [])]


def masked(mapping, *keys):
    """Keeps the presence of these keys and hides their values."""
    return {key: "*" if key in keys else value for key, value in mapping.items()}


def conditions(obj):
    return {c["type"]: [c["status"], c.get("reason")] for c in obj.get("status", {}).get("conditions") or []}


def status(obj):
    """The status without times, hashes and messages."""
    shown = masked(obj["status"], "startTime", "completionTime", "currentRevision", "updateRevision",
                   "lastScheduleTime", "lastSuccessfulTime")
    return shown | ({"conditions": conditions(obj)} if "conditions" in shown else {})


def refusal(reply):
    return {"code": reply.code, "reason": reply.body.get("reason"), "message": reply.body.get("message")}


def replica_sets(k):
    """A Deployment's ReplicaSets, by image."""
    found = sorted(items(k, "ReplicaSet"), key=image_of)
    assert len(set(map(image_of, found))) == len(found), "two ReplicaSets have the same template"
    return {image_of(rs): {"replicas": rs["spec"]["replicas"], "revision": notes_of(rs).get(REVISION)} for rs in found}


def revisions(k):
    """The ControllerRevisions as [number, image]."""
    return sorted([r["revision"], image_of(r["data"])] for r in items(k, "ControllerRevision"))


def images(k, key=name_of):
    return {key(p): image_of(p) for p in sorted(items(k, "Pod"), key=key)}


def endpoints(k, name, number):
    """A Service's Endpoints subsets with pod names for addresses, once they list `number` pods."""
    def subsets(obj):
        return sorted(({"ports": sorted(s.get("ports", []), key=lambda p: p["port"]),
                        **{side: sorted(a["targetRef"]["name"] for a in s.get(side, []))
                           for side in ("addresses", "notReadyAddresses")}} for s in obj.get("subsets", [])),
                      key=lambda s: [p["port"] for p in s["ports"]])
    return subsets(wait(k, "Endpoints", name,
                        lambda e: sum(len(s["addresses"] + s["notReadyAddresses"]) for s in subsets(e)) == number))


def slice_members(k, name, test):
    """The endpoints in a Service's EndpointSlices by pod name, each with its slice's ports, once they pass `test`."""
    def probe():
        found = {e["targetRef"]["name"]: e | {"ports": sorted(s["ports"] or [], key=lambda p: p["port"])}
                 for s in items(k, "EndpointSlice", f"kubernetes.io/service-name={name}") for e in s["endpoints"] or []}
        return test(found) and [dict(sorted(found.items()))]
    return k.until(f"the EndpointSlices of {name}", probe)[0]
