//! Requests and limits.

use crate::api::{Amounts, PodSpec};
use crate::kinds::by_name::ByName;
use crate::kinds::check::{Check, Shared};
use crate::names::{is_extended, is_huge_pages};
use crate::quota::COMPUTE;
use crate::{Json, Quantity, Tally, names};

/// What a quota can count without a domain before it. Each is a whole number.
const OBJECT_COUNTS: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

/// The name of a resource that a container can ask for.
pub(in crate::kinds) fn container_resource(name: &str) -> Option<&'static str> {
    if COMPUTE.contains(&name) || is_huge_pages(name) {
        return None;
    }
    // A quota counts an extended resource under this prefix, so the name itself may not have it.
    let is_quota_name = is_extended(name) && name.starts_with("requests.");
    (names::qualified(name))
        .or((!name.contains('/')).then_some(
            "must be a standard resource type or fully qualified\nmust be a standard resource for containers",
        ))
        .or(is_quota_name.then_some("doesn't follow extended resource name standard"))
}

/// The name of a resource that a quota can limit.
pub(in crate::kinds) fn quota_resource(name: &str) -> Option<&'static str> {
    let bare = name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name);
    let is_standard = COMPUTE.contains(&bare)
        || OBJECT_COUNTS.contains(&name)
        || name == "requests.storage"
        || (is_huge_pages(bare) && !name.starts_with("limits."));
    let unknown = "must be a standard resource type or fully qualified\nmust be a standard resource for quota";
    names::qualified(name).or((!is_standard && !name.contains('/')).then_some(unknown))
}

/// One entry of a list of resources.
pub(in crate::kinds) fn amount(name: &str, amount: &Check) {
    amount.invalid_if(amount.str().starts_with('-'), "must be greater than or equal to 0");
    let is_counted = OBJECT_COUNTS.contains(&name) || (is_extended(name) && !name.starts_with("requests."));
    amount.invalid_if(is_counted && amount.millis() % 1000 != 0, "must be an integer");
}

/// A container's requests or its limits.
pub(super) fn amounts(list: &Check) {
    for (name, entry) in list.entries() {
        entry.showing(&name.into()).follows(container_resource);
        amount(name, &entry);
        if let Some(page) = name.strip_prefix("hugepages-").and_then(Quantity::parse).map(Quantity::millis) {
            let why = format_args!("{} is not positive integer multiple of {name}", entry.str());
            entry.invalid_if(page <= 0 || entry.millis() % page != 0, why);
        }
    }
}

/// The claims are judged for each pod, since they must be among those of its spec.
pub(super) fn of_container(resources: &Check, claims: &ByName) {
    if resources.is_zero() {
        return;
    }
    resources.once(Shared::ContainerResources, requests_and_limits);
    for claim in resources.get("claims").each().filter(|claim| !claims.has(&claim["name"])) {
        claim.showing(&claim["name"]).not_found();
    }
}

/// What a sandbox takes, which is judged as a container's limits are.
pub(in crate::kinds) fn overhead(amounts: &Check) {
    requests_and_limits(&amounts.showing(&Json::Null.with("limits", amounts.value())));
}

fn requests_and_limits(resources: &Check) {
    let requests = resources.get("requests");
    let limits = resources.get("limits");
    amounts(&limits);
    amounts(&requests);
    for (name, request) in requests.entries() {
        let place = requests.showing(&request);
        // A device or a huge page cannot be overcommitted, so its request is its limit.
        let is_exact = is_extended(name) || is_huge_pages(name);
        match limits.key(name).present() {
            None => limits.missing_if(is_exact, "Limit must be set for non overcommitable resources"),
            Some(limit) if *limit == *request => {}
            Some(limit) if is_exact => place.invalid_if(
                request.millis() != limit.millis(),
                format_args!("must be equal to {name} limit of {}", limit.str()),
            ),
            Some(limit) => place.invalid_if(
                request.millis() > limit.millis(),
                format_args!("must be less than or equal to {name} limit of {}", limit.str()),
            ),
        }
    }
    let asks = |wanted: fn(&str) -> bool| requests.map().keys().chain(limits.map().keys()).any(|name| wanted(name));
    let lacks_base = asks(is_huge_pages) && !asks(|name| name == "cpu" || name == "memory");
    resources.forbidden_if(lacks_base, "HugePages require cpu or memory");
}

/// The resources that a pod states for itself, which must cover those of its containers.
pub(super) fn of_pod(resources: &Check, spec: &Json) {
    of_container(resources, &ByName::of(&spec["resourceClaims"]));
    resources.get("claims").absent("claims may not be set for Resources at pod-level");
    resources.forbidden_if(spec.at("os.name").str() == "windows", "may not be set for a windows pod");
    for side in ["limits", "requests"].map(|side| resources.get(side)) {
        for (name, entry) in side.entries().filter(|(name, _)| !is_huge_pages(name) && quota_resource(name).is_none()) {
            entry.showing(&name.into()).one_of(&["cpu", "hugepages-", "memory"]);
        }
    }
    let requested = Tally::of_containers(PodSpec(spec), "requests");
    for (name, request) in resources.get("requests").entries() {
        let why = "must be greater than or equal to aggregate container requests";
        request.invalid_if(request.millis() < requested.get(name).millis(), why);
    }
}

/// A pod's `resourceClaims`, each of which names a claim or a template for one.
pub(super) fn claims(claims: &Check) {
    claims.unique("name");
    for claim in claims.each() {
        claim.get("name").required_name(names::dns_label);
        let sources = ["resourceClaimName", "resourceClaimTemplateName"].map(|field| claim.get(field));
        sources.iter().for_each(|source| source.follows(names::dns_subdomain));
        match sources.map(|source| source.is_set()) {
            [true, true] => {
                claim.invalid("at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified")
            }
            [false, false] => claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
            _ => {}
        }
    }
}

/// Only CPU and memory count, and what the pod states for itself takes the place of its containers'.
pub(super) fn quality_of_service(spec: PodSpec) -> QosClass {
    let mut any = false;
    let mut all = true;
    let mut weigh = |resources: &Json| {
        for name in ["cpu", "memory"] {
            let [request, limit] = ["requests", "limits"].map(|side| Amounts(&resources[side]).millis(name));
            any |= request > 0 || limit > 0;
            all &= limit > 0 && request == limit;
        }
    };
    match &spec.0["resources"] {
        Json::Null => spec.containers().chain(spec.init_containers()).for_each(|it| weigh(&it.0["resources"])),
        own => weigh(own),
    }
    match (any, all) {
        (false, _) => QosClass::BestEffort,
        (true, false) => QosClass::Burstable,
        (true, true) => QosClass::Guaranteed,
    }
}

pub(super) enum QosClass {
    BestEffort,
    Burstable,
    Guaranteed,
}
