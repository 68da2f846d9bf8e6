//! What belongs to a user's cluster and not to the application: namespaces, definitions and classes.

use towtank_apiserver::{Json, Registry, Set, Str, Table, format_str, json};
use towtank_controllers::ADD_ONS;

use crate::error::Error;
use crate::input::Node;
use crate::plan::kinds_of;
use crate::references::template_in;
use crate::scenario::manifests::DEFINITION;
use crate::text::listing;

fn names_of<'a>(objects: &'a [Node], kind: &str) -> Set<&'a str> {
    objects.iter().filter(|it| it.text_at("kind") == kind).map(|it| it.text_at("metadata.name")).collect()
}

pub(super) fn namespaces(objects: &[Node], wanted: &Set<Str>, root: &Node) -> Vec<Node> {
    let given = names_of(objects, "Namespace");
    let missing =
        wanted.iter().filter(|name| !["", "default"].contains(&name.as_str()) && !given.contains(name.as_str()));
    let manifest = |name| json! { "apiVersion": "v1", "kind": "Namespace", "metadata": json! { "name": name } };
    missing.map(|name| root.implying(&manifest(name))).collect()
}

/// Notes on those that objects name, and that will not be there.
pub(super) fn missing_namespaces(objects: &[Node], created: &Set<Str>) -> Vec<String> {
    let mut known = names_of(objects, "Namespace");
    known.extend(created.iter().map(Str::as_str).chain([
        "",
        "default",
        "kube-node-lease",
        "kube-public",
        "kube-system",
    ]));
    let missing = objects.iter().map(|it| it.text_at("metadata.namespace")).filter(|it| known.insert(it));
    missing.map(|name| format!("nothing here creates the namespace {name}; `--namespace {name}` would")).collect()
}

/// The PriorityClasses and RuntimeClasses that the pods in a dump have had on their cluster.
pub(super) fn classes_of_pods(objects: &[Node], dumped: &[Json], root: &Node, notes: &mut Vec<String>) -> Vec<Node> {
    let specs = || dumped.iter().map(|it| template_in(it["kind"].str(), it).spec().0);
    let mut classes = Vec::new();
    for (api_version, kind, field) in [
        ("scheduling.k8s.io/v1", "PriorityClass", "priorityClassName"),
        ("node.k8s.io/v1", "RuntimeClass", "runtimeClassName"),
    ] {
        let mut known = names_of(objects, kind);
        known.extend(["", "system-cluster-critical", "system-node-critical"]);
        for name in specs().map(|spec| spec[field].str()).filter(|name| known.insert(name)) {
            // It is the cluster's, so no upgrade prunes it.
            let metadata = json! { "annotations": json! { "helm.sh/resource-policy": "keep" }, "name": name };
            let mut class = json! { "apiVersion": api_version, "kind": kind, "metadata": metadata };
            if kind == "RuntimeClass" {
                class.set("handler", "runc");
            } else {
                let values =
                    specs().filter(|spec| spec[field].str() == name).filter_map(|spec| spec["priority"].as_int());
                class.set("value", values.max().unwrap_or(0));
            }
            notes.push(format!("taken to exist, as the dump names it: {kind} {name}"));
            classes.push(root.implying(&class));
        }
    }
    classes
}

