//! Recognising what Kubernetes itself does wrong. Each race has a scenario that shows it with every guard on.
//!
//! A race is behind a violation only if the causes in the trace say so: a certain write, to an object that the
//! violation is about, was missing from the cache of the very reconcile that went wrong, for the reason that the race
//! names. What merely happened in the same run excuses nothing.

mod lost_wakes;
mod overshoot;
mod stale_reads;
mod surplus;

use towtank_apiserver::Kind;

use crate::invariants::Violation;
use crate::past::{Past, Subject, Written, subject_of};
use crate::plan::Selection;
use crate::trace::{Entry, EntryId};

/// A race of Kubernetes' own.
pub(crate) struct Race {
    /// As `ignore` takes it.
    pub(crate) name: &'static str,
    pub(crate) scenario: &'static str,
    pub(crate) cause: &'static str,
    /// The built-in invariant that it breaks, if any does, and what finds the entries that show it to have done so.
    breaks: Option<(&'static str, Recogniser)>,
}

type Recogniser = fn(&Case) -> Option<Vec<EntryId>>;

/// One time that a race has gone wrong.
#[derive(Clone)]
pub(crate) struct Occurrence {
    pub(crate) race: &'static Race,
    /// The entries of the trace that show it, in order.
    pub(crate) entries: Vec<EntryId>,
    /// The objects that it has harmed.
    pub(crate) subjects: Vec<Subject>,
}

/// A violation that is to be explained.
struct Case<'a> {
    past: Past<'a>,
    violation: &'a Violation,
}

/// A race whose scenario has its name.
macro_rules! race {
    ($name:literal, $cause:literal, $breaks:expr $(,)?) => {
        Race { name: $name, scenario: concat!("scenarios/upstream/", $name, ".yaml"), cause: $cause, breaks: $breaks }
    };
}

const JOB_OVERSHOOTS: Race = race!(
    "job-overshoots-on-stale-status",
    "a Job whose own status is not in the cache yet forgets the pods that it has counted, and runs more",
    None,
);

pub(crate) const RACES: &[Race] = &[
    race!(
        "claim-held-by-an-unseen-pod",
        "a live list showed a pod that came and went within a gap in the watch, so no event says that it has gone",
        Some(("unused-claims-go", lost_wakes::user_of_claim_went_unseen)),
    ),
    race!(
        "controller-restarts-on-a-stale-list",
        "the first list of a controller manager accepts data of any age",
        Some(("no-surplus-pods", surplus::first_list_was_stale)),
    ),
    race!(
        "cronjob-cannot-find-its-job",
        "a Job was created and not recorded, and each retry looks for it in no namespace",
        Some(("converged", lost_wakes::job_was_never_recorded)),
    ),
    race!(
        "deploymentconfig-misses-its-last-rollout",
        "OpenShift cancels only the rollouts that its cache shows, so the next may start beside one that is too new for that",
        Some(("one-deployer", stale_reads::rollout_was_unseen)),
    ),
    race!(
        "endpointslice-waits-for-deleted-slice",
        "a slice was deleted before its write was answered, or unseen, so the controller waits for its cache to show it",
        Some(("endpoints-current", lost_wakes::slice_was_deleted_unnoticed)),
    ),
    race!(
        "expectation-lost-in-a-gap",
        "a pod came and went within a gap in the watch, so its owner expects it until the next resync, in 12 to 24 hours",
        Some(("converged", lost_wakes::pod_went_unseen)),
    ),
    race!(
        "gc-orphan-before-graph-catches-up",
        "the garbage collector orphans only the dependents that its caches show",
        Some(("orphans-survive", stale_reads::dependent_was_unseen)),
    ),
    JOB_OVERSHOOTS,
    Race {
        name: "lost-reply",
        scenario: "scenarios/faults/lost-reply.yaml",
        cause: "a create whose reply was lost counts as failed, and is made again",
        breaks: Some(("no-surplus-pods", surplus::reply_was_lost)),
    },
    race!(
        "namespace-admission-outlasts-the-delay",
        "an API server that is more than five seconds behind admits an object to a namespace that has been emptied",
        Some(("no-namespace-leftovers", stale_reads::admission_was_far_behind)),
    ),
    race!(
        "paused-leader-overlaps-successor",
        "nothing fences off a leader that was paused, so it works beside its successor",
        Some(("no-surplus-pods", surplus::two_managers_took_turns)),
    ),
    race!(
        "quota-recount-from-stale-cache",
        "a count from a cache that is behind overwrites what admission has charged to the quota",
        Some(("within-quota", stale_reads::count_missed_a_create)),
    ),
    race!(
        "reflector-initial-list-stale",
        "the first list of a kubelet accepts data of any age",
        Some(("one-node-per-pod", stale_reads::first_list_had_deleted_pod)),
    ),
    race!(
        "replicaset-act-on-expired-expectations",
        "expectations expire after five minutes, even if the cache is still behind",
        Some(("no-surplus-pods", surplus::expectation_expired)),
    ),
    race!(
        "statefulset-claim-owner-set-late",
        "a claim is created with no owner, and gets one only from a later sync",
        Some(("claims-follow-policy", stale_reads::claim_was_never_tended)),
    ),
    race!(
        "statefulset-forgets-current-revision",
        "a sync whose caches lack the current revision takes the newest for it",
        Some(("partition-holds", stale_reads::revision_was_unseen)),
    ),
    race!(
        "statefulset-misses-lost-claim",
        "the cache still showed a claim that had gone, and its loss does not wake the set",
        Some(("converged", lost_wakes::claim_was_lost_unseen)),
    ),
    race!(
        "statefulset-waits-for-collected-claim",
        "the set waited for the claim of an earlier pod to be collected, and nothing wakes it when that is done",
        Some(("converged", lost_wakes::claim_was_collected)),
    ),
];

