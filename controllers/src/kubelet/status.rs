//! The status that a kubelet reports for a pod.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Duration;

use towtank_model::schema::Shape;
use towtank_model::{Json, Str, Time, format_duration, format_str, json};

use super::addresses::Addresses;
use super::conditions::Conditions;
use super::images::Replacement;
use super::restarts::Attempt;
use super::sandbox::{CRASHED, ContainerState, Sandbox, TERMINATED};
use super::start_up::Wait;

static STATUS: LazyLock<Shape> = LazyLock::new(|| Shape::named("core.v1.PodStatus"));

thread_local! {
    // Pods that start together report much the same, on whichever node. So the large parts are shared with the status
    // before: they are then built once, take memory once and are checked by the server once.
    static CONDITIONS: Last<Conditions> = const { Last(RefCell::new(None)) };
    static CONTAINER_STATUSES: Last<ContainerInputs> = const { Last(RefCell::new(None)) };
}

/// The value that was last built, and all that it was built from.
struct Last<I>(RefCell<Option<(I, Json)>>);

#[derive(PartialEq)]
struct ContainerInputs {
    /// The name, the image and the resources of each container.
    containers: Vec<[Json; 3]>,
    state: ContainerState,
    /// What they wait for, if that is a ConfigMap or a Secret.
    lack: Option<Str>,
    attempt: Attempt,
    replacements: Vec<Replacement>,
    now: Time,
}

impl<I: PartialEq> Last<I> {
    /// The value of a field of the status. It is in the form in which it is stored, so that the server keeps it as it is.
    fn or_build(&self, field: &str, inputs: I, build: fn(&I) -> Json) -> Json {
        let mut last = self.0.borrow_mut();
        last.take_if(|(last, _)| *last != inputs);
        let (_, value) = last.get_or_insert_with(|| {
            let value = build(&inputs);
            (inputs, STATUS.field_shape(field).stored_form(&value, Json::null()).unwrap_or(value))
        });
        value.clone()
    }
}

/// The fields of a pod's status that are the kubelet's.
pub(super) fn build(sandbox: &Sandbox, state: ContainerState, addresses: &Addresses, now: Time) -> Json {
    let Sandbox { pod, ip, attempt, .. } = sandbox;
    // A status has no fractions of a second, so they must not make two sets of inputs differ.
    let now = now.whole_seconds();
    let lack = sandbox.start_up.as_ref().and_then(|it| it.lack.as_ref());
    let conditions = Conditions::of(pod, state, now);
    let containers = ContainerInputs {
        containers: pod
            .spec()
            .containers()
            .map(|it| ["name", "image", "resources"].map(|field| it.0[field].clone()))
            .collect(),
        state,
        lack: lack.map(|it| it.message.clone()),
        attempt: Attempt { started: attempt.started.whole_seconds(), ..*attempt },
        replacements: sandbox.replacements.clone(),
        now,
    };
    let phase = match state {
        ContainerState::Waiting(_) => "Pending",
        ContainerState::Running { .. } | ContainerState::BackingOff { .. } => "Running",
        ContainerState::Exited { code: 0 } => "Succeeded",
        ContainerState::Exited { .. } | ContainerState::Overdue => "Failed",
    };
    let mut status = json! {
        "conditions": CONDITIONS.with(|last| last.or_build("conditions", conditions, Conditions::build)),
        "containerStatuses": CONTAINER_STATUSES.with(|last| last.or_build("containerStatuses", containers, ContainerInputs::build)),
        "hostIP": &addresses.host_ip,
        "hostIPs": &addresses.host_ips,
        "observedGeneration": pod.generation,
        "phase": phase,
        "podIP": &ip.text,
        "podIPs": [json! { "ip": &ip.text }],
        "startTime": sandbox.started,
    };
    status.set("initContainerStatuses", init_statuses(sandbox, state, now));
    status.set("ephemeralContainerStatuses", ephemeral_statuses(sandbox, state, now));
    if state == ContainerState::Overdue {
        status.set("message", "Pod was active on the node longer than the specified deadline");
        status.set("reason", "DeadlineExceeded");
    }
    status
}

