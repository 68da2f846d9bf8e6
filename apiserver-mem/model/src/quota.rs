//! What an object takes from a ResourceQuota. Admission, the controller and the invariant all reckon with this.

use crate::api::{PodSpec, PodStatus, ResourceQuota, ServiceSpec};
use crate::names::{is_extended, is_huge_pages};
use crate::{Json, Kind, Map, Object, Quantity, Registry, Resource, Selector, Str, Tally, Time, format_str};

/// The kinds whose number a quota can limit by their plural alone.
const COUNTED_BY_PLURAL: [Kind; 7] = [
    Kind::CONFIG_MAP,
    Kind::PERSISTENT_VOLUME_CLAIM,
    Kind::POD,
    Kind::REPLICATION_CONTROLLER,
    Kind::RESOURCE_QUOTA,
    Kind::SECRET,
    Kind::SERVICE,
];
/// What follows the name of a class in a resource that counts only the claims of that class.
const OF_STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
/// The standard resources of a container. A quota can count their limits as well as their requests.
pub const COMPUTE: [&str; 3] = ["cpu", "ephemeral-storage", "memory"];

/// The kind whose objects take the resource with this name, if there is one.
pub fn kind_taking(name: &str, registry: &Registry) -> Option<Kind> {
    let bare = name.strip_prefix("requests.").or(name.strip_prefix("limits."));
    match name {
        "services.loadbalancers" | "services.nodeports" => Some(Kind::SERVICE),
        _ if name == "requests.storage" || name.contains(OF_STORAGE_CLASS) => Some(Kind::PERSISTENT_VOLUME_CLAIM),
        _ if COMPUTE.contains(&bare.unwrap_or(name)) || is_huge_pages(bare.unwrap_or(name)) => Some(Kind::POD),
        _ if name.strip_prefix("requests.").is_some_and(is_extended) => Some(Kind::POD),
        _ => {
            // `count/PLURAL.GROUP` can name any kind, a custom one too.
            let counted = name.strip_prefix("count/").map(|rest| rest.split_once('.').unwrap_or((rest, "")));
            let counts = |it: &&Resource| match counted {
                Some((plural, group)) => it.plural == plural && it.kind.group == group,
                None => it.plural == name && COUNTED_BY_PLURAL.contains(&it.kind),
            };
            registry.all().find(counts).filter(|it| it.namespaced && it.kind != Kind::EVENT).map(|it| it.kind)
        }
    }
}

/// What the object takes of the resources that the quota's scopes let it count.
pub fn usage(quota: &ResourceQuota, resource: &Resource, object: &Object, now: Time) -> Tally {
    let mut taken = Tally::default();
    if !is_in_scope(quota, object) {
        return taken;
    }
    let one = Quantity::whole(1);
    let group = resource.kind.group;
    taken.0.insert(format_str!("count/{}{}{group}", resource.plural, if group.is_empty() { "" } else { "." }), one);
    // A pod that has ended is still an object for `count/pods`, but takes nothing else.
    if object.kind == Kind::POD && has_ended(object, now) {
        return taken;
    }
    taken.0.extend(COUNTED_BY_PLURAL.contains(&object.kind).then(|| (resource.plural.clone(), one)));
    match object.kind {
        Kind::PERSISTENT_VOLUME_CLAIM => taken.0.extend(of_claim(object)),
        Kind::POD => taken.0.extend(of_pod(PodSpec(&object.body["spec"]))),
        Kind::SERVICE => taken.0.extend(of_service(&object.body["spec"])),
        _ => {}
    }
    taken
}

/// A pod on a lost node may never go, so one that has outstayed its grace period counts no longer.
fn has_ended(pod: &Object, now: Time) -> bool {
    let end = pod.deletion_timestamp.zip(pod.deletion_grace_period_seconds).map(|(at, grace)| at.plus_seconds(grace));
    PodStatus(&pod.body["status"]).is_terminal() || end.is_some_and(|end| now > end)
}

