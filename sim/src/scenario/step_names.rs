//! The names of the steps, and the keys that each sort may have beside its own.

pub(super) const WRITES: &[&str] = &[
    "apply",
    "patch",
    "scale",
    "delete",
    "evict",
    "drain",
    "cordon",
    "uncordon",
    "addNode",
    "removeNode",
    "rollout",
    "load",
];
pub(super) const FAULTS: &[&str] =
    &["hold", "disconnect", "interrupt", "crash", "restart", "pause", "partition", "fail", "freeze", "route"];
pub(super) const UNDOINGS: &[&str] = &["release", "start", "resume", "repair", "thaw"];
pub(super) const OTHER_STEPS: &[&str] = &["settle", "advance", "hurry", "expect", "enable", "disable", "upgrade"];
/// Each stands for one fault or undoing for each node.
pub(super) const ON_ZONES: &[&str] = &["loseZone", "restoreZone"];

/// The keys that may stand beside the name of a step, or among its own.
pub(super) fn modifiers_of(step: &str) -> &'static [&'static str] {
    match step {
        _ if WRITES.contains(&step) => &["refused"],
        _ if FAULTS.contains(&step) || step == "loseZone" => &["for", "after"],
        _ if UNDOINGS.contains(&step) || step == "restoreZone" => &["after"],
        _ => &[],
    }
}
