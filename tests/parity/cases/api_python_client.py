"""The official Python client, which checks the certificate and every required field of what it reads."""

from _api import container, pod_spec, workload


def connect(k):
    import kubernetes  # only these cases need it

    return kubernetes, kubernetes.config.new_client_from_config(k.kubeconfig)


def case_writes_lists_and_watches(k):
    kubernetes, connection = connect(k)
    core = kubernetes.client.CoreV1Api(connection)
    start = core.list_namespaced_pod(k.ns).metadata.resource_version
    core.create_namespaced_pod(k.ns, {"metadata": {"name": "a"}, "spec": pod_spec()})
    patched = core.patch_namespaced_pod("a", k.ns, {"spec": {"containers": [container(image="app:2")]}})
    patched.metadata.labels = {"x": "1"}
    core.replace_namespaced_pod("a", k.ns, patched)
    k.see("listed", [pod.spec.containers[0].image for pod in core.list_namespaced_pod(k.ns, label_selector="x").items])
    core.delete_namespaced_pod("a", k.ns)
    events = kubernetes.watch.Watch().stream(core.list_namespaced_pod, k.ns, resource_version=start, timeout_seconds=1)
    k.see("watched", [event["type"] for event in events])
    k.see("version", kubernetes.client.VersionApi(connection).get_code().minor)
    k.see("a node", core.read_node("node-0").status.capacity["pods"])


def case_scale_and_the_dynamic_client(k):
    kubernetes, connection = connect(k)
    apps = kubernetes.client.AppsV1Api(connection)
    apps.create_namespaced_stateful_set(k.ns, {"metadata": {"name": "a"}, "spec": workload()})
    k.see("scaled", apps.patch_namespaced_stateful_set_scale("a", k.ns, {"spec": {"replicas": 1}}).spec.replicas)
    sets = kubernetes.dynamic.DynamicClient(connection).resources.get(api_version="apps/v1", kind="StatefulSet")
    k.see("found", [item.metadata.name for item in sets.get(namespace=k.ns).items])
