"""The differences that are known. docs/fidelity.md lists them by these names."""

import re

# Each is a regular expression over the name of a scenario, a colon, and a difference.
RULES: dict[str, str] = {
    "registered-node": r"only real: node-lifecycle reports Normal RegisteredNode",
    "resync": r"only real: volume-binder reports Normal WaitForPodScheduled",
    "description": r"kube-root-ca.crt .metadata.annotations.kubernetes.io/description",
    "template-hash": r"^deployment-hash-collision: Deployment \S+ .status.collisionCount",
    "node-without-kubelet": r"^node-taints: (Node /own |only real: node-lifecycle (changes the status|reports Normal NodeNotReady))",
    "recycler": r"^volumes-static: only real: (volume-binder .*(a Pod|Recycle)|(kubelet|scheduler) .* a Pod$)",
    "queueing-hints": r"^scheduling-affinity: Pod default/(follower|unwelcome) ",
}


def rule_for(scenario: str, difference: str) -> str | None:
    return next((name for name, pattern in RULES.items() if re.search(pattern, f"{scenario}: {difference}")), None)
