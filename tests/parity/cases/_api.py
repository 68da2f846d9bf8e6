"""Helpers for all cases: the kinds, builders of objects, and readers of answers."""

import json
import re
from contextlib import contextmanager

from kubeclient import APPLY, JSON_PATCH, MERGE, STRATEGIC

GROUPS = {
    "v1": "ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate "
          "ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
                                       "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "node.k8s.io/v1": "RuntimeClass",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass",
}
CLUSTER_SCOPED = {"ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "IngressClass",
                  "MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass",
                  "RuntimeClass", "StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
                  "ValidatingWebhookConfiguration"}
PLURALS = {"Endpoints": "endpoints", "NetworkPolicy": "networkpolicies",
           "ValidatingAdmissionPolicy": "validatingadmissionpolicies"}

STREAMED = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan", "allowWatchBookmarks": "true"}
HOLD = "example.com/hold"
OTHER_UID = "00000000-0000-4000-8000-000000000000"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
RULES = "x-kubernetes-validations"


class Resource:
    """One kind, in the case's namespace or in `ns`. A `name` may end in a subresource, as in "web/status"."""

    def __init__(self, k, kind, api_version=None, namespaced=True, ns=None):
        self.k, self.kind = k, kind
        self.api_version = api_version or next(group for group, kinds in GROUPS.items() if kind in kinds.split())
        plural = PLURALS.get(kind, kind.lower() + ("es" if kind.endswith("s") else "s"))
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        self.everywhere = f"{root}/{plural}"
        namespaced = namespaced and kind not in CLUSTER_SCOPED
        self.path = f"{root}/namespaces/{ns or k.ns}/{plural}" if namespaced else self.everywhere

    def body(self, name, meta=None, **fields):
        metadata = ({"name": name} if name else {}) | (meta or {})
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}

    def post(self, body, **query):
        return self.k.request("POST", self.path, body, **query)

    def create(self, name, meta=None, **fields):
        return ok(self.post(self.body(name, meta, **fields)))

    def dry_create(self, name, meta=None, **fields):
        return self.post(self.body(name, meta, **fields), dryRun="All")

    def get(self, name, **query):
        return self.k.request("GET", f"{self.path}/{name}", **query)

    def list(self, **query):
        return self.k.request("GET", self.path, **query)

    def watch(self, **query):
        return self.k.watch(self.path, timeout=10, **query)

    def put(self, name, body, **query):
        return self.k.request("PUT", f"{self.path}/{name}", body, **query)

    def merge(self, name, patch, **query):
        return self.k.request("PATCH", f"{self.path}/{name}", patch, content_type=MERGE, **query)

    def strategic(self, name, patch, **query):
        return self.k.request("PATCH", f"{self.path}/{name}", patch, content_type=STRATEGIC, **query)

    def json_patch(self, name, *steps):
        return self.k.request("PATCH", f"{self.path}/{name}", steps, content_type=JSON_PATCH)

    def apply(self, manager, name, meta=None, force=False, **fields):
        return self.k.request("PATCH", f"{self.path}/{name}", self.body(name.split("/")[0], meta, **fields),
                              content_type=APPLY, fieldManager=manager, force=str(force).lower())

    def delete(self, name, **options):
        return self.k.request("DELETE", f"{self.path}/{name}", options or None)

    def delete_all(self, **query):
        return self.k.request("DELETE", self.path, **query)


# Building objects


def container(name="app", **fields):
    return {"name": name, "image": "app:1", **fields}


def pod_spec(**fields):
    """A pod that no scheduler or kubelet touches."""
    return {"schedulerName": "none", "automountServiceAccountToken": False, "containers": [container()], **fields}


def template(**spec):
    return {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container()], **spec}}


def workload(**fields):
    """The spec of a Deployment, ReplicaSet or StatefulSet without pods."""
    return {"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template(), **fields}


def claim(size="1Gi", **fields):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **fields}


