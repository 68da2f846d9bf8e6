//! What a run without faults shows of who writes what and who hears of it, which is what faults are aimed at.

use towtank_apiserver::{Change, Key, Kind, Set, Str, Table, Verb};
use towtank_controllers::leader_election::{self, Lock};

use crate::plan::{Actor, ProcessId, StepKind};
use crate::trace::{Entry, Happening, RequestType, Trace};

/// Somebody's requests of one type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Activity {
    pub(super) actor: Actor,
    pub(super) request_type: RequestType,
}

/// A step in which time passes.
#[derive(Default)]
pub(super) struct Phase {
    pub(super) step: usize,
    /// With how often each was done.
    pub(super) activities: Table<Activity, u32>,
    /// What operators were answered by others than the API server, without the query.
    pub(super) fetches: Set<(ProcessId, Str)>,
    /// The caches that had events.
    pub(super) caches: Set<(ProcessId, Kind)>,
    /// The kinds that exist by then. A custom one cannot be named sooner.
    pub(super) kinds: Set<Kind>,
}

#[derive(Default)]
pub(crate) struct Profile {
    pub(super) phases: Vec<Phase>,
    /// Every cache that had events.
    pub(super) caches: Set<(ProcessId, Kind)>,
    /// Everyone who wrote.
    pub(super) actors: Set<Actor>,
    /// The operators that hold an election.
    pub(super) electors: Set<ProcessId>,
    /// If this one is of operators alone, that of the other processes.
    pub(super) built_in: Option<Box<Profile>>,
}

impl Phase {
    pub(super) fn deletes(&self) -> bool {
        self.activities.keys().any(Activity::is_delete)
    }
}

impl Activity {
    pub(super) fn is_delete(&self) -> bool {
        self.request_type.verb == Verb::Delete
    }

    /// None for what is mere commentary, or comes round whatever happens.
    pub(super) fn of(entry: &Entry) -> Option<Activity> {
        let &Happening::Wrote { actor, verb, subresource, ref change } = &entry.what else { return None };
        let kind = change.object.kind;
        let activity = Activity { actor, request_type: RequestType { verb, kind, subresource } };
        let is_renewal = actor.controller == leader_election::NAME
            || Lock::is_any(&change.object) && actor.process != ProcessId::User;
        (kind != Kind::EVENT && !is_renewal).then_some(activity)
    }

    /// Operators decide on live reads as well as on caches, and some take a failed one for an answer.
    fn of_operators_read(entry: &Entry, locks: &Set<(Kind, &Key)>) -> Option<Activity> {
        let Happening::Answered { request, .. } = &entry.what else { return None };
        let activity = Activity { actor: request.actor, request_type: request.request_type };
        (request.request_type.verb == Verb::Get
            && !locks.contains(&(request.request_type.kind, &request.key))
            && request.actor.process.is_operator())
        .then_some(activity)
    }
}

fn lock_written_in(entry: &Entry) -> Option<(Kind, &Key)> {
    let Happening::Wrote { change: Change { object, .. }, .. } = &entry.what else { return None };
    Lock::is_any(object).then(|| (object.kind, &object.key))
}

impl Profile {
    pub(crate) fn is_empty(&self) -> bool {
        self.actors.is_empty()
    }

    pub(super) fn is_of_operators(&self) -> bool {
        self.actors.iter().all(|actor| actor.process.is_operator())
    }

    /// `is_target` says which processes faults may be aimed at.
    pub(crate) fn learn(steps: &[StepKind], trace: &Trace, is_target: impl Fn(ProcessId) -> bool) -> Profile {
        let mut profile = Profile::default();
        let mut kinds = Set::default();
        let locks = trace.entries().filter_map(lock_written_in).collect();
        for entry in trace.entries() {
            let activity = Activity::of(entry).or_else(|| Activity::of_operators_read(entry, &locks));
            let elector =
                entry.write().filter(|(actor, change)| actor.process.is_operator() && Lock::is_any(&change.object));
            profile.electors.extend(elector.map(|(actor, _)| actor.process));
            kinds.extend(activity.map(|activity| activity.request_type.kind));
            match (&entry.what, profile.phases.last_mut()) {
                (Happening::Step { number, .. }, _) if steps[number - 1].takes_time() => {
                    profile.phases.push(Phase { step: number - 1, kinds: kinds.clone(), ..Phase::default() });
                }
                (Happening::Cached { process, kind, event, .. }, Some(phase))
                    if kinds.contains(kind) && *process != ProcessId::User && is_target(*process) =>
                {
                    profile.caches.insert((*process, *kind));
                    phase.caches.extend(event.as_ref().map(|_| (*process, *kind)));
                }
                (Happening::Fetched { process, url, code: Some(_), .. }, Some(phase)) if is_target(*process) => {
                    phase.fetches.insert((*process, url.split('?').next().unwrap_or(url).into()));
                }
                (_, Some(phase)) => {
                    if let Some(activity) = activity.filter(|activity| {
                        activity.actor.process != ProcessId::User && is_target(activity.actor.process)
                    }) {
                        *phase.activities.entry(activity).or_default() += 1;
                        phase.kinds.insert(activity.request_type.kind);
                        profile.actors.insert(activity.actor);
                    }
                }
                (_, None) => {}
            }
        }
        profile
    }
}
