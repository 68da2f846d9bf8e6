"""Claims, volumes, StorageClasses and typed Secrets."""

from _api import (Resource, claim, complaints, content, names, ok, pod_spec, see_changes, see_refusals,
                  see_spec_refusals, temporary)


def volume(k, **fields):
    return {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "storageClassName": k.ns,
            "hostPath": {"path": "/data"}, **fields}


def case_claim(k):
    see_spec_refusals(k, "PersistentVolumeClaim", claim(), no_modes={"accessModes": []}, no_size={"resources": {}},
                      mixed={"accessModes": ["ReadWriteOncePod", "ReadOnlyMany"]}, zero=claim("0"))
    claims = Resource(k, "PersistentVolumeClaim")
    source = {"kind": "PersistentVolumeClaim", "name": "b"}
    k.see("dataSource", claims.create("a", spec=claim(dataSource=source, storageClassName=""))["spec"])
    see_changes(k, claims, "a", size={"spec": claim("2Gi")}, volume={"spec": {"volumeName": "v"}})


def case_claim_resize(k):
    claims = Resource(k, "PersistentVolumeClaim")
    with (temporary(k, "StorageClass", provisioner="example.com/none") as classes,
          temporary(k, "PersistentVolume", spec=volume(k))):
        claims.create("a", spec=claim(storageClassName=k.ns, volumeName=k.ns))
        ok(claims.merge("a/status", {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}))
        k.until("Bound", lambda: ok(claims.get("a"))["status"]["phase"] == "Bound")
        see_changes(k, claims, "a", larger={"spec": claim("2Gi")}, smaller={"spec": claim("1Mi")})
        ok(classes.merge(k.ns, {"allowVolumeExpansion": True}))
        k.see("allowed", k.until("a resize", lambda: claims.merge("a", {"spec": claim("2Gi")}).code == 200))


def case_a_claim_in_use_is_protected(k):
    claims, pods = Resource(k, "PersistentVolumeClaim"), Resource(k, "Pod")
    for name, node in (("bound", {"nodeName": "node-0"}), ("unbound", {})):
        claims.create(name, spec=claim(storageClassName=""))
        pods.create(name, spec=pod_spec(volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": name}}], **node))
        k.see(name, ok(claims.delete(name))["metadata"]["finalizers"])
    k.until("the unused claim to go", lambda: claims.get("unbound").code == 404)
    k.see("left", names(claims.list()))
    ok(pods.delete("bound"))
    k.until("the other to go", lambda: not names(claims.list()))


def case_volume(k):
    volumes = Resource(k, "PersistentVolume")
    made = volumes.dry_create(k.ns, spec=volume(k))
    k.see("defaults", [made.body["metadata"]["finalizers"], content(made)])
    see_spec_refusals(k, "PersistentVolume", volume(k), nowhere={"hostPath": None},
                      two_places={"nfs": {"server": "a", "path": "/"}},
                      local={"hostPath": None, "local": {"path": "/a"}},
                      policy={"persistentVolumeReclaimPolicy": "Keep"})
    with temporary(k, "PersistentVolume", spec=volume(k)):
        see_changes(k, volumes, k.ns, place={"spec": {"hostPath": {"path": "/b"}}},
                    size={"spec": {"capacity": {"storage": "2Gi"}}})
    k.until("the volume to go", lambda: volumes.get(k.ns).code == 404)


def case_default_storage_class_alone(k):
    def chosen(**fields):
        return ok(Resource(k, "PersistentVolumeClaim").dry_create("a",
                                                                  spec=claim(**fields)))["spec"].get("storageClassName")

    see_refusals(k, "StorageClass", empty={}, policy={"provisioner": "a", "reclaimPolicy": "Recycle"})
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    with temporary(k, "StorageClass", default, provisioner="example.com/none") as classes:
        k.see("defaults", content(classes.get(k.ns)))
        k.see("chosen", [k.until("the default", chosen), chosen(storageClassName="")])
        see_changes(k, classes, k.ns, parameters={"parameters": {"a": "b"}},
                    mode={"volumeBindingMode": "WaitForFirstConsumer"})
    k.until("no default", lambda: not chosen())


def case_typed_secrets(k):
    kinds = ("basic-auth", "dockercfg", "dockerconfigjson", "service-account-token", "ssh-auth", "tls")
    see_refusals(k, "Secret", **{kind: {"type": f"kubernetes.io/{kind}"} for kind in kinds})
    secrets = Resource(k, "Secret")
    secrets.create("a", type="kubernetes.io/basic-auth", stringData={"username": "a"})
    secrets.create("b")
    k.see("by type", names(secrets.list(fieldSelector="type=Opaque")))
    see_changes(k, secrets, "a", type={"type": "Opaque"})


def case_size_limits(k):
    large = {"a": "x" * (2**20 + 1)}
    k.see("ConfigMap", complaints(Resource(k, "ConfigMap").dry_create("a", data=large)))
    k.see("Secret", complaints(Resource(k, "Secret").dry_create("a", stringData=large)))
    see_refusals(k, "ConfigMap", one_key_twice={"data": {"a": ""}, "binaryData": {"a": ""}})