def job(**fields):
    """The spec of a Job that no controller touches."""
    return {"managedBy": "example.com/nobody", "template": template(restartPolicy="Never"), **fields}


def in_template(**spec):
    """A patch for the pod spec of a workload."""
    return {"spec": {"template": {"spec": spec}}}


def backend(service="web"):
    """The spec of an Ingress."""
    return {"defaultBackend": {"service": {"name": service, "port": {"number": 80}}}}


def owner(obj, **fields):
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"],
            "uid": obj["metadata"]["uid"], **fields}


def step(op, path, value=None, source=None):
    """One operation of a JSON patch."""
    return {"op": op, "path": path} | ({} if value is None else {"value": value}) | ({"from": source} if source else {})


def with_meta(obj, **meta):
    return obj | {"metadata": obj["metadata"] | meta}


def struct(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def array(items, list_type=None, keys=None):
    return {"type": "array", "items": items} | ({"x-kubernetes-list-type": list_type} if list_type else {}) | (
        {"x-kubernetes-list-map-keys": keys} if keys else {})


def version(spec=ANYTHING, name="v1", **fields):
    """One version of a CustomResourceDefinition."""
    return {"name": name, "served": True, "storage": True,
            "schema": {"openAPIV3Schema": struct(spec=spec, status=ANYTHING)}, **fields}


def definition(k, *versions, scope="Namespaced", **names):
    """The CustomResourceDefinition of Widget, in a group of this case's own."""
    return Resource(k, "CustomResourceDefinition").body(f"widgets.{k.ns}.example.com", spec={
        "group": f"{k.ns}.example.com", "scope": scope, "versions": versions or [version()],
        "names": {"plural": "widgets", "kind": "Widget", **names}})


@contextmanager
def temporary(k, kind, meta=None, **fields):
    """A cluster-scoped object, named after the case's namespace, for the length of a `with` block."""
    objects = Resource(k, kind)
    objects.create(k.ns, meta, **fields)
    try:
        yield objects
    finally:
        objects.delete(k.ns)


@contextmanager
def widgets(k, *versions, scope="Namespaced", **names):
    """Serves Widget for the length of a `with` block, which is given its first version."""
    crds = Resource(k, "CustomResourceDefinition")
    crd = ok(crds.post(definition(k, *versions, scope=scope, **names)))
    name, spec = crd["metadata"]["name"], crd["spec"]
    try:
        served = Resource(k, "Widget", f"{spec['group']}/{spec['versions'][0]['name']}", scope == "Namespaced")
        k.until("Established", lambda: conditions(ok(crds.get(name))).get("Established") == "True")
        k.until("widgets to be served", lambda: served.list().code == 200)
        yield served
    finally:
        crds.delete(name)


# Reading answers


def ok(reply):
    assert reply.code < 300, f"{reply.code} {reply.body}"
    return reply.body


def outcome(reply):
    """The code of a success; of a failure, also its reason and the distinct "field reason" pairs of its causes."""
    if reply.code < 300:
        return reply.code
    causes = {f"{cause.get('field', '')} {cause.get('reason', '')}".strip()
              for cause in reply.body.get("details", {}).get("causes", [])}
    return {"code": reply.code, "reason": reply.body.get("reason")} | ({"causes": sorted(causes)} if causes else {})


def complaints(reply):
    """The code of a success; of a failure, the first message for each field and reason, or else its own message.

    Kubernetes shows an offending list or object as its Go value, so that is left out.
    """
    if reply.code < 300:
        return reply.code
    first = {}
    for cause in reply.body.get("details", {}).get("causes", []):
        message = re.sub(r"(value): (null|[\[{].*[\]}])(:|$)", r"\1\3", cause["message"].splitlines()[0])
        first.setdefault((cause.get("field"), cause.get("reason")), f"{cause.get('field')}: {message}")
    return sorted(first.values()) or [reply.code, reply.body["message"]]


def see_refusals(k, kind, **variants):
    """Observes what a dry run says about each of several objects, given by their top-level fields."""
    for what, fields in variants.items():
        k.see(f"{kind}: {what}", complaints(Resource(k, kind).dry_create(k.ns, **fields)))


def see_spec_refusals(k, kind, base, **changes):
    see_refusals(k, kind, **{what: {"spec": base | change} for what, change in changes.items()})


def see_changes(k, objects, name, **patches):
    """Observes what a dry run says about each of several merge patches."""
    for what, patch in patches.items():
        k.see(f"{objects.kind}: change {what}", complaints(objects.merge(name, patch, dryRun="All")))


def content(reply):
    """What an object has beside its type and metadata."""
    return stable({key: value for key, value in ok(reply).items() if key not in ("apiVersion", "kind", "metadata")})


def table(objects, name):
    """The row of one object as [column, type, priority, cell], without the cells that depend on the clock."""
    body = ok(objects.get(name, accept=TABLE))
    timed = ("Age", "Created At", "Duration", "First Seen", "Last Seen")
    return [[column["name"], column["type"], column["priority"], "_" if column["name"] in timed else cell]
            for column, cell in zip(body["columnDefinitions"], body["rows"][0]["cells"], strict=True)]


def stable(value):
    """Drops managedFields, and puts placeholders in for uids, resourceVersions and times."""
    if isinstance(value, dict):
        return {key: key.upper() if key in ("uid", "resourceVersion") else stable(item)
                for key, item in value.items() if key != "managedFields"}
    if isinstance(value, list):
        return [stable(item) for item in value]
    return "TIME" if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", value) else value


def whole(reply):
    return {"code": reply.code, "body": stable(reply.body)}


def pick(mapping, *keys):
    return {key: mapping[key] for key in keys if key in mapping}


def rv(obj):
    return obj["metadata"]["resourceVersion"]


def generation(reply):
    return ok(reply)["metadata"].get("generation")


def names(reply):
    return [item["metadata"]["name"] for item in ok(reply)["items"]]


def conditions(obj):
    return {entry["type"]: entry["status"] for entry in obj.get("status", {}).get("conditions") or []}


def deletion(obj):
    return stable(pick(obj["metadata"], "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers", "generation"))


def managers(obj):
    """fieldsV1 by "manager operation subresource", leaving out the cluster's own controllers."""
    return {" ".join(pick(entry, "manager", "operation", "subresource").values()): entry["fieldsV1"]
            for entry in obj["metadata"].get("managedFields", []) if not entry["manager"].startswith("kube-")}


def warnings(reply):
    return reply.headers.get_all("Warning", [])


def until_end(events):
    """The events that come before the first one about the object named "end"."""
    seen = []
    for event in events:
        if event["object"]["metadata"].get("name") == "end":
            return seen
        seen.append(event)
    raise AssertionError(f"the watch closed after {seen}")


def story(events):
    return [f"{event['type']} {event['object']['metadata']['name']}" for event in events]


# kubectl


def kubectl(k, line, *objects):
    """Runs a command line, or a list of words, with `objects` on its standard input."""
    words = line.split() if isinstance(line, str) else line
    return k.kubectl(*words, stdin="\n---\n".join(map(json.dumps, objects)))


def output(k, line, *objects):
    """The lines that a command prints, which must succeed."""
    done = kubectl(k, line, *objects)
    assert done.returncode == 0, f"kubectl {line}: {done.stderr}"
    return done.stdout.splitlines()


def columns(lines, *without):
    """A printed table as rows of cells, with the cells of the columns named in `without` blanked."""
    header = list(re.finditer(r"\S+( \S+)*", lines[0]))
    edges = [match.start() for match in header] + [None]
    return [" | ".join("_" if row and match[0] in without else line[edges[i]:edges[i + 1]].strip()
                       for i, match in enumerate(header)) for row, line in enumerate(lines) if line]
