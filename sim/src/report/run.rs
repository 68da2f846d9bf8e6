//! What is kept of a cluster when its run is over.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::{Json, Kind, Object, Registry, Set, Str, Table, Time};
use towtank_controllers::Bugs;

use super::StoredObjects;
use super::bystanders::Glimpse;
use super::retries::awaited_retries;
use super::stale::{StaleView, view_behind};
use super::story::Story;
use crate::cluster::FailedHook;
use crate::driver::{Driver, Excuse, Failure, Run};
use crate::error::Place;
use crate::invariants::Violation;
use crate::past::{Subject, subject_of};
use crate::plan::EPOCH;
use crate::references::Makers;
use crate::text::counted;
use crate::trace::{Entry, EntryId, FaultSpan, Happening, Note, Stats};
use crate::upstream::Occurrence;

pub(crate) struct RunReport {
    pub(super) bugs: Bugs,
    pub(crate) failure: Option<Explanation>,
    pub(crate) notes: Vec<String>,
    /// Those of them that tell of what an operator could not reach.
    pub(crate) out_of_reach: Vec<String>,
    /// What the server has let through that a real one would not have, or has not asked a webhook about.
    pub(crate) notices: Vec<String>,
    /// What a real cluster would act on in the objects, and this one only stores.
    pub(super) inert: Vec<(Arc<Object>, String)>,
    /// The ConfigMaps and Secrets that something would make on a cluster, and the Services whose pods it would, each with what.
    pub(super) makers: Table<Subject, String>,
    pub(super) failed_hooks: Vec<FailedHook>,
    pub(super) stats: Stats,
    /// How many entries its trace has had.
    pub(crate) length: u64,
    /// How often a promise was not checked.
    pub(super) unchecked: u64,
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
    pub(crate) glimpse: Glimpse,
    pub(super) story: Story,
    pub(super) view: Option<StaleView>,
    pub(super) upstream: Option<Occurrence>,
    retries: Vec<String>,
    /// The faults that a walk back from the culprit comes upon, with the nearest first.
    pub(super) faults: Vec<EntryId>,
}

impl Explanation {
    /// The message, and then the details.
    pub(super) fn lines(&self) -> Vec<String> {
        self.violation.finding.lines().into_iter().chain(self.retries.iter().cloned()).collect()
    }

    pub(super) fn message(&self) -> String {
        self.violation.finding.lines().into_iter().next().unwrap_or_default()
    }

    pub(super) fn details(&self) -> Vec<String> {
        self.lines().into_iter().skip(1).collect()
    }
}

impl RunReport {
    pub(crate) fn of(run: Run) -> RunReport {
        let report = RunReport::without_trace(&run);
        RunReport { trace: run.cluster().world().record.trace.take_all(), ..report }.since(run.driver.began)
    }

    /// Of a cluster that goes on, and that keeps its whole trace.
    pub(crate) fn so_far(driver: &Rc<Driver>) -> RunReport {
        let run = Run { driver: driver.clone(), failure: None, was_stopped: false, is_complete: false, place: None };
        let report = RunReport::without_trace(&run);
        RunReport { trace: driver.cluster.world().trace().entries().cloned().collect(), ..report }.since(driver.began)
    }

    /// Times are told as if it had begun when a run on virtual time does.
    fn since(mut self, began: Time) -> RunReport {
        let of_failure = self
            .failure
            .iter_mut()
            .flat_map(|Explanation { story, view, .. }| story.times().chain(view.iter_mut().map(|view| &mut view.at)));
        let all = self.trace.iter_mut().map(|entry| &mut entry.at).chain(of_failure).chain([&mut self.ended]);
        all.for_each(|time| *time = EPOCH + (*time - began));
        self
    }

