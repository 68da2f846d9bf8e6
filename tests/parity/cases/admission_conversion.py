"""Conversion webhooks. A Widget has `size` in v1, which is `scale.wanted` in v2."""

from contextlib import contextmanager

from _api import INTEGER, TABLE, Resource, generation, ok, step, struct, version, widgets
from _webhooks import on, patched, webhooks


def scaled(path):
    return {"status": {}, "scale": {"specReplicasPath": path, "statusReplicasPath": ".status.replicas"}}


VERSIONS = (
    version(struct(size=INTEGER), subresources=scaled(".spec.size")),
    version(
        struct(scale=struct(wanted=INTEGER)),
        "v2",
        storage=False,
        subresources=scaled(".spec.scale.wanted"),
        additionalPrinterColumns=[{"name": "Wanted", "type": "integer", "jsonPath": ".spec.scale.wanted"}],
    ),
)


def convert(request):
    def one(widget):
        size = widget["spec"].get("size") or widget["spec"].get("scale", {}).get("wanted")
        spec = {"size": size} if request["desiredAPIVersion"].endswith("v1") else {"scale": {"wanted": size}}
        return widget | {"apiVersion": request["desiredAPIVersion"], "spec": spec | {"unknown": 1}}

    return {"result": {"status": "Success"}, "convertedObjects": [one(it) for it in request["objects"]]}


@contextmanager
def converted(k):
    with webhooks(k) as w, widgets(k, *VERSIONS) as v1:
        hook = {"clientConfig": w.client_config("convert", convert), "conversionReviewVersions": ["v1"]}
        change = {"spec": {"conversion": {"strategy": "Webhook", "webhook": hook}}}
        ok(Resource(k, "CustomResourceDefinition").merge(f"widgets.{k.ns}.example.com", change))
        v2 = Resource(k, "Widget", f"{k.ns}.example.com/v2")
        k.until("the webhook", lambda: v2.dry_create("probe", spec={"scale": {"wanted": 1}}) and w.take())
        yield w, v1, v2


def case_reads(k):
    with converted(k) as (_, v1, v2):
        v1.create("a", spec={"size": 1})
        v1.create("b", spec={"size": 2})
        k.see("get", [ok(v2.get("a"))[field] for field in ("apiVersion", "spec")])
        k.see("list", [it["spec"] for it in ok(v2.list())["items"]])
        k.see("table", [row["cells"] for row in ok(v2.list(accept=TABLE))["rows"]])
        k.see("scale", ok(v2.get("b/scale"))["spec"])


def case_writes(k):
    with converted(k) as (_, v1, v2):
        made = v2.create("a", spec={"scale": {"wanted": 1}})
        k.see("create", [made["spec"], ok(v1.get("a"))["spec"]])
        k.see("no change", ok(v2.put("a", made))["metadata"]["resourceVersion"] == made["metadata"]["resourceVersion"])
        k.see("generation", generation(v2.merge("a", {"spec": {"scale": {"wanted": 2}}})))
        k.see("status", generation(v2.merge("a/status", {"status": {"replicas": 1}})))
        k.see("scale", ok(v2.merge("a/scale", {"spec": {"replicas": 3}}))["spec"])
        k.see("stored", ok(v1.get("a"))["spec"])
        k.see("apply", ok(v2.apply("me", "a", force=True, spec={"scale": {"wanted": 4}}))["spec"])
        ok(v2.merge("a", {"metadata": {"finalizers": ["example.com/hold"]}}))
        k.see("delete", ok(v2.delete("a"))["spec"])
        k.see("release", ok(v2.merge("a", {"metadata": {"finalizers": None}}))["spec"])


def case_watch(k):
    with converted(k) as (_, v1, v2):
        v1.create("a", spec={"size": 1})
        k.until("the cache", lambda: next(v2.watch())["type"] == "ADDED")
        events = v2.watch()
        seen = [next(events)]
        ok(v1.merge("a", {"spec": {"size": 2}}))
        ok(v1.delete("a"))
        k.see("events", [[it["type"], it["object"]["spec"]] for it in [*seen, next(events), next(events)]])


def case_failures(k):
    def changing(**metadata):
        return lambda request: convert(
            request | {"objects": [it | {"metadata": it["metadata"] | metadata} for it in request["objects"]]}
        )

    with converted(k) as (w, v1, v2):
        v1.create("a", spec={"size": 1})
        k.until("the cache", lambda: ok(v2.list(resourceVersion="0"))["items"])
        answers = {
            "failure": lambda _: {"result": {"status": "Failure", "message": "cannot"}},
            "none": lambda _: {"result": {"status": "Success"}},
            "renamed": changing(name="b"),
            "unconverted": lambda it: {"result": {"status": "Success"}, "convertedObjects": it["objects"]},
        }
        for what, answer in answers.items():
            w.answers["convert"] = answer
            k.see(what, [v2.get("a").body["message"], v2.get("a").code, v1.get("a").code])
        w.answers["convert"] = changing(labels={"seen": "yes"}, finalizers=["example.com/hold"])
        k.see("of the metadata", [ok(v2.get("a"))["metadata"].get(field) for field in ("labels", "finalizers")])
        w.answers["convert"] = convert


def case_a_new_storage_version(k):
    with converted(k) as (w, v1, v2):
        v1.create("old", spec={"size": 1})
        versions = [it | {"storage": not it["storage"]} for it in VERSIONS]
        ok(
            Resource(k, "CustomResourceDefinition").merge(
                f"widgets.{k.ns}.example.com", {"spec": {"versions": versions}}
            )
        )

        def is_stored_as_v2():
            w.take()
            return v2.dry_create("probe", spec={"scale": {"wanted": 1}}) and not w.take()

        k.until("the new storage version", is_stored_as_v2)
        v1.create("new", spec={"size": 2})
        k.see("both", [[it["spec"] for it in ok(kind.list())["items"]] for kind in (v1, v2)])
        ok(v2.put("old", ok(v2.get("old"))))
        k.see("migrated", [ok(kind.get("old"))["spec"] for kind in (v1, v2)])


def case_an_admission_webhook_for_another_version(k):
    with converted(k) as (w, _, v2):
        double = w.hook(
            "double",
            lambda it: patched(step("add", "/spec/size", it["object"]["spec"]["size"] * 2)),
            rules=on("widgets", "CREATE UPDATE", f"{k.ns}.example.com", "v1"),
        )
        with w.installed("Mutating", double):
            k.see("create", v2.create("a", spec={"scale": {"wanted": 2}})["spec"])
            k.see("update", ok(v2.merge("a", {"spec": {"scale": {"wanted": 5}}}))["spec"])
            k.see("old", [it["oldObject"]["spec"]["size"] for _, it in w.take() if it.get("oldObject")][-1])
