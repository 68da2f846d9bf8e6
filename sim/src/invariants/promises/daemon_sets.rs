//! What a DaemonSet promises: which nodes have a pod, how an update goes, and its status.

use std::sync::Arc;

use towtank_apiserver::api::{ControllerRevision, DaemonSet, Node, Pod, REVISION_HASH};
use towtank_apiserver::{Json, Kind, Object, Str, Table, Time, Verb, json};
use towtank_controllers::named::DAEMON_SET;

use super::act::Act;
use super::act::Sort::{Create, Delete, Status};
use super::dependents::members;
use super::placement::{is_repelled, selects};
use super::pods::{is_active, is_available, is_finished, is_ready, node_of};
use super::revisions::{label_for, newest_for};
use super::rule::{Kept, Promise, at_rest, count, counts, on, same, share};
use super::view::View;

/// The taints that every daemon pod tolerates, after `node.kubernetes.io/`.
const TOLERATED: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "daemonset-rollout",
        description: "A daemon pod comes only to a node that needs it, and goes only as the update strategy allows.",
        rules: &[
            on(DAEMON_SET, Create, Kind::POD, is_needed),
            on(DAEMON_SET, Delete, Kind::POD, may_go),
            at_rest(DAEMON_SET, Kind::DAEMON_SET, has_gone_as_far_as_it_may),
        ],
    },
    Promise {
        name: "daemonset-status",
        description: "A DaemonSet's status counts the nodes that should have a pod, and what their pods are like.",
        rules: &[
            on(DAEMON_SET, Status, Kind::DAEMON_SET, reports_what_it_saw),
            at_rest(DAEMON_SET, Kind::DAEMON_SET, reports_what_is).looking_ahead(),
        ],
    },
];

/// A set with its pods, node by node.
struct Fleet {
    set: DaemonSet,
    posts: Table<Str, Post>,
    /// The hash of its template, if a revision tells it.
    hash: Option<Str>,
    now: Time,
}

struct Post {
    /// Whether the node should get a pod, and whether it may keep one that it has.
    is_wanted: bool,
    may_keep: bool,
    /// The one that has the best right to stay comes first.
    pods: Vec<Pod>,
}

fn own_tolerations(template: &Json) -> Vec<Json> {
    let network = template["spec"]["hostNetwork"].is_true().then_some(("network-unavailable", "NoSchedule"));
    let toleration =
        |(name, effect)| json! { "effect": effect, "key": format!("node.kubernetes.io/{name}"), "operator": "Exists" };
    TOLERATED.into_iter().chain(network).map(toleration).collect()
}

/// The node that a daemon pod is bound to, or tied to by its affinity.
fn destination(pod: &Object) -> &str {
    let required = &pod.body["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    match (node_of(pod), required["nodeSelectorTerms"].items()) {
        ("", [term]) => {
            term["matchFields"].items().first().and_then(|it| it["values"].items().first()).map_or("", Json::str)
        }
        (node, _) => node,
    }
}

impl Fleet {
    fn of(view: &View, set: &Arc<Object>, own_revisions: Vec<ControllerRevision>) -> Option<Fleet> {
        let template = &set.body["spec"]["template"];
        let spec = &template["spec"];
        let tolerations = [spec["tolerations"].items(), &own_tolerations(template)].concat();
        let post = |node: Node| {
            let is_named = ["", &node.key.name].contains(&spec["nodeName"].str());
            let may_keep = is_named && selects(spec, &node) && !is_repelled(&tolerations, &node, "NoExecute");
            let is_wanted = may_keep && !is_repelled(&tolerations, &node, "NoSchedule");
            (node.key.name.clone(), Post { is_wanted, may_keep, pods: Vec::new() })
        };
        let mut posts: Table<_, _> = view.all().into_iter().map(post).collect();
        let mut pods: Vec<Pod> = members(view, set)?;
        pods.retain(|pod| !(pod.is_deleting() && is_finished(pod)));
        pods.sort_by_key(|pod| (node_of(pod).is_empty(), pod.creation_timestamp, pod.key.clone()));
        for pod in pods {
            posts.get_mut(destination(&pod)).into_iter().for_each(|post| post.pods.push(pod.clone()));
        }
        let history = [members(view, set)?, own_revisions].concat();
        let current = newest_for(&history, set);
        Some(Fleet { set: set.clone().into(), posts, hash: current.map(|it| label_for(it, set).into()), now: view.now })
    }

