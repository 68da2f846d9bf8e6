//! What a calm run shows of who writes what and who hears of it, which is what faults are aimed at.

use towtank_apiserver::{Kind, Set, Subresource, Table, Verb};
use towtank_controllers::leader_election;

use crate::cluster::{Actor, ProcessId};
use crate::scenario::format::{Action, Step};
use crate::trace::{Entry, Happening};

/// A sort of write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Deed {
    pub(super) actor: Actor,
    pub(super) verb: Verb,
    pub(super) kind: Kind,
    pub(super) subresource: Subresource,
}

/// A step in which time passes.
pub(super) struct Phase {
    pub(super) step: usize,
    /// With how often each was done.
    pub(super) deeds: Table<Deed, u32>,
    /// The caches that had events.
    pub(super) feeds: Set<(ProcessId, Kind)>,
    /// The kinds that exist by then. A custom one cannot be named sooner.
    pub(super) kinds: Set<Kind>,
}

pub(crate) struct Profile {
    pub(super) phases: Vec<Phase>,
    /// Every cache that had events.
    pub(super) feeds: Set<(ProcessId, Kind)>,
    /// Everyone who wrote.
    pub(super) actors: Set<Actor>,
}

impl Deed {
    /// None for what is mere commentary, or comes round whatever happens.
    pub(super) fn of(entry: &Entry) -> Option<Deed> {
        let Happening::Wrote { origin, verb, subresource, change } = &entry.what else { return None };
        let deed = Deed { actor: origin.actor, verb: *verb, kind: change.object.kind, subresource: *subresource };
        (deed.kind != Kind::EVENT && deed.actor.controller != leader_election::NAME).then_some(deed)
    }

    /// Operators decide on live reads as well as on caches, and some take a failed one for an answer.
    fn of_operators_read(entry: &Entry) -> Option<Deed> {
        let Happening::Answered { call, .. } = &entry.what else { return None };
        let deed = Deed { actor: call.origin.actor, verb: call.verb, kind: call.kind, subresource: call.subresource };
        (deed.verb == Verb::Get && deed.actor.process.is_operator()).then_some(deed)
    }
}

impl Profile {
    pub(crate) fn is_empty(&self) -> bool {
        self.actors.is_empty()
    }

    pub(crate) fn learn(steps: &[Step], trace: &[Entry], is_target: impl Fn(ProcessId) -> bool) -> Profile {
        let mut profile = Profile { phases: Vec::new(), feeds: Set::default(), actors: Set::default() };
        let mut kinds = Set::default();
        for entry in trace {
            let deed = Deed::of(entry).or_else(|| Deed::of_operators_read(entry));
            kinds.extend(deed.map(|deed| deed.kind));
            match (&entry.what, profile.phases.last_mut()) {
                (Happening::Step(number), _)
                    if matches!(steps[number - 1].action, Action::Settle | Action::Advance(_) | Action::Drain(_)) =>
                {
                    let (deeds, feeds) = Default::default();
                    profile.phases.push(Phase { step: number - 1, deeds, feeds, kinds: kinds.clone() });
                }
                (Happening::Cached { process, kind, event, .. }, Some(phase))
                    if kinds.contains(kind) && *process != ProcessId::User && is_target(*process) =>
                {
                    profile.feeds.insert((*process, *kind));
                    phase.feeds.extend(event.as_ref().map(|_| (*process, *kind)));
                }
                (_, Some(phase)) => {
                    if let Some(deed) =
                        deed.filter(|deed| deed.actor.process != ProcessId::User && is_target(deed.actor.process))
                    {
                        *phase.deeds.entry(deed).or_default() += 1;
                        phase.kinds.insert(deed.kind);
                        profile.actors.insert(deed.actor);
                    }
                }
                (_, None) => {}
            }
        }
        profile
    }
}