/// Fails unless the kinds that have none are to be stored.
pub(super) fn definitions(
    objects: &[Node],
    registry: &Registry,
    stores: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Node>, Error> {
    let defined = objects.iter().filter(|it| it.text_at("kind") == DEFINITION);
    let defined: Set<_> = defined.map(|it| (it.text_at("spec.group"), it.text_at("spec.names.kind"))).collect();
    let mut unknown = Table::<_, Vec<&Node>>::default();
    for object in objects {
        let group = object.text_at("apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
        let kind = (group, object.text_at("kind"));
        // In one of Kubernetes' own groups it is a misspelling, or has been removed.
        let is_custom = group.contains('.')
            && registry.all().all(|it| it.kind.group != group || !it.is_built_in() && it.kind.name != kind.1);
        if is_custom && !kind.1.is_empty() && !defined.contains(&kind) {
            unknown.entry(kind).or_default().push(object);
        }
    }
    let Some(((group, _), first)) = unknown.first() else { return Ok(Vec::new()) };
    let kinds = unknown.keys().map(|(group, kind)| format!("{kind} ({group})"));
    if !stores {
        let kinds: Vec<_> = kinds.collect();
        let error = first[0].nearest("kind").error(format!("unknown kind: nothing here defines {}", kinds.join(", ")));
        if let Some(add_on) = ADD_ONS.iter().find(|it| {
            kinds_of(it).iter().any(|it| it.storage.kind.group == *group && registry.get(it.storage.kind).is_none())
        }) {
            return Err(error
                .help(format!("use `--controllers all,{0}`, or `cluster: {{controllers: [all, {0}]}}`", add_on.name)));
        }
        return Err(error.help("add each CustomResourceDefinition, or `--unknown-kinds store` to go on without"));
    }
    notes.push(format!("stored and not checked, as nothing here defines them: {}", listing(kinds)));
    Ok(unknown.iter().map(|((group, kind), objects)| objects[0].implying(&definition(group, kind, objects))).collect())
}

/// One that takes anything.
fn definition(group: &str, kind: &str, objects: &[&Node]) -> Json {
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        Some(stem) => format_str!("{stem}ies"),
        None => format_str!("{singular}{}", if singular.ends_with(['s', 'x']) { "es" } else { "s" }),
    };
    let schema = json! { "openAPIV3Schema": json! { "type": "object", "x-kubernetes-preserve-unknown-fields": true } };
    // One version is always stored, so that the stand-in for one release can be applied over that for another.
    let versions = objects.iter().filter_map(|it| it.text_at("apiVersion").rsplit('/').next());
    let versions = Set::from_iter(["v1"].into_iter().chain(versions));
    let version =
        |(index, name): (usize, &str)| json! { "name": name, "schema": &schema, "served": true, "storage": index == 0 };
    // Only a definition knows its scope. This is how such kinds are named.
    let is_namespaced = !kind.starts_with("Cluster") && !kind.ends_with("Class") || kind == "Cluster";
    let annotations = json! { "api-approved.kubernetes.io": "unapproved, as it is a stand-in" };
    json! {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": DEFINITION,
        "metadata": json! { "annotations": annotations, "name": format_str!("{plural}.{group}") },
        "spec": json! {
            "group": group,
            "names": json! { "kind": kind, "plural": &plural, "singular": singular.as_str() },
            "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
            "versions": Json::from_iter(versions.into_iter().enumerate().map(version)),
        },
    }
}

/// Those that a claim names, and that neither the cluster nor a volume has.
pub(super) fn storage_classes(objects: &[Node], notes: &mut Vec<String>) -> Vec<Node> {
    let mut known = names_of(objects, "StorageClass");
    let volumes = objects.iter().filter(|it| it.text_at("kind") == "PersistentVolume");
    known.extend(volumes.map(|it| it.text_at("spec.storageClassName")).chain(["", "standard"]));
    let claims = objects.iter().flat_map(|object| {
        let templates = object.descend("spec.volumeClaimTemplates").map_or(&[][..], Node::items);
        let volumes = object.descend("spec.template.spec.volumes").map_or(&[][..], Node::items);
        let ephemeral = volumes.iter().filter_map(|it| it.descend("ephemeral.volumeClaimTemplate"));
        templates.iter().chain(ephemeral).chain((object.text_at("kind") == "PersistentVolumeClaim").then_some(object))
    });
    let missing: Vec<_> =
        claims.filter_map(|it| it.descend("spec.storageClassName")).filter(|it| known.insert(it.text())).collect();
    if !missing.is_empty() {
        notes.push(format!(
            "taken to be StorageClasses of zonal disks: {}",
            listing(missing.iter().map(|it| it.text()))
        ));
    }
    let class = |name: &Node| {
        name.implying(&json! {
            "allowVolumeExpansion": true,
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": json! { "name": name.text() },
            "provisioner": "towtank/volumes",
            "volumeBindingMode": "WaitForFirstConsumer",
        })
    };
    missing.into_iter().map(class).collect()
}
