"""Controllers that look after nodes."""

from _workloads import (
    change_node, conditions, create, gone, is_deleting, items, name_of, notes_of, patch, started, tidy, wait,
)


@tidy
def case_no_execute_taint_evicts_alone(k):
    def tolerating(**fields):
        return [{"key": "failing", "operator": "Exists", "effect": "NoExecute", **fields}]
    started(k, "intolerant", nodeName="node-2", stop_after="never")
    started(k, "briefly", nodeName="node-2", tolerations=tolerating(tolerationSeconds=1))
    started(k, "for-an-hour", nodeName="node-2", tolerations=tolerating(tolerationSeconds=3600))
    started(k, "for-ever", nodeName="node-2", tolerations=tolerating())
    started(k, "elsewhere", nodeName="node-1")
    change_node(k, "node-2", taints=[{"key": "failing", "effect": "NoExecute"}])
    k.see("condition", conditions(wait(k, "Pod", "intolerant", is_deleting))["DisruptionTarget"])
    gone(k, "Pod", "briefly")
    k.see("deleting", {name_of(p): is_deleting(p) for p in items(k, "Pod")})


@tidy
def case_new_node_alone(k):
    def taints(node):
        return sorted(f"{t['key']}:{t['effect']}" for t in node["spec"].get("taints", []))

    def report(**values):
        patch(k, "Node", f"{k.ns}/status", status={"conditions": [{"type": t, "status": s} for t, s in values.items()]})
    k.see("created", taints(create(k, "Node", k.ns)))
    k.see("annotations", notes_of(wait(k, "Node", k.ns, notes_of)))
    report(Ready="True", MemoryPressure="True")
    k.see("under pressure",
          taints(wait(k, "Node", k.ns, lambda n: "pressure" in str(taints(n)) and len(taints(n)) == 1)))
    report(Ready="True", MemoryPressure="False")
    wait(k, "Node", k.ns, lambda n: not taints(n))
