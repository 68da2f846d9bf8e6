"""Pod Security admission: the checks of each level, its modes, and the labels that choose them."""

from _access import said
from _api import Resource, complaints, container, job, ok, pod_spec, template, workload

PREFIX = "pod-security.kubernetes.io/"
HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def label(k, **labels):
    labels = {PREFIX + key.replace("_", "-"): value for key, value in labels.items()}
    return Resource(k, "Namespace").merge(k.ns, {"metadata": {"labels": labels}})


def require(k, **labels):
    ok(label(k, **labels))
    pods = Resource(k, "Pod")
    k.until("the labels to act", lambda: said(pods.dry_create("probe", spec=pod_spec(hostPID=True))) != [201])


def secured(*contexts, **spec):
    """The spec of a pod with a container for each security context."""
    return {"containers": [container(f"c{index}", securityContext=it) for index, it in enumerate(contexts)], **spec}


def see_pods(k, **specs):
    for what, spec in specs.items():
        k.see(what, said(Resource(k, "Pod").dry_create("a", spec=pod_spec(**spec))))


def case_baseline_and_the_host(k):
    require(k, enforce="baseline")
    ports = [{"containerPort": port, "hostPort": port} for port in (80, 443)]
    probe = {"httpGet": {"host": "a.example", "port": 80}}
    see_pods(
        k,
        plain={},
        namespaces={"hostNetwork": True, "hostPID": True, "hostIPC": True},
        paths={"volumes": [{"name": name, "hostPath": {"path": "/"}} for name in "ab"]},
        ports={"containers": [container(ports=ports)]},
        probes={"containers": [container(livenessProbe=probe)]},
        sysctls={
            "securityContext": {
                "sysctls": [
                    {"name": name, "value": "1"} for name in ("net.ipv4.tcp_rmem", "kernel.msgmax", "kernel.sem")
                ]
            }
        },
    )


def case_baseline_and_security_contexts(k):
    require(k, enforce="baseline")
    unconfined = {"seccompProfile": {"type": "Unconfined"}, "appArmorProfile": {"type": "Unconfined"}}
    see_pods(
        k,
        privileged=secured(
            {"privileged": True}, {}, initContainers=[container("i", securityContext={"privileged": True})]
        ),
        capabilities=secured({"capabilities": {"add": ["CHOWN", "SYS_ADMIN", "NET_RAW"]}}),
        unconfined=secured(unconfined, securityContext=unconfined),
        selinux=secured(
            {"seLinuxOptions": {"type": "spc_t", "user": "u"}}, securityContext={"seLinuxOptions": {"role": "r"}}
        ),
        proc=secured({"procMount": "Unmasked"}, hostUsers=False),
        windows=secured({}, securityContext={"windowsOptions": {"hostProcess": True}}, hostNetwork=True),
    )


def case_restricted(k):
    require(k, enforce="restricted")
    loosened = {"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE", "CHOWN"]}, "runAsUser": 0}
    volumes = [
        {"name": "a", "nfs": {"server": "a", "path": "/"}},
        {"name": "b", "hostPath": {"path": "/"}},
        {"name": "c"},
    ]
    see_pods(
        k,
        plain={},
        hardened=secured(HARDENED),
        loosened=secured(HARDENED | loosened, {}),
        root=secured(HARDENED | {"runAsNonRoot": False}, securityContext={"runAsNonRoot": False}),
        by_the_pod=secured(
            {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            securityContext={"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        ),
        volumes=secured(HARDENED, volumes=volumes),
        windows={"os": {"name": "windows"}},
        host={"hostPID": True},
    )


def case_an_older_version(k):
    require(k, enforce="restricted", enforce_version="v1.18")
    see_pods(k, plain={})


def case_warnings(k):
    require(k, enforce="baseline", warn="restricted", audit="restricted")
    see_pods(k, plain={}, refused={"hostPID": True})


def case_workloads_are_only_warned_of(k):
    require(k, enforce="baseline")
    k.see("Deployment", said(Resource(k, "Deployment").dry_create("a", spec=workload(template=template(hostPID=True)))))
    spec = {"schedule": "@daily", "jobTemplate": {"spec": job(template=template(restartPolicy="Never", hostIPC=True))}}
    k.see("CronJob", said(Resource(k, "CronJob").dry_create("a", spec=spec)))


def case_a_controller_is_refused(k):
    require(k, enforce="baseline")
    sets = Resource(k, "ReplicaSet")
    sets.create("a", spec=workload(replicas=1, template=template(hostPID=True)))
    condition = k.until("a condition", lambda: ok(sets.get("a"))["status"].get("conditions"))[0]
    k.see("condition", [condition["reason"], condition["message"].split(" is forbidden: ")[1]])


def case_pods_that_are_there_already(k):
    pods = Resource(k, "Pod")
    for name, spec in {
        "a": {"hostPID": True},
        "b": {"hostPID": True},
        "c": secured({"privileged": True}),
        "d": {},
    }.items():
        pods.create(name, spec=pod_spec(**spec))
    k.see("labelling", said(label(k, enforce="baseline")))
    require(k, enforce="baseline")
    k.see("a label", said(pods.merge("a", {"metadata": {"labels": {"a": "b"}}})))
    k.see("an image", said(pods.merge("a", {"spec": {"containers": [container() | {"image": "app:2"}]}})))


def case_mistakes_in_labels(k):
    k.see("level", complaints(label(k, enforce="strict")))
    k.see("version", complaints(label(k, warn_version="1.34")))
