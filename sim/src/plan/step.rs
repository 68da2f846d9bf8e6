//! The steps of a plan.

use std::time::Duration;

use towtank_apiserver::{Json, Patch, Propagation, Registry, Str, Subresource};

use super::{Command, Condition, Doubt, FaultStep, NodePool, Selection};
use crate::error::Place;

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) action: StepAction,
    /// Where a user wrote it. One that the search has added has none.
    pub(crate) place: Option<Place>,
    /// Set by a search that has changed what leads up to it, so that to fail here would prove nothing.
    pub(crate) doubt: Option<Doubt>,
}

#[derive(Clone)]
pub(crate) enum StepAction {
    Write {
        write: WriteStep,
        /// The server must refuse it with one of these codes, or accept it if there are none.
        refused: Vec<u16>,
    },
    /// Runs until nothing is left but held messages, and periodic or far-off timers.
    Settle,
    /// Runs for so long.
    Advance(Duration),
    /// The same, in the place of a `settle`. A run without faults settles instead.
    Hurry(Duration),
    Expect(Expect),
    /// Has one of the plan's own invariants checked from now on, or no longer.
    Switch {
        invariant: Str,
        is_enabled: bool,
    },
    Fault(FaultStep),
    /// Kills each replica of an operator, and starts another build of it.
    Upgrade {
        operator: &'static str,
        command: Command,
    },
}

/// What somebody would do with kubectl.
#[derive(Clone)]
pub(crate) enum WriteStep {
    Apply(Vec<Manifest>),
    Patch {
        objects: Selection,
        subresource: Subresource,
        patch: Patch,
    },
    Scale {
        object: Selection,
        replicas: i32,
    },
    Delete {
        objects: Selection,
        cascade: Option<Propagation>,
        grace_period: Option<u32>,
    },
    Evict {
        pods: Selection,
        grace_period: Option<u32>,
    },
    Drain(Drain),
    AddNodes(NodePool),
    Rollout {
        workloads: Selection,
        action: Rollout,
    },
    /// Sets what autoscalers read. The series is an item of the annotation in which a namespace holds its load.
    Load {
        namespace: Str,
        series: Json,
    },
}

/// An object to apply.
#[derive(Clone, serde::Deserialize, serde::Serialize)]
#[serde(transparent)]
pub(crate) struct Manifest {
    pub(crate) object: Json,
    /// It may be in another file than its step.
    #[serde(skip)]
    pub(crate) place: Option<Place>,
}

#[derive(Clone)]
pub(crate) struct Drain {
    pub(crate) node: Str,
    pub(crate) timeout: Option<Duration>,
    /// In seconds.
    pub(crate) grace_period: Option<u32>,
    /// Whether the next step waits for its end.
    pub(crate) is_awaited: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Rollout {
    Restart,
    /// By default, to the revision before the latest.
    Undo {
        to_revision: Option<i64>,
    },
    /// Waits until it is complete.
    Status {
        timeout: Option<Duration>,
    },
}

/// What must be true of the stored objects at one moment.
#[derive(Clone)]
pub(crate) struct Expect {
    pub(crate) selection: Selection,
    /// Without it, there must be at least one.
    pub(crate) count: Option<usize>,
    /// What every selected object must contain.
    pub(crate) partial: Option<Json>,
    pub(crate) condition: Option<Condition>,
}

/// All that the search needs to know of a step. A test's steps are code, of which no more can be known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StepKind {
    Write,
    /// Or any other write during which time passes.
    Drain,
    Settle,
    Advance,
    Expect,
    Fault,
}

impl Step {
    pub(crate) fn kind(&self) -> StepKind {
        match self.action {
            StepAction::Write { write: WriteStep::Drain(Drain { is_awaited: true, .. }), .. }
            | StepAction::Write { write: WriteStep::Rollout { action: Rollout::Status { .. }, .. }, .. } => {
                StepKind::Drain
            }
            StepAction::Write { .. } if self.manifests().iter().any(Manifest::is_hook) => StepKind::Drain,
            StepAction::Write { .. } | StepAction::Upgrade { .. } | StepAction::Switch { .. } => StepKind::Write,
            StepAction::Settle => StepKind::Settle,
            StepAction::Advance(_) | StepAction::Hurry(_) => StepKind::Advance,
            StepAction::Expect(_) => StepKind::Expect,
            StepAction::Fault(_) => StepKind::Fault,
        }
    }

    pub(crate) fn manifests(&self) -> &[Manifest] {
        if let StepAction::Write { write: WriteStep::Apply(manifests), .. } = &self.action { manifests } else { &[] }
    }

    /// None if the step is meant to be refused.
    pub(crate) fn accepted_manifests(&self) -> &[Manifest] {
        let is_accepted = matches!(&self.action, StepAction::Write { refused, .. } if refused.is_empty());
        if is_accepted { self.manifests() } else { &[] }
    }
}

impl Manifest {
    pub(crate) fn kind(&self) -> &str {
        self.object["kind"].str()
    }

    /// The items of one of Helm's annotations.
    pub(crate) fn helm_words(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let text = self.object.at("metadata.annotations")[format!("helm.sh/{name}").as_str()].str();
        text.split(',').map(str::trim).filter(|word| !word.is_empty())
    }

    /// Helm 2 had a hook for definitions, which are now simply applied first.
    pub(crate) fn is_hook(&self) -> bool {
        self.helm_words("hook").any(|event| event != "crd-install")
    }

    /// Whether it runs to an end.
    pub(crate) fn is_task(&self) -> bool {
        ["Job", "Pod"].contains(&self.kind()) && !self.is_custom()
    }

    /// Whether other objects cannot exist without it.
    pub(crate) fn is_groundwork(&self) -> bool {
        ["Namespace", "CustomResourceDefinition", "StorageClass"].contains(&self.kind())
    }

    /// Whether its kind is one that a definition brings.
    pub(crate) fn is_custom(&self) -> bool {
        Registry::default().exactly(self.object["apiVersion"].str(), self.object["kind"].str()).is_none()
    }
}

impl From<StepAction> for Step {
    fn from(action: StepAction) -> Step {
        Step { action, place: None, doubt: None }
    }
}

impl StepKind {
    pub(crate) fn writes(self) -> bool {
        matches!(self, StepKind::Write | StepKind::Drain)
    }

    /// Whether the controllers get to act during it.
    pub(crate) fn takes_time(self) -> bool {
        matches!(self, StepKind::Drain | StepKind::Settle | StepKind::Advance)
    }
}
