//! What the scheduler promises: where a pod goes, when it stays pending, and whom it may preempt.

use std::rc::Rc;
use std::sync::Arc;

use towtank_apiserver::api::{Handle, Node, Pod, PodDisruptionBudget, condition};
use towtank_apiserver::{Key, Kind, Object, Verb};
use towtank_controllers::named::SCHEDULER;

use super::act::Act;
use super::act::Sort::{Bind, Delete, Status};
use super::placement::{Floor, admits, reaches, volumes_of};
use super::pods::{holds, is_finished, node_of};
use super::preferences::Merits;
use super::rule::{Broken, Kept, Promise, at_rest, on};
use super::view::View;

/// In a larger cluster only some of the nodes are scored.
const MOST_SCORED: usize = 100;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "scheduling-constraints",
        description: "A pod is bound only where its taints, affinities, ports, volumes and spread constraints allow.",
        rules: &[
            on(SCHEDULER, Bind, Kind::POD, suits_the_node),
            on(SCHEDULER, Bind, Kind::POD, has_its_volumes),
            on(SCHEDULER, Bind, Kind::POD, suits_its_neighbours),
        ],
    },
    Promise {
        name: "scheduling-preferences",
        description: "A pod is not bound to a node while another is better in one of its preferences and worse in none.",
        rules: &[on(SCHEDULER, Bind, Kind::POD, has_no_better_node)],
    },
    Promise {
        name: "pending-for-a-reason",
        description: "A pod stays without a node only if none fits it, even by preemption, and then says so.",
        rules: &[on(SCHEDULER, Status, Kind::POD, was_unschedulable), at_rest(SCHEDULER, Kind::POD, is_unschedulable)],
    },
    Promise {
        name: "preemption",
        description: "Only pods of lower priority are preempted, the least important first, and no more than make room.",
        rules: &[on(SCHEDULER, Delete, Kind::POD, must_make_way)],
    },
];

fn is_for_scheduler(pod: &Object) -> bool {
    let spec = &pod.body["spec"];
    node_of(pod).is_empty()
        && spec["schedulerName"].str() == "default-scheduler"
        && spec["schedulingGates"].items().is_empty()
}

fn priority(pod: &Pod) -> i64 {
    pod.spec().priority()
}

/// The cluster without this pod, and the other pods that wait for a node.
fn floor<'a>(view: &'a View, pod: &Pod) -> Option<(Floor<'a>, Vec<Pod>)> {
    floor_of(view, view.select("", |it| is_rival(it, pod)), view.all())
}

/// As [`floor`], with no more than it takes to tell whether the pod fits on this node.
fn floor_around<'a>(view: &'a View, node: &Node, pod: &Pod) -> Option<(Floor<'a>, Vec<Pod>)> {
    let heeds_other_nodes =
        view.history.pods.has_had_anti_affinity || !needs_only_room(pod) || pod.claims().next().is_some();
    if heeds_other_nodes {
        return floor(view, pod);
    }
    view.meter.allows(view.server.count(Kind::NODE)).then_some(())?;
    floor_of(view, view.pods_on(&node.key.name, |it| is_rival(it, pod)), vec![node.clone()])
}

fn floor_of<'a>(view: &'a View, pods: Vec<Pod>, nodes: Vec<Node>) -> Option<(Floor<'a>, Vec<Pod>)> {
    let (placed, mut waiting): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| !node_of(pod).is_empty());
    waiting.retain(|pod| is_for_scheduler(pod));
    view.meter.allows(placed.len() * view.server.count(Kind::NODE)).then_some(())?;
    let nodes = Rc::new(nodes.into_iter().map(|node| (node.key.name.clone(), node)).collect());
    Some((Floor { view, nodes, placed }, waiting))
}

fn is_rival(other: &Object, pod: &Pod) -> bool {
    other.key != pod.key && !is_finished(other)
}

/// The scheduler counts a pod as placed before its cache shows that. So all that it knew is known only if no other pod
/// was waiting, and this one's volumes were settled.
fn whole_floor<'a>(view: &'a View, pod: &Pod) -> Option<Floor<'a>> {
    let (floor, waiting) = floor(view, pod)?;
    (waiting.is_empty() && volumes_of(view, pod).is_some()).then_some(floor)
}

