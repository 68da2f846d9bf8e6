//! Recognising what Kubernetes itself does wrong. Each has a scenario that shows it with every guard on.

use towtank_apiserver::{Change, EventType, Kind, Object, Str};

use crate::cluster::{Actor, ProcessId, World};
use crate::invariants::Violation;
use crate::scenario::Played;
use crate::trace::Happening;

pub(crate) struct Known {
    pub(crate) scenario: &'static str,
    pub(crate) cause: &'static str,
    invariant: &'static str,
    /// Looks for the cause in the record of a run, as the symptom alone may have others.
    is_shown: fn(&Record) -> bool,
}

const KNOWN: &[Known] = &[
    Known {
        scenario: "scenarios/upstream/expectation-lost-in-a-gap.yaml",
        cause: "a pod came and went within a gap in the watch, so its owner expects it until the next resync, in 12 to 24 hours",
        invariant: "converged",
        is_shown: pod_went_unseen,
    },
    Known {
        scenario: "scenarios/upstream/statefulset-waits-for-collected-claim.yaml",
        cause: "the set waited for the claim of an earlier pod to be collected, and nothing wakes it when that is done",
        invariant: "converged",
        is_shown: claim_was_collected,
    },
    Known {
        scenario: "scenarios/faults/lost-reply.yaml",
        cause: "a create whose reply was lost counts as failed, and is made again",
        invariant: "no-surplus-pods",
        is_shown: |record| {
            record.any(|it| matches!(it, Happening::Failed { call, committed: true, .. } if call.kind == Kind::POD))
        },
    },
    Known {
        scenario: "scenarios/upstream/paused-leader-overlaps-successor.yaml",
        cause: "nothing fences off a leader that was paused, so it works beside its successor",
        invariant: "no-surplus-pods",
        is_shown: two_managers_took_turns,
    },
    Known {
        scenario: "scenarios/upstream/controller-restarts-on-a-stale-list.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "no-surplus-pods",
        is_shown: first_list_was_stale,
    },
    Known {
        scenario: "scenarios/upstream/reflector-initial-list-stale.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "one-node-per-pod",
        is_shown: first_list_was_stale,
    },
];

struct Record<'a> {
    world: &'a World,
    violation: &'a Violation,
}

pub(crate) fn recognise(played: &Played) -> Option<&'static Known> {
    let violation = played.violation.as_ref()?;
    let record = Record { world: &played.cluster.world(), violation };
    KNOWN.iter().find(|known| violation.invariant == known.invariant && (known.is_shown)(&record))
}

impl Record<'_> {
    fn any(&self, is_it: impl Fn(&Happening) -> bool) -> bool {
        self.world.trace.recent().any(|entry| is_it(&entry.what))
    }

    fn writes(&self, kind: Kind) -> impl Iterator<Item = (Actor, &Change)> {
        self.world.trace.recent().filter_map(move |entry| match &entry.what {
            Happening::Wrote { origin, change, .. } if change.object.kind == kind => Some((origin.actor, change)),
            _ => None,
        })
    }

    /// Whether an object's name begins with that of a subject, as those of its dependents and theirs do.
    fn stems_from_subject(&self, object: &Object) -> bool {
        self.violation
            .subjects
            .iter()
            .any(|(_, key)| key.namespace == object.key.namespace && object.key.name.starts_with(&*key.name))
    }

    /// Whether an event or a list ever showed this object, as created by this change, to a process.
    fn was_seen(&self, by: ProcessId, created: &Object, removed_at: u64) -> bool {
        self.any(|it| match it {
            Happening::Cached { process, kind, version, event, .. } if (*process, *kind) == (by, created.kind) => event
                .as_ref()
                .map_or((created.resource_version..removed_at).contains(version), |it| it.object.uid == created.uid),
            _ => false,
        })
    }

    /// The resourceVersion at which an object began to leave.
    fn leaving_version(&self, kind: Kind, uid: &Str) -> Option<u64> {
        let mut changes = self.writes(kind).map(|(_, change)| change).filter(|change| change.object.uid == *uid);
        changes.find(|it| it.current().is_none_or(|now| now.is_deleting())).map(|it| it.object.resource_version)
    }
}

fn pod_went_unseen(record: &Record) -> bool {
    let mut created =
        record.writes(Kind::POD).filter(|(_, it)| it.what == EventType::Added && record.stems_from_subject(&it.object));
    created.any(|(actor, Change { object: pod, .. })| {
        record.leaving_version(Kind::POD, &pod.uid).is_some_and(|leaving| !record.was_seen(actor.process, pod, leaving))
    })
}

fn claim_was_collected(record: &Record) -> bool {
    let is_of_subject = |claim: &Object| {
        let pod = claim.controller().filter(|owner| owner.kind == Kind::POD.name);
        pod.is_some_and(|pod| record.violation.message.ends_with(&*pod.name))
    };
    record
        .writes(Kind::PERSISTENT_VOLUME_CLAIM)
        .any(|(_, change)| change.what == EventType::Deleted && is_of_subject(&change.object))
}

fn first_list_was_stale(record: &Record) -> bool {
    // A list that lacks what was written before its process started did not just take long to arrive.
    let (mut written, mut written_before_start) = (0, 0);
    record.world.trace.recent().any(|entry| {
        match &entry.what {
            Happening::Wrote { change, .. } if change.object.kind == Kind::POD => {
                written = change.object.resource_version
            }
            Happening::Fault(text) if text.contains("start") => written_before_start = written,
            Happening::Cached { kind: Kind::POD, previous: None, version, .. } => {
                return *version < written_before_start;
            }
            _ => {}
        }
        false
    })
}

fn two_managers_took_turns(record: &Record) -> bool {
    let mut creators: Vec<_> = record
        .writes(Kind::POD)
        .filter(|(_, it)| it.what == EventType::Added)
        .map(|(actor, _)| actor.process)
        .collect();
    creators.dedup();
    creators.len() > 1 && record.any(|it| matches!(it, Happening::Fault(text) if text.starts_with("resume")))
}

impl PartialEq for Known {
    fn eq(&self, other: &Known) -> bool {
        self.scenario == other.scenario
    }
}
