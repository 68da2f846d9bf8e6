"""Mutating and validating webhooks: which are called, with what, and what their answers do."""

import re
import socket
import time

from _access import authority, impersonating, said
from _api import (
    Resource,
    complaints,
    container,
    managers,
    ok,
    outcome,
    pod_spec,
    see_refusals,
    stable,
    step,
    version,
    widgets,
    workload,
)
from _webhooks import ALLOWED, bundle_of, denied, on, patched, webhooks


def adding(key):
    """Appends a mark to an entry of a ConfigMap, each time that it is called."""
    return lambda request: patched(step("add", "/data/marks", request["object"]["data"]["marks"] + key))


def failure(reply):
    """What follows the name of the webhook is in the words of Go's libraries."""
    return [reply.code, re.sub(r'(webhook "[^"]*": ).*', r"\1", reply.body.get("message", ""))]


def case_what_a_review_holds(k):
    maps = Resource(k, "ConfigMap")
    with webhooks(k) as w, w.installed("Validating", w.hook("a", rules=on(operations="*"))):
        ok(maps.post(maps.body("a", data={"k": "1"}), fieldManager="me"))
        ok(maps.merge("a", {"data": {"k": "2"}}, dryRun="All"))
        ok(maps.delete("a", propagationPolicy="Background", gracePeriodSeconds=3))
        for _, request in w.take():
            if request["name"] == "a":
                k.see(request["operation"], stable(request))


def case_a_mutating_webhook_comes_before_the_server_names_the_object(k):
    maps = Resource(k, "ConfigMap")
    with webhooks(k) as w, w.installed("Mutating", w.hook("m")), w.installed("Validating", w.hook("v")):
        maps.create(None, {"generateName": "a-"})
        k.see(
            "calls",
            [
                [name, bool(it.get("name")), sorted(key for key, value in it["object"]["metadata"].items() if value)]
                for name, it in w.take()
                if "generateName" in it["object"]["metadata"]
            ],
        )


def case_denials(k):
    causes = [{"field": "data", "reason": "FieldValueInvalid", "message": "bad"}]
    answers = {
        "bare": denied(),
        "message": denied(message="no"),
        "reason": denied(reason="Because", code=403),
        "success": denied(code=200, message="no"),
        "invalid": denied(code=422, reason="Invalid", message="no", details={"name": "a", "causes": causes}),
    }
    with webhooks(k) as w, w.installed("Validating", w.hook("a", lambda it: answers.get(it["name"], ALLOWED))):
        for name in answers:
            k.see(name, Resource(k, "ConfigMap").dry_create(name).body)


def case_patches_are_defaulted_validated_and_owned_by_nobody(k):
    sidecar = patched(step("add", "/spec/containers/-", container("proxy")), step("add", "/spec/unknown", 1))
    with webhooks(k) as w, w.installed("Mutating", w.hook("a", sidecar, rules=on("pods"))):
        pods = Resource(k, "Pod")
        pod = pods.create("a", spec=pod_spec(automountServiceAccountToken=True))
        k.see("containers", [[it["imagePullPolicy"], len(it["volumeMounts"])] for it in pod["spec"]["containers"]])
        k.see("owned", list(managers(pod)["parity Update"]["f:spec"]["f:containers"]))
        k.see("invalid", complaints(pods.dry_create("b", spec=pod_spec(containers=[container("proxy")]))))


def case_order_and_reinvocation(k):
    with webhooks(k) as w:
        again = {"reinvocationPolicy": "IfNeeded"}
        hooks = [w.hook("z", adding("z"), **again), w.hook("y", adding("y")), w.hook("x", adding("x"), **again)]
        with w.installed("Mutating", *hooks):
            k.see("marks", ok(Resource(k, "ConfigMap").dry_create("a", data={"marks": "-"}))["data"])


def case_no_reinvocation_without_a_later_change(k):
    with webhooks(k) as w:
        again = {"reinvocationPolicy": "IfNeeded"}
        same = patched(step("add", "/data/k", "v"))
        with w.installed("Mutating", w.hook("a", adding("a"), **again), w.hook("b", same, **again)):
            Resource(k, "ConfigMap").create("a", data={"marks": "-", "k": "v"})
            k.see("calls", [name for name, it in w.take() if it["name"] == "a"])


def case_every_validating_webhook_is_asked(k):
    with webhooks(k) as w:
        hooks = [w.hook("a", denied() | {"warnings": ["first"]}), w.hook("b", ALLOWED | {"warnings": ["second"]})]
        with w.installed("Validating", *hooks):
            k.see("reply", sorted(map(str, said(Resource(k, "ConfigMap").dry_create("a")))))