fn chosen_node<'a>(act: &Act<'a>) -> Option<&'a Node> {
    act.get_any(Kind::NODE, &Key::cluster(act.after.body["spec"]["nodeName"].to_str())).map(Node::of)
}

fn suits_the_node(act: &Act) -> Kept {
    let pod: &Pod = given!(act.seen());
    require!(is_for_scheduler(pod) && !pod.is_deleting(), "it is gated, deleted, or another scheduler's");
    let node = chosen_node(act);
    require!(node.is_some(), "there is no node {}", node_of(act.after));
    admits(given!(node), pod)
}

fn has_its_volumes(act: &Act) -> Kept {
    let pod: &Pod = given!(act.seen().filter(|pod: &&Pod| pod.claims().next().is_some()));
    let node = given!(chosen_node(act));
    // A claim that waited for its first pod may have been deleted since.
    let is_going = |(key, _)| act.get_any(Kind::PERSISTENT_VOLUME_CLAIM, &key).is_some_and(|it| it.is_deleting());
    let has_waited = act.at > act.began && act.earlier_changes().any(|it| it.object.kind != Kind::EVENT);
    given!((!has_waited || !pod.claims().any(is_going)).then_some(()));
    let volumes = volumes_of(act, pod);
    require!(volumes.is_some(), "one of its claims is missing, unbound or being deleted");
    let distant = given!(volumes).into_iter().find(|(_, volume)| !reaches(node, volume));
    Err(Broken(format!("{} is out of the reach of {}", &*given!(distant).1, node.key.name)))
}

fn suits_its_neighbours(act: &Act) -> Kept {
    let pod: &Pod = given!(act.seen().filter(|_| act.meter.allows(0)));
    let node = given!(chosen_node(act));
    let (mut floor, waiting) = given!(floor_around(act, node, pod));
    if waiting.is_empty() {
        return floor.fits(node, pod);
    }
    // Of two pods that it has bound, it knew of one when it placed the other.
    for other in waiting.iter().filter(|_| !act.circumstances.had_amnesia) {
        let is_own_work = |it: &&Arc<Object>| {
            (&it.uid, &it.labels) == (&other.uid, &other.labels)
                && !act.circumstances.was_meddled_with(it)
                && !is_finished(it)
        };
        let bound = act.server.peek(Kind::POD, &other.key).filter(is_own_work).filter(|it| !node_of(it).is_empty());
        floor.placed.extend(bound.cloned().map(Pod::from));
    }
    floor.has_room(node, pod)
}

fn has_no_better_node(act: &Act) -> Kept {
    // A pod goes to the node that was cleared for it, whatever has become of the others.
    let pod: &Pod = given!(act.seen().filter(|_| !act.circumstances.has_preempted));
    let nodes = act.server.count(Kind::NODE);
    let is_one_of_many = || act.has_outdated_pod(|it| is_for_scheduler(it) && is_rival(it, pod));
    given!((nodes <= MOST_SCORED && !is_one_of_many()).then_some(()));
    given!(act.meter.could_pay(nodes * act.server.count(Kind::POD)));
    let floor = given!(whole_floor(act, pod).filter(|it| it.nodes.len() <= MOST_SCORED));
    given!((act.earlier_changes().all(|it| it.object.kind == Kind::EVENT)).then_some(()));
    let chosen = given!(floor.nodes.get(node_of(act.after)));
    let merits = given!(Merits::of(&floor, chosen, pod));
    for other in floor.nodes.values().filter(|node| node.key != chosen.key && floor.fits(node, pod).is_ok()) {
        let advantage = Merits::of(&floor, other, pod).and_then(|its| its.advantage_over(&merits));
        require!(advantage.is_none(), "{} is better by {}, and no worse otherwise", other.key.name, given!(advantage));
    }
    Ok(())
}

fn fits_nowhere(floor: &Floor, pod: &Pod) -> Kept {
    Err(Broken(format!("it fits on {}", given!(floor.nodes.values().find(|it| floor.fits(it, pod).is_ok())).key.name)))
}

