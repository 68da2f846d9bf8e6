//! The columns of nodes, namespaces, Events and the kinds that govern a cluster.

use std::collections::BTreeSet;

use super::{AGE, Column, NAME, NONE, Row, age, boolean, integer, joined, or_none, text, wide};
use crate::Json;
use crate::api::condition;

const UNKNOWN: &str = "<unknown>";

pub(super) const NAMESPACE: &[Column] = &[NAME, text("Status", |row| row.text("status.phase")), AGE];
pub(super) const SERVICE_ACCOUNT: &[Column] = &[NAME, text("Secrets", |row| row.length("secrets")), AGE];
pub(super) const LEASE: &[Column] = &[NAME, text("Holder", |row| row.text("spec.holderIdentity")), AGE];
pub(super) const RUNTIME_CLASS: &[Column] = &[NAME, text("Handler", |row| row.text("handler")), AGE];
pub(super) const WEBHOOKS: &[Column] = &[NAME, integer("Webhooks", |row| row.length("webhooks")), AGE];

pub(super) const NODE: &[Column] = &[
    NAME,
    text("Status", |row| {
        let ready = condition(&row.body["status"], "Ready")
            .map_or("Unknown", |it| if it.is_true() { "Ready" } else { "NotReady" });
        joined([ready].into_iter().chain(row.at("spec.unschedulable").is_true().then_some("SchedulingDisabled")), ",")
            .into()
    }),
    text("Roles", |row| {
        // A node has no field for its roles. They are in labels, in a newer form and an older one.
        let roles = row.meta.labels.keys().filter_map(|key| key.strip_prefix("node-role.kubernetes.io/"));
        let roles: BTreeSet<_> =
            roles.chain(row.meta.labels.get_str("kubernetes.io/role")).filter(|it| !it.is_empty()).collect();
        or_none(joined(roles, ","))
    }),
    AGE,
    text("Version", |row| row.text("status.nodeInfo.kubeletVersion")),
    wide("Internal-IP", |row| address(row, "InternalIP")),
    wide("External-IP", |row| address(row, "ExternalIP")),
    wide("OS-Image", |row| row.or("status.nodeInfo.osImage", UNKNOWN)),
    wide("Kernel-Version", |row| row.or("status.nodeInfo.kernelVersion", UNKNOWN)),
    wide("Container-Runtime", |row| row.or("status.nodeInfo.containerRuntimeVersion", UNKNOWN)),
];

pub(super) const PRIORITY_CLASS: &[Column] = &[
    NAME,
    integer("Value", |row| row.number("value")),
    boolean("Global-Default", |row| row.at("globalDefault").is_true().into()),
    AGE,
    text("PreemptionPolicy", |row| row.text("preemptionPolicy")),
];

pub(super) const QUOTA: &[Column] =
    &[NAME, text("Request", |row| usage(row, false)), text("Limit", |row| usage(row, true)), AGE];

pub(super) const ROLE_BINDING: &[Column] = &[
    NAME,
    text("Role", |row| format!("{}/{}", row.at("roleRef.kind").str(), row.at("roleRef.name").str()).into()),
    AGE,
    wide("Users", |row| subjects(row, "User")),
    wide("Groups", |row| subjects(row, "Group")),
    wide("ServiceAccounts", |row| subjects(row, "ServiceAccount")),
];

pub(super) const SIGNING_REQUEST: &[Column] = &[
    NAME,
    AGE,
    text("SignerName", |row| row.or("spec.signerName", NONE)),
    text("Requestor", |row| row.text("spec.username")),
    text("RequestedDuration", |row| {
        let seconds = row.at("spec.expirationSeconds").as_int();
        // A duration is printed as an age is.
        seconds.map_or(NONE.into(), |seconds| age(row.now, row.now.plus_seconds(seconds)).into())
    }),
    text("Condition", |row| {
        let has = |kind: &&str| condition(&row.body["status"], kind).is_some();
        let verdict = ["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending");
        let issued = row.at("status.certificate").is_set().then_some("Issued");
        joined([verdict].into_iter().chain(Some("Failed").filter(has)).chain(issued), ",").into()
    }),
];

/// An Event may have been written through either API, each with its own fields for times, counts and the source.
pub(super) const EVENT: &[Column] = &[
    text("Last Seen", |row| {
        row.age(first_time(row, &["series.lastObservedTime", "lastTimestamp", "firstTimestamp", "eventTime"])).into()
    }),
    text("Type", |row| row.text("type")),
    text("Reason", |row| row.text("reason")),
    text("Object", |row| {
        let kind = row.at("involvedObject.kind").str().to_lowercase();
        joined([&*kind].into_iter().chain(row.at("involvedObject.name").as_str()), "/").into()
    }),
    wide("Subobject", |row| row.text("involvedObject.fieldPath")),
    wide("Source", |row| {
        let component = row.at("source.component").as_str().unwrap_or(row.at("reportingComponent").str());
        let instance = row.at("source.host").as_str().unwrap_or(row.at("reportingInstance").str());
        if instance.is_empty() { component.into() } else { format!("{component}, {instance}").into() }
    }),
    text("Message", |row| row.at("message").str().trim().into()),
    wide("First Seen", |row| row.age(first_time(row, &["firstTimestamp", "eventTime"])).into()),
    wide("Count", |row| row.at("series.count").as_int().or(row.at("count").as_int()).unwrap_or(1).into()),
    Column { is_wide: true, ..NAME },
];

/// The time at the first of these paths that has one.
fn first_time(row: &Row, paths: &[&str]) -> Option<crate::Time> {
    paths.iter().find_map(|path| row.time(path))
}

/// A node's first address of a type.
fn address(node: &Row, kind: &str) -> Json {
    let found = node.at("status.addresses").items().iter().find(|address| address["type"].str() == kind);
    found.map_or(NONE.into(), |found| found["address"].clone())
}

/// Such as `cpu: 1/4, pods: 2/10`, for the limits of a quota or for all the rest.
fn usage(quota: &Row, of_limits: bool) -> Json {
    let listed = quota.at("status.hard").map().iter().filter(|(name, _)| name.starts_with("limits.") == of_limits);
    let used = |name: &str| quota.at("status.used")[name].as_str().unwrap_or("0");
    joined(listed.map(|(name, hard)| format!("{name}: {}/{}", used(name), hard.str())), ", ").into()
}

/// The names of a binding's subjects of one kind.
fn subjects(binding: &Row, kind: &str) -> Json {
    let name = |subject: &Json| match kind {
        "ServiceAccount" => format!("{}/{}", subject["namespace"].str(), subject["name"].str()),
        _ => subject["name"].str().into(),
    };
    joined(binding.at("subjects").items().iter().filter(|it| it["kind"].str() == kind).map(name), ", ").into()
}
