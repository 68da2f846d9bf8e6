"""ClusterRole aggregation, token Secrets and the root CA ConfigMap."""

import base64

from _workloads import (
    create, delete, gone, notes_of, patch, tidy, uid, wait,
)


@tidy
def case_cluster_role_aggregation(k):
    def rule(resource):
        return {"apiGroups": [""], "resources": [resource], "verbs": ["get"]}

    def rules(number):
        return wait(k, "ClusterRole", k.ns, lambda r: len(r["rules"] or []) == number)["rules"]
    part = {"labels": {"part-of": k.ns}}
    create(k, "ClusterRole", f"{k.ns}-b", part, rules=[rule("pods"), rule("services")])
    create(k, "ClusterRole", k.ns, rules=[rule("nodes")],
           aggregationRule={"clusterRoleSelectors": [{"matchLabels": part["labels"]}]})
    k.see("its own rules are replaced", rules(2))
    create(k, "ClusterRole", f"{k.ns}-a", part, rules=[rule("configmaps"), rule("services")])
    k.see("by role name, without repeats", rules(3))
    delete(k, "ClusterRole", f"{k.ns}-b")
    k.see("after a delete", rules(2))


def case_token_secret(k):
    account = create(k, "ServiceAccount", "robot")
    for name, owner in (("token", "robot"), ("stray", "nobody")):
        create(k, "Secret", name, {"annotations": {"kubernetes.io/service-account.name": owner}},
               type="kubernetes.io/service-account-token")
    secret = wait(k, "Secret", "token", lambda s: s["data"]["token"])
    k.see("filled",
          {"keys": sorted(secret["data"]), "namespace": base64.b64decode(secret["data"]["namespace"]).decode(),
                     "annotations": {key: value.replace(uid(account), "UID") for key,
                                     value in notes_of(secret).items()}})
    gone(k, "Secret", "stray")
    delete(k, "ServiceAccount", "robot")
    gone(k, "Secret", "token")


def case_root_ca_config_map(k):
    name = "kube-root-ca.crt"
    first = wait(k, "ConfigMap", name)
    k.see("published", {"keys": sorted(first["data"]), "annotations": sorted(notes_of(first))})
    patch(k, "ConfigMap", name, data={"ca.crt": "changed", "extra": "key"})
    wait(k, "ConfigMap", name, lambda m: m["data"] == first["data"])
    delete(k, "ConfigMap", name)
    k.see("returns the same", wait(k, "ConfigMap", name, lambda m: uid(m) != uid(first))["data"] == first["data"])
