"""Stand-in kubelets for the real control plane: they run pods as README.md describes."""

import re
import threading
import time
from collections.abc import Callable

from kubeclient import STRATEGIC, Client, Object


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def seconds(text: str) -> float | None:
    if text == "never":
        return None
    unit = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
    return sum(float(n) * unit[u] for n, u in re.findall(r"([\d.]+)(ms|s|m|h)", text))


def register(client: Client, count: int) -> None:
    room = {"cpu": "32", "ephemeral-storage": "1Ti", "memory": "256Gi", "pods": "110"}
    for index in range(count):
        name = f"node-{index}"
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                  "topology.kubernetes.io/zone": f"zone-{index % 3}"}
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady",
                 "lastHeartbeatTime": now(), "lastTransitionTime": now()}
        client.request("POST", "/api/v1/nodes", {
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
            "status": {"capacity": room, "allocatable": room, "conditions": [ready]}})


class Kubelets:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.started: dict[str, str] = {}  # uid -> pod IP
        self.finished: set[str] = set()
        self.lock = threading.Lock()

    def run(self) -> None:
        while True:
            for event in self.client.watch("/api/v1/pods", timeout=None):
                if event["type"] in ("ADDED", "MODIFIED"):
                    self.sync(event["object"])

    def sync(self, pod: Object) -> None:
        meta = pod["metadata"]
        if not re.fullmatch(r"node-\d+", pod["spec"].get("nodeName", "")):
            return
        notes = meta.get("annotations", {})
        if "deletionTimestamp" in meta:
            if meta["deletionGracePeriodSeconds"]:
                self.after(seconds(notes.get("towtank/stop-after", "0s")), self.remove, pod)
        elif meta["uid"] not in self.started:
            count = len(self.started) + 2
            self.started[meta["uid"]] = f"10.{244 + count // 65536}.{count // 256 % 256}.{count % 256}"
            ready_after = seconds(notes.get("towtank/ready-after", "0s"))
            self.report(pod, "Running", ready=ready_after == 0)
            if ready_after:
                self.after(ready_after, self.report, pod, "Running", True)
            if pod["spec"]["restartPolicy"] != "Always":
                code = int(notes.get("towtank/exit-code", "0"))
                self.after(seconds(notes.get("towtank/exit-after", "100ms")),
                           self.report, pod, "Failed" if code else "Succeeded", False, code)

    def after(self, delay: float | None, action: Callable[..., None], *args: object) -> None:
        if delay == 0:
            action(*args)
        elif delay is not None:
            timer = threading.Timer(delay, action, args)
            timer.daemon = True
            timer.start()

    def remove(self, pod: Object) -> None:
        if pod["spec"]["restartPolicy"] == "Always":
            self.report(pod, "Succeeded", False, 0)
        else:
            self.report(pod, "Failed", False, 143)
        self.client.request("DELETE", path(pod), {
            "gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})

    def report(self, pod: Object, phase: str, ready: bool, code: int = 0) -> None:
        uid = pod["metadata"]["uid"]
        with self.lock:
            if uid in self.finished:
                return
            if phase != "Running":
                self.finished.add(uid)
            state = {"running": {"startedAt": now()}} if phase == "Running" else {"terminated": {
                "exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": now()}}
            conditions = [{"type": kind, "status": str(value), "lastTransitionTime": now()} for kind, value in
                          (("Initialized", True), ("ContainersReady", ready), ("Ready", ready))]
            status: Object = {"phase": phase, "conditions": conditions, "containerStatuses": [
                {"name": c["name"], "image": c.get("image", ""), "imageID": "", "ready": ready,
                 "restartCount": 0, "state": state} for c in pod["spec"]["containers"]]}
            if ip := self.started.get(uid):
                status.update(podIP=ip, podIPs=[{"ip": ip}])
            self.client.request("PATCH", path(pod) + "/status", {"metadata": {"uid": uid}, "status": status},
                                content_type=STRATEGIC)


def path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
