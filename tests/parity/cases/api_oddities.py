"""Oddities of the common kinds, to which random requests have led."""

from _api import Resource, claim, container, ok, outcome, pod_spec, temporary, workload


def case_a_new_part_of_a_strategic_patch_is_taken_as_it_is(k):
    accounts = Resource(k, "ServiceAccount")
    accounts.create("a")
    twice = ok(accounts.strategic("a", {"secrets": [{"name": "a"}, {"name": "a"}]}, dryRun="All"))
    k.see("a repeated key", twice["secrets"])
    meta = ok(accounts.strategic("a", {"metadata": {"labels": {"$patch": "replace", "a": "a"}}}))["metadata"]
    k.see("a directive", meta.get("labels"))
    ok(accounts.strategic("a", {"secrets": [{"name": "a"}]}))
    astray = {"$setElementOrder/secrets": [{"name": "a"}], "secrets": [{"name": "b"}]}
    k.see("an item that the order lacks", accounts.strategic("a", astray).code)


def case_the_selector_of_a_budget_is_replaced(k):
    budgets = Resource(k, "PodDisruptionBudget")
    budgets.create("a", spec={"selector": {"matchLabels": {"a": "a"}}})
    k.see("spec", ok(budgets.strategic("a", {"spec": {"selector": {"matchLabels": {"b": "b"}}}}))["spec"])


def case_to_scale_to_nothing_is_to_give_up_the_replicas(k):
    sets = Resource(k, "ReplicaSet")
    sets.create("a", spec=workload(replicas=1))
    for replicas in 2, 0, 1:
        ok(sets.merge("a/scale", {"spec": {"replicas": replicas}}))
        entries = ok(sets.get("a"))["metadata"]["managedFields"]
        k.see(f"at {replicas}", [it["manager"] for it in entries if "f:replicas" in it["fieldsV1"].get("f:spec", {})])


def case_only_a_well_formed_image_has_the_tag_latest(k):
    images = ["a", "../a", "a_", "A", "Host.org/a", "host:80/a", "a" * 64, "a b:latest"]
    spec = {"containers": [container(f"c{number}", image=image) for number, image in enumerate(images)]}
    stored = ok(Resource(k, "PodTemplate", "v1").dry_create("a", template={"spec": spec}))["template"]["spec"]
    k.see("policies", {it["image"]: it["imagePullPolicy"] for it in stored["containers"]})


def case_what_a_pod_may_not_have(k):
    pods = Resource(k, "Pod")
    on_host = {"windowsOptions": {"hostProcess": True}}
    k.see("a host process", outcome(pods.dry_create("a", spec=pod_spec(securityContext=on_host))))
    pods.create("a", spec=pod_spec(volumes=[{"name": "v"}]))
    mounts = [{"name": "v", "mountPath": "/v", "subPath": "a"}]
    added = {"ephemeralContainers": [container("b", targetContainerName="c", volumeMounts=mounts)]}
    k.see("an ephemeral container", outcome(pods.strategic("a/ephemeralcontainers", {"spec": added})))


def case_only_a_device_selector_may_bind(k):
    selector = {"cel": {"expression": "cel.bind(own, device.attributes['example.org'], own.a && own.b)"}}
    classes = Resource(k, "DeviceClass", "resource.k8s.io/v1", namespaced=False)
    k.see("a class", outcome(classes.dry_create(k.ns, spec={"selectors": [selector]})))
    rule = {"apiGroups": ["example.org"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["a"]}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "cel.bind(a, 1, a == 1)"}]}
    k.see("a policy", outcome(Resource(k, "ValidatingAdmissionPolicy").dry_create(k.ns, spec=spec)))


def case_a_class_in_the_older_annotation_is_a_class_alone(k):
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    claims = Resource(k, "PersistentVolumeClaim")
    with temporary(k, "StorageClass", default, provisioner="example.org/a"):
        k.until("the default", lambda: "storageClassName" in ok(claims.dry_create("a", spec=claim()))["spec"])
        older = {"annotations": {"volume.beta.kubernetes.io/storage-class": "fast"}}
        k.see("gets the default", "storageClassName" in ok(claims.dry_create("a", older, spec=claim()))["spec"])
