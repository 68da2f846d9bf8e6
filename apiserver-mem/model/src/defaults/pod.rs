//! The defaults of pods, and of the templates that they are made from.

use crate::api::{CONTAINER_LISTS, PodSpec};
use crate::{Json, Quantity, Set, Str, Tally, format_str, json};

/// The defaults that a pod gets and a pod template does not.
pub(super) fn pod(pod: &mut Json) {
    // Working on a copy leaves the pod shared if it turns out to have all its defaults.
    let mut spec = pod["spec"].clone();
    spec.set_default("enableServiceLinks", true);
    // Zero would be a forced delete, so a negative period becomes the shortest that is not.
    if spec["terminationGracePeriodSeconds"].int() < 0 {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    let host_network = spec["hostNetwork"].is_true();
    for list in CONTAINER_LISTS {
        if spec[list].items().iter().any(|container| host_network || container["resources"]["limits"].is_set()) {
            let completed = spec[list].items().iter().map(|container| complete(container.clone(), host_network));
            spec.set(list, Json::from_iter(completed));
        }
    }
    default_pod_requests(&mut spec);
    pod.set("spec", spec);
}

/// A container requests what it limits, and on the host's network its ports are the host's.
fn complete(mut container: Json, host_network: bool) -> Json {
    if let Json::Map(mut requests) = container.at("resources.limits").clone() {
        requests.overlay(container.at("resources.requests").map());
        container["resources"].set("requests", requests);
    }
    if host_network && container["ports"].is_set() {
        for port in container["ports"].items_mut() {
            port.set_default("hostPort", Some(port["containerPort"].clone()).filter(|port| !port.is_zero()));
        }
    }
    container
}

/// A pod with limits of its own asks for what its containers do, or else for its limits.
fn default_pod_requests(spec: &mut Json) {
    if spec["resources"]["limits"].is_null() {
        return;
    }
    for name in ["cpu", "memory"] {
        let total = match Tally::of_containers(PodSpec(spec), "requests").get(name).millis() {
            0 => spec["resources"]["limits"][name].clone(),
            // A sum in thousandths has lost its notation, so whole mebibytes are written as such.
            bytes if name == "memory" && bytes % (1000 << 20) == 0 => canonical(&format!("{}Mi", bytes / (1000 << 20))),
            millis => canonical(&format!("{millis}m")),
        };
        if total.is_set() && spec["resources"]["requests"][name].is_null() {
            spec["resources"]["requests"].set(name, total);
        }
    }
}

fn canonical(quantity: &str) -> Json {
    Quantity::parse(quantity).map(|amount| format_str!("{amount}")).into()
}

pub(super) fn spec(spec: &mut Json) {
    spec.set_default("dnsPolicy", "ClusterFirst");
    spec.set_default("restartPolicy", "Always");
    spec.set_default("schedulerName", Str::new_static("default-scheduler"));
    spec.set_default("securityContext", json! {});
    spec.set_default("terminationGracePeriodSeconds", 30);
    // `serviceAccount` is an old name for the same field.
    spec.set_default("serviceAccountName", spec["serviceAccount"].clone());
    spec.set("serviceAccount", spec["serviceAccountName"].clone());
    spec.set("hostnameOverride", Json::Null);
    if spec["volumes"].items().iter().any(|volume| volume["image"].is_set()) {
        drop_image_volumes(spec);
    }
    // Only a sidecar has a restart policy of its own.
    for (list, allowed) in [("containers", None), ("initContainers", Some("Always"))] {
        let is_stray = |it: &Json| it["restartPolicy"].is_set() && it["restartPolicy"].as_str() != allowed;
        if spec[list].items().iter().any(is_stray) {
            spec[list]
                .items_mut()
                .iter_mut()
                .filter(|it| is_stray(it))
                .for_each(|it| it.set("restartPolicy", Json::Null));
        }
    }
}

/// Their feature gate is off, so they go, and their mounts with them.
fn drop_image_volumes(spec: &mut Json) {
    let (gone, kept): (Vec<_>, Vec<_>) = spec["volumes"].items().iter().cloned().partition(|it| it["image"].is_set());
    let gone: Set<_> = gone.iter().map(|volume| &volume["name"]).collect();
    spec.set("volumes", Json::unless_zero(kept));
    for list in CONTAINER_LISTS {
        let unmounted = |container: &Json| {
            let mounts = container["volumeMounts"].items().iter().filter(|it| !gone.contains(&it["name"]));
            container.clone().with("volumeMounts", Json::unless_zero(Json::from_iter(mounts)))
        };
        spec.set(list, Json::unless_zero(Json::from_iter(spec[list].items().iter().map(unmounted))));
    }
}

pub(super) fn container(container: &mut Json) {
    // A tag that can move must be pulled each time.
    if container["imagePullPolicy"].is_null() {
        container.set("imagePullPolicy", if is_latest(container["image"].str()) { "Always" } else { "IfNotPresent" });
    }
    container.set_default("terminationMessagePath", Str::new_static("/dev/termination-log"));
    container.set_default("terminationMessagePolicy", "File");
    container.set("restartPolicyRules", Json::Null);
    if container["lifecycle"]["stopSignal"].is_set() {
        container.set("lifecycle", Json::unless_zero(container["lifecycle"].clone().with("stopSignal", Json::Null)));
    }
}

/// Whether the image has the tag `latest`, or gets it by having neither a tag nor a digest.
fn is_latest(image: &str) -> bool {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    // A colon before the last slash is that of a registry's port.
    let (bare, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unzip();
    tag.map_or(digest.is_empty(), |tag| tag == "latest") && is_repository(bare.unwrap_or(name))
}

/// What is not well formed has no tag, not even by default.
fn is_repository(name: &str) -> bool {
    const LONGEST: usize = 255 - "library/".len();
    let path = name
        .split_once('/')
        .filter(|(host, _)| host.contains(['.', ':']) && !host.starts_with('.'))
        .map_or(name, |it| it.1);
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|it| is_plain(it) || "._-".contains(it))
    };
    let is_digest = name.len() == 64 && name.chars().all(|it| it.is_ascii_hexdigit());
    path.split('/').all(is_part) && !is_digest && name.len() <= LONGEST
}