def case_rules(k):
    rules = {
        "all": on("*", "UPDATE", "apps"),
        "everything": on("*/*", "UPDATE", "*"),
        "status": on("deployments/status", "UPDATE", "apps"),
        "scale": on("*/scale", "UPDATE", "apps"),
        "parts": on("deployments/*", "UPDATE", "apps"),
        "cluster": on("*", "UPDATE", "apps", scope="Cluster"),
        "version": on("deployments", "UPDATE", "apps", "v2"),
    }
    Resource(k, "Deployment").create("a", spec=workload())
    with webhooks(k) as w, w.installed("Validating", *(w.hook(name, rules=it) for name, it in rules.items())):
        for part in ("a", "a/status", "a/scale"):
            ok(Resource(k, "Deployment").merge(part, {}, dryRun="All"))
            calls = [(name, it) for name, it in w.take() if it["dryRun"]]
            k.see(part, [sorted(name for name, _ in calls), calls[0][1]["kind"], calls[0][1].get("subResource")])


def case_object_selector(k):
    maps, marked = Resource(k, "ConfigMap"), {"labels": {"check": "yes"}}
    with webhooks(k) as w:
        hook = w.hook("a", rules=on(operations="*"), objectSelector={"matchLabels": marked["labels"]})
        with w.installed("Validating", hook):
            maps.create("plain")
            maps.create("marked", marked)
            ok(maps.merge("marked", {"metadata": {"labels": None}}))
            ok(maps.delete("marked"))
            k.see("calls", [[it["operation"], it["name"]] for _, it in w.take()])


def case_a_namespace_is_selected_by_its_own_labels(k):
    with webhooks(k) as w:
        hook = w.hook(
            "a", denied(), rules=on("namespaces", "CREATE UPDATE"), namespaceSelector={"matchLabels": {"owner": k.ns}}
        )
        with w.installed("Validating", hook):
            spaces, labels = Resource(k, "Namespace"), {"labels": {"owner": k.ns}}
            k.see("create", [spaces.dry_create(f"{k.ns}-a", meta).code for meta in (labels, {})])
            k.see("update", spaces.merge(k.ns, {"metadata": labels}).code)
            k.see("shown", [[it["name"], it.get("namespace")] for _, it in w.take()])


def case_match_conditions(k):
    def when(*sources):
        return [{"name": f"c{index}", "expression": source} for index, source in enumerate(sources)]

    with webhooks(k) as w:
        hooks = [
            w.hook("a", denied(), matchConditions=when("object.data.k == 'v'", "request.name != 'spared'")),
            w.hook("b", denied(), matchConditions=when("object.data.other == 'v'"), failurePolicy="Ignore"),
        ]
        with w.installed("Validating", *hooks):
            maps = Resource(k, "ConfigMap")
            for name, data in {
                "true": {"k": "v"},
                "false": {"k": "w"},
                "error": {"j": "v"},
                "spared": {"j": "v"},
            }.items():
                k.see(name, said(maps.dry_create(name, data=data)))


def case_match_conditions_can_ask_the_authorizer(k):
    with webhooks(k) as w:
        conditions = [{"name": "a", "expression": "!authorizer.group('').resource('nodes').check('delete').allowed()"}]
        with w.installed("Validating", w.hook("a", denied(), matchConditions=conditions, rules=on("pods"))):
            controller = impersonating(k, "system:serviceaccount:kube-system:job-controller")
            k.see("codes", [Resource(it, "Pod").dry_create("a", spec=pod_spec()).code for it in (k, controller)])


def case_failures_and_their_policy(k):
    whole = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    answers = {
        "error": (500, {}),
        "empty": (200, whole),
        "redirect": (302, {}),
        "uid": ALLOWED | {"uid": "other"},
        "untyped": (200, {"response": ALLOWED}),
        "no-type": ALLOWED | {"patch": patched()["patch"]},
    }
    with webhooks(k) as w:
        hooks = [
            w.hook(
                policy.lower(),
                lambda it: answers[it["name"]],
                failurePolicy=policy,
                objectSelector={"matchLabels": {"policy": policy}},
            )
            for policy in ("Fail", "Ignore")
        ]
        with w.installed("Mutating", *hooks):
            for name in answers:
                k.see(
                    name,
                    [
                        failure(Resource(k, "ConfigMap").dry_create(name, {"labels": {"policy": policy}}))
                        for policy in ("Fail", "Ignore")
                    ],
                )


def case_a_bad_patch_fails_under_any_policy(k):
    answers = {"path": patched(step("remove", "/no/such")), "type": patched(step("add", "/data", 7))}
    with webhooks(k) as w:
        hook = w.hook("a", lambda it: answers.get(it["name"], ALLOWED), failurePolicy="Ignore")
        with w.installed("Mutating", hook):
            k.see("codes", [Resource(k, "ConfigMap").dry_create(name).code for name in answers])


def case_nobody_listens(k):
    with webhooks(k) as w, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = {"url": f"https://127.0.0.1:{closed.getsockname()[1]}/a"}
        with w.installed("Validating", w.hook("a", clientConfig=config)):
            reply = Resource(k, "ConfigMap").dry_create("a")
            k.see("reply", [reply.body["reason"], re.sub(r":\d+", ":PORT", reply.body["message"])])


