//! What a kubelet promises of a pod: a status that agrees with itself, and the times that the pod's annotations set.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::api::condition;
use towtank_apiserver::{Json, Kind, Object, Time, parse_duration};
use towtank_controllers::kubelet::NAME as KUBELET;

use super::act::Act;
use super::act::Sort::{Delete, Status};
use super::pods::{hold, holds, is_active, is_finished, is_ready, node_of, phase, restarts, time};
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;

/// The API keeps whole seconds, so a pod may have started nearly this much later than it says.
const SLACK: Duration = Duration::from_secs(1);

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "pod-status",
        description: "A pod's phase, conditions, containers and address agree with each other, and with what was before.",
        rules: &[on(KUBELET, Status, Kind::POD, agrees_with_itself), on(KUBELET, Status, Kind::POD, has_own_address)],
    },
    Promise {
        name: "pod-lifecycle",
        description: "A bound pod starts, gets ready, crashes, exits and stops when its annotations and its deadline say.",
        rules: &[
            on(KUBELET, Status, Kind::POD, is_on_time),
            on(KUBELET, Delete, Kind::POD, has_stopped),
            at_rest(KUBELET, Kind::POD, is_not_overdue).even_if_deleted().looking_ahead(),
        ],
    },
];

/// When things happen to a pod, at the earliest. `None` is never.
struct Timetable {
    ready: Option<Time>,
    exit: Option<Time>,
    deadline: Option<Time>,
    crash: Option<Time>,
    stop: Option<Time>,
}

fn annotation<'a>(pod: &'a Object, name: &str) -> Option<&'a str> {
    pod.annotations.get_str(name)
}

impl Timetable {
    fn of(pod: &Object) -> Option<Timetable> {
        let start = time(&pod.body["status"]["startTime"])?;
        let after = |name, usual| annotation(pod, name).map_or(Some(Duration::from_millis(usual)), parse_duration);
        let spec = &pod.body["spec"];
        let crashes = annotation(pod, "towtank/crashes")
            .map_or(pod.annotations.contains_key("towtank/crash-after"), |it| it != "0");
        let deleted = pod.deletion_timestamp.map(|it| it.plus_seconds(-pod.deletion_grace_period_seconds.unwrap_or(0)));
        let stop_after = after("towtank/stop-after", 0);
        Some(Timetable {
            ready: after("towtank/ready-after", 0).map(|it| start + it),
            exit: after("towtank/exit-after", 100)
                .filter(|_| spec["restartPolicy"].str() != "Always")
                .map(|it| start + it),
            deadline: spec["activeDeadlineSeconds"].as_int().map(|seconds| start.plus_seconds(seconds)),
            crash: after("towtank/crash-after", 0).filter(|_| crashes).map(|it| start + it),
            stop: if is_forced(pod) { Some(Time::default()) } else { deleted.zip(stop_after).map(|(at, it)| at + it) },
        })
    }
}

/// With the annotations that the scenario's `pods` stand for.
fn ruled<'a>(view: &View, pod: &'a Object) -> Cow<'a, Object> {
    let mut ruled = Cow::Borrowed(pod);
    if !view.cluster.kubelets.rules.is_empty() {
        ruled.to_mut().annotations = view.cluster.kubelets.annotations_of(pod);
    }
    ruled
}

/// A deletion moves the generation too.
pub(super) fn is_edited(pod: &Object) -> bool {
    pod.generation - i64::from(pod.is_deleting()) > 1
}

fn is_forced(pod: &Object) -> bool {
    pod.deletion_grace_period_seconds == Some(0)
}

fn containers(pod: &Object) -> &[Json] {
    pod.body["status"]["containerStatuses"].items()
}

