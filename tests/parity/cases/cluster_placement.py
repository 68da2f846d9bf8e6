"""The scheduler's preferences and explanations, and the volumes that depend on where a pod goes."""

from _workloads import (
    CLAIM, HOST, VOLUME, ZONE, bound, change_node, claim_spec, create, delete, expression, get, gone, is_deleting,
    items, name_of, node_affinity, notes_of, patch, phase, place, pod, pod_affinity, quiet, references, requests,
    spread, started, tally, tidy, volume, wait,
)

ON_0 = {HOST: "node-0"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def refused(k, name, **options):
    """Creates a pod that fits nowhere, and returns all that the scheduler says of it."""
    place(k, name, **options)
    quiet()
    [found] = [c for c in get(k, "Pod", name)["status"]["conditions"] if c["type"] == "PodScheduled"]
    return found.get("message")


def using(*claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def on_node(name):
    return {"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(HOST, "In", name)]}]}}


def port(number, **fields):
    return {"ports": [{"containerPort": 80, "hostPort": number, **fields}]}


@tidy
def case_explanations_alone(k):
    started(k, "resident", nodeSelector=ON_0, container=requests(cpu="20") | port(8080),
            affinity=pod_affinity("podAntiAffinity", "shunned"))
    change_node(k, "node-1", taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"}])
    change_node(k, "node-2", unschedulable=True)
    for name, options in {
        "full": {"container": requests(cpu="20")},
        "too-large": {"container": requests(cpu="40", memory="300Gi")},
        "port": {"container": port(8080)},
        "lonely": {"affinity": pod_affinity("podAffinity", "db")},
        "shunning": {"affinity": pod_affinity("podAntiAffinity", "web")},
        "shunned": {"labels": {"app": "shunned"}},
        "unlabelled": {"topologySpreadConstraints": spread(1, "rack")},
        "skewed": {"topologySpreadConstraints": spread(1)},
        "elsewhere": {"affinity": node_affinity([expression(ZONE, "In", "zone-9")])},
        "no-claim": {"volumes": using("missing")},
    }.items():
        k.see(name, refused(k, name, **options))


@tidy
def case_host_ports(k):
    for name, fields in (("one-address", {"hostIP": "192.0.2.1"}), ("another-address", {"hostIP": "192.0.2.2"}),
                         ("every-address", {}), ("udp", {"protocol": "UDP"})):
        k.see(name, place(k, name, nodeSelector=ON_0, container=port(9090, **fields)))


@tidy
def case_preferences_alone(k):
    def wish(kind, app):
        term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
        return {kind: {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}}
    zones = [{"weight": weight, "preference": {"matchExpressions": [expression(ZONE, "In", zone)]}}
             for zone, weight in (("zone-1", 10), ("zone-2", 90), ("zone-9", 100))]
    k.see("the weightiest node", place(k, "db", labels={"app": "db"}, affinity={"nodeAffinity": {PREFERRED: zones}}))
    k.see("near it", place(k, "near", labels={"app": "cache"}, affinity=wish("podAffinity", "db")))
    k.see("apart", tally(place(k, f"apart-{n}", labels={"app": "apart"}, affinity=wish("podAntiAffinity", "apart"))
                         for n in range(3)))
    soft = spread(1, whenUnsatisfiable="ScheduleAnyway")
    k.see("softly spread", tally(place(k, f"soft-{n}", topologySpreadConstraints=soft) for n in range(6)))
    for name in ("node-0", "node-2"):
        change_node(k, name, taints=[{"key": "busy", "effect": "PreferNoSchedule"}])
    k.see("untainted", tally(place(k, f"plain-{n}", labels={"app": "plain"}) for n in range(3)))


@tidy
def case_label_keys_and_domains(k):
    def member(name, version, **constraint):
        return place(k, name, labels={"app": "web", "version": version},
                     nodeSelector=ON_0, topologySpreadConstraints=spread(1, **constraint))
    strict = {"nodeAffinityPolicy": "Ignore", "matchLabelKeys": ["version"]}
    k.see(
        "each version counts alone",
        [member("a", "1", **strict), member("b", "2", **strict), member("c", "2", **strict)],
    )
    k.see("too few domains", [member("d", "3", minDomains=2), member("e", "3", minDomains=1)])
    apart = pod_affinity("podAntiAffinity", "web", matchLabelKeys=["version"])
    k.see("anti-affinity", [place(k, f"apart-{version}", labels={"app": "db", "version": version}, nodeSelector=ON_0,
                                  affinity=apart) for version in "19"])


@tidy
def case_fewest_and_least_victims_alone(k):
    for name, value in (("low", 1), ("middle", 10), ("high", 100)):
        create(k, "PriorityClass", f"{k.ns}-{name}", value=value)
    for name, node, rank, cpu in (("a", 0, "middle", 30), ("b", 1, "low", 10), ("c", 1, "low", 10), ("d", 1, "low", 10),
                                  ("e", 2, "low", 20), ("f", 2, "middle", 10)):
        started(k, name, nodeName=f"node-{node}", priorityClassName=f"{k.ns}-{rank}", stop_after="never",
                container=requests(cpu=str(cpu)))
    pod(k, "urgent", priorityClassName=f"{k.ns}-high", container=requests(cpu="20"))
    k.see(
        "nominated", wait(k, "Pod", "urgent", lambda p: p["status"]["nominatedNodeName"])["status"]["nominatedNodeName"]
    )
    quiet()
    k.see("victims", [name_of(p) for p in items(k, "Pod") if is_deleting(p)])
    k.see("its room is kept", place(k, "small", nodeSelector={HOST: "node-2"}, container=requests(cpu="1")))


@tidy
def case_volumes_wait_for_their_first_pod_alone(k):
    create(
        k, "StorageClass", k.ns, provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    volume(k, "on-1", nodeAffinity=on_node("node-1"))
    volume(k, "on-2", "2Gi", nodeAffinity=on_node("node-2"))
    for name in "abc":
        create(k, CLAIM, name, spec=claim_spec(k))
    quiet()
    k.see("without a pod", get(k, CLAIM, "a")["status"])
    k.see("out of reach", refused(k, "astray", nodeSelector=ON_0, volumes=using("c")))
    pod(k, "a", nodeSelector={HOST: "node-2"}, volumes=using("a"))
    k.see("the volume follows the pod", [bound(k, "a"), get(k, CLAIM, "a")["spec"]["volumeName"]])
    pod(k, "b", volumes=using("b"))
    k.see("the pod follows the volume", [bound(k, "b"), notes_of(get(k, CLAIM, "b"))])
    k.see("bound elsewhere", refused(k, "second", nodeSelector=ON_0, volumes=using("b")))


@tidy
def case_another_provisioner_alone(k):
    create(k, "StorageClass", k.ns, provisioner="disk.example.com", volumeBindingMode="WaitForFirstConsumer")
    create(k, CLAIM, "data", spec=claim_spec(k))
    pod(k, "user", nodeSelector=ON_0, volumes=using("data"))
    claim = wait(k, CLAIM, "data", lambda c: notes_of(c)["volume.kubernetes.io/storage-provisioner"])
    k.see("the order", notes_of(claim))
    create(k, VOLUME, k.ns, spec={
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": k.ns,
        "csi": {"driver": "disk.example.com", "volumeHandle": "data"},
        "claimRef": {"namespace": k.ns, "name": "data", "uid": claim["metadata"]["uid"]}})
    k.see("then", bound(k, "user"))


@tidy
def case_claims_that_hold_a_pod_back_alone(k):
    create(k, CLAIM, "unbound", spec=claim_spec(k, "9Gi"))
    quiet()
    k.see("unbound", refused(k, "early", volumes=using("unbound")))
    volume(k, "disk", modes=["ReadWriteOncePod"])
    create(k, CLAIM, "single", spec=claim_spec(k, modes=["ReadWriteOncePod"]))
    started(k, "first", volumes=using("single"))
    k.see("taken", refused(k, "second", volumes=using("single")))
    delete(k, "Pod", "first")
    phase(k, "Pod", "second", "Running")
    delete(k, VOLUME, f"{k.ns}-disk")
    patch(k, VOLUME, f"{k.ns}-disk", metadata={"finalizers": None})
    k.see("lost", phase(k, CLAIM, "single", "Lost")["status"])


@tidy
def case_ephemeral_volume(k):
    name = name_of(volume(k, "disk"))
    shape = {"metadata": {"labels": {"kept": "yes"}}, "spec": claim_spec(k)}
    started(k, "user", volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": shape}}])
    claim = get(k, CLAIM, "user-scratch")
    k.see("claim", [claim["metadata"]["labels"], references(claim)])
    delete(k, "Pod", "user")
    gone(k, CLAIM, "user-scratch")
    phase(k, VOLUME, name, "Released")
