//! Recognising what Kubernetes itself does wrong. Each has a scenario that shows it with every guard on.

mod causes;
mod record;

use self::record::Record;
use crate::invariants::Violation;
use crate::scenario::{EXPECT, Played};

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
        is_shown: causes::pod_went_unseen,
    },
    Known {
        scenario: "scenarios/upstream/statefulset-waits-for-collected-claim.yaml",
        cause: "the set waited for the claim of an earlier pod to be collected, and nothing wakes it when that is done",
        invariant: "converged",
        is_shown: causes::claim_was_collected,
    },
    Known {
        scenario: "scenarios/upstream/claim-held-by-an-unseen-pod.yaml",
        cause: "a live list showed a pod that came and went within a gap in the watch, so no event says that it has gone",
        invariant: "unused-claims-go",
        is_shown: causes::user_of_claim_went_unseen,
    },
    Known {
        scenario: "scenarios/faults/lost-reply.yaml",
        cause: "a create whose reply was lost counts as failed, and is made again",
        invariant: "no-surplus-pods",
        is_shown: causes::reply_was_lost,
    },
    Known {
        scenario: "scenarios/upstream/paused-leader-overlaps-successor.yaml",
        cause: "nothing fences off a leader that was paused, so it works beside its successor",
        invariant: "no-surplus-pods",
        is_shown: causes::two_managers_took_turns,
    },
    Known {
        scenario: "scenarios/upstream/controller-restarts-on-a-stale-list.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "no-surplus-pods",
        is_shown: causes::first_list_was_stale,
    },
    Known {
        scenario: "scenarios/upstream/reflector-initial-list-stale.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "one-node-per-pod",
        is_shown: causes::first_list_was_stale,
    },
    Known {
        scenario: "scenarios/upstream/replicaset-act-on-expired-expectations.yaml",
        cause: "expectations expire after five minutes, even if the cache is still behind",
        invariant: "no-surplus-pods",
        is_shown: causes::expectation_expired,
    },
    Known {
        scenario: "scenarios/upstream/gc-orphan-before-graph-catches-up.yaml",
        cause: "the garbage collector orphans only the dependents that its caches show",
        invariant: "orphans-survive",
        is_shown: causes::dependent_was_unseen,
    },
    Known {
        scenario: "scenarios/upstream/statefulset-claim-owner-set-late.yaml",
        cause: "a claim is created with no owner, and gets one only from a later sync",
        invariant: "claims-follow-policy",
        is_shown: causes::claim_never_had_an_owner,
    },
    Known {
        scenario: "scenarios/upstream/statefulset-forgets-current-revision.yaml",
        cause: "a sync whose caches lack the current revision takes the newest for it",
        invariant: "partition-holds",
        is_shown: causes::revision_was_unseen,
    },
    Known {
        scenario: "scenarios/upstream/job-overshoots-on-stale-status.yaml",
        cause: "a Job whose own status is not in the cache yet forgets the pods that it has counted, and runs more",
        invariant: "expect",
        is_shown: causes::job_overshot,
    },
    Known {
        scenario: "scenarios/upstream/quota-recount-from-stale-cache.yaml",
        cause: "a count from a cache that is behind overwrites what admission has charged to the quota",
        invariant: "within-quota",
        is_shown: causes::count_missed_a_create,
    },
];

pub(crate) fn recognise(played: &Played) -> Option<&'static Known> {
    let explaining = |violation: &Violation| {
        let record = Record { world: &played.cluster.world(), violation };
        KNOWN.iter().find(|known| violation.invariant == known.invariant && (known.is_shown)(&record))
    };
    let violation = played.violation.as_ref()?;
    // An `expect` may come upon a symptom before the built-in invariant that knows it has been checked.
    let at_rest = || played.cluster.check_at_rest().err().filter(|_| violation.invariant == EXPECT);
    explaining(violation).or_else(|| explaining(&*at_rest()?))
}

impl PartialEq for Known {
    fn eq(&self, other: &Known) -> bool {
        self.scenario == other.scenario
    }
}