fn of_pod(spec: PodSpec) -> Vec<(Str, Quantity)> {
    let mut requests = Tally::of_pod(spec, "requests");
    let limits = Tally::of_pod(spec, "limits");
    let overhead = Tally::read(spec.overhead().0.map());
    let mut taken = Vec::new();
    requests.add(&overhead);
    for (name, amount) in requests.0 {
        taken.push((format_str!("requests.{name}"), amount));
        // `cpu` is another name for `requests.cpu`. An extended resource has only the long one.
        taken.extend((!is_extended(&name)).then_some((name, amount)));
    }
    let limits = limits.0.into_iter().filter(|(name, _)| COMPUTE.contains(&name.as_str()));
    taken.extend(limits.map(|(name, amount)| (format_str!("limits.{name}"), amount.plus(overhead.get(&name)))));
    taken
}

fn of_claim(claim: &Object) -> Vec<(Str, Quantity)> {
    let size = |path| Tally::read(claim.body.at(path).map()).get("storage");
    // A claim that has backed out of an expansion may already have been given the larger size.
    let size = size("spec.resources.requests").larger(size("status.allocatedResources"));
    let mut taken = vec![("requests.storage".into(), size)];
    if let Some(class) = crate::api::storage_class(claim).filter(|class| !class.is_empty()) {
        taken.push((format_str!("{class}{OF_STORAGE_CLASS}requests.storage"), size));
        taken.push((format_str!("{class}{OF_STORAGE_CLASS}persistentvolumeclaims"), Quantity::whole(1)));
    }
    taken
}

fn of_service(spec: &Json) -> [(Str, Quantity); 2] {
    // A load balancer that asks for no node ports is charged only for those that it names.
    let gets_ports = ServiceSpec(spec).is("NodePort") || spec["allocateLoadBalancerNodePorts"].is_true();
    let node_ports = spec["ports"].items().iter().filter(|port| gets_ports || port["nodePort"].is_set());
    [
        ("services.loadbalancers".into(), Quantity::whole(ServiceSpec(spec).is("LoadBalancer").into())),
        ("services.nodeports".into(), Quantity::whole(node_ports.count() as i64)),
    ]
}

/// Whether every scope of the quota holds for the object. A quota with a scope counts only the kind that it is about.
fn is_in_scope(quota: &ResourceQuota, object: &Object) -> bool {
    let plain = quota.spec().scopes().iter().map(|scope| (scope.str(), "Exists", Json::null()));
    let expressions = quota.spec().scope_expressions().iter();
    let selected = expressions.map(|it| (it["scopeName"].str(), it["operator"].str(), &it["values"]));
    let spec = &object.body["spec"];
    let is_best_effort = object.body["status"]["qosClass"].str() == "BestEffort";
    plain.chain(selected).all(|(scope, operator, values)| match (object.kind, scope) {
        (Kind::POD, "BestEffort") => is_best_effort,
        (Kind::POD, "NotBestEffort") => !is_best_effort,
        (Kind::POD, "Terminating") => spec["activeDeadlineSeconds"].is_set(),
        (Kind::POD, "NotTerminating") => spec["activeDeadlineSeconds"].is_null(),
        (Kind::POD, "CrossNamespacePodAffinity") => looks_across_namespaces(&spec["affinity"]),
        (Kind::POD, "PriorityClass") => is_class_selected(&spec["priorityClassName"], operator, values),
        (Kind::PERSISTENT_VOLUME_CLAIM, "VolumeAttributesClass") => {
            is_class_selected(&spec["volumeAttributesClassName"], operator, values)
        }
        _ => false,
    })
}

/// A scope's operators are those of a label selector, so the class is matched as a label.
fn is_class_selected(class: &Json, operator: &str, values: &Json) -> bool {
    let labels = Map::from_iter((!class.is_zero()).then_some(("class", class)));
    Selector::default().and(&[crate::json! { "key": "class", "operator": operator, "values": values }]).matches(&labels)
}

/// Whether any term of a pod's affinities is about pods of other namespaces.
fn looks_across_namespaces(affinity: &Json) -> bool {
    let lists = ["podAffinity", "podAntiAffinity"].into_iter().flat_map(|side| affinity[side].map().iter());
    let mut terms = lists.flat_map(|(_, list)| list.items()).flat_map(|term| [term, &term["podAffinityTerm"]]);
    terms.any(|term| term["namespaces"].is_set() || term["namespaceSelector"].is_set())
}
