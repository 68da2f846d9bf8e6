"""What a user may do: roles and bindings, their guards, and the reviews that ask."""

import hashlib
import json

from _access import (
    AUTHORIZATION,
    RBAC,
    account_name,
    await_rule,
    grant,
    granted_everywhere,
    impersonating,
    review,
    robot,
    rule,
    said,
    subject,
)
from _api import Resource, kubectl, ok, temporary, workload

DEFAULTS = "kubernetes.io/bootstrapping=rbac-defaults"


def bind(client, name, role, kind="Role"):
    bindings = Resource(client, "RoleBinding")
    return bindings.post(bindings.body(name, roleRef={"kind": kind, "name": role}, subjects=[subject(client)]))


def case_default_roles_and_bindings(k):
    for kind, fields in {
        "ClusterRole": ["rules", "aggregationRule"],
        "Role": ["rules"],
        "ClusterRoleBinding": ["roleRef", "subjects"],
        "RoleBinding": ["roleRef", "subjects"],
    }.items():
        items = ok(k.request("GET", Resource(k, kind).everywhere, labelSelector=DEFAULTS))["items"]
        # Other cases add to the roles that aggregate.
        content = [
            [
                it["metadata"]["name"],
                it["metadata"]["labels"],
                it["metadata"]["annotations"],
                [it.get(field) for field in fields[("aggregationRule" in it) :]],
            ]
            for it in items
        ]
        k.see(kind, [len(items), hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()])


def case_wording_of_a_denial(k):
    client = robot(k)
    requests = [
        ("GET", k.path("pods")),
        ("GET", k.path("pods", "a")),
        ("GET", "/api/v1/pods"),
        ("GET", "/api/v1/nodes/a"),
        ("DELETE", k.path("pods")),
        ("POST", k.path("deployments", group="apps/v1")),
        ("PUT", k.path("deployments", "a/scale", "apps/v1")),
        ("PATCH", k.path("pods", "a/status")),
        ("GET", k.path("pods", "a/log")),
        ("POST", k.path("pods", "a/exec")),
        ("GET", f"/api/v1/namespaces/{k.ns}"),
        ("PUT", f"/api/v1/namespaces/{k.ns}/finalize"),
        ("GET", "/apis/no.example.com/v1/things"),
        ("GET", "/metrics"),
        ("POST", "/api"),
        ("GET", k.path("pods") + "?watch=true"),
        ("GET", k.path("pods") + "?fieldSelector=metadata.name%3Da"),
        ("GET", "/api/v1/watch/pods"),
    ]
    for method, path in requests:
        k.see(f"{method} {path}".replace(k.ns, "NS"), client.request(method, path).body)


def case_what_everybody_may_do(k):
    client = robot(k)
    for path in (
        "/api",
        "/api/v1",
        "/apis",
        "/apis/apps/v1",
        "/openapi/v3",
        "/version",
        "/healthz",
        "/apis/no/v1",
        "/",
    ):
        k.see(path, client.request("GET", path).code)


def case_verbs(k):
    maps = Resource(robot(k, rule("get create", "configmaps")), "ConfigMap")
    made = maps.create("a")
    replies = [
        maps.get("a"),
        maps.list(),
        maps.put("a", made),
        maps.merge("a", {}),
        maps.delete("a"),
        maps.delete_all(),
    ]
    k.see("codes", [reply.code for reply in replies])
    k.see("watch", next(maps.watch())["object"]["code"])
    grant(k, "more", rule("delete", "configmaps"))
    k.see("delete is not deletecollection", [maps.delete_all().code, maps.delete("a").code])


def case_resource_names(k):
    maps = Resource(robot(k, rule("get list watch create", "configmaps", names="a")), "ConfigMap")
    Resource(k, "ConfigMap").create("a")
    k.see("get", [maps.get("a").code, maps.get("b").code])
    k.see("list", [maps.list().code, maps.list(fieldSelector="metadata.name=a").code])
    k.see("watch", next(maps.watch(fieldSelector="metadata.name=a"))["type"])
    k.see("a create has no name", maps.post(maps.body("a")).code)