/// The race that has broken a built-in invariant, if one has.
pub(crate) fn cause_of(violation: &Violation, past: Past) -> Option<Occurrence> {
    RACES.iter().find_map(|race| {
        let (_, find) = race.breaks.filter(|(invariant, _)| violation.invariant == *invariant)?;
        Some(Occurrence::new(race, find(&Case { past, violation })?, violation.subjects.clone()))
    })
}

/// The race whose harm some other check has come upon: one of these, or one that no built-in invariant notices.
pub(crate) fn aftermath_of(
    races: impl Iterator<Item = Occurrence>,
    violation: &Violation,
    past: Past,
) -> Option<Occurrence> {
    if violation.is_mistake {
        return None;
    }
    let mut all = races.chain(overshoot::jobs_that_overshot(past, violation));
    all.find(|race| {
        let harmed = past.family(&race.subjects);
        let was_wanted = |(kind, selection): &(Kind, Selection)| {
            let mut selected = past.writes(*kind).filter(|it| selection.selects(it.object(), past.server.registry()));
            selected.any(|it| harmed.contains(&subject_of(it.object())))
        };
        violation.is_due_to(|it| harmed.contains(it)) || violation.wanted.as_ref().is_some_and(was_wanted)
    })
}

impl Occurrence {
    fn new(race: &'static Race, mut entries: Vec<EntryId>, subjects: Vec<Subject>) -> Occurrence {
        entries.sort();
        entries.dedup();
        Occurrence { race, entries, subjects }
    }

    /// Whether its harm outlasts the next rest. A surplus pod is deleted by then, but what a Job has run stays run.
    pub(crate) fn is_lasting(&self) -> bool {
        self.race.breaks.is_none_or(|(invariant, _)| invariant != "no-surplus-pods")
            || self.subjects.iter().any(|(kind, _)| *kind == Kind::JOB)
    }
}

impl<'a> Case<'a> {
    /// The write that broke the invariant, and the entry at which its reconcile began.
    fn culprit(&self) -> Option<(Written<'a>, &'a Entry)> {
        let culprit = Written::of(self.past.trace.get(self.violation.culprit?)?)?;
        Some((culprit, self.past.reconcile_of(culprit.entry)?))
    }

    fn subject(&self, kind: Kind) -> Option<&'a Subject> {
        self.violation.subjects.iter().find(|(its, _)| *its == kind)
    }
}
