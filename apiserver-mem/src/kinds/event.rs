//! Events. The core group takes nearly anything; `events.k8s.io` is strict.

use super::check::Check;
use super::{PLAIN, Rules};
use crate::{Object, names};

pub(super) const CORE: Rules = Rules {
    name: names::path_segment,
    validate: |root, event, _| shared(root, event, ["involvedObject", "reportingComponent", "message"]),
    selectable: &[
        "involvedObject.apiVersion",
        "involvedObject.fieldPath",
        "involvedObject.kind",
        "involvedObject.name",
        "involvedObject.namespace",
        "involvedObject.resourceVersion",
        "involvedObject.uid",
        "reason",
        "reportingComponent",
        "source",
        "type",
    ],
    create_on_update: true,
    ..PLAIN
};

pub(super) const STRICT: Rules = Rules { name: names::dns_subdomain, validate: strict, ..CORE };

/// Fields that an update in the strict group may not change, each with the name that the core group has for it.
const FIXED: [(&str, &str); 13] = [
    ("regarding", "involvedObject"),
    ("reason", "reason"),
    ("note", "message"),
    ("deprecatedSource", "source"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedCount", "count"),
    ("type", "type"),
    ("eventTime", "eventTime"),
    ("action", "action"),
    ("related", "related"),
    ("reportingController", "reportingController"),
    ("reportingInstance", "reportingInstance"),
];

/// The groups name three of the fields differently. Most faults are reported by the core group's names.
fn shared(root: &Check, event: &Object, [subject, reporter, message]: [&str; 3]) {
    let namespace = root.holding("involvedObject.namespace", &root[subject]["namespace"]).or_empty();
    // An `eventTime` marks an Event of the newer API, which is held to more rules.
    let is_timed = root["eventTime"].is_set();
    let is_in_place = match namespace.str() {
        // An Event about a cluster-scoped object must still be in some namespace.
        "" => event.key.namespace == "default" || (is_timed && event.key.namespace == "kube-system"),
        other => is_timed || other == event.key.namespace,
    };
    namespace.invalid_if(!is_in_place, "does not match event.namespace");
    if is_timed {
        let reporter = root.get(reporter).or_empty();
        reporter.required();
        reporter.follows(names::qualified);
        root.required_fields(&["reportingInstance", "action", "reason"]);
        for (path, field, most) in [
            ("reportingInstance", "reportingInstance", 128),
            ("action", "action", 128),
            ("reason", "reason", 128),
            ("message", message, 1024),
        ] {
            let why = format_args!("can have at most {most} characters");
            root.holding(path, &"".into()).invalid_if(root[field].str().len() > most, why);
        }
    }
}

/// In the newer group an Event is written once, and only its `series` goes on changing.
fn strict(root: &Check, event: &Object, old: Option<&Object>) {
    shared(root, event, ["regarding", "reportingController", "note"]);
    if root["series"].is_set() && old.is_none_or(|old| old.body["series"] != root["series"]) {
        root.holding("series.count", &"".into()).invalid_if(root["series"]["count"].int() < 2, "should be at least 2");
        root.get("series.lastObservedTime").required();
    }
    if let Some(old) = old {
        return FIXED.iter().for_each(|(field, path)| root.holding(path, &root[field]).immutable(&old.body[field]));
    }
    root.get("eventTime").required();
    let kind = root["type"].str();
    root.holding("type", &"".into())
        .invalid_if(!matches!(kind, "Normal" | "Warning"), format_args!("has invalid value: {kind}"));
    for (_, path) in FIXED.iter().filter(|(field, _)| field.starts_with("deprecated") && !root[field].is_zero()) {
        root.holding(path, &"".into()).invalid("needs to be unset");
    }
}