def case_subresources(k):
    client = robot(k, rule("get", "deployments/status */scale", "apps"), rule("get", "replicasets", "apps"))
    for kind in ("Deployment", "ReplicaSet"):
        Resource(k, kind).create("a", spec=workload())
        k.see(kind, [Resource(client, kind).get(name).code for name in ("a", "a/status", "a/scale")])


def case_wildcards_stay_in_their_namespace(k):
    client = robot(k, rule("*", "*", "*"))
    paths = (
        k.path("secrets"),
        f"/api/v1/namespaces/{k.ns}",
        "/api/v1/namespaces/default/secrets",
        "/api/v1/secrets",
        "/api/v1/nodes",
        "/metrics",
    )
    k.see("codes", [client.request("GET", path).code for path in paths])


def case_cluster_roles_and_urls(k):
    client = robot(k)
    with granted_everywhere(k, {"verbs": ["get"], "nonResourceURLs": ["/one", "/many/*"]}, rule("list", "nodes pods")):
        paths = ("/api/v1/nodes", "/api/v1/pods", k.path("pods"), "/one", "/one/a", "/many/a/b", "/many")
        k.see("codes", [client.request("GET", path).code for path in paths])
    k.see("revoked", k.until("a denial", lambda: client.request("GET", "/api/v1/nodes").code == 403))


def case_subjects(k):
    Resource(k, "Role").create("reader", rules=[rule("list", "pods")])
    subjects = [
        {"kind": "User", "name": "jane"},
        {"kind": "Group", "name": "dev"},
        {"kind": "ServiceAccount", "name": "robot"},
    ]
    Resource(k, "RoleBinding").create("readers", roleRef={"kind": "Role", "name": "reader"}, subjects=subjects)
    await_rule(k, rule("list", "pods"), k.ns)
    for user, groups in (("jane", []), ("joe", ["dev"]), (account_name(k), []), ("joe", ["ops"]), ("dev", [])):
        k.see(
            f"{user.replace(k.ns, 'NS')} {groups}",
            review(k, user, groups, verb="list", resource="pods", namespace=k.ns),
        )


def case_binding_to_a_missing_role(k):
    client = robot(k)
    ok(bind(k, "a", "missing"))
    k.until("the binding", lambda: "not found" in client.request("GET", k.path("pods")).body["message"])
    k.see("denial", said(client.request("GET", k.path("pods"))))
    k.see("review", review(k, account_name(k), verb="list", resource="pods", namespace=k.ns))


def case_view_edit_and_admin(k):
    for role in ("view", "edit", "admin"):
        Resource(k, "RoleBinding").create(
            role, roleRef={"kind": "ClusterRole", "name": role}, subjects=[{"kind": "User", "name": role}]
        )
        k.until(role, lambda role=role: review(k, role, verb="get", resource="pods", namespace=k.ns)["allowed"])
        asks = (
            ("get", "", "secrets"),
            ("create", "apps", "deployments"),
            ("create", RBAC, "roles"),
            ("update", "", "resourcequotas"),
        )
        k.see(
            role,
            [
                review(k, role, verb=verb, group=group, resource=resource, namespace=k.ns)["allowed"]
                for verb, group, resource in asks
            ],
        )


def case_aggregation_into_view(k):
    robot(k)
    ok(bind(k, "a", "view", "ClusterRole"))
    labels = {"labels": {f"{RBAC}/aggregate-to-view": "true"}}
    with temporary(k, "ClusterRole", labels, rules=[rule("get", "widgets", k.ns)]):
        await_rule(k, rule("get", "widgets", k.ns), k.ns)
        k.see("review", review(k, account_name(k), verb="get", group=k.ns, resource="widgets", namespace=k.ns))


def case_escalation(k):
    roles = Resource(robot(k, rule("create patch", "roles", RBAC), rule("get list", "pods")), "Role")
    k.see("what it holds", said(roles.post(roles.body("a", rules=[rule("get", "pods", names="web")]))))
    more = [rule("get delete watch", "pods secrets"), rule("get", "deployments", "apps", "web")]
    k.see("more", said(roles.post(roles.body("b", rules=more))))
    k.see("a wildcard", said(roles.merge("a", {"rules": [rule("*", "pods")]})))
    grant(k, "escalate", rule("escalate", "roles", RBAC))
    k.see("with the verb", said(roles.post(roles.body("b", rules=more))))


