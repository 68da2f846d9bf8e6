//! Validation of one container.

use super::{environment, resources, security, volumes};
use crate::kinds::by_name::ByName;
use crate::kinds::check::{Check, Shared};
use crate::kinds::forms;
use crate::{Json, names};

const ONE_HANDLER: &str = "may not specify more than 1 handler type";

const NOT_EPHEMERAL: &str = "cannot be set for an Ephemeral Container";

/// What a container may refer to.
pub(super) struct Surroundings<'a> {
    spec: &'a Json,
    volumes: ByName<'a>,
    claims: ByName<'a>,
    /// The lists that a pod is created with, each with its field.
    pub(super) containers: [(&'static str, ByName<'a>); 2],
}

impl Surroundings<'_> {
    pub(super) fn of(spec: &Json) -> Surroundings<'_> {
        let containers = super::CONTAINER_LISTS.map(|list| (list, ByName::of(&spec[list])));
        Surroundings {
            spec,
            volumes: ByName::of(&spec["volumes"]),
            claims: ByName::of(&spec["resourceClaims"]),
            containers,
        }
    }
}

/// One that is added to a running pod, for which the kubelet has prepared no part of a volume.
fn ephemeral(container: &Check, pod: &Surroundings) {
    let target = container.get("targetContainerName");
    if target.is_set() && !pod.containers.iter().any(|(_, list)| list.has(&target)) {
        target.not_found();
    }
    for mount in container.get("volumeMounts").each() {
        ["subPath", "subPathExpr"].iter().for_each(|field| mount.get(field).absent(NOT_EPHEMERAL));
    }
}

/// `list` is the field of the pod's `spec` that the container is in.
pub(super) fn validate(container: &Check, list: &str, pod: &Surroundings) {
    let spec = pod.spec;
    container.get("name").required_name(names::dns_label);
    container.get("image").required();
    if list == "ephemeralContainers" {
        ephemeral(container, pod);
    }
    // An init container that is not a sidecar runs to its end, and is never probed.
    let runs_once = list == "initContainers" && container["restartPolicy"].str() != "Always";
    for (name, field) in container.fields() {
        match name {
            "lifecycle" | "livenessProbe" | "ports" | "readinessProbe" | "resizePolicy" | "resources"
            | "startupProbe"
                if list == "ephemeralContainers" =>
            {
                field.forbidden_if(!field.is_zero(), NOT_EPHEMERAL);
            }
            "lifecycle" | "livenessProbe" | "readinessProbe" | "startupProbe" if runs_once => {
                field.forbidden("may not be set for init containers without restartPolicy=Always");
            }
            "env" => field.each().for_each(|variable| variable.once(Shared::EnvVar, environment::variable)),
            "envFrom" => environment::sources(&field),
            "imagePullPolicy" => field.one_of(&["Always", "IfNotPresent", "Never"]),
            "lifecycle" => field.fields().for_each(|(_, hook)| handler(&hook, spec)),
            "livenessProbe" | "readinessProbe" | "startupProbe" => probe(&field, name == "readinessProbe", spec),
            "ports" => ports(&field),
            "resizePolicy" => resize_policy(&field, spec),
            "resources" => resources::of_container(&field, &pod.claims),
            "securityContext" => security::of_container(&field, spec),
            "terminationMessagePolicy" => field.one_of(&["File", "FallbackToLogsOnError"]),
            "volumeDevices" => volumes::devices(&field, &pod.volumes),
            "volumeMounts" => volumes::mounts(&field, container, &pod.volumes),
            _ => {}
        }
    }
}

fn ports(ports: &Check) {
    ports.unique("name");
    for port in ports.each() {
        port.get("name").follows(names::port_name);
        if port.get("containerPort").required() {
            forms::port(&port.get("containerPort"));
        }
        forms::port(&port.get("hostPort"));
        port.get("protocol").one_of(forms::PROTOCOLS);
    }
}

/// Only readiness can ask for several successes, and only the other probes kill, and so have a grace period.
fn probe(probe: &Check, is_readiness: bool, spec: &Json) {
    handler(probe, spec);
    probe.non_negative(&[
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ]);
    let grace = probe.get("terminationGracePeriodSeconds");
    let successes = probe.get("successThreshold");
    grace.invalid_if(grace.is_below(1), "must be greater than 0");
    grace.invalid_if(is_readiness && grace.is_set(), "must not be set for readinessProbes");
    successes.invalid_if(!is_readiness && successes.int() != 1, "must be 1");
}

/// What a probe or a lifecycle hook does.
fn handler(handler: &Check, spec: &Json) {
    match handler.choice(&["exec", "httpGet", "tcpSocket", "grpc", "sleep"], ONE_HANDLER) {
        None => handler.missing("must specify a handler type"),
        Some(("exec", exec)) => exec.required_fields(&["command"]),
        Some(("sleep", sleep)) => {
            // A hook that slept for longer would be killed before it woke.
            let seconds = sleep.showing(&sleep["seconds"]);
            let grace = spec["terminationGracePeriodSeconds"].int();
            let why = format_args!("must be non-negative and less than terminationGracePeriodSeconds ({grace})");
            seconds.invalid_if(seconds.is_outside(0..=grace), why);
        }
        Some((_, call)) => {
            forms::port(&call.get("port"));
            call.get("scheme").one_of(&["HTTP", "HTTPS"]);
            for header in call.get("httpHeaders").each_unindexed() {
                header.showing(&header["name"]).follows(header_name);
            }
        }
    }
}

fn header_name(name: &str) -> Option<&'static str> {
    (name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')).then_some(
        "a valid HTTP header must consist of alphanumeric characters or '-' (e.g. 'X-Header-Name', regex used for \
         validation is '[-A-Za-z0-9]+')",
    )
}

/// A pod that never restarts its containers cannot do so for a resize.
fn resize_policy(policies: &Check, spec: &Json) {
    policies.repeats(|policy| Some(&policy["resourceName"]), |it| it.showing(&it["resourceName"]).duplicate());
    for policy in policies.each_unindexed() {
        let restart = policy.showing(&policy["restartPolicy"]);
        policy.showing(&policy["resourceName"]).required_one_of(&["cpu", "memory"]);
        restart.required_one_of(&["NotRequired", "RestartContainer"]);
        let cannot_restart = spec["restartPolicy"].str() == "Never" && restart.str() != "NotRequired";
        restart.invalid_if(cannot_restart, "must be 'NotRequired' when `restartPolicy` is 'Never'");
    }
}
