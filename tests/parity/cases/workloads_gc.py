"""The garbage collector."""

from _workloads import (
    HOLD, create, delete, get, gone, is_deleting, items, name_of, names, other_namespace, owned, owners, quiet, ref,
    release, running, template, tidy, wait,
)

MAP = "ConfigMap"


def left(k):
    return {name_of(o): {"owners": owners(o), "deleting": is_deleting(o),
                         "finalizers": o["metadata"].get("finalizers", [])}
            for o in items(k, MAP) if name_of(o) != "kube-root-ca.crt"}


def case_background_follows_a_chain(k):
    top = owned(k, MAP, "top")
    middle = owned(k, "Secret", "middle", ref(top))
    owned(k, MAP, "bottom", ref(middle))
    owned(k, MAP, "held", ref(top, blockOwnerDeletion=True), hold=True)
    owned(k, MAP, "bystander")
    delete(k, MAP, "top")
    k.see("the owner goes at once", get(k, MAP, "top") is None)
    gone(k, MAP, "bottom")
    wait(k, MAP, "held", is_deleting)
    k.see("left", left(k))
    release(k, MAP, "held")


def case_foreground_waits_for_blocking_dependents(k):
    top = owned(k, MAP, "top")
    middle = owned(k, MAP, "middle", ref(top, blockOwnerDeletion=True))
    owned(k, MAP, "blocking", ref(middle, blockOwnerDeletion=True), hold=True)
    owned(k, MAP, "loose", ref(top), hold=True)
    delete(k, MAP, "top", propagationPolicy="Foreground")
    for name in ("blocking", "loose"):
        wait(k, MAP, name, lambda o: is_deleting(o) and o["metadata"]["finalizers"] == [HOLD])
    quiet()
    k.see("blocked", left(k))
    release(k, MAP, "blocking")
    gone(k, MAP, "top")
    k.see("unblocked", left(k))
    release(k, MAP, "loose")


def case_orphan(k):
    top, other = owned(k, MAP, "top"), owned(k, MAP, "other")
    child = owned(k, MAP, "child", ref(top, blockOwnerDeletion=True))
    owned(k, MAP, "grandchild", ref(child))
    owned(k, MAP, "shared", ref(top), ref(other))
    k.see("finalizers", delete(k, MAP, "top", propagationPolicy="Orphan")["metadata"]["finalizers"])
    gone(k, MAP, "top")
    k.see("left", left(k))


def case_several_owners(k):
    owned(k, MAP, "shared", *(ref(owned(k, MAP, name), blockOwnerDeletion=True) for name in "abc"))
    delete(k, MAP, "a")
    k.see("after a background delete", owners(wait(k, MAP, "shared", lambda o: len(owners(o)) == 2)))
    delete(k, MAP, "b", propagationPolicy="Foreground")
    gone(k, MAP, "b")
    k.see("after a foreground delete", left(k))
    delete(k, MAP, "c")
    gone(k, MAP, "shared")


@tidy
def case_missing_owner(k):
    former = owned(k, MAP, "owner")
    delete(k, MAP, "owner")
    namesake = owned(k, MAP, "owner")
    elsewhere = create(k, MAP, "elsewhere", ns=other_namespace(k, "b"))
    owned(k, MAP, "of-the-former", ref(former))
    owned(k, MAP, "of-another-namespace", ref(elsewhere))
    owned(k, MAP, "of-both", ref(former), ref(namesake))
    gone(k, MAP, "of-the-former")
    gone(k, MAP, "of-another-namespace")
    wait(k, MAP, "of-both", lambda o: len(owners(o)) == 1)
    k.see("left", left(k))


@tidy
def case_cluster_scoped_owner(k):
    owned(k, MAP, "child", ref(create(k, "ClusterRole", k.ns)))
    quiet()
    k.see("kept", left(k))
    delete(k, "ClusterRole", k.ns)
    gone(k, MAP, "child")


@tidy
def case_foreground_deployment(k):
    running(k, "Deployment", "web", 2, template(stop_after="never"))
    delete(k, "Deployment", "web", propagationPolicy="Foreground")
    k.until("terminating pods", lambda: all(map(is_deleting, items(k, "Pod"))))
    quiet()
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        k.see(kind, [[is_deleting(o), o["metadata"].get("finalizers")] for o in items(k, kind)])
    for name in names(k):
        delete(k, "Pod", name, gracePeriodSeconds=0)
    gone(k, "Deployment", "web")
    k.see("left", names(k, "ReplicaSet") + names(k))
