//! What a ReplicaSet promises. A ReplicationController has the same fields.

use std::cmp::Reverse;
use std::sync::Arc;

use towtank_apiserver::api::{Pod, ReplicaSet, condition};
use towtank_apiserver::{Json, Kind, Object, Table, Time, Verb};
use towtank_controllers::named::{REPLICA_SET, REPLICATION_CONTROLLER};

use super::act::Act;
use super::act::Sort::{Delete, Status};
use super::dependents::members;
use super::pods::{is_active, is_available, is_ready, node_of, progress, ready_since, restarts};
use super::rule::{Kept, Promise, at_rest, count, counts, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "replicaset-scale-down",
        description: "A ReplicaSet deletes only its surplus: the unready first, then the cheap, the crowded and the young.",
        rules: &[
            on(REPLICA_SET, Delete, Kind::POD, is_surplus),
            on(REPLICATION_CONTROLLER, Delete, Kind::POD, is_surplus),
        ],
    },
    Promise {
        name: "replicaset-status",
        description: "A ReplicaSet's status counts its active pods, and says whether it has failed to create or delete one.",
        rules: &[
            on(REPLICA_SET, Status, Kind::REPLICA_SET, reports_what_it_saw),
            on(REPLICA_SET, Status, Kind::REPLICA_SET, reports_failure),
            on(REPLICATION_CONTROLLER, Status, Kind::REPLICATION_CONTROLLER, reports_what_it_saw),
            on(REPLICATION_CONTROLLER, Status, Kind::REPLICATION_CONTROLLER, reports_failure),
            at_rest(REPLICA_SET, Kind::REPLICA_SET, reports_what_is).looking_ahead(),
            at_rest(REPLICATION_CONTROLLER, Kind::REPLICATION_CONTROLLER, reports_what_is).looking_ahead(),
        ],
    },
];

fn is_surplus(act: &Act) -> Kept {
    let set = given!(act.deed.owner);
    let pods: Vec<Pod> = given!(members(act, set));
    let wanted = set.body["spec"]["replicas"].int();
    let surplus = pods.len() as i64 - wanted;
    let deleted = act.earlier_writes(Verb::Delete, Kind::POD).len() as i64;
    require!(!set.is_deleting(), "{set} is being deleted");
    require!(deleted < surplus, "{set} asks for {wanted} pods, and had only {} left", pods.len() as i64 - deleted);
    let victim = pods.iter().find(|pod| pod.key == act.after.key);
    require!(victim.is_some(), "it was no active pod of {set}");
    let neighbours = related_pods(act, set);
    given!(act.meter.allows(pods.len() * neighbours.len() / 8).then_some(()));
    let mut crowding = Table::<&str, usize>::default();
    neighbours.iter().for_each(|pod| *crowding.entry(node_of(pod)).or_default() += 1);
    let rank = |pod: &Pod| rank(pod, crowding.get(node_of(pod)).copied().unwrap_or(0), act.now);
    let own = victim.map(rank);
    let mut better = pods.iter().filter(|pod| Some(rank(pod)) < own);
    let spared = better.nth(surplus as usize - 1);
    require!(spared.is_none(), "{surplus} others should go before it, such as {}", &**given!(spared));
    Ok(())
}

/// The active pods of all the sets that have the same controller.
fn related_pods(view: &View, set: &Object) -> Vec<Pod> {
    let Some(owner) = set.controller() else { return Vec::new() };
    let is_sibling = |it: &Object| it.controller().is_some_and(|its| its.uid == owner.uid);
    let sets = view.select_any(set.kind, &set.key.namespace, is_sibling);
    sets.iter().flat_map(|set| view.controlled_by::<Pod>(set)).filter(|pod| is_active(pod)).collect()
}

/// The lowest goes first. `neighbours` is how many related pods its node has. Ages count on a logarithmic scale.
fn rank(pod: &Pod, neighbours: usize, now: Time) -> impl Ord + use<> {
    let cost = pod.annotations.get_str("controller.kubernetes.io/pod-deletion-cost");
    let age = |since: Option<Time>| (now - since?).as_nanos().checked_ilog2();
    (
        progress(pod),
        cost.and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0),
        Reverse(neighbours),
        age(ready_since(pod)),
        Reverse(restarts(pod).max().unwrap_or(0)),
        age(pod.creation_timestamp),
    )
}

fn reports_what_it_saw(act: &Act) -> Kept {
    is_true_of(act, given!(act.deed.owner), &act.after.body["status"])
}

fn reports_what_is(view: &View, set: &Arc<Object>) -> Kept {
    is_true_of(view, set, &set.body["status"])
}

fn is_true_of(view: &View, set: &Arc<Object>, status: &Json) -> Kept {
    let pods: Vec<Pod> = given!(members(view, set));
    let set = ReplicaSet::from(set.clone());
    let labels = set.spec().template().labels();
    let ready = count(&pods, |pod| is_ready(pod));
    let waits = set.spec().min_ready_seconds() != 0;
    counts(
        status,
        &[
            ("observedGeneration", set.generation),
            ("replicas", pods.len() as i64),
            ("fullyLabeledReplicas", count(&pods, |pod| pod.labels.contains_all(labels))),
            ("readyReplicas", ready),
            ("availableReplicas", if waits { count(&pods, |pod| is_available(pod, &set, view.now)) } else { ready }),
        ],
    )
}

fn reports_failure(act: &Act) -> Kept {
    let set = given!(act.deed.owner);
    let failures = act.failures();
    // A pod that is gone need not be deleted.
    let failed = failures.iter().find(|(request, code)| match request.request_type.verb {
        Verb::Create => true,
        Verb::Delete => *code != 404,
        _ => false,
    });
    let reported = condition(&act.after.body["status"], "ReplicaFailure");
    let Some((request, code)) = failed else {
        require!(reported.is_none(), "it has the condition ReplicaFailure, and nothing has failed");
        return Ok(());
    };
    // Nothing needs to be created in a namespace that is being deleted.
    let namespace = act.server.peek_cluster(Kind::NAMESPACE, &set.key.namespace);
    given!(namespace.filter(|it| !it.is_deleting()));
    require!(reported.is_some(), "it lacks the condition ReplicaFailure, although a request failed with {code}");
    let reported = given!(reported.filter(|_| condition(&set.body["status"], "ReplicaFailure").is_none()));
    let reason = if request.request_type.verb == Verb::Create { "FailedCreate" } else { "FailedDelete" };
    same("the reason of ReplicaFailure", reported.reason(), reason)
}
