//! `kubectl rollout restart`, `undo` and `status`.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::strategy::Outcome;
use towtank_apiserver::{
    Action, Body, Json, Kind, Map, Object, Patch, Reason, Request, Result, Server, Set, Status, Subresource, json,
};

use super::Driver;
use super::steps::{Judge, Refusal};
use crate::cluster::Halt;
use crate::invariants::Selected;
use crate::past::subject_of;
use crate::plan::{Rollout, Selection};
use crate::rollout::{KINDS, is_overdue, remaining};

const POLL: Duration = Duration::from_secs(1);
/// Only a Deployment says when it has given up. Any other is taken to have, if it has not changed for so long.
const STALL: Duration = Duration::from_mins(30);
const PROGRESS: [&str; 8] = [
    "observedGeneration",
    "replicas",
    "updatedReplicas",
    "readyReplicas",
    "availableReplicas",
    "updatedNumberScheduled",
    "numberReady",
    "numberAvailable",
];

impl Driver {
    pub(super) fn roll_out(&self, workloads: &Selection, action: Rollout, judge: Judge) -> Result<(), Halt> {
        let all = self.look(|server| Selected::by(workloads, server).items);
        match &workloads.name {
            _ if !all.is_empty() => {}
            Some(_) => return self.send(Err(Status::new(Reason::NotFound, format!("there is no {workloads}"))), judge),
            None => return self.selected_nothing("rollout", judge),
        }
        all.iter().try_for_each(|workload| {
            let patch = match action {
                Rollout::Status { timeout } => return judge(self.await_rollout(workload, timeout)?),
                _ if workload.body.at("spec.paused").is_true() => {
                    Err(Status::new(Reason::Conflict, format!("{workload} is paused")))
                }
                _ if !KINDS.contains(&workload.kind) => {
                    return self.send(self.look(|server| by_action(server, workload, action)), judge);
                }
                Rollout::Restart => {
                    let stamp = Map::from_iter([("kubectl.kubernetes.io/restartedAt", self.now().to_rfc3339_micros())]);
                    let template = json! { "metadata": json! { "annotations": stamp } };
                    Ok(Patch::Merge(json! { "spec": json! { "template": template } }))
                }
                Rollout::Undo { to_revision } => {
                    self.look(|server| undoing(server, workload, to_revision.filter(|it| *it != 0)))
                }
            };
            self.send(patch.map(|patch| Request::new(workload.kind, workload.key.clone(), Action::Patch(patch))), judge)
        })
    }

    fn await_rollout(&self, workload: &Object, timeout: Option<Duration>) -> Result<Option<Refusal>, Halt> {
        let began = self.now();
        let (mut seen, mut last_change) = (Set::default(), began);
        let (reason, message) = loop {
            let Some(stored) = self.look(|server| server.peek(workload.kind, &workload.key).cloned()) else {
                break (Reason::NotFound, format!("{workload} has been deleted"));
            };
            let Some(remaining) = remaining(&stored) else { return Ok(None) };
            // Pods that keep crashing change its status for ever, but only among a few states.
            if seen.insert(PROGRESS.map(|field| stored.body["status"][field].int())) {
                last_change = self.now();
            }
            let end = timeout.map_or(last_change + STALL, |timeout| began + timeout);
            if is_overdue(&stored) || self.now() >= end {
                break (Reason::Timeout, format!("the rollout has not finished: {workload} {remaining}"));
            }
            self.run_until(end.min(self.now() + POLL))?;
        };
        Ok(Some(Refusal { status: Status::new(reason, message), about: Some(subject_of(workload)) }))
    }
}

/// For a kind of an add-on, whose server has an action for each.
fn by_action(server: &Server, workload: &Arc<Object>, action: Rollout) -> Result<Request> {
    let Rollout::Undo { to_revision } = action else {
        let body = Body::Json(json! { "force": true, "latest": true });
        return Ok(Request::new(workload.kind, workload.key.clone(), Action::Create(body)).on(Subresource::Instantiate));
    };
    let strategy = server.registry().definition(workload.kind).and_then(|it| it.strategy);
    let question = json! { "spec": json! { "includeTemplate": true, "revision": to_revision } };
    let peek = |kind, key: &_| server.peek(kind, key).cloned();
    match strategy.map(|it| (it.act)(Subresource::Rollback, &question, workload, &peek)).transpose()? {
        Some(Outcome::Answer(earlier)) => Ok(Request::update(*earlier)),
        _ => Err(Status::no_such_resource()),
    }
}

/// The patch that brings back the template of a revision, or of the one before the latest.
fn undoing(server: &Server, workload: &Object, wanted: Option<i64>) -> Result<Patch> {
    let kind = if workload.kind == Kind::DEPLOYMENT { Kind::REPLICA_SET } else { Kind::CONTROLLER_REVISION };
    let number = |it: &Arc<Object>| match it.annotations.get_str("deployment.kubernetes.io/revision") {
        Some(text) if kind == Kind::REPLICA_SET => text.parse().unwrap_or(0),
        _ => it.body["revision"].int(),
    };
    let mut history: Vec<_> =
        server.peek_all(kind, &workload.key.namespace).filter(|it| it.is_controlled_by(workload)).collect();
    history.sort_by_key(|it| number(it));
    let found = wanted.map_or(history.iter().nth_back(1), |wanted| history.iter().find(|it| number(it) == wanted));
    let revision = found.ok_or_else(|| Status::new(Reason::NotFound, format!("{workload} has no such revision")))?;
    if kind == Kind::CONTROLLER_REVISION {
        return Ok(Patch::Strategic(revision.body["data"].clone()));
    }
    let mut template = revision.body.at("spec.template").clone();
    template["metadata"]["labels"].map_mut().remove("pod-template-hash");
    Ok(Patch::Json(Json::from([json! { "op": "replace", "path": "/spec/template", "value": template }])))
}
