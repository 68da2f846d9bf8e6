//! What is kept of a cluster when its run is over.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Json, Object, Registry, Set, Str, Time};
use towtank_controllers::Bugs;

use super::stale::{StaleView, view_behind};
use super::story::{StoryLine, story};
use crate::driver::Run;
use crate::error::Place;
use crate::invariants::Violation;
use crate::plan::EPOCH;
use crate::trace::{Entry, EntryId, FaultSpan, Happening, Note, Stats};
use crate::upstream::{Race, recognise};

pub(crate) struct RunReport {
    pub(super) bugs: Bugs,
    pub(crate) failure: Option<Explanation>,
    pub(crate) notes: Vec<String>,
    pub(super) stats: Stats,
    pub(crate) digest: Option<u64>,
    pub(super) ended: Time,
    pub(super) registry: Registry,
    /// By kind, and then by key.
    pub(super) objects: Vec<Arc<Object>>,
    /// The UIDs of the autoscalers that would work if a load were set.
    pub(super) lacking_load: Set<Str>,
    pub(crate) trace: Vec<Entry>,
    pub(super) fault_spans: Vec<FaultSpan>,
}

/// A violation, and what the trace has to say of it.
pub(crate) struct Explanation {
    pub(super) violation: Violation,
    /// Of the step in which it came to light. It has none if that was after the last.
    pub(super) place: Option<Place>,
    pub(super) story: Vec<StoryLine>,
    pub(super) view: Option<StaleView>,
    pub(super) upstream: Option<&'static Race>,
    /// The faults that a walk back from the culprit comes upon, with the nearest first.
    pub(super) faults: Vec<EntryId>,
}

impl Explanation {
    pub(super) fn message(&self) -> String {
        self.violation.finding.lines().into_iter().next().unwrap_or_default()
    }

    pub(super) fn details(&self) -> Vec<String> {
        self.violation.finding.lines().into_iter().skip(1).collect()
    }
}

impl RunReport {
    pub(crate) fn of(run: Run) -> RunReport {
        let cluster = run.cluster();
        let failure = run.violation.as_ref().map(|violation| explain(&run, violation));
        let world = &mut *cluster.world();
        // A check of the state may have failed only because `settle` did not wait for something.
        let is_about_state = run.violation.as_ref().is_some_and(|it| it.culprit.is_none());
        let wait = world.agenda.far_off_work().filter(|_| is_about_state);
        world.record.notes.extend(wait.map(|wait| Note::FarOffWork(Duration::from_secs(wait.as_secs() + 1))));
        let server = world.server();
        let mut objects: Vec<_> = server.kinds_in_use().flat_map(|kind| server.peek_all(kind, "")).cloned().collect();
        objects.sort_by(|left, right| (left.kind, &left.key).cmp(&(right.kind, &right.key)));
        RunReport {
            bugs: cluster.bugs(),
            failure,
            notes: world.record.notes.iter().map(ToString::to_string).collect(),
            stats: world.trace().stats(),
            digest: world.trace().digest(),
            ended: world.now(),
            registry: server.registry().clone(),
            objects,
            lacking_load: world.record.lacking_load.clone(),
            trace: world.record.trace.take_all(),
            fault_spans: world.record.trace.take_fault_spans(),
        }
    }

    pub(super) fn bug_names(&self) -> Vec<&'static str> {
        self.bugs.iter().map(|bug| bug.name()).collect()
    }

    pub(super) fn virtual_time(&self) -> Duration {
        self.ended - EPOCH
    }

    pub(super) fn json_of(&self, object: &Object) -> Json {
        object.to_json(self.registry.get(object.kind).map_or("", |resource| &resource.api_version))
    }
}

fn explain(run: &Run, violation: &Violation) -> Explanation {
    let cluster = run.cluster();
    // With a guard off, the cluster is not Kubernetes.
    let upstream = recognise(run).filter(|_| cluster.bugs() == Bugs::default());
    let view = view_behind(cluster, violation);
    let world = cluster.world();
    let causes = violation.culprit.into_iter().flat_map(|culprit| world.trace().walk_back(culprit));
    Explanation {
        violation: violation.clone(),
        place: run.place.clone(),
        story: story(world.trace(), violation),
        view,
        upstream,
        faults: causes.filter(|entry| matches!(entry.what, Happening::Fault(_))).map(|entry| entry.id).collect(),
    }
}
