"""managedFields and server-side apply on further kinds and subresources."""

from _api import (ANYTHING, HOLD, INTEGER, STRING, Resource, array, container, in_template, kubectl, managers, ok,
                  outcome, output, pick, pod_spec, rv, stable, struct, template, version, whole, widgets, workload)


def case_creates_own_their_defaults(k):
    ports = [{"containerPort": 80}]
    probe = {"httpGet": {"port": 80}}
    pod = pod_spec(containers=[container(ports=ports, readinessProbe=probe, resources={"limits": {"cpu": "1"}})],
                   volumes=[{"name": "v", "secret": {"secretName": "s"}}], nodeSelector={"a": "b"})
    for kind, fields in {"Pod": {"spec": pod}, "Service": {"spec": {"ports": [{"port": 80}], "selector": {"a": "b"}}},
                         "StatefulSet": {"spec": workload()}, "Secret": {"stringData": {"k": "v"}},
                         "Role": {"rules": [{"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}]},
                         "Lease": {"spec": {"holderIdentity": "a"}}}.items():
        k.see(kind, managers(ok(Resource(k, kind).dry_create("a", {"finalizers": [HOLD]}, **fields))))


def case_scale_takes_replicas(k):
    sets = Resource(k, "StatefulSet")
    ok(sets.apply("one", "a", spec=workload(template=template(schedulerName="none"))))
    ok(sets.merge("a/scale", {"spec": {"replicas": 1}}, fieldManager="scaler"))
    k.see("scaled", managers(ok(sets.get("a"))))
    k.see("apply again", whole(sets.apply("one", "a", spec=workload(template=template(schedulerName="none")))))
    scale = {"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "a"}, "spec": {"replicas": 0}}
    for force in ("false", "true"):
        k.see(f"apply a Scale, force={force}", outcome(k.request(
            "PATCH", f"{sets.path}/a/scale", scale, content_type="application/apply-patch+yaml", fieldManager="two",
            force=force)))
    k.see("afterwards", sorted(managers(ok(sets.get("a")))))


def case_order_of_merged_items(k):
    templates = Resource(k, "PodTemplate")

    def apply(manager, letters):
        spec = {"containers": [container(letter) for letter in letters]}
        stored = ok(templates.apply(manager, "a", template={"spec": spec}))
        return "".join(entry["name"] for entry in stored["template"]["spec"]["containers"])

    for manager, letters in (("one", "abc"), ("two", "xy"), ("one", "cab"), ("two", "yzx"), ("three", "qa"),
                             ("one", "b"), ("three", "zbq")):
        k.see(f"{manager} {letters}", apply(manager, letters))


def case_metadata_lists(k):
    maps = Resource(k, "ConfigMap")
    parent = maps.create("parent")["metadata"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": parent["uid"]}
    ok(maps.apply("one", "a", {"finalizers": [HOLD], "ownerReferences": [reference]}))
    both = ok(maps.apply("two", "a", {"finalizers": ["example.com/two"]}))
    k.see("both", [both["metadata"]["finalizers"], str(managers(both)).replace(parent["uid"], "UID")])
    k.see("one lets go", pick(ok(maps.apply("one", "a"))["metadata"], "finalizers", "ownerReferences"))
    ok(maps.delete("a"))
    k.see("the last finalizer", [outcome(maps.apply("two", "a")), maps.get("a").code])


def case_configurations_that_do_not_fit(k):
    deployments = Resource(k, "Deployment")
    for what, fields in {"an unknown field": {"spec": {"colour": "red"}}, "a wrong type": {"spec": {"replicas": "1"}},
                         "a repeated key": in_template(containers=[container(), container()])}.items():
        k.see(what, outcome(deployments.apply("one", "a", **fields)))
    k.see("an unknown field's message", deployments.apply("one", "a", spec={"colour": "red"}).body["message"])
    k.see("a uid", outcome(Resource(k, "ConfigMap").apply("one", "a", {"uid": "1"})))


def case_several_conflicts(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a", data={"a": "1"})
    ok(maps.apply("one", "a", data={"b": "1", "c": "1"}))
    k.see("message", maps.apply("two", "a", data={"a": "2", "b": "2", "c": "2"}).body["message"])


def case_first_apply_after_a_reset(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a", data={"a": "1"})
    ok(maps.merge("a", {"metadata": {"managedFields": [{}]}}))
    k.see("not tracked", managers(ok(maps.merge("a", {"data": {"b": "1"}}))))
    k.see("applied", managers(ok(maps.apply("one", "a", data={"c": "1"}))))


def case_entries_from_the_client(k):
    maps = Resource(k, "ConfigMap")
    stored = maps.create("a", data={"a": "1"})
    (entry,) = stored["metadata"]["managedFields"]
    for what, entries in {"renamed": [entry | {"manager": "heir", "operation": "Apply"}],
                          "unsound": [entry | {"operation": "Steal"}], "empty": []}.items():
        k.see(what, managers(ok(maps.merge("a", {"metadata": {"managedFields": entries}}, dryRun="All"))))


def case_many_updaters_are_folded(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a")
    for number in range(13):
        stored = ok(maps.merge("a", {"data": {f"k{number:02}": "1"}}, fieldManager=f"m{number:02}"))
    k.see("managers", managers(stored))


def case_custom_maps(k):
    schema = struct(free=ANYTHING, whole=struct(a=STRING, b=STRING) | {"x-kubernetes-map-type": "atomic"},
                    sizes={"type": "object", "additionalProperties": struct(n=INTEGER)},
                    ports=array(struct("port", port=INTEGER, protocol=STRING | {"default": "TCP"}), "map",
                                ["port", "protocol"]))
    spec = {"free": {"a": {"b": [1]}}, "whole": {"a": "1"}, "sizes": {"x": {"n": 1}}, "ports": [{"port": 1}]}
    with widgets(k, version(schema, subresources={"status": {}})) as objects:
        k.see("created", managers(objects.create("b", spec=spec)))
        applied = ok(objects.apply("one", "a", spec=spec))
        k.see("applied", [applied["spec"], managers(applied)])
        k.see("again", rv(ok(objects.apply("one", "a", spec=spec))) == rv(applied))
        k.see("atomic", outcome(objects.apply("two", "a", spec={"whole": {"b": "1"}})))
        k.see("unknown", outcome(objects.apply("two", "a", spec={"colour": "red"})))
        status = ok(objects.apply("two", "a/status", {"labels": {"x": "1"}}, status={"seen": {"n": 1}}))
        k.see("status", [stable(pick(status, "status", "metadata")), managers(status)["two Apply status"]])
        k.see("dropped", ok(objects.apply("one", "a", spec={"whole": {}}))["spec"])


def case_kubectl_moves_to_server_side(k):
    maps = Resource(k, "ConfigMap")
    output(k, "apply -f -", maps.body("a", data={"a": "1", "b": "1"}))
    ok(maps.merge("a", {"data": {"b": "2"}}))
    k.see("another's change", kubectl(k, "apply --server-side -f -", maps.body("a", data={"b": "3"})).returncode)
    k.see("its own", output(k, "apply --server-side -f -", maps.body("a", data={"a": "2"})))
    k.see("data", ok(maps.get("a"))["data"])
