//! From one metric to the number of replicas that would meet its target.
//!
//! That is the number of pods times the ratio of use to target, rounded up. The rest of this file is about the pods
//! whose use is unknown or misleading.

use std::time::Duration;

use towtank_model::api::{Amounts, HorizontalPodAutoscaler, Pod, condition};
use towtank_model::{Json, Quantity, Str, Table, Time, format_str, json};

use super::load::{Load, Subject};
use crate::runtime::Cache;

/// A ratio of use to target that is this near to 1 changes nothing.
const TOLERANCE: f64 = 0.1;
/// A pod may use more CPU than usual for this long after it starts.
const CPU_INITIALIZATION_PERIOD: Duration = Duration::from_secs(300);
/// A pod that has been unready since this soon after its start has never been ready.
const INITIAL_READINESS_DELAY: Duration = Duration::from_secs(30);

/// What one sync goes by: the target, its pods and the load.
pub(super) struct ReplicaCalculator<'a> {
    pub(super) autoscaler: &'a HorizontalPodAutoscaler,
    pub(super) scale: &'a Json,
    /// The pods that the target's Scale selects.
    pub(super) pods: Vec<Pod>,
    /// A load may be shared with pods of other workloads.
    pub(super) all_pods: &'a Cache<Pod>,
    pub(super) loads: Vec<Load>,
    pub(super) now: Time,
}

/// What one metric asks for.
pub(super) struct Proposal {
    pub(super) replicas: i64,
    /// Such as `pods metric requests`.
    pub(super) name: String,
    /// The metric's entry in `status.currentMetrics`.
    pub(super) status: Json,
}

/// Why a metric cannot be read.
pub(super) struct Unreadable {
    pub(super) message: String,
    /// Whether that is only because it has no series.
    pub(super) lacks_load: bool,
}

impl Unreadable {
    fn no_load() -> Unreadable {
        Unreadable { message: "no metrics returned, as no load is set".into(), lacks_load: true }
    }
}

impl<T: Into<String>> From<T> for Unreadable {
    fn from(message: T) -> Unreadable {
        Unreadable { message: message.into(), lacks_load: false }
    }
}

/// One pod's use of something, and what that is measured against: its request, or 1.
#[derive(Clone, Copy)]
struct Sample {
    used: i128,
    weight: i128,
}

fn millis(quantity: &Json) -> i128 {
    Quantity::parse(quantity.str()).map_or(0, Quantity::millis)
}

fn quantity(millis: i128) -> Str {
    format_str!("{}", Quantity::from_millis(millis))
}

fn is_tolerable(ratio: f64) -> bool {
    (1.0 - TOLERANCE..=1.0 + TOLERANCE).contains(&ratio)
}

/// Replicas are 32 bits wide in the API.
fn rounded_up(replicas: f64) -> i64 {
    (replicas.ceil() as i32).into()
}

