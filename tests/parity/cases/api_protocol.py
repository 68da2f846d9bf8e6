"""Corners of the REST protocol: other paths, formats and versions."""

import json

from _api import (TABLE, Resource, kubectl, names, ok, outcome, output, owner, pick, pod_spec, stable, step, story,
                  template, warnings, whole)


def case_json_patch_is_lenient(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a", data={"a": "1"})
    absent = {"op": "test", "path": "/metadata/finalizers", "value": None}
    k.see("test for null", outcome(maps.json_patch("a", absent)))
    k.see("replace what is absent", ok(maps.json_patch("a", step("replace", "/data/b", "2")))["data"])
    k.see("an unknown operation", outcome(maps.json_patch("a", step("zap", "/data"))))
    k.see("another kind", outcome(maps.merge("a", {"kind": "Secret"})))
    k.see("strict", outcome(maps.merge("a", {"extra": 1}, fieldValidation="Strict")))
    k.see("an unknown directive", outcome(maps.strategic("a", {"data": {"$patch": "zap"}})))


def case_warnings(k):
    maps, jobs = Resource(k, "ConfigMap"), Resource(k, "Job")
    parent = owner(maps.create("parent"))
    reply = maps.dry_create("a", {"ownerReferences": [parent, parent, parent | {"controller": True}]})
    k.see("repeated owners", [len(ok(reply)["metadata"]["ownerReferences"]),
                              [text.replace(parent["uid"], "UID") for text in warnings(reply)]])
    for name, options in {"default": {}, "orphan": {"propagationPolicy": "Orphan"}}.items():
        jobs.create(name, spec={"suspend": True, "template": template(restartPolicy="Never")})
        k.see(f"delete a Job: {name}", warnings(jobs.delete(name, **options)))
    k.see("Endpoints", warnings(Resource(k, "Endpoints").list()))


def case_yaml(k):
    maps = Resource(k, "ConfigMap")
    body = b"metadata: {name: a}\nimmutable: no\ndata:\n  k: one\n  k: two\n  1: &x |\n    text\n  other: *x\n"
    created = maps.post(body, content_type="application/yaml")
    k.see("created", [pick(ok(created), "data", "immutable"), len(warnings(created))])
    reply = maps.get("a", accept="application/yaml")
    k.see("read", [reply.headers["Content-Type"], "kind: ConfigMap" in reply.body.splitlines()])
    k.see("broken", outcome(maps.post(b"a: [", content_type="application/yaml")))


def case_paths(k):
    maps = Resource(k, "ConfigMap")
    maps.create("a")
    maps.create("b")
    k.see("an object outside its namespace", whole(k.request("GET", f"{maps.everywhere}/a")))
    k.see("create in every namespace", whole(k.request("POST", maps.everywhere, maps.body("c"))))
    k.see("delete every namespace", outcome(k.request("DELETE", "/api/v1/namespaces", dryRun="All")))
    k.see("a trailing slash", "a" in names(k.request("GET", f"{maps.path}/")))
    k.see("a namespace's status", ok(k.request("GET", f"/api/v1/namespaces/{k.ns}/status"))["kind"])
    k.see("an old watch", story(k.watch(f"/api/v1/watch/namespaces/{k.ns}/configmaps/b", timeoutSeconds=1)))
    k.see("a bad limit", outcome(maps.list(limit="x")))
    k.see("any age is one page", "b" in names(maps.list(resourceVersion="0", limit=1)))
    k.see("metadata of a list", outcome(maps.list(accept=TABLE.replace("Table", "PartialObjectMetadata"))))
    k.see("a long manager", outcome(maps.merge("a", {}, fieldManager="m" * 129)))
    k.see("too large", outcome(maps.dry_create("c", data={"k": "v" * (3 << 20)})))


def case_watch_options(k):
    secrets = Resource(k, "Secret")
    for what, query in {"a match alone": {"resourceVersionMatch": "NotOlderThan", "resourceVersion": "1"},
                        "initial events alone": {"sendInitialEvents": "true"}}.items():
        k.see(what, next(secrets.watch(**query))["object"]["message"])


def case_both_event_groups(k):
    old, new = Resource(k, "Event"), Resource(k, "Event", "events.k8s.io/v1")
    about = {"kind": "Pod", "name": "p", "namespace": k.ns}
    new.create("a", eventTime="2020-01-01T00:00:00.000000Z", reportingController="example.com/c", regarding=about,
               reportingInstance="i", action="Act", reason="Why", type="Normal", note="text")
    old.create("b", involvedObject=about | {"name": "q"}, message="text", count=2, source={"component": "c"})
    k.see("new as old", stable(ok(old.get("a"))))
    k.see("old as new", stable(ok(new.get("b"))))
    k.see("selected", names(new.list(fieldSelector="regarding.name=q")))
    series = {"count": 2, "lastObservedTime": "2020-01-01T00:00:01.000000Z"}
    k.see("patched", [ok(new.merge("a", {"series": series}))["note"], ok(old.get("a"))["series"]])
    k.see("missing", whole(new.get("c")))


def case_both_autoscaler_versions(k):
    v1, v2 = (Resource(k, "HorizontalPodAutoscaler", f"autoscaling/{name}") for name in ("v1", "v2"))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
    spec = {"maxReplicas": 3, "minReplicas": 1, "scaleTargetRef": target}
    v1.create("a", spec=spec | {"targetCPUUtilizationPercentage": 50})
    k.see("v1 as v2", ok(v2.get("a"))["spec"])
    amount = {"type": "AverageValue", "averageValue": "1"}
    v2.create("b", spec=spec | {"metrics": [
        {"type": "Pods", "pods": {"metric": {"name": "q"}, "target": amount}},
        {"type": "External", "external": {"metric": {"name": "r"}, "target": {"type": "Value", "value": "2"}}},
        {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 9}}}]})
    seen = ok(v1.get("b"))
    others = seen["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"]
    k.see("v2 as v1", [seen["spec"], json.loads(others)])
    ok(v1.merge("b", {"spec": {"maxReplicas": 4}}))
    k.see("after a v1 patch", ok(v2.get("b"))["spec"])


