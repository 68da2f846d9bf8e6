//! What a Job's status may say, whichever controller manages the Job.
//!
//! With `managedBy` the writer may be anyone, so the server holds every writer to what the built-in controller does.

use super::{indexes, job};
use crate::api::has_condition;
use crate::kinds::check::Check;
use crate::{Json, Object, Set, Time};

/// Pairs of conditions that cannot both be true.
const CONTRADICTIONS: [(&str, &str, &str); 4] = [
    ("Complete", "Failed", "cannot set Complete=True and Failed=true conditions"),
    ("Complete", "FailureTarget", "cannot set Complete=True and FailureTarget=true conditions"),
    ("SuccessCriteriaMet", "Failed", "cannot set SuccessCriteriaMet=True and Failed=true conditions"),
    ("SuccessCriteriaMet", "FailureTarget", "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions"),
];

pub(super) fn validate(status: &Check, job: &Object, old: &Object) {
    let spec = &job.body["spec"];
    let was = &old.body["status"];
    status.non_negative(&["active", "succeeded", "failed", "ready", "terminating"]);
    uncounted(&status.get("uncountedTerminatedPods"));
    conditions(&status.get("conditions"), status, was);
    times(status, was, spec);
    // A list is judged only when it changes, since a resize can leave a stored one out of range.
    for (name, needs, why) in [
        (
            "completedIndexes",
            job::is_indexed(spec),
            "cannot set non-empty completedIndexes when non-indexed completion mode",
        ),
        (
            "failedIndexes",
            spec["backoffLimitPerIndex"].is_set(),
            "cannot set non-null failedIndexes when backoffLimitPerIndex is null",
        ),
    ] {
        let Some(list) = status.get(name).present().filter(|list| **list != was[name]) else { continue };
        list.invalid_if(!needs, why);
        if let Some(Err(problem)) = spec["completions"].as_int().map(|total| indexes::count(list.str(), total)) {
            list.invalid(format_args!("error parsing {name}: {problem}"));
        }
    }
    let [active, ready, terminating] = ["active", "ready", "terminating"].map(|name| status.get(name));
    // A Job is marked as finished only once all its pods have stopped and been counted.
    if has_condition(status, "Complete") || has_condition(status, "Failed") {
        active.invalid_if(active.int() > 0, "active>0 is invalid for finished job");
        terminating.invalid_if(terminating.int() > 0, "terminating>0 is invalid for finished job");
        let pods = status.get("uncountedTerminatedPods");
        pods.invalid_if(!pods.is_zero(), "must be empty for finished job");
    }
    ready.invalid_if(ready.is_set() && ready.int() > active.int(), "cannot set more ready pods than active");
    // An Indexed Job that shrinks forgets the successes of the indexes that it loses.
    let is_elastic = job::is_indexed(spec) && spec["completions"] == spec["parallelism"];
    for name in ["failed", "succeeded"].into_iter().filter(|name| *name == "failed" || !is_elastic) {
        let count = status.get(name).or_zero();
        count.invalid_if(count.int() < was[name].int(), format_args!("cannot decrease the {name} counter"));
    }
}

/// A pod that was listed twice would be counted twice.
fn uncounted(pods: &Check) {
    let mut seen = Set::default();
    for list in ["succeeded", "failed"].map(|name| pods.get(name)) {
        for uid in list.each() {
            if uid.is_zero() {
                uid.invalid("must not be empty");
            } else if !seen.insert(uid.to_str()) {
                uid.duplicate();
            }
        }
    }
}

fn conditions(list: &Check, status: &Json, was: &Json) {
    for (one, other, why) in CONTRADICTIONS {
        list.wrong_if(has_condition(status, one) && has_condition(status, other), why);
    }
    // The outcome is recorded first, and the final condition follows when the pods have stopped.
    for (end, interim) in [("Failed", "FailureTarget"), ("Complete", "SuccessCriteriaMet")] {
        let why = format_args!("cannot set {end}=True condition without the {interim}=true condition");
        list.wrong_if(has_condition(status, end) && !has_condition(status, interim), why);
    }
    // Others act on an outcome, so it cannot be taken back.
    for kind in ["Failed", "Complete", "FailureTarget", "SuccessCriteriaMet"] {
        let terminal = if kind == "SuccessCriteriaMet" { "" } else { "terminal " };
        let why = format_args!("cannot disable the {terminal}{kind}=True condition");
        list.wrong_if(has_condition(was, kind) && !has_condition(status, kind), why);
    }
}

fn times(status: &Check, was: &Json, spec: &Json) {
    let start = status.get("startTime");
    let end = status.get("completionTime");
    let is_complete = has_condition(status, "Complete");
    let is_suspended = spec["suspend"].is_true();
    end.missing_if(is_complete && end.is_null(), "completionTime is required for Complete jobs");
    end.invalid_if(!is_complete && end.is_set(), "cannot set completionTime when there is no Complete=True condition");
    let is_backwards = end.is_set() && Time::parse(end.str()) < Time::parse(start.str());
    end.invalid_if(is_backwards, "must be equal to or after `startTime`");
    end.invalid_if(
        end.is_set() && was["completionTime"].is_set() && *end != was["completionTime"],
        "field is immutable",
    );
    let never_ran = is_suspended && spec["completions"] == 0.into();
    let is_finished = is_complete || has_condition(status, "Failed");
    start.missing_if(is_finished && start.is_null() && !never_ran, "startTime is required for finished job");
    // A Job's clock starts afresh when it is resumed, and at no other time.
    let is_moved = was["startTime"].is_set() && *start != was["startTime"];
    let is_resuming = has_condition(was, "Suspended") && !has_condition(status, "Suspended");
    start.missing_if(is_moved && !is_suspended && !is_resuming, "startTime cannot be removed for unsuspended job");
}
