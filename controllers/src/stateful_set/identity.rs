//! What makes a pod the set's pod number N: its name, labels, hostname and volumes.

use towtank_model::api::{ControllerRevision, Pod, REVISION_HASH, StatefulSet, split_ordinal};
use towtank_model::{Json, Object, Str, format_str, json};

use crate::runtime::history::template_of;
use crate::runtime::new_pod;

const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";

pub(super) fn name_of(set: &str, ordinal: i64) -> Str {
    format_str!("{set}-{ordinal}")
}

/// The name is all that ties a claim to its ordinal, which is how a new pod finds the data of the last.
pub(super) fn claim_name(set: &StatefulSet, template: &Json, ordinal: i64) -> Str {
    format_str!("{}-{}-{ordinal}", template["metadata"]["name"].str(), set.key.name)
}

pub(super) fn ordinal_of(pod: &Object) -> Option<i64> {
    split_ordinal(&pod.key.name).map(|(_, ordinal)| ordinal)
}

pub(super) fn is_named_for(set: &StatefulSet, pod: &Pod) -> bool {
    split_ordinal(&pod.key.name).is_some_and(|(name, _)| name == set.key.name)
}

/// The name of the ControllerRevision from which the pod was made.
pub(super) fn revision_of(pod: &Pod) -> &str {
    pod.labels.get_str(REVISION_HASH).unwrap_or_default()
}

/// The pod of this ordinal, from the template in this revision.
pub(super) fn new_replica(set: &StatefulSet, revision: &ControllerRevision, ordinal: i64) -> Object {
    let mut pod = new_pod(set, template_of(revision));
    let name = name_of(&set.key.name, ordinal);
    pod.key.name = name.clone();
    pod.labels.insert(REVISION_HASH, &revision.key.name);
    label(&mut pod, ordinal);
    let spec = &mut pod.body["spec"];
    // With the set's headless Service, these give the pod a DNS name that outlasts it.
    spec.set("hostname", name);
    spec.set("subdomain", set.spec().service_name());
    mount_claims(set, spec, ordinal);
    pod
}

fn mount_claims(set: &StatefulSet, spec: &mut Json, ordinal: i64) {
    let claimed: Vec<Json> = (set.spec().volume_claim_templates().iter())
        .map(|template| {
            let source = json! { "claimName": claim_name(set, template, ordinal) };
            json! { "name": &template["metadata"]["name"], "persistentVolumeClaim": source }
        })
        .collect();
    // A claim template takes the place of a volume of the same name in the pod template.
    let others = spec["volumes"].items().iter().filter(|volume| claimed.iter().all(|it| it["name"] != volume["name"]));
    spec.set("volumes", Json::from_iter(claimed.iter().chain(others)));
}

pub(super) fn has_its_claims(set: &StatefulSet, pod: &Pod, ordinal: i64) -> bool {
    set.spec().volume_claim_templates().iter().all(|template| {
        let mut volumes = pod.spec().0["volumes"].items().iter();
        let volume = volumes.find(|volume| volume["name"] == template["metadata"]["name"]);
        volume.is_some_and(|it| it["persistentVolumeClaim"]["claimName"].str() == claim_name(set, template, ordinal))
    })
}

/// The pod with its identifying labels and its claims, if it lacks either.
///
/// A pod's volumes cannot change, so a set that has adopted one without its claims gets no further (kubernetes#141876).
pub(super) fn repaired(set: &StatefulSet, pod: &Pod, ordinal: i64) -> Option<Object> {
    let is_labelled = pod.labels.get_str(NAME_LABEL) == Some(&pod.key.name);
    let is_mounted = has_its_claims(set, pod, ordinal);
    (!is_labelled || !is_mounted).then(|| {
        let mut pod = Object::clone(pod);
        label(&mut pod, ordinal);
        if !is_mounted {
            mount_claims(set, &mut pod.body["spec"], ordinal);
        }
        pod
    })
}

fn label(pod: &mut Object, ordinal: i64) {
    let name = pod.key.name.clone();
    pod.labels.insert(NAME_LABEL, name);
    pod.labels.insert(INDEX_LABEL, format_str!("{ordinal}"));
}