fn agrees_with_itself(act: &Act) -> Kept {
    let pod = given!(Some(act.after).filter(|pod| !act.circumstances.was_meddled_with(pod)));
    let [before, after] = act.statuses();
    require!(!is_finished(act.before) || phase(act.before) == phase(pod), "it had finished");
    if act.cluster.kubelets.is_realistic && phase(pod) == "Pending" {
        let waits = |container: &Json| container["state"]["waiting"].is_set() && !container["ready"].is_true();
        require!(containers(pod).iter().all(waits) && !is_ready(pod), "it is Pending, and has started");
        return Ok(());
    }
    require!(matches!(phase(pod), "Running" | "Succeeded" | "Failed"), "it is {}, and has started", phase(pod));
    for field in ["startTime", "podIP", "hostIP"] {
        // On a stale first list, a kubelet starts a pod afresh.
        let is_steady = before[field].is_null() || before[field] == after[field] || act.circumstances.had_amnesia;
        require!(after[field].is_set() && is_steady, "its {field} is unsteady");
    }
    require!(before["startTime"].is_set() || time(&after["startTime"]) <= Some(act.at), "it starts in the future");
    let [are_ready, is_ready, is_initialized, is_scheduled] =
        hold(pod, ["ContainersReady", "Ready", "Initialized", "PodScheduled"]);
    let gates = pod.body["spec"]["readinessGates"].items();
    same("Ready", is_ready, are_ready && gates.iter().all(|gate| holds(pod, gate["conditionType"].str())))?;
    require!(is_initialized && is_scheduled, "it is not Initialized and PodScheduled");
    let lost = before["conditions"].items().iter().find(|old| condition(after, old["type"].str()).is_none());
    require!(lost.is_none(), "it has lost the condition {}", given!(lost)["type"]);
    for (list, statuses) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        let [wanted, listed] =
            [&pod.body["spec"][list], &after[statuses]].map(|it| it.items().iter().map(|it| &it["name"]));
        require!(wanted.eq(listed), "its {statuses} are not those of its {list}");
    }
    for container in containers(pod) {
        let state = &container["state"];
        same("whether a container is ready", container["ready"].is_true(), are_ready)?;
        require!(!are_ready || state["running"].is_set(), "a container is ready, and not running");
        same("whether a container has ended", state["terminated"].is_set(), is_finished(pod))?;
        let has_succeeded = state["terminated"].is_set() && state["terminated"]["exitCode"].int() == 0;
        same("whether a container has succeeded", has_succeeded, phase(pod) == "Succeeded")?;
        if let Some(reason) = state["terminated"]["reason"].as_str() {
            same("the reason for a container's end", reason, if has_succeeded { "Completed" } else { "Error" })?;
        }
    }
    for (wanted, container) in
        pod.body["spec"]["initContainers"].items().iter().zip(after["initContainerStatuses"].items())
    {
        let is_sidecar = wanted["restartPolicy"].str() == "Always";
        let runs = is_sidecar && !is_finished(pod);
        same("whether an init container runs", container["state"]["running"].is_set(), runs)?;
        same("whether an init container has started", container["started"].is_true(), runs)?;
        same("whether an init container is ready", container["ready"].is_true(), runs || !is_sidecar)?;
    }
    Ok(())
}

fn has_own_address(act: &Act) -> Kept {
    let [before, after] = act.statuses();
    let pod = given!(Some(act.after).filter(|_| before["podIP"].is_null()));
    if pod.body["spec"]["hostNetwork"].is_true() {
        return same("its address", &after["podIP"], &after["hostIP"]);
    }
    // A node with more pods than its block has addresses gives them all that of the gateway.
    if after["podIP"].str().ends_with(".1") {
        let neighbours = act.history.pods.by_node.size_of(&node_of(pod).into());
        require!(neighbours >= 200, "it has the address of its node's gateway");
        return Ok(());
    }
    given!((act.history.pods.addresses.count(after["podIP"].text()) > 1).then_some(()));
    let is_twin = |other: &Object| other.body["status"]["podIP"] == after["podIP"] && node_of(other) == node_of(pod);
    // A kubelet knows which pods it has ended before its cache does.
    let runs = |it: &Object| is_active(it) && act.server.peek(Kind::POD, &it.key).is_some_and(|it| is_active(it));
    let twins = act.pods_on(node_of(pod), |it| is_twin(it) && it.key != pod.key && runs(it));
    require!(twins.is_empty(), "{} has the same address", &*twins[0]);
    Ok(())
}

