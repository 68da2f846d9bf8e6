"""Rules that only an unusual object meets."""

from _api import INTEGER, STRING, Resource, outcome, pod_spec, struct, temporary, version, widgets


def case_a_pod_must_agree_with_its_runtime_class(k):
    with temporary(k, "RuntimeClass", handler="h", overhead={"podFixed": {"cpu": "1"}},
                   scheduling={"nodeSelector": {"a": "class"}}):
        def attempt(**spec):
            return Resource(k, "Pod").dry_create("a", spec=pod_spec(runtimeClassName=k.ns, **spec))
        k.until("the class", lambda: attempt().code == 201)
        for what, spec in {"the same": {"overhead": {"cpu": "1000m"}, "nodeSelector": {"a": "class"}},
                           "overhead": {"overhead": {"cpu": "1m"}}, "selector": {"nodeSelector": {"a": "pod"}}}.items():
            reply = attempt(**spec)
            k.see(what, [reply.code, reply.body.get("message")])


def case_an_optional_field_with_an_escaped_name(k):
    rules = {"x-kubernetes-validations": [{"rule": "self.?x__dash__y.orValue(0) == 1"}]}
    with widgets(k, version(struct(**{"x-y": INTEGER}) | rules)) as objects:
        k.see("codes", [objects.dry_create("a", spec={"x-y": value}).code for value in (1, 2)])


def case_a_custom_kind_watched_by_node(k):
    with widgets(k, version(struct(nodeName=STRING), selectableFields=[{"jsonPath": ".spec.nodeName"}])) as objects:
        events = objects.watch(fieldSelector="spec.nodeName=b")
        for name in "ab":
            objects.create(name, spec={"nodeName": name})
        k.see("first", next(events)["object"]["metadata"]["name"])


def case_finalizing_with_a_bad_name(k):
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": k.ns}, "spec": {"finalizers": ["not valid!"]}}
    k.see("outcome", outcome(k.request("PUT", f"/api/v1/namespaces/{k.ns}/finalize", body, dryRun="All")))