    fn without_trace(run: &Run) -> RunReport {
        let cluster = run.cluster();
        let failure = explain(run);
        let set_aside = run.driver.set_aside();
        let world = &mut *cluster.world();
        // A check of the state may have failed only because `settle` did not wait for something.
        let is_about_state = run.failure.as_ref().is_some_and(|it| it.violation.culprit.is_none());
        let wait = world.agenda.far_off_work().filter(|_| is_about_state);
        world.record.notes.extend(wait.map(Note::FarOffWork));
        let server = world.server();
        let mut objects: Vec<_> = server.kinds_in_use().flat_map(|kind| server.peek_all(kind, "")).cloned().collect();
        objects.sort_by(|left, right| (left.kind, &left.key).cmp(&(right.kind, &right.key)));
        let inert = |object: &Arc<Object>| {
            let hindrance = || world.record.hindrances.get(&object.uid).cloned();
            Some((object.clone(), server.inert(object).pop().map(|it| it.to_string()).or_else(hindrance)?))
        };
        let mut backers = Makers::of(server);
        let backed = |service: &Arc<Object>| Some((subject_of(service), backers.backer_of(service)?));
        let mut makers = world.record.makers.clone();
        makers.extend(StoredObjects(&objects).of(Kind::SERVICE).iter().filter_map(backed));
        RunReport {
            notices: server.notices().cloned().collect(),
            inert: objects.iter().filter_map(inert).collect(),
            makers,
            failed_hooks: world.record.failed_hooks.clone(),
            bugs: cluster.bugs(),
            failure,
            notes: world.record.notes.iter().map(ToString::to_string).chain(notes_on(&set_aside)).collect(),
            out_of_reach: world.record.out_of_reach(),
            length: world.trace().len(),
            unchecked: world.record.unchecked(),
            stats: world.trace().stats(),
            digest: world.trace().digest(),
            ended: world.now(),
            registry: server.registry().clone(),
            objects,
            lacking_load: world.record.lacking_load.clone(),
            trace: Vec::new(),
            fault_spans: world.trace().fault_spans().into(),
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

fn explain(run: &Run) -> Option<Explanation> {
    let (failure, glimpse) = run.failure.as_ref().zip(Glimpse::of(run))?;
    let cluster = run.cluster();
    let violation = &failure.violation;
    let view = view_behind(cluster, violation);
    let world = cluster.world();
    let causes = violation.culprit.into_iter().flat_map(|culprit| world.trace().walk_back(culprit));
    Some(Explanation {
        violation: violation.clone(),
        glimpse,
        place: run.place.clone(),
        story: Story::of(&world, failure),
        view,
        upstream: failure.race.clone(),
        retries: awaited_retries(&world, violation),
        faults: causes.filter(|entry| matches!(entry.what, Happening::Fault(_))).map(|entry| entry.id).collect(),
    })
}

/// A line for each check that has failed without failing the run.
fn notes_on(set_aside: &[(Excuse, Failure)]) -> Vec<String> {
    let mut groups = Table::<_, Vec<_>>::default();
    set_aside.iter().for_each(|it| groups.entry((&it.1.signature.check, it.1.signature.race)).or_default().push(it));
    let note = |group: &Vec<&(Excuse, Failure)>| {
        let (excuse, Failure { violation, race, .. }) = group[0];
        let why = match excuse {
            Excuse::Accepted => "`ignore` accepts it".into(),
            Excuse::Known => "it is reported by itself".into(),
            Excuse::Incidental => "this run is about other harm".into(),
            Excuse::Doubtful(doubt) => doubt.to_string(),
            Excuse::Upstream => "Kubernetes does it too".into(),
        };
        let race = race.as_ref().map(|it| format!(", by the race {}", it.race.name)).unwrap_or_default();
        let more =
            if group.len() > 1 { format!(" (and {})", counted(group.len() - 1, "more time")) } else { String::new() };
        let message = violation.finding.lines().into_iter().next().unwrap_or_default();
        format!("{} failed{race}, and was set aside, as {why}: {message}{more}", violation.invariant)
    };
    groups.values().map(note).collect()
}
