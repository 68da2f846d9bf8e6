//! What is kept of a cluster when its run is over.

use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Json, Object, Registry, Time, format_duration};
use towtank_controllers::Bugs;

use super::stale::{View, view_behind};
use super::story::{Line, story};
use crate::cluster::EPOCH;
use crate::input::Place;
use crate::invariants::Violation;
use crate::scenario::Played;
use crate::trace::{Entry, FaultSpan, Stats};
use crate::upstream::{Known, recognise};

pub(crate) struct Run {
    pub(super) bugs: Bugs,
    pub(crate) failure: Option<Failure>,
    pub(crate) notes: Vec<String>,
    pub(super) stats: Stats,
    pub(crate) digest: u64,
    pub(super) ended: Time,
    pub(super) registry: Registry,
    /// By kind, and then by key.
    pub(super) objects: Vec<Arc<Object>>,
    pub(crate) trace: Vec<Entry>,
    pub(super) fault_spans: Vec<FaultSpan>,
}

pub(crate) struct Failure {
    pub(super) violation: Violation,
    /// Of the step in which it came to light. It has none if that was after the last.
    pub(super) place: Option<Place>,
    pub(super) story: Vec<Line>,
    pub(super) view: Option<View>,
    pub(super) upstream: Option<&'static Known>,
}

impl Run {
    pub(crate) fn of(played: Played) -> Run {
        let upstream = recognise(&played).filter(|_| played.cluster.config().bugs == Bugs::default());
        let Played { cluster, violation, place, .. } = played;
        let world = &mut *cluster.world();
        if let Some(wait) = world.far_off_work().filter(|_| violation.as_ref().is_some_and(|it| it.culprit.is_none())) {
            let wait = format_duration(Duration::from_secs(wait.as_secs() + 1));
            world.notes.push(format!("more is due within {wait}, which is too far off for `settle`; use `advance`"));
        }
        let failure = violation.map(|violation| Failure {
            story: story(world, &violation),
            view: view_behind(world, &violation, |process| cluster.kinds_followed_by(process, world)),
            place,
            upstream,
            violation,
        });
        let server = &world.server;
        let mut objects: Vec<_> = server.kinds_in_use().flat_map(|kind| server.peek_all(kind, "")).cloned().collect();
        objects.sort_by(|left, right| (left.kind, &left.key).cmp(&(right.kind, &right.key)));
        Run {
            bugs: cluster.config().bugs,
            failure,
            notes: std::mem::take(&mut world.notes),
            stats: world.trace.stats,
            digest: world.trace.digest(),
            ended: world.now,
            registry: server.registry().clone(),
            objects,
            trace: world.trace.take_all(),
            fault_spans: world.trace.take_fault_spans(),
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
