//! The options of a delete, which come as the body of a request or inside an Eviction.

use super::check::validated;
use crate::{DeleteOptions, Json, Kind, Propagation, Result, Status, Str};

/// Reads options that have been checked against their schema.
pub(crate) fn read(json: &Json) -> Result<DeleteOptions> {
    let orphans = &json["orphanDependents"];
    validated(Kind::new("meta.k8s.io", "DeleteOptions"), "", json, |root| {
        let policy = root.get("propagationPolicy");
        policy.one_of(&["Foreground", "Background", "Orphan"]);
        if policy.is_set() && orphans.is_set() {
            policy.invalid("orphanDependents and deletionPropagation cannot be both set");
        }
        root.get("dryRun").each().for_each(|value| root.holding("dryRun", &value).one_of(&["All"]));
    })?;
    // `orphanDependents` is the older way to say it. With neither, the kind's default applies.
    let propagation = match json["propagationPolicy"].str() {
        "Foreground" => Some(Propagation::Foreground),
        "Orphan" => Some(Propagation::Orphan),
        "Background" => Some(Propagation::Background),
        _ if orphans.is_true() => Some(Propagation::Orphan),
        _ => orphans.is_set().then_some(Propagation::Background),
    };
    let version = json.at("preconditions.resourceVersion").as_str().map(str::parse).transpose();
    Ok(DeleteOptions {
        grace_period_seconds: json["gracePeriodSeconds"].as_int(),
        propagation,
        uid: json.at("preconditions.uid").as_str().map(Str::new),
        resource_version: version.or(Err(Status::bad_request("the resourceVersion to delete is not a number")))?,
    })
}