fn was_unschedulable(act: &Act) -> Kept {
    let reason = condition(&act.after.body["status"], "PodScheduled").map(|it| it.reason());
    let pod: &Pod = given!(act.seen().filter(|_| *act.key == act.after.key && reason == Some("Unschedulable")));
    fits_nowhere(&given!(whole_floor(act, pod)), pod)
}

/// The cluster once these pods have left a node.
fn without<'a>(floor: &Floor<'a>, node: &Node, goes: impl Fn(&Pod) -> bool) -> Floor<'a> {
    let mut floor = floor.clone();
    floor.placed.retain(|pod| node_of(pod) != node.key.name || !goes(pod));
    floor
}

/// Whether fewer pods on a node can only make it fit better.
fn needs_only_room(pod: &Pod) -> bool {
    pod.spec().pod_affinity().is_null() && pod.spec().topology_spread_constraints().is_empty()
}

fn is_unschedulable(view: &View, pod: &Arc<Object>) -> Kept {
    given!((is_for_scheduler(pod) && !is_finished(pod) && !view.circumstances.was_meddled_with(pod)).then_some(()));
    let pod = Pod::from(pod.clone());
    let (floor, waiting) = given!(floor(view, &pod).filter(|_| volumes_of(view, &pod).is_some()));
    let says_so = condition(pod.status().0, "PodScheduled").is_some_and(|it| it.reason() == "Unschedulable");
    require!(says_so, "it has no node, and does not say why");
    // Room may be kept for another, and one that has preempted waits for its victims to stop.
    let is_in_flux = view.circumstances.has_preempted && floor.placed.iter().any(|it| it.is_deleting())
        || waiting.iter().any(|other| other.status().nominated_node_name().is_some());
    given!((!is_in_flux).then_some(()));
    fits_nowhere(&floor, &pod)?;
    given!((pod.spec().preemption_policy() != "Never" && needs_only_room(&pod)).then_some(()));
    given!(floor.placed.iter().all(|it| !it.is_deleting()).then_some(()));
    let can_clear = |node: &&Node| without(&floor, node, |it| priority(it) < priority(&pod)).fits(node, &pod).is_ok();
    Err(Broken(format!(
        "it could make room on {} by preemption",
        given!(floor.nodes.values().find(can_clear)).key.name
    )))
}

fn must_make_way(act: &Act) -> Kept {
    let (victim, preemptor) = given!(act.seen::<Pod>().zip(act.get::<Pod>(act.key)));
    require!(priority(victim) < priority(&preemptor), "it is no less important than {}", &*preemptor);
    require!(preemptor.spec().preemption_policy() != "Never", "{} may not preempt", &*preemptor);
    require!(holds(act.before, "DisruptionTarget") || act.before.is_deleting(), "it was not told that it is disrupted");
    let floor = given!(whole_floor(act, &preemptor).filter(|_| needs_only_room(&preemptor)));
    let node = given!(floor.nodes.get(node_of(victim)));
    require!(fits_nowhere(&floor, &preemptor).is_ok(), "{} fits without that", &*preemptor);
    let cleared = without(&floor, node, |pod| priority(pod) < priority(&preemptor));
    require!(cleared.fits(node, &preemptor).is_ok(), "{} would not fit there in any case", &*preemptor);
    let earlier = act.earlier_writes(Verb::Delete, Kind::POD);
    let so_far = without(&floor, node, |pod| earlier.iter().any(|it| it.uid == pod.uid));
    require!(so_far.fits(node, &preemptor).is_err(), "there is room for {} already", &*preemptor);
    // Budgets come before priorities.
    given!(act.all::<PodDisruptionBudget>().is_empty().then_some(()));
    let is_gentler =
        |node: &&Node| without(&floor, node, |it| priority(it) < priority(victim)).fits(node, &preemptor).is_ok();
    let gentler = given!(floor.nodes.values().find(is_gentler).filter(|_| floor.nodes.len() <= MOST_SCORED));
    Err(Broken(format!("less important pods could have made room on {}", gentler.key.name)))
}
