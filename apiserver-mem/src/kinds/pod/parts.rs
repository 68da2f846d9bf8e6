//! The two subresources that change a pod's spec: `resize` and `ephemeralcontainers`.

use super::resources::quality_of_service;
use super::{MIRROR, validate_own_spec};
use crate::api::{CONTAINER_LISTS, PodSpec};
use crate::kinds::by_name::ByName;
use crate::kinds::check::Check;
use crate::{Json, Object, Subresource};

/// The stored spec, with as much of the given one as the subresource takes.
pub(crate) fn spec_after(subresource: Subresource, given: &Json, stored: &Json) -> Json {
    if subresource == Subresource::EphemeralContainers {
        return stored.clone().with("ephemeralContainers", &given["ephemeralContainers"]);
    }
    // Other containers than the stored ones are kept, so that they are refused.
    CONTAINER_LISTS.into_iter().fold(stored.clone(), |spec, list| {
        let resized = |(old, new): (&Json, &Json)| {
            old.clone().with("resources", &new["resources"]).with("resizePolicy", &new["resizePolicy"])
        };
        match has_same_containers(&given[list], &stored[list]) && given[list].is_set() {
            true => spec.with(list, Json::from_iter(stored[list].items().iter().zip(given[list].items()).map(resized))),
            false => spec.with(list, &given[list]),
        }
    })
}

fn has_same_containers(new: &Json, old: &Json) -> bool {
    new.items().iter().map(|it| &it["name"]).eq(old.items().iter().map(|it| &it["name"]))
}

pub(crate) fn validate(subresource: Subresource, root: &Check, old: &Object) {
    let is_resize = subresource == Subresource::Resize;
    let has_own_resources =
        |pod: &Object| ["limits", "requests"].iter().any(|it| pod.body["spec"]["resources"][it].is_set());
    let obstacle = match (is_resize, old.annotations.contains_key(MIRROR)) {
        (true, _) if has_own_resources(old) => "pods with pod-level resources cannot be resized",
        (true, true) => "static pods cannot be resized",
        (true, _) if old.body.at("spec.os.name").str() == "windows" => "windows pods cannot be resized",
        (false, true) => "static pods do not support ephemeral containers",
        _ => "",
    };
    if !obstacle.is_empty() {
        return root.key("").forbidden(obstacle);
    }
    let spec = root.get("spec");
    validate_own_spec(&spec);
    if is_resize { resize(&spec, old) } else { ephemeral_containers(&spec.get("ephemeralContainers"), old) }
}

/// One that has been added stays as it is.
fn ephemeral_containers(list: &Check, old: &Object) {
    let present = ByName::of(list);
    for was in old.body["spec"]["ephemeralContainers"].items() {
        let now = present.get(&was["name"]);
        let what = if now.is_none() { "removed" } else { "changed" };
        list.forbidden_if(
            now != Some(was),
            format_args!("existing ephemeral containers {} may not be {what}\n", was["name"]),
        );
    }
}

fn resize(spec: &Check, old: &Object) {
    let (was, status) = (&old.body["spec"], &old.body["status"]);
    let is_of_other_class = quality_of_service(PodSpec(spec)) as u8 != quality_of_service(PodSpec(was)) as u8;
    spec.showing(&status["qosClass"])
        .invalid_if(is_of_other_class, "Pod QOS Class may not change as a result of resizing");
    // A kubelet that can resize says what each running container has.
    let running = status["containerStatuses"].items().iter().find(|it| it["state"]["running"].is_set());
    spec.forbidden_if(
        running.is_some_and(|it| it["resources"].is_null()),
        "Pod running on node without support for resize",
    );
    for list in CONTAINER_LISTS {
        let containers = spec.get(list);
        if containers.items().len() != was[list].items().len() {
            containers.forbidden(format_args!("{list} may not be added or removed on resize"));
            continue;
        }
        for (container, old) in containers.each().zip(was[list].items()) {
            if container["name"] != old["name"] {
                container.get("name").forbidden(format_args!("{list} may not be renamed or reordered on resize"));
            } else if list == "initContainers" && old["restartPolicy"].str() != "Always" {
                spec.forbidden_if(*container != *old, "resources for non-sidecar init containers are immutable");
            } else {
                resources(&container.get("resources"), &old["resources"], spec, list);
            }
        }
    }
}

fn resources(new: &Check, old: &Json, spec: &Check, list: &str) {
    let fixed = |resources: &Json, side: &str| {
        let mut amounts = resources[side].map().clone();
        amounts.retain(|name, _| name != "cpu" && name != "memory");
        amounts
    };
    let mut is_beyond = new["claims"] != old["claims"];
    for side in ["requests", "limits"] {
        let has_lost = old[side].map().keys().any(|name| new[side][name].is_null());
        new.get(side).forbidden_if(has_lost, format_args!("resource {side} cannot be removed"));
        is_beyond |= fixed(new, side) != fixed(old, side);
    }
    let whose = if list == "containers" { "" } else { " for sidecar containers" };
    spec.forbidden_if(is_beyond, format_args!("only cpu and memory resources{whose} are mutable"));
}
