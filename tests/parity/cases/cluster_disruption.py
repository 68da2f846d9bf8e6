"""PodDisruptionBudgets and eviction."""

from _workloads import (
    GATE, budget, conditions, delete, evict, get, is_deleting, patch, pod, refusal, running, settled, started,
    status, tidy,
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
