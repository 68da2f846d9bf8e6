//! What is added to a user's objects, or taken from them, so that they apply to a cluster that starts empty.

mod dump;
mod stand_ins;

use towtank_apiserver::{Json, Registry, Set, Str, json};

use crate::error::Error;
use crate::input::Node;
use crate::plan::ControllerSet;
use crate::report::Accepted;

const NODES_OF_A_CHECK: i64 = 6;

/// How the command line has input read.
#[derive(Clone, Default)]
pub struct Intake {
    /// For the objects and steps that name none.
    pub namespace: Option<String>,
    /// They take the place of those that a file names.
    pub controllers: Vec<String>,
    /// Whether a kind that has no definition is given one.
    pub stores_unknown_kinds: bool,
    /// Whether a warning is a failure.
    pub is_strict: bool,
    /// Beside those of a file.
    pub accepted: Vec<Accepted>,
    /// Whether the cluster is that of `towtank check`, where a file does not say otherwise.
    pub is_for_check: bool,
}

impl Intake {
    /// Completes a scenario that is in its normal form. Returns notes on what was made up, and the objects of dumps.
    pub(super) fn complete(&self, root: &mut Node, is_plain: bool) -> Result<(Vec<String>, Vec<Json>), Error> {
        let mut pools = Vec::new();
        let mut namespaces = Set::from_iter(self.namespace.as_deref().map(Str::from));
        let mut dumped = Vec::new();
        for objects in applied(root, false) {
            let is_node = |it: &mut Node| dump::is_node(it) && (is_plain || dump::is_live(it));
            pools.extend(objects.extract_if(.., is_node).map(|node| node.implying(&dump::pool_of(&node.to_json()))));
            let live = objects.iter().filter(|it| dump::is_live(it));
            dumped.extend(live.clone().map(Node::to_json));
            namespaces.extend(live.map(|it| it.text_at("metadata.namespace").into()));
            dump::as_manifests(objects);
        }
        self.set_up_cluster(root, pools, !dumped.is_empty());
        self.namespace.iter().for_each(|name| applied(root, true).flatten().for_each(|it| put_into(it, name)));

        let objects: Vec<_> = applied(root, false).flat_map(|it| it.iter().cloned()).collect();
        let mut notes = Vec::new();
        let mut added = stand_ins::namespaces(&objects, &namespaces, root);
        added.extend(stand_ins::definitions(&objects, &registry_of(root)?, self.stores_unknown_kinds, &mut notes)?);
        if root.text_at("cluster.storage") == "any" {
            added.extend(stand_ins::storage_classes(&objects, &mut notes));
        }
        added.extend(stand_ins::classes_of_pods(&objects, &dumped, root, &mut notes));
        if is_plain {
            notes.extend(stand_ins::missing_namespaces(&objects, &namespaces));
        }
        apply_first(root, added);
        Ok((notes, dumped))
    }

    fn set_up_cluster(&self, root: &mut Node, pools: Vec<Node>, has_dump: bool) {
        let is_changed = self.is_for_check || has_dump || !pools.is_empty() || !self.controllers.is_empty();
        let Some(cluster) = is_changed.then(|| root.or_insert("cluster", Json::Null)).flatten() else { return };
        if !self.controllers.is_empty() {
            cluster.take_entries(&["controllers"]);
            cluster.or_insert("controllers", Json::from_iter(self.controllers.iter().map(String::as_str)));
        }
        if !pools.is_empty() {
            let all = cluster.or_insert("nodePools", Vec::<Json>::new()).and_then(Node::items_mut);
            all.into_iter().for_each(|all| all.extend(pools.iter().cloned()));
        }
        if self.is_for_check || has_dump {
            cluster.or_insert("storage", "any");
        }
        if self.is_for_check {
            cluster.or_insert("kubelet", "realistic");
            if cluster.get("nodePools").is_none() {
                cluster.or_insert("nodes", NODES_OF_A_CHECK);
            }
        }
    }

    /// Those that have the command line read a file in this way.
    pub(super) fn flags(&self) -> Vec<String> {
        let namespace = self.namespace.iter().map(|name| format!("--namespace={name}"));
        let switches = [(self.stores_unknown_kinds, "--unknown-kinds=store"), (self.is_strict, "--strict")];
        let switches = switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.into());
        let controllers =
            (!self.controllers.is_empty()).then(|| format!("--controllers={}", self.controllers.join(",")));
        namespace
            .chain(controllers)
            .chain(switches)
            .chain(self.accepted.iter().map(|it| format!("--accept={it}")))
            .collect()
    }
}

/// The kinds that the cluster starts with.
fn registry_of(root: &Node) -> Result<Registry, Error> {
    let words =
        root.descend("cluster.controllers").into_iter().flat_map(Node::items).filter(|it| !it.text().is_empty());
    let controllers = ControllerSet::named(&Vec::from_iter(words.map(|it| it.text().into())));
    Ok(controllers.map_err(|error| error.within(root.nearest("cluster")))?.registry())
}

/// The objects of each `apply`. One that is meant to be refused has its mistake on purpose.
fn applied(root: &mut Node, even_if_refused: bool) -> impl Iterator<Item = &mut Vec<Node>> {
    let steps = root.get_mut("steps").and_then(Node::items_mut).into_iter().flatten();
    steps.filter_map(move |step| objects_of(step, even_if_refused))
}

fn objects_of(step: &mut Node, even_if_refused: bool) -> Option<&mut Vec<Node>> {
    let is_refused = step.get("refused").is_some_and(|codes| !codes.items().is_empty());
    step.get_mut("action").filter(|_| even_if_refused || !is_refused)?.get_mut("apply")?.items_mut()
}

/// It joins the first step if it can, so that the steps keep their numbers.
fn apply_first(root: &mut Node, objects: Vec<Node>) {
    let step = root.implying(&json! { "action": json! { "apply": Vec::<Json>::new() } });
    let Some(steps) = root.get_mut("steps").and_then(Node::items_mut).filter(|_| !objects.is_empty()) else { return };
    if steps.first_mut().and_then(|first| objects_of(first, false)).is_none() {
        steps.insert(0, step);
    }
    objects_of(&mut steps[0], false).into_iter().for_each(|first| drop(first.splice(..0, objects.iter().cloned())));
}

fn put_into(object: &mut Node, namespace: &str) {
    let registry = Registry::default();
    let resource = registry.exactly(object.text_at("apiVersion"), object.text_at("kind"));
    if resource.is_none_or(|it| it.namespaced) && object.text_at("metadata.namespace").is_empty() {
        object.remove_at("metadata", |key| key == "namespace");
        object.get_mut("metadata").and_then(|metadata| metadata.or_insert("namespace", namespace));
    }
}
