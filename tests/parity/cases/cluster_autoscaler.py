"""HorizontalPodAutoscalers, as far as they go without a metrics server."""

from _workloads import conditions, create, get, masked, requests, running, template, wait

KIND = "HorizontalPodAutoscaler"


def case_without_metrics(k):
    sizes = {"few": 1, "many": 4, "stopped": 0, "within": 2}
    for name, replicas in sizes.items():
        running(k, "Deployment", name, replicas, template(labels={"app": name}, container=requests(cpu="10m")))
    for name in (*sizes, "missing"):
        create(k, KIND, name, spec={"minReplicas": 2, "maxReplicas": 3, "scaleTargetRef": {
            "apiVersion": "apps/v1", "kind": "Deployment", "name": name}})
    for name in (*sizes, "missing"):
        found = wait(k, KIND, name, conditions)
        k.see(name, masked(found["status"], "lastScaleTime") | {"conditions": conditions(found)})
    k.see("message", get(k, KIND, "missing")["status"]["conditions"][0]["message"])
    k.see("replicas", {name: get(k, "Deployment", name)["spec"]["replicas"] for name in sizes})
