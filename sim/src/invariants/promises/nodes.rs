//! What is promised of nodes: their taints, when they count as lost, and what becomes of their pods.

use std::net::Ipv4Addr;
use std::sync::Arc;

use towtank_apiserver::api::{Node, Pod, condition};
use towtank_apiserver::{Json, Key, Kind, Object, Str, Time};
use towtank_controllers::named::{NODE_IPAM, NODE_LIFECYCLE, NODE_TTL, POD_COLLECTOR, TAINT_EVICTION};

use super::act::Act;
use super::act::Sort::{Delete, Status, Update};
use super::kubelets::is_edited;
use super::placement::tolerates;
use super::pods::{holds, is_finished, is_ready, node_of};
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;

/// For how many seconds a kubelet may be silent.
const GRACE_PERIOD: i64 = 50;
/// After `node.kubernetes.io/`, each taint with the status of the condition that calls for it.
const BY_CONDITION: [(&str, &str, &str); 6] = [
    ("not-ready", "Ready", "False"),
    ("unreachable", "Ready", "Unknown"),
    ("memory-pressure", "MemoryPressure", "True"),
    ("disk-pressure", "DiskPressure", "True"),
    ("pid-pressure", "PIDPressure", "True"),
    ("network-unavailable", "NetworkUnavailable", "True"),
];

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "node-taints",
        description: "A node is tainted for just its conditions and its cordon, and a zone is emptied no faster than is safe.",
        rules: &[
            on(NODE_LIFECYCLE, Update, Kind::NODE, is_retainted),
            on(NODE_LIFECYCLE, Update, Kind::NODE, is_emptied_in_turn),
            at_rest(NODE_LIFECYCLE, Kind::NODE, has_its_taints),
        ],
    },
    Promise {
        name: "node-grace-period",
        description: "A node, and with it its pods, counts as unready only once its kubelet has been silent for 50 s.",
        rules: &[on(NODE_LIFECYCLE, Status, Kind::NODE, was_silent), on(NODE_LIFECYCLE, Status, Kind::POD, was_silent)],
    },
    Promise {
        name: "node-setup",
        description: "A node gets a pod CIDR from the pod network, and is told how long to cache objects.",
        rules: &[on(NODE_IPAM, Update, Kind::NODE, is_in_pod_network), at_rest(NODE_TTL, Kind::NODE, has_ttl)],
    },
    Promise {
        name: "taint-eviction",
        description: "A pod is deleted for a `NoExecute` taint once it tolerates that no longer, and not before.",
        rules: &[on(TAINT_EVICTION, Delete, Kind::POD, has_run_out), at_rest(TAINT_EVICTION, Kind::POD, may_stay)],
    },
    Promise {
        name: "pod-collection",
        description: "The pods that no kubelet will end are failed and removed, and no others.",
        rules: &[
            on(POD_COLLECTOR, Status, Kind::POD, was_abandoned),
            on(POD_COLLECTOR, Delete, Kind::POD, was_abandoned),
            at_rest(POD_COLLECTOR, Kind::POD, is_not_abandoned).even_if_deleted(),
        ],
    },
];

fn taints(node: &Object) -> &[Json] {
    node.body["spec"]["taints"].items()
}

fn taint<'a>(node: &'a Object, name: &str, effect: &str) -> Option<&'a Json> {
    let is_it = |taint: &&Json| taint["key"].str().strip_prefix("node.kubernetes.io/") == Some(name);
    taints(node).iter().filter(is_it).find(|taint| taint["effect"].str() == effect)
}

fn reports<'a>(node: &'a Object, kind: &str) -> &'a str {
    condition(&node.body["status"], kind).map_or("", |it| it.status())
}

/// The taint by which an unready node evicts its pods.
fn eviction(node: &Object) -> Option<&Json> {
    taint(node, "not-ready", "NoExecute").or(taint(node, "unreachable", "NoExecute"))
}

