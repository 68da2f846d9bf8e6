//! Objects as `kubectl get -o yaml` gives them, with what their own cluster has written into them.

use towtank_apiserver::patch::LAST_APPLIED;
use towtank_apiserver::{Json, Registry, Set, Str, json};
use towtank_controllers::root_ca;

use crate::input::Node;

const SERVERS_METADATA: [&str; 8] = [
    "creationTimestamp",
    "finalizers",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// How the annotations begin that say what has become of an object.
const PAST_ANNOTATIONS: [&str; 7] = [
    "deployment.kubernetes.io/",
    "helm.sh/hook",
    LAST_APPLIED,
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
];

pub(super) fn is_live(object: &Node) -> bool {
    let metadata = object.nearest("metadata");
    ["uid", "resourceVersion", "creationTimestamp"].iter().all(|key| !metadata.text_at(key).is_empty())
}

pub(super) fn is_node(object: &Node) -> bool {
    (object.text_at("apiVersion"), object.text_at("kind")) == ("v1", "Node")
        && ["status.allocatable", "status.capacity"].iter().any(|path| object.descend(path).is_some())
}

/// An item of `nodePools` for this one node, in good health.
pub(super) fn pool_of(node: &Json) -> Json {
    let status = &node["status"];
    let taints = node.at("spec.taints").items().iter().filter(|it| !it["key"].str().starts_with("node.kubernetes.io/"));
    let taints = taints.map(|it| json! { "effect": &it["effect"], "key": &it["key"], "value": &it["value"] });
    json! {
        "cordoned": node.at("spec.unschedulable").is_true(),
        "labels": node.at("metadata.labels").map().clone(),
        "name": node.at("metadata.name"),
        "resources": if status["allocatable"].is_set() { &status["allocatable"] } else { &status["capacity"] },
        "taints": Json::from_iter(taints),
        "zones": Vec::<Json>::new(),
    }
}

/// Leaves of live objects what somebody once applied. The controllers here make the rest again.
pub(super) fn as_manifests(objects: &mut Vec<Node>) {
    let registry = Registry::default();
    let of_kind = |kind: &str, path: &str| -> Set<Str> {
        objects.iter().filter(|it| it.text_at("kind") == kind).map(|it| it.text_at(path).into()).collect()
    };
    let volumes = of_kind("PersistentVolume", "metadata.name");
    let selecting =
        objects.iter().filter(|it| it.text_at("kind") == "Service" && it.descend("spec.selector").is_some());
    let services: Set<_> = selecting.map(key_of).collect();
    let built_in = objects.iter().filter(|it| registry.exactly(it.text_at("apiVersion"), it.text_at("kind")).is_some());
    let owners: Set<Str> = built_in.map(|it| it.text_at("metadata.uid").into()).collect();
    let is_made_again = |object: &Node| {
        let references = object.nearest("metadata").nearest("ownerReferences").to_json();
        let (namespace, name) = key_of(object);
        references.items().iter().any(|it| it["controller"].is_true() && owners.contains(it["uid"].str()))
            || object.descend("metadata.deletionTimestamp").is_some()
            || match object.text_at("kind") {
                "Event" => true,
                "ConfigMap" => name == root_ca::CONFIG_MAP,
                "Endpoints" => services.contains(&(namespace, name)),
                _ => false,
            }
    };
    objects.retain(|object| !is_live(object) || !is_made_again(object));
    objects.iter_mut().filter(|it| is_live(it)).for_each(|object| forget_past(object, &volumes));
}

fn key_of(object: &Node) -> (Str, Str) {
    (object.text_at("metadata.namespace").into(), object.text_at("metadata.name").into())
}

fn forget_past(object: &mut Node, volumes: &Set<Str>) {
    object.take_entries(&["status"]);
    object.remove_at("metadata", |key| SERVERS_METADATA.contains(&key));
    object.remove_at("metadata.annotations", |key| PAST_ANNOTATIONS.iter().any(|start| key.starts_with(start)));
    match Str::from(object.text_at("kind")).as_str() {
        "Service" if object.text_at("spec.clusterIP") != "None" => {
            object.remove_at("spec", |key| ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"].contains(&key));
        }
        "Pod" => object.remove_at("spec", |key| {
            ["ephemeralContainers", "nodeName", "overhead", "preemptionPolicy", "priority"].contains(&key)
        }),
        "PersistentVolume" => object.remove_at("spec.claimRef", |key| ["uid", "resourceVersion"].contains(&key)),
        "PersistentVolumeClaim" if !volumes.contains(object.text_at("spec.volumeName")) => {
            object.remove_at("spec", |key| key == "volumeName");
        }
        "Job" if !object.to_json().at("spec.manualSelector").is_true() => {
            object.remove_at("spec", |key| key == "selector");
            for labels in ["metadata.labels", "spec.template.metadata.labels"] {
                object.remove_at(labels, |key| key.ends_with("controller-uid"));
            }
        }
        _ => {}
    }
}
