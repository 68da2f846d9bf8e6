//! What else a user may do with the custom resources of a scenario that only creates them.
//!
//! Each ending follows the one before it, so that a variation need only say how many it takes.

use towtank_apiserver::{Kind, Set, Str, Table};

use crate::plan::{Manifest, Plan, Selection, Step, StepAction, WriteStep};

pub(super) struct Ending {
    /// In words that follow "a run may".
    pub(super) name: &'static str,
    pub(super) steps: Vec<Step>,
}

/// None if the steps delete anything themselves, as their author has then said how it ends.
pub(super) fn endings_of(plan: &Plan, steps: &[Step]) -> Vec<Ending> {
    let deletes = |step: &Step| matches!(step.action, StepAction::Write { write: WriteStep::Delete { .. }, .. });
    let mut created = Table::<(Str, Str, Str), &Manifest>::default();
    for manifest in steps.iter().flat_map(Step::accepted_manifests).filter(|it| it.is_custom()) {
        let Selection { kind, namespace, name, .. } = selection_of(manifest);
        created.extend(name.filter(|name| !name.is_empty()).map(|name| ((kind, namespace, name), manifest)));
    }
    if created.is_empty() || steps.iter().any(deletes) {
        return Vec::new();
    }
    // Kubernetes keeps the first, and an operator would go with the last.
    let stays = |namespace: &str| {
        namespace == "default"
            || namespace.starts_with("kube-")
            || plan.operators.each.iter().any(|operator| operator.namespace() == namespace)
    };
    let namespaces: Set<_> = created.keys().map(|(_, namespace, _)| namespace).filter(|it| !stays(it)).collect();
    let of_name = |name: &&Str| Selection { name: Some(Str::clone(name)), ..Selection::of(Kind::NAMESPACE.name, None) };
    let apply = |manifest: &&Manifest| WriteStep::Apply(vec![Manifest::clone(manifest)]);
    let all = [
        ending("delete the custom resources", created.values().rev().map(|it| delete(selection_of(it)))),
        ending("create them again", created.values().map(apply)),
        ending("delete their namespace", namespaces.iter().map(of_name).map(delete)),
    ];
    all.into_iter().flatten().collect()
}

fn selection_of(Manifest { object, .. }: &Manifest) -> Selection {
    let group = object["apiVersion"].str().split('/').next().unwrap_or_default();
    let kind = format!("{}.{group}", object["kind"].str());
    let metadata = &object["metadata"];
    Selection { name: Some(metadata["name"].to_str()), ..Selection::of(&kind, metadata["namespace"].as_str()) }
}

fn delete(objects: Selection) -> WriteStep {
    WriteStep::Delete { objects, cascade: None, grace_period: None }
}

/// The second `settle` is for faults that strike at rest.
fn ending(name: &'static str, writes: impl Iterator<Item = WriteStep>) -> Option<Ending> {
    let writes: Vec<_> = writes.map(|write| StepAction::Write { write, refused: Vec::new() }).collect();
    let has_writes = !writes.is_empty();
    let steps = writes.into_iter().chain([StepAction::Settle, StepAction::Settle]).map(Step::from).collect();
    has_writes.then_some(Ending { name, steps })
}
