//! The run policies, which say when the Builds of one BuildConfig may start.

use std::sync::Arc;

use towtank_model::Object;

use super::{RUN_POLICY, number_of, phase_of};

fn policy_of(build: &Object) -> &str {
    build.labels.get_str(RUN_POLICY).unwrap_or("Serial")
}

fn has_started(build: &Object) -> bool {
    matches!(phase_of(build), "Pending" | "Running")
}

/// A Build that has just been started is still the oldest new one in a stale cache, and so holds up the rest there too.
pub(super) fn may_start(build: &Object, siblings: &[Arc<Object>]) -> bool {
    match policy_of(build) {
        "Parallel" => !siblings.iter().any(|it| has_started(it) && policy_of(it) != "Parallel"),
        _ => !siblings.iter().any(|it| has_started(it) || phase_of(it) == "New" && number_of(it) < number_of(build)),
    }
}

/// Those that need not run now that there is this one.
pub(super) fn superseded<'a>(build: &Object, siblings: &'a [Arc<Object>]) -> Vec<&'a Arc<Object>> {
    let waits = |it: &Object| matches!(phase_of(it), "New" | "Pending") && !it.body["status"]["cancelled"].is_true();
    let is_latest_only = policy_of(build) == "SerialLatestOnly";
    siblings.iter().filter(|it| is_latest_only && waits(it) && number_of(it) < number_of(build)).collect()
}