    fn of_act(act: &Act) -> Option<Fleet> {
        Fleet::of(act, act.deed.owner?, act.with_own_writes(Vec::new()))
    }

    fn is_updated(&self, pod: &Object) -> bool {
        let generation = self.set.annotations.get("deprecated.daemonset.template.generation");
        pod.labels.get_str(REVISION_HASH) == self.hash.as_deref()
            || generation.is_some() && pod.labels.get("pod-template-generation") == generation
    }

    fn is_available(&self, pod: &Object) -> bool {
        is_available(pod, &self.set, self.now)
    }

    fn wanted(&self) -> Vec<&Post> {
        self.posts.values().filter(|post| post.is_wanted).collect()
    }

    fn limit(&self, field: &str) -> i64 {
        let [_, limit] =
            share(&self.set.spec().0["updateStrategy"]["rollingUpdate"][field], self.wanted().len().max(1) as i64);
        limit
    }

    fn is_rolling(&self) -> bool {
        self.set.spec().update_strategy() == "RollingUpdate"
    }

    fn surges(&self) -> bool {
        self.is_rolling() && self.limit("maxSurge") > 0
    }

    fn has_available(&self, node: &str) -> bool {
        self.posts.get(node).is_some_and(|post| post.live().iter().any(|pod| self.is_available(pod)))
    }
}

impl Post {
    fn live(&self) -> Vec<&Pod> {
        self.pods.iter().filter(|pod| !pod.is_deleting()).collect()
    }
}

fn is_needed(act: &Act) -> Kept {
    let fleet = given!(Fleet::of_act(act).filter(|fleet| fleet.hash.is_some()));
    let pod = act.after;
    let node = destination(pod);
    let post = fleet.posts.get(node).filter(|post| post.is_wanted);
    require!(post.is_some(), "{} is not meant for the node {node:?}", &*fleet.set);
    require!(pod.labels.get_str(REVISION_HASH) == fleet.hash.as_deref(), "its label does not name the newest revision");
    let tolerations = pod.body["spec"]["tolerations"].items();
    let lacking = own_tolerations(fleet.set.spec().template().0).into_iter().find(|it| !tolerations.contains(it));
    require!(lacking.is_none(), "it lacks the toleration {}", given!(lacking));
    let pods = &given!(post).pods;
    if !fleet.surges() {
        require!(pods.is_empty(), "{node} still has {}", &*pods[0]);
        return Ok(());
    }
    let running: Vec<_> = pods.iter().filter(|pod| is_active(pod)).collect();
    let [old, rest @ ..] = &running[..] else { return Ok(()) };
    require!(rest.is_empty() && !fleet.is_updated(old), "{node} has its new pod already");
    // To start beside a pod that is not available uses up no surge.
    let earlier = act.earlier_writes(Verb::Create, Kind::POD);
    let surging = count(&Vec::from_iter(fleet.posts.values()), |post| post.live().len() > 1)
        + count(&earlier, |pod| fleet.has_available(destination(pod)));
    let limit = fleet.limit("maxSurge");
    require!(
        !fleet.is_available(old) || surging < limit,
        "{surging} nodes have two pods, and `maxSurge` allows {limit}"
    );
    Ok(())
}

fn may_go(act: &Act) -> Kept {
    let fleet = given!(Fleet::of_act(act).filter(|fleet| fleet.hash.is_some()));
    let pod: &Pod = given!(act.seen());
    let is_stranded = !node_of(pod).is_empty() && !fleet.posts.contains_key(node_of(pod));
    require!(!is_stranded, "its node is gone, so it is the pod garbage collector's to end");
    let post = given!(fleet.posts.get(destination(pod)).filter(|post| post.may_keep && !is_finished(pod)));
    let running: Vec<_> = post.pods.iter().filter(|pod| is_active(pod)).collect();
    let is_updated = fleet.is_updated(pod);
    let mut rivals = running.iter().filter(|other| !fleet.surges() || fleet.is_updated(other) == is_updated);
    if rivals.next().is_some_and(|first| first.key != pod.key) {
        return Ok(());
    }
    require!(!is_updated, "it is up to date, and its node needs it");
    require!(fleet.is_rolling(), "under OnDelete no pod is replaced");
    if fleet.surges() {
        let successor = running.iter().find(|other| fleet.is_updated(other));
        let is_replaced = successor.is_some_and(|new| fleet.is_available(new) || !is_ready(pod));
        require!(is_replaced || !post.is_wanted, "its successor is not available yet");
        return Ok(());
    }
    let earlier = act.earlier_writes(Verb::Delete, Kind::POD);
    let without = fleet.posts.iter().filter(|(node, post)| post.is_wanted && !fleet.has_available(node)).count() as i64
        + count(&earlier, |pod| fleet.has_available(destination(pod)));
    let limit = fleet.limit("maxUnavailable").max(1);
    require!(
        !fleet.is_available(pod) || without < limit,
        "{without} nodes lack a pod, and `maxUnavailable` allows {limit}"
    );
    Ok(())
}