impl ReplicaCalculator<'_> {
    fn replicas(&self) -> i64 {
        self.scale["spec"]["replicas"].int()
    }

    /// Takes an entry of `spec.metrics`.
    pub(super) fn propose(&self, metric: &Json) -> Result<Proposal, Unreadable> {
        let field = match metric["type"].str() {
            "ContainerResource" => "containerResource",
            "External" => "external",
            "Object" => "object",
            "Pods" => "pods",
            _ => "resource",
        };
        let source = &metric[field];
        let identifier = if source["metric"].is_set() {
            source["metric"].clone()
        } else {
            json! { "name": &source["name"] }
        };
        let name = identifier["name"].str();
        let described = &source["describedObject"];
        let of_request =
            if source["target"]["averageUtilization"].is_set() { " utilization (percentage of request)" } else { "" };
        let (outcome, name) = match field {
            "external" => (self.by_total(source, &Subject::External), format!("external metric {name}")),
            "object" => {
                let subject = Subject::Object { kind: described["kind"].to_str(), name: described["name"].to_str() };
                (self.by_total(source, &subject), format!("{} metric {name}", described["kind"].str()))
            }
            "pods" => (self.by_pod(source, &identifier), format!("pods metric {name}")),
            "resource" => (self.by_pod(source, &identifier), format!("{name} resource{of_request}")),
            _ => (self.by_pod(source, &identifier), format!("{name} container resource{of_request}")),
        };
        let (replicas, current) =
            outcome.map_err(|why| Unreadable { message: format!("failed to get {name}: {}", why.message), ..why })?;
        let source = source.clone().with("target", Json::Null).with("current", current);
        Ok(Proposal { replicas, name, status: json! { "type": &metric["type"] }.with(field, source) })
    }

    /// The replicas and the current value of an `Object` or `External` metric, which is one number however many pods
    /// there are.
    fn by_total(&self, source: &Json, subject: &Subject) -> Result<(i64, Json), Unreadable> {
        let series = self.loads.iter().filter(|load| load.subject == *subject && load.is_of(&source["metric"]));
        let total = series.map(|load| load.amount).reduce(i128::saturating_add).ok_or_else(Unreadable::no_load)?;
        let target = &source["target"];
        if target["averageValue"].is_set() {
            let each = millis(&target["averageValue"]) as f64;
            let present = self.scale["status"]["replicas"].int();
            let is_met = is_tolerable(total as f64 / (each * present as f64));
            let average = (total as f64 / present.max(1) as f64).ceil() as i128;
            let replicas = if is_met { present } else { rounded_up(total as f64 / each) };
            return Ok((replicas, json! { "averageValue": quantity(average) }));
        }
        let ratio = total as f64 / millis(&target["value"]) as f64;
        // Only the ready pods have had a part in the value, so the ratio is applied to their number.
        let replicas = match self.pods.iter().filter(|pod| pod.status().phase() == "Running" && pod.is_ready()).count()
        {
            _ if is_tolerable(ratio) => self.replicas(),
            _ if self.pods.is_empty() => {
                return Err("no pods returned by selector while calculating replica count".into());
            }
            ready => rounded_up(ratio * ready as f64),
        };
        Ok((replicas, json! { "value": quantity(total) }))
    }

    /// Each pod's use, by its name. A load that names no container is on the first.
    fn readings(&self, identifier: &Json, container: Option<&str>) -> Table<Str, i128> {
        let spec = self.autoscaler.spec();
        let mut readings = Table::<Str, i128>::default();
        for load in self.loads.iter().filter(|load| load.is_of(identifier)) {
            let pods = match &load.subject {
                Subject::Pods(selector) => self.all_pods.matching(&self.autoscaler.key.namespace, selector),
                Subject::Object { kind, name } if kind == spec.target_kind() && name == spec.target_name() => {
                    self.pods.clone()
                }
                _ => continue,
            };
            for (pod, amount) in load.spread_over(&pods) {
                let loaded = load.container.as_deref().or(pod.spec().containers().next().map(|it| it.name()));
                if container.is_none() || container == loaded {
                    *readings.entry(pod.key.name.clone()).or_default() += amount;
                }
            }
        }
        readings
    }

    /// The replicas and the current value of a `Resource`, `ContainerResource` or `Pods` metric, which each pod has.
    fn by_pod(&self, source: &Json, identifier: &Json) -> Result<(i64, Json), Unreadable> {
        let container = source["container"].as_str();
        let utilization = source["target"]["averageUtilization"].as_int();
        let readings = self.readings(identifier, container);
        let resource = source["name"].str();
        let mut measured = Vec::new();
        let mut unready = Vec::new();
        let mut missing = Vec::new();
        // A pod that is terminating or has failed will bear no load, and is left out altogether.
        for pod in self.pods.iter().filter(|pod| !pod.is_deleting() && pod.status().phase() != "Failed") {
            let weight = if utilization.is_some() { request(pod, container, resource)? } else { 1 };
            match readings.get(&pod.key.name) {
                None if pod.status().phase() != "Pending" => missing.push(weight),
                Some(&used) if resource != "cpu" || !self.is_starting(pod) => measured.push(Sample { used, weight }),
                _ => unready.push(weight),
            }
        }
        if !self.pods.iter().any(|pod| readings.contains_key(&pod.key.name)) {
            return Err(Unreadable::no_load());
        }
        let target = utilization.map_or_else(|| millis(&source["target"]["averageValue"]), i128::from);
        let scale = if utilization.is_some() { 100 } else { 1 };
        // A percentage of the requests, or else an average. It is rounded down to a whole number, as in Kubernetes.
        let level = |samples: &[Sample]| {
            let (used, weight) = samples.iter().fold((0, 0), |(used, weight), it| (used + it.used, weight + it.weight));
            (used * scale).checked_div(weight)
        };
        let current = level(&measured).ok_or("did not receive metrics for targeted pods (pods might be unready)")?;
        let average = measured.iter().map(|it| it.used).sum::<i128>() / measured.len() as i128;
        let percent = utilization.map(|_| current.min(i32::MAX.into()) as i64);
        // What is not known is assumed to speak against the change: idle on the way up, and fully used on the way down.
        let ratio = current as f64 / target as f64;
        let known = measured.len();
        let mut samples = measured;
        if ratio > 1.0 {
            samples.extend(unready.into_iter().chain(missing).map(|weight| Sample { used: 0, weight }));
        } else if ratio < 1.0 {
            samples
                .extend(missing.into_iter().map(|weight| Sample { used: weight * target.max(scale) / scale, weight }));
        }
        let cautious = level(&samples).unwrap_or(current) as f64 / target as f64;
        let proposed = rounded_up(cautious * samples.len() as f64);
        let replicas = match cautious > 1.0 {
            // The assumptions may cancel a change, but never reverse it.
            is_up if is_tolerable(cautious) || is_up != (ratio > 1.0) => self.replicas(),
            _ if samples.len() == known => proposed,
            // In a rollout there may be more or fewer pods than replicas, and the count could then point against the
            // ratio.
            true => proposed.max(self.replicas()),
            false => proposed.min(self.replicas()),
        };
        let average = Quantity::from_millis(average);
        let average = if resource == "memory" { average.in_binary() } else { average };
        Ok((replicas, json! { "averageUtilization": percent, "averageValue": average.to_str() }))
    }

    /// Whether the pod's use of CPU may be that of starting up, which more replicas would not relieve.
    fn is_starting(&self, pod: &Pod) -> bool {
        let (Some(ready), Some(started)) = (condition(pod.status().0, "Ready"), pod.status().start_time()) else {
            return true;
        };
        let has_never_been_ready =
            ready.last_transition_time().is_none_or(|since| since - started < INITIAL_READINESS_DELAY);
        ready.status() == "False" && (self.now - started < CPU_INITIALIZATION_PERIOD || has_never_been_ready)
    }
}

/// What the pod requests of a resource, in thousandths, or what `only` that container does.
///
/// A request of the pod as a whole goes before those of its containers. Sidecars count, as they run for as long as it
/// does. If one container has no request, no utilization can be worked out.
fn request(pod: &Pod, only: Option<&str>, resource: &str) -> Result<i128, String> {
    let own = &pod.spec().0["resources"]["requests"];
    if only.is_none() && own[resource].is_set() {
        return Ok(Amounts(own).millis(resource));
    }
    let sidecars = pod.spec().init_containers().filter(|it| it.restart_policy() == "Always");
    let containers = pod.spec().containers().chain(sidecars).filter(|it| only.is_none_or(|name| name == it.name()));
    containers
        .map(|it| match it.requests().0[resource] {
            Json::Null => {
                Err(format!("missing request for {resource} in container {} of Pod {}", it.name(), pod.key.name))
            }
            _ => Ok(it.requests().millis(resource)),
        })
        .sum()
}