impl ContainerInputs {
    fn build(&self) -> Json {
        let Attempt { restarts, started, previous: mut last_crash } = self.attempt;
        let state = match self.state {
            ContainerState::Waiting(Wait::Volume) => waiting("ContainerCreating", self.lack.clone()),
            ContainerState::Waiting(Wait::Creating) => waiting("ContainerCreating", None),
            ContainerState::Waiting(Wait::Initializing) => waiting("PodInitializing", None),
            ContainerState::Waiting(Wait::Config) => waiting("CreateContainerConfigError", self.lack.clone()),
            ContainerState::Running { .. } => running(started),
            ContainerState::BackingOff { crashed, wait } => {
                last_crash = Some((started, crashed));
                backing_off(wait)
            }
            ContainerState::Exited { code } => terminated(code, started, self.now),
            ContainerState::Overdue => terminated(TERMINATED, started, self.now),
        };
        let last_state = last_crash.map(|(start, end)| terminated(CRASHED, start, end));
        let is_running = matches!(self.state, ContainerState::Running { .. });
        let status_of = |[name, image, resources]: &[Json; 3]| {
            let replaced = self.replacements.iter().find(|it| it.container == *name);
            let fresh =
                replaced.filter(|it| it.at >= started && !matches!(self.state, ContainerState::BackingOff { .. }));
            json! {
                "image": image,
                "imageID": "",
                "lastState": fresh.map(|it| terminated(0, it.old_start, it.at)).or(last_state.clone()),
                "name": name,
                "ready": self.state == ContainerState::Running { ready: true },
                "resources": resources,
                "restartCount": i64::from(restarts + replaced.map_or(0, |it| it.count)),
                "started": is_running,
                "state": fresh.filter(|_| is_running).map_or_else(|| state.clone(), |it| running(it.at)),
            }
        };
        self.containers.iter().map(status_of).map(with_ids).collect()
    }
}

/// Init containers start and end together, and sidecars run for as long as the pod does.
fn init_statuses(sandbox: &Sandbox, state: ContainerState, now: Time) -> Option<Json> {
    let mut containers = sandbox.pod.spec().init_containers().peekable();
    containers.peek()?;
    let began = sandbox.started;
    let unfinished = match state {
        ContainerState::Waiting(Wait::Volume | Wait::Creating) => Some(waiting("PodInitializing", None)),
        ContainerState::Waiting(Wait::Initializing) => Some(running(began)),
        _ => None,
    };
    let is_running = unfinished.is_none() && !matches!(state, ContainerState::Exited { .. } | ContainerState::Overdue);
    let statuses = containers.map(|container| {
        let is_sidecar = container.restart_policy() == "Always";
        let state = match (is_sidecar, is_running) {
            (true, true) => running(began),
            (true, false) => terminated(0, began, now),
            (false, _) => terminated(0, began, began),
        };
        json! {
            "image": container.image(),
            "imageID": "",
            "name": container.name(),
            "ready": unfinished.is_none() && (is_running || !is_sidecar),
            "restartCount": 0,
            "started": is_sidecar && is_running,
            "state": unfinished.clone().unwrap_or(state),
        }
    });
    Some(statuses.map(with_ids).collect())
}

/// One runs from when it is added until the pod ends.
fn ephemeral_statuses(sandbox: &Sandbox, state: ContainerState, now: Time) -> Option<Json> {
    let containers = Some(sandbox.pod.spec().0["ephemeralContainers"].items()).filter(|it| !it.is_empty())?;
    let reported = sandbox.pod.status().0["ephemeralContainerStatuses"].items();
    let statuses = containers.iter().map(|container| {
        let old = reported.iter().find(|it| it["name"] == container["name"]);
        let began = old.and_then(|it| Time::parse(it.at("state.running.startedAt").str())).unwrap_or(now);
        let state = match state {
            ContainerState::Waiting(_) => waiting("ContainerCreating", None),
            ContainerState::Exited { .. } | ContainerState::Overdue => terminated(TERMINATED, began, now),
            _ => running(began),
        };
        json! { "image": &container["image"], "imageID": "", "name": &container["name"], "ready": false, "restartCount": 0, "state": state }
    });
    Some(statuses.map(with_ids).collect())
}

/// Tools such as stern take a container without an ID to have no log, and tell a restart by a new one.
fn with_ids(mut status: Json) -> Json {
    let (name, restarts) = (status["name"].to_str(), status["restartCount"].int());
    let id = |attempt: i64| format_str!("towtank://{name}-{attempt}");
    let last = restarts - i64::from(status["state"]["waiting"].is_null());
    for (state, attempt) in [("state", restarts), ("lastState", last)] {
        if status[state]["terminated"].is_set() {
            status[state]["terminated"].set("containerID", id(attempt));
        }
    }
    status.with("containerID", id(restarts))
}

fn running(start: Time) -> Json {
    json! { "running": json! { "startedAt": start } }
}

fn backing_off(wait: Duration) -> Json {
    let message = format!("back-off {} restarting failed container", format_duration(wait));
    waiting("CrashLoopBackOff", Some(message.as_str().into()))
}

fn waiting(reason: &str, message: Option<Str>) -> Json {
    json! { "waiting": json! { "message": message, "reason": reason } }
}

fn terminated(code: i32, start: Time, end: Time) -> Json {
    let reason = if code == 0 { "Completed" } else { "Error" };
    json! { "terminated": json! { "exitCode": code, "finishedAt": end, "reason": reason, "startedAt": start } }
}