def case_a_certificate_that_is_not_trusted(k):
    with webhooks(k) as w, authority() as stranger:
        config = w.client_config("a", ALLOWED) | {"caBundle": bundle_of(stranger)}
        with w.installed("Validating", w.hook("a", clientConfig=config)):
            k.see("reply", [failure(Resource(k, "ConfigMap").dry_create("a")), w.called()])


def case_timeout(k):
    with webhooks(k) as w, w.installed("Validating", w.hook("a", lambda _: time.sleep(3) or ALLOWED, timeoutSeconds=1)):
        k.see("reply", failure(Resource(k, "ConfigMap").dry_create("a")))


def case_a_webhook_calls_back(k):
    def copying(request):
        Resource(k, "Secret").create(request["name"])
        return ALLOWED

    with webhooks(k) as w, w.installed("Mutating", w.hook("a", copying, objectSelector={"matchLabels": {"a": "b"}})):
        made = Resource(k, "ConfigMap").create("a", {"labels": {"a": "b"}})
        earlier = ok(Resource(k, "Secret").get("a"))
        k.see("order", int(earlier["metadata"]["resourceVersion"]) < int(made["metadata"]["resourceVersion"]))


def case_an_older_review(k):
    with webhooks(k) as w:
        hook = w.hook("a", (200, {"response": denied(message="no")}), admissionReviewVersions=["v2", "v1beta1", "v1"])
        with w.installed("Validating", hook):
            k.see("reply", [said(Resource(k, "ConfigMap").dry_create("a")), w.calls[0][1]["apiVersion"]])


def case_equivalent_versions(k):
    versions = (version(), version(name="v2", storage=False))
    with webhooks(k) as w, widgets(k, *versions):
        rules = on("widgets", groups=f"{k.ns}.example.com", versions="v1")
        hooks = [
            w.hook("equivalent", patched(step("add", "/spec/seen", True)), rules=rules),
            w.hook("exact", rules=rules, matchPolicy="Exact"),
        ]
        with w.installed("Mutating", *hooks):
            made = Resource(k, "Widget", f"{k.ns}.example.com/v2").create("a", spec={})
            k.see("made", [made["apiVersion"], made["spec"]])
            k.see(
                "calls",
                [
                    [name, it["kind"], it["requestKind"], it["resource"], it["object"]["apiVersion"]]
                    for name, it in w.take()
                ],
            )


def case_equivalent_versions_of_a_built_in_kind(k):
    spec = {"maxReplicas": 2, "scaleTargetRef": {"kind": "Deployment", "name": "a", "apiVersion": "apps/v1"}}
    with webhooks(k) as w:
        hook = w.hook(
            "a",
            patched(step("add", "/spec/targetCPUUtilizationPercentage", 33)),
            rules=on("horizontalpodautoscalers", groups="autoscaling", versions="v1"),
        )
        with w.installed("Mutating", hook):
            k.see("spec", ok(Resource(k, "HorizontalPodAutoscaler").dry_create("a", spec=spec))["spec"])


def case_a_webhook_keeps_a_controller_from_its_pods(k):
    with webhooks(k) as w, w.installed("Validating", w.hook("a", denied(message="no", code=403), rules=on("pods"))):
        sets = Resource(k, "ReplicaSet")
        sets.create("a", spec=workload(replicas=1))
        condition = k.until("a condition", lambda: ok(sets.get("a"))["status"].get("conditions"))[0]
        k.see("condition", [condition["type"], condition["reason"], condition["message"]])
        user = w.take()[0][1]["userInfo"]
        k.see("who", [user["username"], user["groups"]])


def case_configurations_are_beyond_webhooks(k):
    with webhooks(k) as w:
        hook = w.hook(
            "a",
            denied(),
            rules=on("*", "*", "admissionregistration.k8s.io"),
            objectSelector={"matchLabels": {"owner": k.ns}},
        )
        with w.installed("Validating", hook):
            labels = {"labels": {"owner": k.ns}}
            k.see("reply", outcome(Resource(k, "MutatingWebhookConfiguration").dry_create(k.ns, labels)))


def case_mistakes_in_a_configuration(k):
    with webhooks(k) as w:

        def url(text):
            return {"webhooks": [w.hook("a", clientConfig={"url": text})]}

        def when(*conditions):
            return {"webhooks": [w.hook("a", matchConditions=conditions)]}

        see_refusals(
            k,
            "ValidatingWebhookConfiguration",
            query=url("https://a.example/?b"),
            user=url("https://me@a.example/"),
            fragment=url("https://a.example/#b"),
            host=url("https:///a"),
            empty=when({"name": "", "expression": ""}),
            twice=when(*[{"name": "a", "expression": "true"}] * 2),
        )
        for source in ("1 +", "params.a", "1"):
            reply = Resource(k, "ValidatingWebhookConfiguration").dry_create(
                k.ns, **when({"name": "a", "expression": source})
            )
            k.see(source, outcome(reply))
