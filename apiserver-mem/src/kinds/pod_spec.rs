//! Validation of a pod's spec, in a pod or in a template.

use super::check::Check;
use super::metadata;
use crate::{Json, names};

pub(super) const PORTS: std::ops::RangeInclusive<i64> = 1..=65535;
pub(super) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];
pub(super) const TAINT_EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub(super) fn validate_template(template: &Check) {
    metadata::labels(&template.get("labels"), template.at("metadata.labels").map());
    metadata::annotations(&template.get("annotations"), template.at("metadata.annotations").map());
    validate(&template.get("spec"));
}

pub(super) fn validate(spec: &Check) {
    let volumes = spec.get("volumes");
    volumes.unique("name");
    volumes.each().for_each(|each| volume(&each));
    let (containers, init_containers) = (spec.get("containers"), spec.get("initContainers"));
    containers.required();
    containers.unique("name");
    init_containers.unique("name");
    containers.each().chain(init_containers.each()).for_each(|each| container(&each, volumes.items()));
    for init in init_containers.each().filter(|init| has_name(containers.items(), &init["name"])) {
        init.get("name").duplicate();
    }
    spec.get("restartPolicy").one_of(&["Always", "OnFailure", "Never"]);
    spec.get("dnsPolicy").one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    spec.get("preemptionPolicy").one_of(&["PreemptLowerPriority", "Never"]);
    spec.get("activeDeadlineSeconds").within(1..=i32::MAX.into());
    let node_selector = spec.get("nodeSelector");
    metadata::labels(&node_selector, node_selector.map());
    for field in ["nodeName", "priorityClassName", "serviceAccountName"] {
        spec.get(field).follows(names::dns_subdomain);
    }
    for field in ["hostname", "subdomain"] {
        spec.get(field).follows(names::dns_label);
    }
    spec.get("tolerations").each().for_each(|each| toleration(&each));
    spec.get("schedulingGates").each().for_each(|gate| gate.get("name").follows(names::qualified));
    let required = spec.get("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution");
    if let Some(selector) = required.present() {
        node_selector_terms(&selector.get("nodeSelectorTerms"));
    }
}

fn has_name(items: &[Json], name: &Json) -> bool {
    items.iter().any(|item| item["name"] == *name)
}

fn volume(volume: &Check) {
    volume.get("name").required_name(names::dns_label);
    for source in volume.map().keys().filter(|key| *key != "name").skip(1) {
        volume.get(source).forbidden("may not specify more than 1 volume type");
    }
    let named =
        [("configMap", "name"), ("hostPath", "path"), ("persistentVolumeClaim", "claimName"), ("secret", "secretName")];
    for (source, field) in named.into_iter().filter(|(source, _)| volume[source].is_set()) {
        volume.get(source).get(field).required();
    }
}

fn container(container: &Check, volumes: &[Json]) {
    container.get("name").required_name(names::dns_label);
    container.get("image").required();
    container.get("imagePullPolicy").one_of(&["Always", "IfNotPresent", "Never"]);
    container.get("terminationMessagePolicy").one_of(&["File", "FallbackToLogsOnError"]);
    let ports = container.get("ports");
    ports.unique("name");
    for port in ports.each() {
        port.get("name").follows(names::port_name);
        if port.get("containerPort").required() {
            port.get("containerPort").within(PORTS);
        }
        port.get("hostPort").within(PORTS);
        port.get("protocol").one_of(PROTOCOLS);
    }
    for variable in container.get("env").each() {
        variable.get("name").required();
        if variable["value"].is_set() && variable["valueFrom"].is_set() {
            variable.get("valueFrom").invalid_value(&"".into(), "may not be specified when `value` is not empty");
        }
    }
    for mount in container.get("volumeMounts").each() {
        mount.get("mountPath").required();
        if mount.get("name").required() && !has_name(volumes, &mount["name"]) {
            mount.get("name").not_found();
        }
    }
    for field in ["livenessProbe", "readinessProbe", "startupProbe"] {
        container.get(field).present().inspect(probe);
    }
    resources(&container.get("resources"));
}

fn probe(probe: &Check) {
    let mut handlers = ["exec", "httpGet", "tcpSocket", "grpc"].into_iter().filter(|name| probe[name].is_set());
    if handlers.next().is_none() {
        probe.missing("must specify a handler type");
    }
    handlers.for_each(|extra| probe.get(extra).forbidden("may not specify more than 1 handler type"));
    for port in ["httpGet.port", "tcpSocket.port", "grpc.port"].map(|path| probe.get(path)) {
        port.within(PORTS);
        port.follows(names::port_name);
    }
    probe.non_negative(&[
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ]);
}

fn resources(resources: &Check) {
    let (requests, limits) = (resources.get("requests"), resources.get("limits"));
    for (name, amount) in requests.entries().chain(limits.entries()) {
        if amount.str().starts_with('-') {
            amount.invalid("must be greater than or equal to 0");
        }
        if !matches!(name, "cpu" | "memory" | "ephemeral-storage")
            && !name.starts_with("hugepages-")
            && !name.contains('/')
        {
            amount.invalid_value(&name.into(), "must be a standard resource type or fully qualified");
        }
    }
    for (name, limit) in limits.entries().filter(|(name, limit)| requests.key(name).millis() > limit.millis()) {
        requests
            .invalid_value(&requests[name], &format!("must be less than or equal to {name} limit of {}", limit.str()));
    }
}

fn toleration(toleration: &Check) {
    let operator = toleration.get("operator");
    operator.one_of(&["Equal", "Exists"]);
    toleration.get("key").follows(names::qualified);
    toleration.get("effect").one_of(TAINT_EFFECTS);
    match (operator.str() == "Exists", toleration["key"].is_set(), toleration["value"].is_set()) {
        (false, false, _) => operator.invalid("operator must be Exists when `key` is empty"),
        (true, _, true) => operator.invalid("value must be empty when `operator` is 'Exists'"),
        _ => {}
    }
    if toleration["tolerationSeconds"].is_set() && toleration["effect"].str() != "NoExecute" {
        toleration.get("effect").invalid("effect must be 'NoExecute' when `tolerationSeconds` is set");
    }
}

fn node_selector_terms(terms: &Check) {
    terms.required();
    for term in terms.each() {
        for expression in term.get("matchExpressions").each() {
            if !["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"].contains(&expression["operator"].str()) {
                expression.get("operator").invalid("not a valid selector operator");
            }
        }
    }
}