fn has_its_taints(_: &View, node: &Arc<Object>) -> Kept {
    for (name, kind, status) in BY_CONDITION {
        let is_due = reports(node, kind) == status;
        same(format_args!("whether it has the taint {name}"), taint(node, name, "NoSchedule").is_some(), is_due)?;
        require!(kind != "Ready" || is_due || taint(node, name, "NoExecute").is_none(), "it evicts, and is not {name}");
    }
    let is_cordoned = node.body["spec"]["unschedulable"].is_true();
    same("whether it has the taint of a cordon", taint(node, "unschedulable", "NoSchedule").is_some(), is_cordoned)
}

fn is_retainted(act: &Act) -> Kept {
    let is_foreign = |taint: &&Json| !taint["key"].str().starts_with("node.kubernetes.io/");
    let [before, after] = [act.before, act.after].map(|node| taints(node).iter().filter(is_foreign));
    require!(before.eq(after), "the taints of others have changed");
    has_its_taints(act, act.after)
}

fn is_emptied_in_turn(act: &Act) -> Kept {
    let node = act.after;
    let mut nodes: Vec<Node> = act.all();
    nodes.retain(|it| !it.labels.contains_key("node.kubernetes.io/exclude-disruption"));
    let is_up = |node: &&Node| reports(node, "Ready") == "True";
    let is_all_down = !nodes.is_empty() && !nodes.iter().any(|it| is_up(&it));
    let is_unready = matches!(reports(node, "Ready"), "False" | "Unknown");
    if eviction(act.before).is_some() {
        require!(
            eviction(node).is_some() || !is_unready || is_all_down,
            "it is still unready, and should go on evicting"
        );
        return Ok(());
    }
    given!(eviction(node));
    require!(!is_all_down, "every node is down, so the fault is likely not theirs");
    let zone =
        |node: &Object| ["region", "zone"].map(|it| node.labels.get(&format!("topology.kubernetes.io/{it}")).cloned());
    nodes.retain(|other| zone(other) == zone(node));
    let down = nodes.len() - nodes.iter().filter(is_up).count();
    let is_in_doubt = down < nodes.len() && down > 2 && down * 100 >= nodes.len() * 55;
    require!(!is_in_doubt || nodes.len() > 50, "most of its small zone is down, so none is emptied");
    // When it tainted the last is kept in memory.
    let is_recent = |(other, at): &&(Str, Time)| {
        *at > act.deed.up_since
            && act.at < at.plus_seconds(9)
            && *other != node.key.name
            && nodes.iter().any(|it| it.key.name == *other)
    };
    let last =
        act.circumstances.emptied.iter().rev().take(100).find(is_recent).filter(|_| !act.circumstances.had_amnesia);
    require!(last.is_none(), "{} of the same zone was tainted less than 10 s ago", given!(last).0);
    Ok(())
}

fn was_silent(act: &Act) -> Kept {
    let node = &act.key.name;
    let since = act.circumstances.first_silent(node);
    require!(
        since.is_some_and(|since| since.plus_seconds(GRACE_PERIOD) <= act.at),
        "{node} has not been silent for so long"
    );
    if act.after.kind == Kind::POD {
        require!(
            node_of(act.after) == *node && !is_ready(act.after),
            "only the pods of {node} are to be marked unready"
        );
        return Ok(());
    }
    same("Ready", reports(act.after, "Ready"), "Unknown")
}

fn is_in_pod_network(act: &Act) -> Kept {
    let spec = &act.after.body["spec"];
    let network = act.cluster.pod_network.unwrap_or_default().to_string();
    let bits = |text: &str| {
        let (address, length) = text.split_once('/')?;
        Some((address.parse::<Ipv4Addr>().ok()?.to_bits(), length.parse::<u32>().ok()?))
    };
    let ((own, length), (whole, prefix)) = given!(bits(spec["podCIDR"].str()).zip(bits(&network)));
    require!(length == 24 && (own ^ whole).leading_zeros() >= prefix, "its pod CIDR is no /24 of {network}");
    Ok(())
}

