//! What the documentation says that it means for a pod to be ready, available, active or finished.

use towtank_apiserver::api::{Condition, condition};
use towtank_apiserver::{Json, Object, Time};

pub(super) fn phase(object: &Object) -> &str {
    object.body["status"]["phase"].str()
}

/// Whether a condition of any kind of object is there and true.
pub(super) fn holds(object: &Object, kind: &str) -> bool {
    condition(&object.body["status"], kind).is_some_and(|it| it.status() == "True")
}

/// As [`holds`], for several in one pass.
#[inline]
pub(super) fn hold<const N: usize>(object: &Object, kinds: [&str; N]) -> [bool; N] {
    let mut found = [false; N];
    // Backwards, as the first of a type is the one that counts.
    for condition in object.body["status"]["conditions"].items().iter().rev().map(Condition) {
        let kind = condition.kind();
        kinds.iter().position(|it| *it == kind).inspect(|place| found[*place] = condition.is_true());
    }
    found
}

pub(super) fn time(value: &Json) -> Option<Time> {
    Time::parse(value.as_str()?)
}

pub(super) fn node_of(pod: &Object) -> &str {
    pod.body["spec"]["nodeName"].str()
}

pub(super) fn is_finished(pod: &Object) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

pub(super) fn is_active(pod: &Object) -> bool {
    !pod.is_deleting() && !is_finished(pod)
}

/// Deleted, and perhaps still running.
pub(super) fn is_terminating(pod: &Object) -> bool {
    pod.is_deleting() && !is_finished(pod)
}

pub(super) fn is_ready(pod: &Object) -> bool {
    holds(pod, "Ready")
}

pub(super) fn ready_since(pod: &Object) -> Option<Time> {
    condition(&pod.body["status"], "Ready").filter(|it| it.status() == "True")?.last_transition_time()
}

/// Whether it has been ready for its owner's `minReadySeconds`.
pub(super) fn is_available(pod: &Object, owner: &Object, now: Time) -> bool {
    match owner.body["spec"]["minReadySeconds"].int() {
        0 => is_ready(pod),
        seconds => ready_since(pod).is_some_and(|since| since.plus_seconds(seconds) <= now),
    }
}

/// Scaling down spares a pod the further it has come: bound, running, ready.
pub(super) fn progress(pod: &Object) -> (bool, Option<usize>, bool) {
    (!node_of(pod).is_empty(), ["Unknown", "Running"].iter().position(|it| *it == phase(pod)), is_ready(pod))
}

pub(super) fn restarts(pod: &Object) -> impl Iterator<Item = i64> {
    pod.body["status"]["containerStatuses"].items().iter().map(|container| container["restartCount"].int())
}
