"""The differences that are known. docs/fidelity.md lists them by these names."""

import re

# Each is a regular expression over the name of a scenario, a colon, and a difference.
RULES: dict[str, str] = {
    "registered-node": r"only real: node-lifecycle reports Normal RegisteredNode",
    "description": r"kube-root-ca.crt .metadata.annotations.kubernetes.io/description",
    "template-hash": r"^deployment-hash-collision: Deployment \S+ .status.collisionCount: real null, ours 1$",
    "resync": r"only real: volume-binder reports Normal WaitForPodScheduled",
    "recycler": r"^volumes-static: only real: (volume-binder .*(a Pod$|Recycle)|(kubelet|scheduler) .* a Pod$)",
    "node-without-kubelet": r"^node-taints: (Node /own .(spec.taints|status.conditions)|Pod default/unbound \S+message|"
    r"only real: node-\w+ .* a Node$)",
    "deleted-node": r"^daemonset-follows: only real: scheduler changes the status of a Pod",
    "changed-schedule": r"^cronjob-policies: (Job|Pod) default/allow-\S+ real has 0",
    "queueing-hints": r"^scheduling-affinity: Pod default/(follower|unwelcome) .(spec.nodeName: real null|status)",
    "preemption-message": r"^scheduling-nominated: verdict: real expect",
    "lost-race": r"^(statefulset-\S+ only real: statefulset reports Warning FailedUpdate|"
    r"volumes-first-pod: only real: volume-binder reports Warning ProvisioningFailed) ",
    "last-look": r"^service-shapes: EndpointSlice \S+ \S+last-change-trigger-time",
    "same-instant": r"^job-(parallel|overshoots-on-stale-status): only ours: job reports Normal (Resumed|Completed) ",
}


def rule_for(scenario: str, difference: str) -> str | None:
    return next((name for name, pattern in RULES.items() if re.search(pattern, f"{scenario}: {difference}")), None)
