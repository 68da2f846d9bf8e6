//! The step `rollout`, between a file's syntax and a plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use towtank_apiserver::Subresource;

use super::format::{Labels, Span};
use super::from_plan::Keys;
use super::to_plan::{Scope, require};
use crate::error::Error;
use crate::plan::{Rollout, Selection, WriteStep};
use crate::rollout::KINDS;

/// It has one of `restart`, `undo` and `status`. Each takes `KIND/NAME`, or a kind for all that `selector` selects.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Rollout")]
pub(super) struct RolloutStep {
    /// Replaces the pods. Of a BuildConfig, it starts a Build.
    restart: Option<String>,
    /// Goes back to an earlier template.
    undo: Option<String>,
    /// Time passes until the rollout is complete.
    status: Option<String>,
    namespace: Option<String>,
    selector: Option<Labels>,
    /// For `undo`. By default, the one before the latest.
    to_revision: Option<i64>,
    /// For `status`.
    timeout: Option<Span>,
}

impl RolloutStep {
    pub(super) fn to_plan(&self, scope: &Scope) -> Result<WriteStep, Error> {
        let (target, action) = match (&self.restart, &self.undo, &self.status) {
            (Some(target), None, None) => (target, Rollout::Restart),
            (None, Some(target), None) => (target, Rollout::Undo { to_revision: self.to_revision }),
            (None, None, Some(target)) => (target, Rollout::Status { timeout: self.timeout.map(|span| span.0) }),
            _ => return Err(Error::new("`rollout` needs exactly one of `restart`, `undo` and `status`")),
        };
        require(self.to_revision.is_none() || self.undo.is_some(), "only `undo` takes `toRevision`")?;
        require(self.timeout.is_none() || self.status.is_some(), "only `status` takes `timeout`")?;
        let (kind, name) =
            target.split_once('/').map_or((target.as_str(), None), |(kind, name)| (kind, Some(name.into())));
        let registry = scope.cluster.controllers.registry();
        let has_rollouts = scope.resource(kind)?.or(registry.spelled(kind)).is_some_and(|it| match action {
            _ if KINDS.contains(&it.kind) => true,
            Rollout::Restart => it.has(Subresource::Instantiate),
            _ => it.has(Subresource::Rollback),
        });
        require(has_rollouts, "only Deployments, StatefulSets, DaemonSets and DeploymentConfigs have rollouts")?;
        let workloads = scope.selection(kind, &self.namespace, name.as_ref(), &self.selector)?;
        Ok(WriteStep::Rollout { workloads, action })
    }

    pub(super) fn of(workloads: &Selection, action: Rollout) -> RolloutStep {
        let Keys { kind, name, namespace, selector } = Keys::of(workloads);
        let target = Some(name.map_or(kind.clone(), |name| format!("{kind}/{name}")));
        let step = RolloutStep { namespace, selector, ..RolloutStep::default() };
        match action {
            Rollout::Restart => RolloutStep { restart: target, ..step },
            Rollout::Undo { to_revision } => RolloutStep { undo: target, to_revision, ..step },
            Rollout::Status { timeout } => RolloutStep { status: target, timeout: timeout.map(Span), ..step },
        }
    }
}