fn has_gone_as_far_as_it_may(view: &View, set: &Arc<Object>) -> Kept {
    let fleet = given!(Fleet::of(view, set, Vec::new()).filter(|it| it.hash.is_some() && !view.circumstances.had_gap));
    // A pod that has failed is replaced after a back-off of up to a quarter of an hour.
    given!(fleet.posts.values().flat_map(|post| &post.pods).all(|pod| is_active(pod)).then_some(()));
    for (node, post) in &fleet.posts {
        require!(!post.is_wanted || !post.pods.is_empty(), "{node} has no pod");
        require!(post.may_keep || post.pods.is_empty(), "{node} must not keep its pod");
    }
    given!((fleet.is_rolling() && fleet.posts.values().all(|it| it.is_wanted || it.pods.is_empty())).then_some(()));
    let wanted = fleet.wanted();
    let is_unreached = |post: &&&Post| post.pods.iter().all(|pod| !fleet.is_updated(pod));
    let broken = wanted.iter().filter(is_unreached).flat_map(|post| &post.pods).find(|pod| !fleet.is_available(pod));
    require!(broken.is_none(), "{} is old and not available, and could be replaced for free", &**given!(broken));
    given!(wanted.iter().find(is_unreached));
    let (busy, limit) = match fleet.surges() {
        true => (count(&wanted, |post| post.pods.len() > 1), fleet.limit("maxSurge")),
        false => (count(&wanted, |post| !fleet.is_available(&post.pods[0])), fleet.limit("maxUnavailable").max(1)),
    };
    require!(busy >= limit, "its update is under way on {busy} nodes, and could be on {limit}");
    Ok(())
}

fn reports_what_it_saw(act: &Act) -> Kept {
    let fleet = given!(Fleet::of_act(act));
    let status = &act.after.body["status"];
    let has_collided = act.failures().iter().any(|(request, _)| request.request_type.kind == Kind::CONTROLLER_REVISION);
    if !has_collided {
        same("collisionCount", &status["collisionCount"], &fleet.set.status().0["collisionCount"])?;
    }
    counts(status, &counts_of_nodes(&fleet))?;
    counts_pods(&fleet, status)
}

fn reports_what_is(view: &View, set: &Arc<Object>) -> Kept {
    let fleet = given!(Fleet::of(view, set, Vec::new()));
    let status = &set.body["status"];
    // A taint that leaves every pod where it is wakes no set, so its numbers of nodes may be out of date.
    given!(counts(status, &counts_of_nodes(&fleet)).ok());
    let may_expect = view.circumstances.had_gap;
    require!(may_expect || status["observedGeneration"].int() == set.generation, "it has not seen its spec");
    counts_pods(&fleet, status)
}

fn counts_of_nodes(fleet: &Fleet) -> [(&'static str, i64); 2] {
    let misplaced = fleet.posts.values().filter(|post| !post.is_wanted && !post.pods.is_empty());
    [("desiredNumberScheduled", fleet.wanted().len() as i64), ("numberMisscheduled", misplaced.count() as i64)]
}

fn counts_pods(fleet: &Fleet, status: &Json) -> Kept {
    let wanted = fleet.wanted();
    let pods: Vec<_> = wanted.iter().filter_map(|post| post.pods.first()).collect();
    let available = count(&pods, |pod| fleet.is_available(pod));
    let updated = fleet.hash.as_ref().map(|_| ("updatedNumberScheduled", count(&pods, |pod| fleet.is_updated(pod))));
    counts(status, updated.as_slice())?;
    counts(
        status,
        &[
            ("currentNumberScheduled", pods.len() as i64),
            ("numberReady", count(&pods, |pod| is_ready(pod))),
            ("numberAvailable", available),
            ("numberUnavailable", wanted.len() as i64 - available),
        ],
    )
}