def case_escalation_by_aggregation(k):
    roles = Resource(robot(k), "ClusterRole")
    with granted_everywhere(k, rule("create", "clusterroles", RBAC)):
        selectors = {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}
        k.see("aggregation", said(roles.dry_create("a", aggregationRule=selectors)))
        k.see(
            "urls", said(roles.dry_create("a", rules=[{"verbs": ["get"], "nonResourceURLs": ["/metrics", "/api/a"]}]))
        )


def case_binding_needs_the_role_or_the_verb(k):
    client = robot(k, rule("create", "rolebindings", RBAC), rule("get", "pods"))
    Resource(k, "Role").create("less", rules=[rule("get", "pods")])
    Resource(k, "Role").create("more", rules=[rule("get", "pods secrets")])
    k.see("less", said(bind(client, "a", "less")))
    k.see("more", said(bind(client, "b", "more")))
    k.see("missing", said(bind(client, "c", "missing")))
    grant(k, "bind", rule("bind", "clusterroles", RBAC, "edit"))
    k.see(
        "with the verb", [bind(client, "d", "edit", "ClusterRole").code, bind(client, "e", "admin", "ClusterRole").code]
    )


def case_a_write_that_creates_needs_create(k):
    client = robot(k, rule("patch", "configmaps"), rule("update", "leases", "coordination.k8s.io"))
    maps, leases = Resource(client, "ConfigMap"), Resource(client, "Lease")
    k.see("apply", said(maps.apply("me", "a")))
    k.see("update", said(leases.put("a", leases.body("a"))))
    Resource(k, "ConfigMap").create("a")
    k.see("apply to what is there", said(maps.apply("me", "a")))


def case_self_reviews(k):
    client = robot(k, rule("get", "pods"))
    for verb in ("get", "delete"):
        spec = {"resourceAttributes": {"verb": verb, "resource": "pods", "namespace": k.ns}}
        k.see(verb, ok(client.request("POST", f"{AUTHORIZATION}/selfsubjectaccessreviews", {"spec": spec}))["status"])
    k.see("a url", review(k, "jane", ["system:authenticated"], verb="get", path="/apis/apps"))
    k.see("a master", review(k, "jane", ["system:masters"], verb="get", path="/anything"))
    k.see("of others", client.request("POST", f"{AUTHORIZATION}/subjectaccessreviews", {}).code)


def case_local_review(k):
    robot(k, rule("get", "pods"))
    for namespace in (k.ns, "default"):
        spec = {
            "user": account_name(k),
            "resourceAttributes": {"verb": "get", "resource": "pods", "namespace": namespace},
        }
        reply = k.request("POST", k.path("localsubjectaccessreviews", group="authorization.k8s.io/v1"), {"spec": spec})
        k.see("own" if namespace == k.ns else "other", [reply.code, reply.body["status"]])


def case_rules_review(k):
    client = robot(k, rule("get", "pods", names="a"))
    body = {"spec": {"namespace": k.ns}}
    status = ok(client.request("POST", f"{AUTHORIZATION}/selfsubjectrulesreviews", body))["status"]
    k.see(
        "rules",
        {
            key: sorted(json.dumps(it, sort_keys=True) for it in rules) if isinstance(rules, list) else rules
            for key, rules in status.items()
        },
    )


def case_kubectl_auth(k):
    robot(k, rule("get", "pods pods/log"))
    for question in ("get pods", "delete pods", "get pods --subresource log", "get /healthz", "get pods -A"):
        done = kubectl(k, f"auth can-i {question} --as {account_name(k)}")
        k.see(question, [done.returncode, done.stdout])
    k.see("whoami", kubectl(k, "auth whoami --as jane --as-group dev").stdout.split())
    k.see("denied", kubectl(k, "get secrets --as jane").stderr)
    k.see("token", kubectl(k, "create token robot --duration 20m").stdout.count("."))


def case_controllers_have_their_own_rights(k):
    client = impersonating(k, "system:serviceaccount:kube-system:replicaset-controller")
    k.see("codes", [client.request("GET", k.path(plural)).code for plural in ("pods", "secrets")])
