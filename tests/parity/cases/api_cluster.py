"""RBAC objects, policies, nodes and Events, and what differs from kind to kind in every verb."""

from _api import (Resource, backend, claim, complaints, content, generation, names, ok, outcome, see_changes,
                  see_refusals, see_spec_refusals, template, temporary)

MOMENT = "2020-01-02T03:04:05.000000Z"


def case_roles(k):
    see_refusals(k, "Role", empty_rule={"rules": [{}]}, url={"rules": [{"nonResourceURLs": ["/"], "verbs": ["get"]}]})
    see_refusals(k, "ClusterRole", no_selectors={"aggregationRule": {}})


def case_role_bindings(k):
    bindings, role = Resource(k, "RoleBinding"), {"kind": "Role", "name": "a"}
    subjects = [{"kind": kind, "name": "a"} for kind in ("User", "Group", "ServiceAccount")]
    k.see("defaults", content(bindings.post(bindings.body("a", roleRef=role, subjects=subjects))))
    see_changes(k, bindings, "a", role={"roleRef": {"name": "b"}},
                subject={"subjects": [{"kind": "Robot", "name": "a"}]})
    see_refusals(k, "ClusterRoleBinding", namespaced={"roleRef": role, "subjects": subjects})


def case_disruption_budget(k):
    see_spec_refusals(k, "PodDisruptionBudget", {}, both={"minAvailable": 1, "maxUnavailable": 1},
                      too_many={"minAvailable": "101%"}, negative={"maxUnavailable": -1})
    k.see("defaults", content(Resource(k, "PodDisruptionBudget").dry_create("a", spec={"minAvailable": 1})))


def case_priority_classes(k):
    classes = Resource(k, "PriorityClass")
    see_refusals(k, "PriorityClass", too_high={"value": 10**9 + 1})
    k.see("reserved", complaints(classes.dry_create("system-mine", value=1)))
    k.see("delete", complaints(classes.delete("system-node-critical", dryRun=["All"])))
    with temporary(k, "PriorityClass", value=1):
        see_changes(k, classes, k.ns, value={"value": 2}, description={"description": "a"})


def case_quota_and_limit_range(k):
    see_spec_refusals(k, "ResourceQuota", {}, unknown={"hard": {"deployments": "1"}},
                      fraction={"hard": {"pods": "0.5"}},
                      scope={"hard": {"cpu": "1"}, "scopes": ["BestEffort"]},
                      conflict={"scopes": ["Terminating", "NotTerminating"]})
    limits = {"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "1Mi"}}
    k.see("defaults", content(Resource(k, "LimitRange").dry_create("a", spec={"limits": [limits]})))
    see_spec_refusals(k, "LimitRange", {},
                      crossed={"limits": [{"type": "Pod", "max": {"cpu": "1"}, "min": {"cpu": "2"}}]},
                      pod_default={"limits": [{"type": "Pod", "default": {"cpu": "1"}}]})


def case_node(k):
    made = ok(Resource(k, "Node").dry_create(k.ns, spec={"podCIDR": "10.1.0.0/24"}, status={"capacity": {"cpu": "1"}}))
    k.see("defaults", [made["spec"], made["status"]["allocatable"]])
    see_spec_refusals(k, "Node", {}, no_effect={"taints": [{"key": "a"}]}, range={"podCIDR": "10.1.0.0"})


def case_core_events(k):
    events = Resource(k, "Event")
    for name, kind, component in (("a", "Pod", "one"), ("b", "Service", "two")):
        events.create(name, involvedObject={"kind": kind, "name": "x", "namespace": k.ns},
                      source={"component": component},
                      reason=kind, type="Odd")
    for selector in ("involvedObject.kind=Pod", "source=two", "reason!=Pod", "type=Odd,involvedObject.name=x"):
        k.see(selector, names(events.list(fieldSelector=selector)))
    see_refusals(k, "Event", elsewhere={"involvedObject": {"namespace": "other"}},
                 timed={"involvedObject": {"namespace": k.ns}, "eventTime": MOMENT})


def case_strict_events(k):
    events = Resource(k, "Event", "events.k8s.io/v1")
    subject = {"regarding": {"kind": "Pod", "name": "x", "namespace": k.ns}}
    k.see("bare", complaints(events.dry_create("a", **subject)))
    events.create("a", **subject, eventTime=MOMENT, type="Normal", reason="R", action="A", note="n",
                  reportingController="example.com/c", reportingInstance="i")
    k.see("by subject", names(events.list(fieldSelector="regarding.name=x")))
    see_changes(k, events, "a", note={"note": "m"}, series={"series": {"count": 2, "lastObservedTime": MOMENT}})


def case_webhook_configurations(k):
    hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"name": "a", "namespace": k.ns}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [k.ns], "apiVersions": ["v1"], "resources": ["a"]}]}
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        k.see(kind, content(Resource(k, kind).dry_create(k.ns, webhooks=[hook])))
    see_refusals(k, "ValidatingWebhookConfiguration", bare={"webhooks": [{"name": "a"}]},
                 slow={"webhooks": [hook | {"timeoutSeconds": 31}]})


def case_verbs_by_kind(k):
    kinds = {"ControllerRevision": {"data": {}}, "Endpoints": {}, "EndpointSlice": {"addressType": "IPv4"},
             "Ingress": {"spec": backend()}, "Lease": {}, "LimitRange": {}, "NetworkPolicy": {},
             "PersistentVolumeClaim": {"spec": claim(storageClassName="")}, "PodDisruptionBudget": {},
             "PodTemplate": {"template": template()}, "ResourceQuota": {}, "Role": {}, "ServiceAccount": {}}
    for kind, fields in kinds.items():
        objects = Resource(k, kind)
        k.see(kind, {"generation": generation(objects.post(objects.body("a", **fields))),
                     "an update creates": objects.put("b", objects.body("b", **fields), dryRun="All").code,
                     "without a resourceVersion": outcome(objects.put("a", objects.body("a", **fields))),
                     "a bare finalizer": objects.dry_create("c", {"finalizers": ["hold"]}, **fields).code,
                     "delete answers with": ok(objects.delete("a"))["kind"]})


def case_messages_about_names(k):
    k.see("subdomain", complaints(Resource(k, "ConfigMap").dry_create("A")))
    k.see("prefix", outcome(Resource(k, "ConfigMap").dry_create(None, {"generateName": "A-"})))
    k.see("label", complaints(Resource(k, "Namespace").dry_create("a_b")))
    k.see("service", complaints(Resource(k, "Service").dry_create("1a", spec={"clusterIP": "None"})))
    k.see("labels", complaints(Resource(k, "ConfigMap").dry_create("a", {"labels": {"a b": "c d"}})))
