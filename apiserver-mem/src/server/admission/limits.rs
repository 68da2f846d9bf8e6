//! LimitRanges: the requests and limits that a container gets by default, and the bounds on pods and claims.

use std::sync::Arc;

use crate::api::PodSpec;
use crate::server::Handler;
use crate::{Json, Kind, Object, Plugin, Quantity, Set, Str, Tally, aggregate};

const ANNOTATION: &str = "kubernetes.io/limit-ranger";

/// What one container, pod or claim asks for. A claim has no limits.
struct Requirements {
    requests: Tally,
    limits: Option<Tally>,
}

impl Handler<'_> {
    /// By name, so that which of them wins does not depend on the order of their writes.
    fn limit_ranges(&self, object: &Object) -> Vec<Arc<Object>> {
        if !self.is_on(Plugin::LimitRanger) {
            return Vec::new();
        }
        self.server.store.in_name_order(Kind::LIMIT_RANGE, &object.key.namespace)
    }

    /// Fills in what the containers leave out, and says so in an annotation.
    pub(super) fn default_resources(&self, pod: &mut Object) {
        for range in self.limit_ranges(pod) {
            let Some(item) = items(&range).iter().find(|item| item["type"].str() == "Container") else { continue };
            let mut notes = Vec::new();
            for (list, noun) in [("containers", "container"), ("initContainers", "init container")] {
                for index in 0..pod.body["spec"][list].items().len() {
                    notes.extend(complete(&mut pod.body["spec"][list].items_mut()[index], noun, item));
                }
            }
            if !notes.is_empty() {
                pod.annotations.insert(ANNOTATION, format!("LimitRanger plugin set: {}", notes.join("; ")));
            }
        }
    }

    /// What the first LimitRange that objects has against a new pod or a claim.
    pub(super) fn breach_of_limits(&self, object: &Object) -> Option<String> {
        self.limit_ranges(object).iter().find_map(|range| {
            let mut breaches = Set::default();
            for item in items(range) {
                breaches.extend(requirements(object, item["type"].str()).iter().flat_map(|it| it.breaches_of(item)));
            }
            aggregate(breaches)
        })
    }
}

fn items(range: &Object) -> &[Json] {
    range.body["spec"]["limits"].items()
}

/// Returns what it has set, such as `cpu, memory request for container app`.
fn complete(container: &mut Json, noun: &str, item: &Json) -> Vec<String> {
    let mut notes = Vec::new();
    for (side, word, defaults) in [("requests", "request", "defaultRequest"), ("limits", "limit", "default")] {
        let own = container["resources"][side].map();
        let mut all = item[defaults].map().clone();
        let added: Vec<_> = all.keys().map(Str::as_str).filter(|name| !own.contains_key(name)).collect();
        if !added.is_empty() {
            notes.push(format!("{} {word} for {noun} {}", added.join(", "), container.at("name").str()));
            all.overlay(own);
            container["resources"].set(side, all);
        }
    }
    notes
}

fn requirements(object: &Object, scope: &str) -> Vec<Requirements> {
    let spec = PodSpec(&object.body["spec"]);
    let side = |of: &Json, side| Tally::read(of["resources"][side].map());
    match (object.kind, scope) {
        (Kind::PERSISTENT_VOLUME_CLAIM, "PersistentVolumeClaim") => {
            vec![Requirements { requests: side(spec.0, "requests"), limits: None }]
        }
        (Kind::POD, "Container") => (spec.containers().chain(spec.init_containers()))
            .map(|it| Requirements { requests: side(it.0, "requests"), limits: Some(side(it.0, "limits")) })
            .collect(),
        (Kind::POD, "Pod") => {
            vec![Requirements {
                requests: Tally::of_pod(spec, "requests"),
                limits: Some(Tally::of_pod(spec, "limits")),
            }]
        }
        _ => Vec::new(),
    }
}

impl Requirements {
    fn breaches_of(&self, item: &Json) -> Vec<String> {
        let scope = item["type"].str();
        let bounds = |list| Tally::read(item[list].map()).0;
        let mut breaches = Vec::new();
        for (name, least) in bounds("min") {
            let fault = fault(self.sides(&name), |amount| amount < least);
            breaches.extend(fault.map(|fault| format!("minimum {name} usage per {scope} is {least}{fault}")));
        }
        for (name, most) in bounds("max") {
            let mut sides = self.sides(&name);
            sides.reverse();
            let fault = fault(sides, |amount| amount > most);
            breaches.extend(fault.map(|fault| format!("maximum {name} usage per {scope} is {most}{fault}")));
        }
        for (name, most) in bounds("maxLimitRequestRatio") {
            let fault = self.fault_of_ratio(&name, most);
            let rule = format!("{name} max limit to request ratio per {scope} is {most}");
            breaches.extend(fault.map(|fault| format!("{rule}, but {fault}")));
        }
        breaches
    }

    fn sides(&self, name: &str) -> Vec<(&'static str, Option<Quantity>)> {
        let limit = self.limits.as_ref().map(|limits| ("limit", limits.0.get(name).copied()));
        [("request", self.requests.0.get(name).copied())].into_iter().chain(limit).collect()
    }

    fn fault_of_ratio(&self, name: &str, most: Quantity) -> Option<String> {
        match (self.requests.get(name).millis(), self.limits.as_ref()?.get(name).millis()) {
            (0, _) => Some("no request is specified or request is 0".into()),
            (_, 0) => Some("no limit is specified or limit is 0".into()),
            (request, limit) => {
                let ratio = limit as f64 / request as f64;
                (ratio * 1000.0 > most.millis() as f64).then(|| format!("provided ratio is {ratio:.6}"))
            }
        }
    }
}

/// The first side must be stated, and none may be out of bounds.
fn fault(sides: Vec<(&str, Option<Quantity>)>, is_out: impl Fn(Quantity) -> bool) -> Option<String> {
    if let Some((side, None)) = sides.first() {
        return Some(format!(".  No {side} is specified"));
    }
    sides
        .into_iter()
        .find_map(|(side, amount)| amount.filter(|it| is_out(*it)).map(|it| format!(", but {side} is {it}")))
}
