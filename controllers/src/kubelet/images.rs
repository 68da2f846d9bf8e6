//! Containers that are started again because their image has been changed.

use towtank_model::api::Pod;
use towtank_model::{Json, Time};

/// The last change to the image of one container.
#[derive(Clone, PartialEq)]
pub(super) struct Replacement {
    pub(super) container: Json,
    image: Json,
    /// How many there have been.
    pub(super) count: u32,
    /// When the container before it had started.
    pub(super) old_start: Time,
    pub(super) at: Time,
}

fn time(text: &Json) -> Option<Time> {
    Time::parse(text.str())
}

/// What a status tells a kubelet that has just started. Only a container that was replaced ends well and runs again.
pub(super) fn replacements_in(pod: &Pod) -> Vec<Replacement> {
    let replaced = pod.status().0["containerStatuses"].items().iter().filter_map(|status| {
        let old = Some(&status["lastState"]["terminated"]).filter(|old| old["exitCode"].int() == 0)?;
        Some(Replacement {
            container: status["name"].clone(),
            image: status["image"].clone(),
            count: status["restartCount"].int().try_into().ok()?,
            old_start: time(&old["startedAt"])?,
            at: time(&old["finishedAt"])?,
        })
    });
    replaced.collect()
}

/// Adds those of the running containers whose image is no longer the one in the spec.
pub(super) fn replace_outdated(replacements: &mut Vec<Replacement>, pod: &Pod, now: Time) {
    for status in pod.status().0["containerStatuses"].items() {
        let name = &status["name"];
        let wanted = pod.spec().containers().find(|it| it.0["name"] == *name);
        let Some((wanted, started)) = wanted.zip(time(&status["state"]["running"]["startedAt"])) else { continue };
        // The status may not show the last one yet.
        let last = replacements.iter().find(|it| it.container == *name);
        let (running, old_start, count) =
            last.map_or((&status["image"], started, 0), |it| (&it.image, it.at.max(started), it.count));
        if running != wanted.image() {
            let image = wanted.image().clone();
            replacements.retain(|it| it.container != *name);
            replacements.push(Replacement { container: name.clone(), image, count: count + 1, old_start, at: now });
        }
    }
}
