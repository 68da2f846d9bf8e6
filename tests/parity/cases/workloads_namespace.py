"""Namespace deletion and what every namespace is given."""

from _workloads import (
    conditions, create, delete, get, gone, is_deleting, labels_of, names, owned, owners, refusal, release, running,
    service, status, submit, uid, wait,
)


def case_deletion_removes_the_content(k):
    create(k, "Secret", "secret")
    service(k, "web")
    running(k, "Deployment", "web", 0)
    k.see("phase", delete(k, "Namespace", k.ns)["status"]["phase"])
    gone(k, "Namespace", k.ns)
    k.see("left", {kind: names(k, kind) for kind in
                   ("ConfigMap", "Deployment", "ReplicaSet", "Secret", "Service", "ServiceAccount")})


def case_finalizer_holds_the_namespace(k):
    owned(k, "ConfigMap", "held", hold=True)
    delete(k, "Namespace", k.ns)
    stuck = wait(k, "Namespace", k.ns, lambda n: conditions(n)["NamespaceFinalizersRemaining"][0] == "True")
    k.see("namespace", {"spec": stuck["spec"], "status": status(stuck)})
    k.see("held is deleting", is_deleting(get(k, "ConfigMap", "held")))
    refused = submit(k, "ConfigMap", "late")
    k.see("new content", refusal(refused) | {"causes": [c["reason"] for c in refused.body["details"]["causes"]]})
    release(k, "ConfigMap", "held")
    gone(k, "Namespace", k.ns)


def case_default_service_account_returns(k):
    old = get(k, "ServiceAccount", "default")
    delete(k, "ServiceAccount", "default")
    new = wait(k, "ServiceAccount", "default", lambda a: uid(a) != uid(old))
    k.see("new",
          {"fields": sorted(new), "labels": labels_of(new), "owners": owners(new), "secrets": names(k, "Secret")})
