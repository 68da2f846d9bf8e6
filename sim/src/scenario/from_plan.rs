//! From a plan back to a file's syntax, so that what the search has found can be saved.

use std::path::Path;

use towtank_apiserver::{Enforcement, Json, Patch, Selector, Str, Subresource};
use towtank_controllers::leader_election::Lock;

use super::format::{self, Action, Admission, Labels, LoadStep, LockKind, PatchStep, Span};
use super::operators::Upgrade;
use crate::plan::{
    ClusterSpec, ControllerSet, Drain, Expect, Ignore, OwnInvariant, Selection, Step, StepAction, WriteStep,
};

/// A selection as the keys of a step, without those that say nothing.
struct Keys {
    kind: String,
    name: Option<String>,
    namespace: Option<String>,
    selector: Option<Labels>,
}

impl Keys {
    fn of(Selection { kind, namespace, name, labels }: &Selection) -> Keys {
        Keys {
            kind: kind.to_string(),
            name: name.as_ref().map(ToString::to_string),
            namespace: unless_default(namespace),
            selector: (*labels != Selector::default()).then(|| Labels(labels.clone())),
        }
    }

    /// For a step that needs a name or a selector, be that an empty one.
    fn with_either(selection: &Selection) -> Keys {
        Keys { selector: selection.name.is_none().then(|| Labels(selection.labels.clone())), ..Keys::of(selection) }
    }
}

fn unless_default(namespace: &Str) -> Option<String> {
    (*namespace != Selection::namespace_or_default(None)).then(|| namespace.to_string())
}

impl From<&ClusterSpec> for format::Cluster {
    fn from(spec: &ClusterSpec) -> format::Cluster {
        format::Cluster {
            nodes: spec.nodes,
            api_servers: spec.api_servers,
            controller_managers: spec.controller_managers,
            leader_election: spec.leader_election.map(|lock| match lock {
                Lock::Lease => LockKind::Lease,
                Lock::ConfigMap => LockKind::ConfigMap,
            }),
            controllers: match &spec.controllers {
                ControllerSet::AllBut(names) => {
                    ["all".into()].into_iter().chain(names.iter().map(|name| format!("-{name}"))).collect()
                }
                ControllerSet::Only(names) if names.is_empty() => vec!["none".into()],
                ControllerSet::Only(names) => names.iter().map(ToString::to_string).collect(),
            },
            storage: spec.storage,
            pod_network: spec.pod_network.map(|network| network.to_string()),
            admission: if spec.server.admission == Enforcement::Enforce { Admission::Enforce } else { Admission::Warn },
        }
    }
}

impl From<&OwnInvariant> for format::Invariant {
    fn from(invariant: &OwnInvariant) -> format::Invariant {
        let OwnInvariant { name, selection, always, at_rest } = invariant.clone();
        let Keys { kind, namespace, selector, .. } = Keys::of(&selection);
        format::Invariant { name, kind, namespace, selector, always, at_rest }
    }
}

impl From<&Ignore> for format::Ignore {
    fn from(Ignore { check, objects }: &Ignore) -> format::Ignore {
        let check = check.to_string();
        match objects.as_ref().map(Keys::of) {
            Some(Keys { kind, name, namespace, selector }) => {
                format::Ignore { check, kind: Some(kind), name, namespace, selector }
            }
            None => format::Ignore { check, kind: None, name: None, namespace: None, selector: None },
        }
    }
}

impl format::Step {
    /// For a file in this folder.
    pub(super) fn of(step: &Step, folder: &Path) -> format::Step {
        let (action, refused) = match &step.action {
            StepAction::Fault(fault) => return fault.into(),
            StepAction::Write { write, refused } => (write.clone().into(), refused.clone()),
            StepAction::Settle => (Action::Settle, Vec::new()),
            StepAction::Advance(time) => (Action::Advance(Span(*time)), Vec::new()),
            StepAction::Hurry(time) => (Action::Hurry(Span(*time)), Vec::new()),
            StepAction::Upgrade { operator, command } => {
                (Action::Upgrade(Upgrade::of(operator, command, folder)), Vec::new())
            }
            StepAction::Expect(expect) => {
                let Expect { selection, count, partial, condition: that } = expect.clone();
                let Keys { kind, name, namespace, selector } = Keys::of(&selection);
                (Action::Expect(format::Expect { kind, name, namespace, selector, count, partial, that }), Vec::new())
            }
        };
        format::Step { action, refused, lasting: None, after: None }
    }
}

impl From<WriteStep> for Action {
    fn from(write: WriteStep) -> Action {
        match write {
            WriteStep::Apply(manifests) => Action::Apply(manifests),
            WriteStep::Patch { object, subresource, patch } => {
                let Keys { kind, name, namespace, .. } = Keys::of(&object);
                let (merge, strategic, json) = match patch {
                    Patch::Merge(merge) => (Some(merge), None, None),
                    Patch::Strategic(strategic) => (None, Some(strategic), None),
                    Patch::Json(operations) => (None, None, Some(operations.items().to_vec())),
                    Patch::Apply { .. } => unreachable!("no step applies on the server's side"),
                };
                let subresource = Some(subresource).filter(|it| *it != Subresource::None);
                Action::Patch(PatchStep {
                    kind,
                    name: name.unwrap_or_default(),
                    namespace,
                    subresource,
                    merge,
                    strategic,
                    json,
                })
            }
            WriteStep::Scale { object, replicas } => {
                let Keys { kind, name, namespace, .. } = Keys::of(&object);
                Action::Scale(format::Scale { kind, name: name.unwrap_or_default(), namespace, replicas })
            }
            WriteStep::Delete { objects, cascade, grace_period } => {
                let Keys { kind, name, namespace, selector } = Keys::with_either(&objects);
                Action::Delete(format::Delete { kind, name, namespace, selector, cascade, grace_period })
            }
            WriteStep::Evict { pods, grace_period } => {
                let Keys { name, namespace, selector, .. } = Keys::with_either(&pods);
                Action::Evict(format::Evict { name, namespace, selector, grace_period })
            }
            WriteStep::Drain(Drain { node, timeout, grace_period }) => {
                Action::Drain(format::Drain { node: node.to_string(), timeout: timeout.map(Span), grace_period })
            }
            WriteStep::Load { namespace, series } => Action::Load(load(&namespace, &series)),
        }
    }
}

/// A series has the keys of its step, but for the namespace.
fn load(namespace: &Str, series: &Json) -> LoadStep {
    let step = serde_json::from_value(serde_json::json!(series)).expect("a series is made from a step");
    LoadStep { namespace: unless_default(namespace), ..step }
}
