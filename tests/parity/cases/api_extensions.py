"""The rules of the kinds that no built-in controller acts on, and of the sources of volumes."""

from _api import ANYTHING, STRING, Resource, content, ok, outcome, pod_spec, struct, version, widgets

STORAGE, DEVICES, FLOW = "storage.k8s.io/v1", "resource.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1"


def see_each(k, objects, name=None, **variants):
    """Observes what a dry run makes of each, or why it is refused."""
    for what, fields in variants.items():
        reply = objects.dry_create(name or k.ns, **fields)
        k.see(f"{objects.kind}: {what}", content(reply) if reply.code < 300 else outcome(reply))


def of_cluster(k, kind, api_version):
    return Resource(k, kind, api_version, namespaced=False)


def case_volume_sources(k):
    sources = {
        "azureDisk": {"diskName": "a", "diskURI": "/a", "kind": "Managed"},
        "cinder": {"volumeID": "a", "secretRef": {}},
        "csi": {"driver": "a b"},
        "fc": {"targetWWNs": ["a"]},
        "flexVolume": {"driver": "a", "options": {"a.k8s.io/b": "c"}},
        "flocker": {},
        "gcePersistentDisk": {"pdName": "a", "partition": 300},
        "gitRepo": {"repository": "a", "directory": "../a"},
        "image": {"reference": "a"},
        "iscsi": {"targetPortal": "a", "iqn": "iqn.a", "lun": 256, "chapAuthSession": True},
        "quobyte": {"registry": "a", "volume": "a"},
        "storageos": {"volumeName": "A"},
    }
    templates = {
        kind: {"template": {"spec": pod_spec(volumes=[{"name": "v", kind: it}])}} for kind, it in sources.items()
    }
    see_each(k, Resource(k, "PodTemplate", "v1"), **templates)


def case_storage_drivers(k):
    see_each(
        k,
        of_cluster(k, "CSIDriver", STORAGE),
        plain={"spec": {}},
        odd={"spec": {"fsGroupPolicy": "a", "tokenRequests": [{"audience": "a", "expirationSeconds": 1}]}},
    )
    see_each(
        k, of_cluster(k, "CSINode", STORAGE), twice={"spec": {"drivers": [{"name": "a", "nodeID": "a"}, {"name": "a"}]}}
    )
    see_each(k, of_cluster(k, "VolumeAttachment", STORAGE), of_nothing={"spec": {"attacher": "a", "nodeName": "a"}})
    classes = of_cluster(k, "VolumeAttributesClass", STORAGE)
    see_each(k, classes, empty={"driverName": "a"})
    k.see("finalizers", ok(classes.dry_create(k.ns, driverName="a", parameters={"a": "b"}))["metadata"]["finalizers"])


def case_addresses(k):
    parent = {"spec": {"parentRef": {"resource": "things", "name": "a"}}}
    for name in "fd00::1", "fd00:0::1", "a":
        see_each(k, of_cluster(k, "IPAddress", "networking.k8s.io/v1"), name, **{name: parent})
    see_each(
        k,
        of_cluster(k, "ServiceCIDR", "networking.k8s.io/v1"),
        none={"spec": {}},
        unaligned={"spec": {"cidrs": ["192.0.2.1/24"]}},
        one_family={"spec": {"cidrs": ["192.0.2.0/25", "192.0.2.128/25"]}},
    )


def case_flow_control(k):
    def queues(**queuing):
        return {"spec": {"type": "Limited", "limited": {"limitResponse": {"type": "Queue", "queuing": queuing}}}}

    see_each(
        k,
        of_cluster(k, "PriorityLevelConfiguration", FLOW),
        plain=queues(),
        few=queues(queues=4),
        many=queues(queues=1024, handSize=7),
        exempt={"spec": {"type": "Exempt"}},
    )
    rule = {
        "subjects": [{"kind": "User", "group": {"name": "a"}}],
        "nonResourceRules": [{"verbs": ["*", "get"], "nonResourceURLs": ["/a*"]}],
    }
    level = {"priorityLevelConfiguration": {"name": "a"}}
    see_each(k, of_cluster(k, "FlowSchema", FLOW), plain={"spec": level}, odd={"spec": level | {"rules": [rule]}})


def case_devices(k):
    def claim(exactly, **more):
        return {
            "spec": {"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"} | exactly}], **more}}
        }

    see_each(
        k,
        Resource(k, "ResourceClaim", DEVICES),
        plain=claim({}),
        counted=claim({"allocationMode": "All", "count": 1}),
        admin=claim({"adminAccess": True}),
        expression=claim({"selectors": [{"cel": {"expression": "1"}}]}),
        constraint=claim({}, constraints=[{"requests": ["b"], "matchAttribute": "size"}]),
    )
    pool = {"driver": "a", "pool": {"name": "a", "resourceSliceCount": 1}}
    attributes = {"a-b": {"int": 1}, "c": {"version": "1"}, "d": {}}
    see_each(
        k,
        of_cluster(k, "ResourceSlice", DEVICES),
        nowhere={"spec": pool},
        attributes={"spec": pool | {"allNodes": True, "devices": [{"name": "a", "attributes": attributes}]}},
    )


def case_api_services(k):
    spec = {"group": "example.org", "version": "v1", "groupPriorityMinimum": 1, "insecureSkipTLSVerify": True}
    see_each(k, of_cluster(k, "APIService", "apiregistration.k8s.io/v1"), odd={"spec": spec})


def case_signing_requests(k):
    spec = {"request": "YQ==", "signerName": "a/b", "usages": ["any", "any", "a"], "expirationSeconds": 1}
    see_each(k, of_cluster(k, "CertificateSigningRequest", "certificates.k8s.io/v1"), odd={"spec": spec})


def case_schemas_in_openapi_v2(k):
    spec = struct("a", "b", a=STRING | {"nullable": True}, b=ANYTHING, c=STRING | {"not": {"enum": ["a"]}})
    with widgets(k, version(spec)):

        def published():
            definitions = ok(k.request("GET", "/openapi/v2"))["definitions"]
            return next((it for name, it in definitions.items() if k.ns in name and name.endswith(".Widget")), None)

        k.see("spec", k.until("the schema", published)["properties"]["spec"])


def case_a_status_keeps_the_labels_of_a_deployment(k):
    objects = Resource(k, "Deployment")
    objects.create(
        "a",
        spec={
            "replicas": 0,
            "selector": {"matchLabels": {"a": "a"}},
            "template": {"metadata": {"labels": {"a": "a"}}, "spec": pod_spec()},
        },
    )
    meta = ok(objects.merge("a/status", {"metadata": {"labels": {"b": "b"}, "annotations": {"b": "b"}}}))["metadata"]
    k.see("after", [meta.get("labels"), meta["annotations"]["b"]])
