"""Binding, releasing and protecting PersistentVolumes and their claims."""

from _workloads import (
    CLAIM, VOLUME, claim_spec, create, delete, get, gone, is_deleting, masked, name_of, notes_of, patch, phase,
    place, quiet, tidy, volume,
)


def bind(k, name, *size, **spec):
    create(k, CLAIM, name, spec=claim_spec(k, *size, **spec))
    return phase(k, CLAIM, name, "Bound")


@tidy
def case_binds_the_smallest_volume_that_fits(k):
    for suffix, size in (("small", "1Gi"), ("large", "10Gi"), ("medium", "5Gi")):
        volume(k, suffix, size)
    volume(k, "other-class", "2Gi", storageClassName=f"{k.ns}-other")
    volume(k, "other-mode", "2Gi", ["ReadOnlyMany"])
    claim = bind(k, "data", "2Gi")
    k.see("claim", {"volume": claim["spec"]["volumeName"], "status": claim["status"], "annotations": notes_of(claim),
                    "finalizers": claim["metadata"]["finalizers"]})
    taken = phase(k, VOLUME, claim["spec"]["volumeName"], "Bound")
    k.see("volume",
          {"claimRef": masked(taken["spec"]["claimRef"], "uid", "resourceVersion"), "annotations": notes_of(taken),
                     "finalizers": taken["metadata"]["finalizers"]})
    create(k, CLAIM, "huge", spec=claim_spec(k, "11Gi"))
    quiet()
    k.see("nothing fits", get(k, CLAIM, "huge")["status"])


@tidy
def case_reserved_named_and_selected_volumes(k):
    volume(k, "reserved", "1Gi", claimRef={"namespace": k.ns, "name": "expected"})
    volume(k, "plain", "2Gi")
    volume(k, "labelled", "3Gi", metadata={"labels": {"disk": "fast"}})
    volume(k, "named", "4Gi")
    for name, spec in (("by-name", {"volumeName": f"{k.ns}-named"}),
                       ("by-label", {"selector": {"matchLabels": {"disk": "fast"}}}),
                       ("any", {}), ("expected", {})):
        claim = bind(k, name, **spec)
        k.see(name, [claim["spec"]["volumeName"], notes_of(claim)])


@tidy
def case_retained_volume(k):
    name = name_of(volume(k, "disk"))
    bind(k, "first")
    delete(k, CLAIM, "first")
    k.see("released from", phase(k, VOLUME, name, "Released")["spec"]["claimRef"]["name"])
    create(k, CLAIM, "first", spec=claim_spec(k))
    quiet()
    k.see("a namesake claim", get(k, CLAIM, "first")["status"])
    delete(k, CLAIM, "first")
    gone(k, CLAIM, "first")
    patch(k, VOLUME, name, spec={"claimRef": None})
    phase(k, VOLUME, name, "Available")
    k.see("reused", bind(k, "second")["spec"]["volumeName"])


@tidy
def case_protection(k):
    name = name_of(volume(k, "disk"))
    k.see("pod without its claim",
          place(k, "user", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    bind(k, "data")
    phase(k, "Pod", "user", "Running")
    delete(k, CLAIM, "data")
    delete(k, VOLUME, name)
    quiet()
    k.see("in use", [[is_deleting(o), o["metadata"]["finalizers"], o["status"]["phase"]]
                     for o in (get(k, CLAIM, "data"), get(k, VOLUME, name))])
    delete(k, "Pod", "user")
    gone(k, CLAIM, "data")
    gone(k, VOLUME, name)