fn has_ttl(view: &View, node: &Arc<Object>) -> Kept {
    let ttl = node.annotations.get_str("node.alpha.kubernetes.io/ttl");
    require!(ttl.is_some(), "it is not told how long to cache objects");
    let is_small = view.cluster.kubelet_count() < 50 && view.server.peek_all(Kind::NODE, "").nth(50).is_none();
    if is_small { same("its time to cache", given!(ttl), "0") } else { Ok(()) }
}

/// For how many seconds the pod bears its node's `NoExecute` taints, unless that is for ever.
fn patience(view: &View, pod: &Object) -> Option<i64> {
    let node = view.get_any(Kind::NODE, &Key::cluster(node_of(pod)))?;
    let tolerations = pod.body["spec"]["tolerations"].items();
    let evicting = taints(node).iter().filter(|taint| taint["effect"].str() == "NoExecute");
    let seconds = |taint| {
        tolerations.iter().find(|it| tolerates(it, taint)).map_or(Some(0), |it| it["tolerationSeconds"].as_int())
    };
    evicting.filter_map(seconds).min()
}

fn has_run_out(act: &Act) -> Kept {
    let pod: &Pod = given!(act.seen());
    let seconds = patience(act, pod);
    require!(seconds.is_some(), "it tolerates every taint of its node");
    let since = act.circumstances.first_tainted.get(node_of(pod)).copied().max(pod.creation_timestamp);
    // The time is set as the taint comes, and later changes to the pod's tolerations do not move it.
    let (since, seconds) = given!(since.zip(seconds).filter(|_| !is_edited(pod)));
    require!(since.plus_seconds(seconds) <= act.at, "it tolerates the taint for {seconds} s");
    require!(holds(act.before, "DisruptionTarget") || act.before.is_deleting(), "it was not told that it is disrupted");
    Ok(())
}

fn may_stay(view: &View, pod: &Arc<Object>) -> Kept {
    given!((!view.circumstances.first_tainted.is_empty()).then_some(()));
    given!((!is_edited(pod)).then_some(()));
    // `settle` waits for a toleration of up to two minutes to run out.
    require!(patience(view, pod).is_none_or(|seconds| seconds > 120), "it no longer tolerates a taint of its node");
    Ok(())
}

fn is_abandoned(view: &View, pod: &Object) -> bool {
    match node_of(pod) {
        "" => pod.is_deleting(),
        name => view.get_any(Kind::NODE, &Key::cluster(name)).is_none_or(|node| {
            let is_out_of_service =
                taints(node).iter().any(|it| it["key"].str() == "node.kubernetes.io/out-of-service");
            pod.is_deleting() && is_out_of_service && reports(node, "Ready") != "True"
        }),
    }
}

fn was_abandoned(act: &Act) -> Kept {
    // With no key, it is trimming the thousands of finished pods.
    let pod: &Pod = given!(act.seen().filter(|_| !act.key.name.is_empty()));
    require!(is_abandoned(act, pod), "its kubelet is still there to end it");
    let node = Key::cluster(node_of(pod));
    let is_only_unseen = !node.name.is_empty()
        && act.get::<Node>(&node).is_none()
        && act.lately(Kind::NODE, &node).iter().all(Option::is_some);
    require!(!is_only_unseen, "its node exists");
    require!(is_finished(act.after), "it was not marked as failed");
    Ok(())
}

fn is_not_abandoned(view: &View, pod: &Arc<Object>) -> Kept {
    let is_ended = is_finished(pod) && pod.deletion_grace_period_seconds == Some(0);
    // A node that comes and goes within a gap in the watch leaves no trace.
    require!(is_ended || !is_abandoned(view, pod) || view.circumstances.had_gap, "no kubelet will end it");
    Ok(())
}
