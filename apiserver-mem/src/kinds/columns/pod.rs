//! The columns of a pod. What kubectl shows as its status is no field, but a summary of the states of its containers.

use super::{AGE, Column, NAME, NONE, Row, text, wide};
use crate::api::{PodStatus, condition, has_condition};
use crate::{Json, Time};

pub(super) const POD: &[Column] = &[
    NAME,
    text("Ready", ready),
    text("Status", |row| status(row).into()),
    text("Restarts", restarts),
    AGE,
    wide("IP", |row| row.or("status.podIP", NONE)),
    wide("Node", |row| row.or("spec.nodeName", NONE)),
    wide("Nominated Node", |row| row.or("status.nominatedNodeName", NONE)),
    wide("Readiness Gates", |row| match row.at("spec.readinessGates").items() {
        [] => NONE.into(),
        gates => format!("{}/{}", gates.iter().filter(|it| holds(row, it["conditionType"].str())).count(), gates.len())
            .into(),
    }),
];

fn holds(row: &Row, kind: &str) -> bool {
    has_condition(&row.body["status"], kind)
}

/// The init containers that go on running beside the main ones.
fn sidecars<'a>(row: &'a Row) -> impl Iterator<Item = &'a Json> {
    row.at("spec.initContainers").items().iter().filter(|it| it["restartPolicy"].str() == "Always")
}

fn is_started_sidecar(row: &Row, status: &Json) -> bool {
    status["started"].is_true() && sidecars(row).any(|sidecar| sidecar["name"] == status["name"])
}

/// The statuses of the init containers that are out of the way, and then of those that are not.
fn initialization<'a>(row: &'a Row) -> (&'a [Json], &'a [Json]) {
    let statuses = row.at("status.initContainerStatuses").items();
    // Init containers run in order. A sidecar lets the next one go once it has started, and any other once it is done.
    let is_past = |it: &&Json| it.at("state.terminated.exitCode").as_int() == Some(0) || is_started_sidecar(row, it);
    statuses.split_at(statuses.iter().take_while(is_past).count())
}

/// The statuses of the main containers, which say nothing until the pod is initialized.
fn main_statuses<'a>(row: &'a Row) -> Option<&'a [Json]> {
    (initialization(row).1.is_empty() || holds(row, "Initialized")).then(|| row.at("status.containerStatuses").items())
}

fn is_serving(status: &Json) -> bool {
    status["ready"].is_true() && status["state"]["running"].is_set()
}

/// Such as `1/2`, in which sidecars count as main containers do.
fn ready(row: &Row) -> Json {
    let helping = initialization(row).0.iter().filter(|it| it["ready"].is_true() && is_started_sidecar(row, it));
    let serving = main_statuses(row).unwrap_or_default().iter().filter(|it| is_serving(it));
    format!("{}/{}", helping.count() + serving.count(), row.at("spec.containers").items().len() + sidecars(row).count())
        .into()
}

/// Why a container is not running, if it says.
fn reason_not_running(status: &Json) -> Option<String> {
    let ended = &status["state"]["terminated"];
    match status.at("state.waiting.reason").as_str().or(ended["reason"].as_str()) {
        Some(reason) => Some(reason.into()),
        None if ended["signal"].is_set() => Some(format!("Signal:{}", ended["signal"])),
        None => ended.is_set().then(|| format!("ExitCode:{}", ended["exitCode"])),
    }
}

/// The most telling thing that can be said: of the deletion, of a container, of the initialization, or the phase.
fn status(row: &Row) -> String {
    let status = &row.body["status"];
    if row.is_deleting() && status["reason"].str() == "NodeLost" {
        return "Unknown".into();
    } else if row.is_deleting() && !PodStatus(status).is_terminal() {
        return "Terminating".into();
    }
    let (past, pending) = initialization(row);
    let containers = main_statuses(row).unwrap_or_default();
    let is_gated = condition(status, "PodScheduled").is_some_and(|it| it.reason() == "SchedulingGated");
    match (containers.iter().find_map(reason_not_running), pending.first()) {
        // One container that is done does not make the pod so while another runs.
        (Some(reason), _) if reason == "Completed" && containers.iter().any(is_serving) => {
            if holds(row, "Ready") { "Running" } else { "NotReady" }.into()
        }
        (Some(reason), _) => reason,
        (None, Some(current)) => match reason_not_running(current).filter(|reason| reason != "PodInitializing") {
            Some(reason) => format!("Init:{reason}"),
            None => format!("Init:{}/{}", past.len(), row.at("spec.initContainers").items().len()),
        },
        (None, None) if is_gated => "SchedulingGated".into(),
        (None, None) => status["reason"].as_str().unwrap_or(status["phase"].str()).into(),
    }
}

/// Such as `3 (5m ago)`. Once the pod is initialized, the restarts of init containers that have ended no longer count.
fn restarts(row: &Row) -> Json {
    let (past, pending) = initialization(row);
    let reached = past.iter().chain(pending.first());
    let counted: Vec<_> = match main_statuses(row) {
        Some(main) => {
            reached.filter(|it| sidecars(row).any(|sidecar| sidecar["name"] == it["name"])).chain(main).collect()
        }
        None => reached.collect(),
    };
    let count: i64 = counted.iter().map(|it| it["restartCount"].int()).sum();
    match counted.iter().filter_map(|it| Time::parse(it.at("lastState.terminated.finishedAt").str())).max() {
        Some(last) if count != 0 => format!("{count} ({} ago)", row.age(Some(last))).into(),
        _ => count.to_string().into(),
    }
}
