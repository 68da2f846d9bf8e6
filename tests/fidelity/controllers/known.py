"""The differences that are known. docs/fidelity.md lists them by these names."""

import re

# Each is a regular expression over the name of a scenario, a colon, and a difference.
RULES: dict[str, str] = {
    "registered-node": r"only real: node-lifecycle reports Normal RegisteredNode",
    "same-instant": r"only ours: job reports Normal (Resumed|Suspended) ",
    "lost-race": r"only real: (statefulset reports Warning FailedUpdate|volume-binder reports Warning ProvisioningFailed) ",
    "changed-schedule": r"^cronjob-policies: (Job|Pod) default/allow-\S+ real has 0",
    "deleted-node": r"^daemonset-follows: only real: scheduler changes the status of a Pod",
    "preemption-message": r"^scheduling-nominated: verdict: real expect",
    "resync": r"only real: volume-binder reports Normal WaitForPodScheduled",
    "description": r"kube-root-ca.crt .metadata.annotations.kubernetes.io/description",
    "template-hash": r"^deployment-hash-collision: Deployment \S+ .status.collisionCount",
    "node-without-kubelet": r"^node-taints: (Node /own |Pod default/unbound \S+message|only real: node-\w+ .* a Node$)",
    "recycler": r"^volumes-static: only real: (volume-binder .*(a Pod|Recycle)|(kubelet|scheduler) .* a Pod$)",
    "queueing-hints": r"^scheduling-affinity: Pod default/(follower|unwelcome) ",
}


def rule_for(scenario: str, difference: str) -> str | None:
    return next((name for name, pattern in RULES.items() if re.search(pattern, f"{scenario}: {difference}")), None)
