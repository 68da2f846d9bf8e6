"""PodDisruptionBudgets and eviction."""

from _workloads import (
    GATE, budget, conditions, delete, evict, get, is_deleting, items, node_of, patch, pod, quiet, reaches,
    refusal, rolled_out, running, settled, started, status, task, template, tidy, wait, workload,
)

KIND = "PodDisruptionBudget"


def case_status(k):
    running(k, "Deployment", "web", 5)
    for name, spec in (("min-2", {"minAvailable": 2}), ("min-half", {"minAvailable": "50%"}),
                       ("min-9", {"minAvailable": 9}),
                       ("max-0", {"maxUnavailable": 0}), ("max-30-percent", {"maxUnavailable": "30%"})):
        budget(k, name, **spec)
        k.see(name, status(settled(k, KIND, name, currentHealthy=5)))


@tidy
def case_eviction_spends_the_budget(k):
    for name in "abc":
        started(k, name, stop_after="never")
    budget(k, "web", minAvailable=2)
    settled(k, KIND, "web", disruptionsAllowed=1)
    k.see("first", evict(k, "a").code)
    evicted = get(k, "Pod", "a")
    k.see("evicted", [is_deleting(evicted), conditions(evicted)["DisruptionTarget"]])
    k.see("status", status(settled(k, KIND, "web", currentHealthy=2, disruptedPods=0)))
    refused = evict(k, "b")
    k.see("second", refusal(refused) | {"causes": refused.body["details"]["causes"]})
    k.see("a plain delete ignores the budget", is_deleting(delete(k, "Pod", "b")))


def case_evicting_unhealthy_pods(k):
    pod(k, "pending", schedulingGates=GATE)
    for name in ("unready-a", "unready-b"):
        started(k, name, ready_after="never")
    started(k, "ready")
    budget(k, "web", minAvailable=1)
    settled(k, KIND, "web", currentHealthy=1, expectedPods=4)
    k.see("budget just met", {name: evict(k, name).code for name in ("ready", "unready-a")})
    patch(k, KIND, "web", spec={"minAvailable": 2})
    settled(k, KIND, "web", desiredHealthy=2)
    k.see("budget not met", {name: evict(k, name).code for name in ("unready-b", "pending")})
    patch(k, KIND, "web", spec={"unhealthyPodEvictionPolicy": "AlwaysAllow"})
    settled(k, KIND, "web")
    k.see("AlwaysAllow", {name: evict(k, name).code for name in ("ready", "unready-b")})


def case_pods_that_cannot_be_counted(k):
    started(k, "bare")
    budget(k, "web", maxUnavailable=1)
    k.see("no controller", status(settled(k, KIND, "web", currentHealthy=1)))
    workload(k, "Job", "work", task(exit_after="never"))
    failed = reaches(k, KIND, "web", "DisruptionAllowed", "False", "SyncFailed")
    k.see("no scale", failed["status"]["conditions"][0]["message"])
    refused = evict(k, "bare")
    k.see("eviction", refusal(refused) | {"causes": refused.body["details"]["causes"]})
    budget(k, "other", minAvailable=0)
    quiet()
    k.see("two budgets", refusal(evict(k, "bare")))


@tidy
def case_kubectl_drain_alone(k):
    def drain(timeout):
        return k.kubectl(
            "drain", "node-1", "--ignore-daemonsets", f"--pod-selector=case={k.ns}", f"--timeout={timeout}"
        )

    k.undo.callback(wait, k, "Node", "node-1", lambda node: not node["spec"].get("taints"))
    k.undo.callback(k.kubectl, "uncordon", "node-1")
    liking = {"weight": 100, "preference": {"matchFields": [
        {"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}}
    running(k, "DaemonSet", "agent", 3, template(labels={"app": "agent", "case": k.ns}))
    running(k, "StatefulSet", "web", 1, template(labels={"app": "web", "case": k.ns}, affinity={
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [liking]}}))
    budget(k, "web", minAvailable=1)
    settled(k, KIND, "web", currentHealthy=1)
    blocked = drain("2s")
    k.see("blocked", [blocked.returncode, blocked.stdout.splitlines()[:2], "disruption budget" in blocked.stderr])
    patch(k, KIND, "web", spec={"minAvailable": 0})
    settled(k, KIND, "web", disruptionsAllowed=1)
    done = drain("30s")
    k.see("drained", [done.returncode, done.stdout])
    rolled_out(k, "StatefulSet", "web", 1)
    k.see("left", [p["metadata"]["labels"]["app"] for p in items(k, "Pod") if node_of(p) == "node-1"])