def case_eviction(k):
    pods = Resource(k, "Pod")

    def evict(name, **options):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}
        return k.request("POST", f"{pods.path}/{name}/eviction", body)

    pods.create("a", spec=pod_spec())
    k.see("a dry run", [evict("a", dryRun=["All"]).code, pods.get("a").code])
    k.see("evicted", [whole(evict("a")), pods.get("a").code])
    k.see("missing", outcome(evict("a")))


def case_the_old_way_to_bind(k):
    pods = Resource(k, "Pod")
    pods.create("a", spec=pod_spec())
    k.see("bind", whole(k.request("POST", k.path("bindings"), {"metadata": {"name": "a"}, "target": {"name": "far"}})))
    k.see("node", ok(pods.get("a"))["spec"]["nodeName"])
    pods.delete("a", gracePeriodSeconds=0)


def case_discovery_of_every_group(k):
    for group in ("api/v1", "apis/certificates.k8s.io/v1", "apis/events.k8s.io/v1", "apis/autoscaling/v1"):
        k.see(group, {entry["name"]: {key: value for key, value in entry.items() if key != "storageVersionHash"}
                      for entry in ok(k.request("GET", f"/{group}"))["resources"]})


def case_kubectl_sends_protobuf(k):
    for line in ("create job a --image=app:1 -- sleep 1", "create service nodeport a --tcp=80:http --node-port=30999",
                 "create quota a --hard=pods=1,memory=1Gi", "create role a --verb=get --resource=pods",
                 "create ingress a --rule=example.com/x*=web:80,tls=s",
                 "create pdb a --selector=a=b --min-available=50%"):
        created = json.loads("".join(output(k, line.replace(" a ", " a --dry-run=server -o json ", 1))))
        spec = created.get("spec", created.get("rules"))
        if created["kind"] in ("Job", "Service"):
            spec = spec["ports"] if "ports" in spec else spec["template"]["spec"]
        k.see(created["kind"], spec)


def case_kubectl_lists_and_watches(k):
    maps = Resource(k, "ConfigMap")
    k.see("a List", output(k, "apply -f -", {"apiVersion": "v1", "kind": "List", "items": [maps.body("a")]}))
    watched = kubectl(k, "get configmap a --watch --output-watch-events --request-timeout=1s")
    k.see("a watch", [line.split()[:2] for line in watched.stdout.splitlines()])
    k.see("who", output(k, "auth whoami -o jsonpath={.status.userInfo.groups}"))
    k.see("a table's version", "resourceVersion" in ok(maps.get("a", accept=TABLE))["metadata"])