fn is_on_time(act: &Act) -> Kept {
    let pod =
        given!(Some(act.after).filter(|pod| !act.circumstances.was_meddled_with(pod) && !is_finished(act.before)));
    let pod = &ruled(act, pod);
    let times = given!(Timetable::of(pod));
    let may_have_come = |due: Option<Time>| due.is_some_and(|due| due <= act.at);
    let was_ready = holds(act.before, "ContainersReady");
    require!(was_ready || may_have_come(times.ready) || !holds(pod, "ContainersReady"), "it is ready too soon");
    if act.cluster.kubelets.is_realistic {
        return is_probed_first(act, pod, was_ready);
    }
    let limit = annotation(pod, "towtank/crashes").and_then(|it| it.parse().ok()).unwrap_or(i64::MAX);
    let is_replaced = |container: &Json| container["lastState"]["terminated"]["reason"].str() == "Completed";
    require!(is_edited(pod) || !containers(pod).iter().any(is_replaced), "none of its images has changed");
    let has_restarted = restarts(pod).max() > restarts(act.before).max().or(Some(0)) && !is_edited(pod);
    require!(
        !has_restarted || may_have_come(times.crash) && restarts(pod).max() <= Some(limit),
        "it has not crashed so often"
    );
    let policy = pod.body["spec"]["restartPolicy"].str();
    require!(!has_restarted || policy != "Never", "its policy is never to restart");
    if !is_finished(pod) {
        return Ok(());
    }
    let code = given!(containers(pod).first())["state"]["terminated"]["exitCode"].int();
    let endings = [
        (times.exit, annotation(pod, "towtank/exit-code").and_then(|it| it.parse().ok()).unwrap_or(0)),
        (times.deadline, 143),
        (times.crash.filter(|_| policy == "Never" || pod.is_deleting()), 1),
        (times.stop, if policy == "Always" { 0 } else { 143 }),
    ];
    require!(
        endings.iter().any(|(due, its)| may_have_come(*due) && *its == code),
        "it has no reason to exit with {code}"
    );
    let is_overdue = pod.body["status"]["reason"].str() == "DeadlineExceeded";
    require!(!is_overdue || may_have_come(times.deadline), "its deadline has not passed");
    let reasons = endings.iter().filter(|(due, its)| may_have_come(*due) && *its == code).count();
    let is_only_overdue = reasons == 1 && code == 143 && may_have_come(times.deadline);
    require!(is_overdue || !is_only_overdue, "it does not say that its deadline has passed");
    Ok(())
}

/// With realistic kubelets, the times that the annotations set are only the least.
fn is_probed_first(act: &Act, pod: &Object, was_ready: bool) -> Kept {
    let start = given!(time(&pod.body["status"]["startTime"]).filter(|_| !was_ready && holds(pod, "ContainersReady")));
    let probes =
        pod.body["spec"]["containers"].items().iter().flat_map(|it| [&it["startupProbe"], &it["readinessProbe"]]);
    let delay = probes.map(|probe| probe["initialDelaySeconds"].int()).max().unwrap_or(0);
    require!(start.plus_seconds(delay) <= act.at, "it is ready before it has been probed");
    Ok(())
}

fn has_stopped(act: &Act) -> Kept {
    let pod = &ruled(act, act.before);
    require!(pod.is_deleting(), "nobody has deleted it");
    if act.cluster.kubelets.is_realistic {
        require!(is_finished(pod) || act.circumstances.was_meddled_with(pod), "it has not stopped");
        return Ok(());
    }
    let times = given!(Timetable::of(pod).filter(|_| !act.circumstances.was_meddled_with(pod)));
    require!(is_finished(pod) && times.stop.is_some_and(|due| due <= act.at), "it has not stopped");
    Ok(())
}

fn is_not_overdue(view: &View, pod: &Arc<Object>) -> Kept {
    given!(view.cluster.node_index(node_of(pod)));
    given!((!view.circumstances.was_meddled_with(pod)).then_some(()));
    if view.cluster.kubelets.is_realistic {
        require!(pod.body["status"]["startTime"].is_set() || is_finished(pod), "its kubelet has not taken it up");
        return Ok(());
    }
    let pod = &ruled(view, pod);
    require!(is_finished(pod) || phase(pod) == "Running", "its kubelet has not started it");
    let times = given!(Timetable::of(pod));
    // A kubelet counts from when it saw the deletion, so only a stop that `settle` waits for is sure to be over.
    let stop_after = annotation(pod, "towtank/stop-after").map_or(Some(Duration::ZERO), parse_duration);
    let has_stopped = pod.is_deleting() && stop_after.is_some_and(|it| it <= Duration::from_mins(2));
    require!(!has_stopped || is_forced(pod), "it has stopped, and its kubelet has not removed it");
    given!((!is_finished(pod)).then_some(()));
    let is_past = |due: Option<Time>| due.is_some_and(|due| due + SLACK <= view.now);
    require!(!has_stopped && !is_past(times.deadline), "it should have been stopped");
    let has_crashed = containers(pod).iter().any(|it| it["lastState"].is_set() && !it["lastState"].map().is_empty());
    let ends_first = times.exit.is_some_and(|exit| Some(exit) <= times.crash) || pod.is_deleting();
    require!(has_crashed || ends_first || !is_past(times.crash), "it should have crashed");
    if times.crash.is_none() && restarts(pod).all(|count| count == 0) {
        require!(!is_past(times.exit), "it should have exited");
        let is_at_once = !pod.annotations.contains_key("towtank/ready-after");
        require!(holds(pod, "ContainersReady") || !(is_at_once || is_past(times.ready)), "it should be ready");
    }
    Ok(())
}
