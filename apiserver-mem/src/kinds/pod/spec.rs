//! Validation of a pod's spec, in a pod or in a template.

use super::{container, placement, resources, security, volumes};
use crate::kinds::check::{Check, Shared};
use crate::kinds::{forms, metadata};
use crate::{Json, format_str, names};

/// Kubernetes reports a template's labels and annotations without `metadata` in their paths.
pub(in crate::kinds) fn validate_template(template: &Check) {
    let annotations = template.get("annotations");
    let spec = template.get("spec");
    let meta = &template["metadata"];
    metadata::labels(&template.get("labels"), meta["labels"].map());
    metadata::annotations(&annotations, meta["annotations"].map());
    super::annotations(&annotations, meta["annotations"].map(), &spec);
    spec.once(Shared::PodSpec, validate);
    spec.get("ephemeralContainers").absent("ephemeral containers not allowed in pod template");
}

/// What holds for the spec of a pod and of a template alike.
pub(super) fn validate(spec: &Check) {
    volumes::validate(&spec.get("volumes"));
    spec.get("containers").required();
    security::host_processes(spec);
    for (name, field) in spec.fields() {
        match name {
            "activeDeadlineSeconds" => field.within(1..=i32::MAX.into()),
            "affinity" => placement::affinity(&field),
            "containers" | "initContainers" | "ephemeralContainers" => containers(&field, name, spec),
            "dnsConfig" => dns_config(&field, spec),
            "dnsPolicy" => {
                field.one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
                let lacks_config = field.str() == "None" && spec["dnsConfig"].is_null();
                spec.get("dnsConfig").missing_if(lacks_config, "must provide `dnsConfig` when `dnsPolicy` is None");
            }
            "hostAliases" => field.each().for_each(|alias| {
                alias.get("ip").follows(forms::ip);
                alias.get("hostnames").all_follow(names::dns_subdomain);
            }),
            "hostNetwork" => host_network(spec),
            "hostUsers" if !field.is_true() => {
                // A pod in a user namespace of its own can share none of the host's. The capitals are Kubernetes'.
                for (shared, path) in [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")] {
                    spec.holding(path, &spec[shared]).absent("when `hostUsers` is false");
                }
            }
            "hostname" | "subdomain" => field.follows(names::dns_label),
            "nodeName" | "priorityClassName" | "runtimeClassName" | "serviceAccountName" => {
                field.follows(names::dns_subdomain);
            }
            "nodeSelector" => metadata::label_map(&field),
            "os" if field.get("name").required() => field.showing(&field["name"]).one_of(&["linux", "windows"]),
            "overhead" => resources::overhead(&field),
            "preemptionPolicy" => field.required_one_of(&["PreemptLowerPriority", "Never"]),
            "readinessGates" => field.each().for_each(|gate| gate.get("conditionType").follows(names::qualified)),
            "resourceClaims" => resources::claims(&field),
            "resources" => resources::of_pod(&field, spec),
            "restartPolicy" => field.one_of(&["Always", "OnFailure", "Never"]),
            "schedulingGates" => {
                field.each().for_each(|gate| gate.showing(&gate["name"]).follows(names::qualified));
                field.repeats(Some, |gate| gate.showing(&gate["name"]).duplicate());
            }
            "securityContext" => security::of_pod(&field),
            "shareProcessNamespace" if field.is_true() && spec["hostPID"].is_true() => {
                let why = "ShareProcessNamespace and HostPID cannot both be enabled";
                spec.holding("securityContext.shareProcessNamespace", &field).invalid(why);
            }
            "tolerations" => placement::tolerations(&field),
            "topologySpreadConstraints" => placement::spread(&field),
            _ => {}
        }
    }
}

/// Each container, and what must differ between them: their names, across all lists, and their host ports.
fn containers(list: &Check, name: &str, spec: &Json) {
    list.unique("name");
    let pod = container::Surroundings::of(spec);
    for each in list.each() {
        container::validate(&each, name, &pod);
        let mut earlier = pod.containers.iter().take_while(|(other, _)| *other != name);
        if earlier.any(|(_, others)| others.has(&each["name"])) {
            each.get("name").duplicate();
        }
    }
    let mut taken = crate::Set::default();
    for each in list.each() {
        // Init containers run one at a time.
        if name != "containers" {
            taken.clear();
        }
        for port in each.get("ports").each().filter(|port| port["hostPort"].is_set()) {
            let address = format_str!("{}/{}/{}", port["protocol"].str(), port["hostIP"].str(), port["hostPort"]);
            if !taken.insert(address.clone()) {
                port.holding("hostPort", &address.into()).duplicate();
            }
        }
    }
}

/// On the host's network there is no mapping of ports, so the two numbers must agree.
fn host_network(spec: &Check) {
    for container in spec.get("containers").each() {
        for port in container.get("ports").each() {
            let host_port = port.get("hostPort");
            let differs = host_port.is_set() && *host_port != port["containerPort"];
            host_port.invalid_if(differs, "must match `containerPort` when `hostNetwork` is true");
        }
    }
}

/// The limits are those of a resolver's configuration.
fn dns_config(config: &Check, spec: &Json) {
    let servers = config.get("nameservers");
    let searches = config.get("searches");
    let lacks_server = spec["dnsPolicy"].str() == "None" && servers.is_null();
    servers.missing_if(lacks_server, "must provide at least one DNS nameserver when `dnsPolicy` is None");
    servers.invalid_if(servers.items().len() > 3, "must not have more than 3 nameservers");
    servers.all_follow(forms::ip);
    searches.invalid_if(searches.items().len() > 32, "must not have more than 32 search paths");
    for search in searches.each().filter(|search| search.str() != ".") {
        let domain = search.str().strip_suffix('.').unwrap_or(search.str());
        // A search domain may have underscores, which a host name may not.
        let problem = names::dns_subdomain(domain).and_then(|_| names::dns_subdomain(&domain.replace('_', "a")));
        problem.inspect(|&problem| search.invalid_value(&domain.into(), problem));
    }
    for option in config.get("options").each() {
        option.missing_if(option["name"].is_null(), "must not be empty");
    }
}
