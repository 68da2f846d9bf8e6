//! Recognising what Kubernetes itself does wrong. Each has a scenario that shows it with every guard on.

mod causes;
mod evidence;

use self::evidence::Evidence;
use crate::driver::Run;
use crate::invariants::{EXPECT, Violation};

/// A race of Kubernetes' own.
pub(crate) struct Race {
    pub(crate) scenario: &'static str,
    pub(crate) cause: &'static str,
    invariant: &'static str,
    /// Looks for the cause in the trace of a run, as the symptom alone may have others.
    is_shown: fn(&Evidence) -> bool,
}

const RACES: &[Race] = &[
    Race {
        scenario: "scenarios/upstream/expectation-lost-in-a-gap.yaml",
        cause: "a pod came and went within a gap in the watch, so its owner expects it until the next resync, in 12 to 24 hours",
        invariant: "converged",
        is_shown: causes::pod_went_unseen,
    },
    Race {
        scenario: "scenarios/upstream/statefulset-waits-for-collected-claim.yaml",
        cause: "the set waited for the claim of an earlier pod to be collected, and nothing wakes it when that is done",
        invariant: "converged",
        is_shown: causes::claim_was_collected,
    },
    Race {
        scenario: "scenarios/upstream/claim-held-by-an-unseen-pod.yaml",
        cause: "a live list showed a pod that came and went within a gap in the watch, so no event says that it has gone",
        invariant: "unused-claims-go",
        is_shown: causes::user_of_claim_went_unseen,
    },
    Race {
        scenario: "scenarios/faults/lost-reply.yaml",
        cause: "a create whose reply was lost counts as failed, and is made again",
        invariant: "no-surplus-pods",
        is_shown: causes::reply_was_lost,
    },
    Race {
        scenario: "scenarios/upstream/paused-leader-overlaps-successor.yaml",
        cause: "nothing fences off a leader that was paused, so it works beside its successor",
        invariant: "no-surplus-pods",
        is_shown: causes::two_managers_took_turns,
    },
    Race {
        scenario: "scenarios/upstream/controller-restarts-on-a-stale-list.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "no-surplus-pods",
        is_shown: causes::first_list_was_stale,
    },
    Race {
        scenario: "scenarios/upstream/reflector-initial-list-stale.yaml",
        cause: "the first list of a process accepts data of any age",
        invariant: "one-node-per-pod",
        is_shown: causes::first_list_was_stale,
    },
    Race {
        scenario: "scenarios/upstream/replicaset-act-on-expired-expectations.yaml",
        cause: "expectations expire after five minutes, even if the cache is still behind",
        invariant: "no-surplus-pods",
        is_shown: causes::expectation_expired,
    },
    Race {
        scenario: "scenarios/upstream/gc-orphan-before-graph-catches-up.yaml",
        cause: "the garbage collector orphans only the dependents that its caches show",
        invariant: "orphans-survive",
        is_shown: causes::dependent_was_unseen,
    },
    Race {
        scenario: "scenarios/upstream/statefulset-claim-owner-set-late.yaml",
        cause: "a claim is created with no owner, and gets one only from a later sync",
        invariant: "claims-follow-policy",
        is_shown: causes::claim_never_had_an_owner,
    },
    Race {
        scenario: "scenarios/upstream/statefulset-forgets-current-revision.yaml",
        cause: "a sync whose caches lack the current revision takes the newest for it",
        invariant: "partition-holds",
        is_shown: causes::revision_was_unseen,
    },
    Race {
        scenario: "scenarios/upstream/job-overshoots-on-stale-status.yaml",
        cause: "a Job whose own status is not in the cache yet forgets the pods that it has counted, and runs more",
        invariant: "expect",
        is_shown: causes::job_overshot,
    },
    Race {
        scenario: "scenarios/upstream/quota-recount-from-stale-cache.yaml",
        cause: "a count from a cache that is behind overwrites what admission has charged to the quota",
        invariant: "within-quota",
        is_shown: causes::count_missed_a_create,
    },
];

pub(crate) fn recognise(run: &Run) -> Option<&'static Race> {
    let explaining = |violation: &Violation| {
        let world = run.cluster().world();
        let evidence = Evidence { trace: world.trace(), server: world.server(), violation };
        RACES.iter().find(|race| violation.invariant == race.invariant && (race.is_shown)(&evidence))
    };
    let violation = run.violation.as_ref()?;
    // An `expect` may come upon a symptom before the built-in invariant that knows it has been checked.
    let at_rest = || run.cluster().check_at_rest().err().filter(|_| violation.invariant == EXPECT);
    explaining(violation).or_else(|| explaining(&*at_rest()?))
}

impl PartialEq for Race {
    fn eq(&self, other: &Race) -> bool {
        self.scenario == other.scenario
    }
}
