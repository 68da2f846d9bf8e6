//! Quantities by the name of their resource, and what a pod's containers come to.

use std::collections::BTreeMap;

use crate::api::{Container, PodSpec};
use crate::{Json, Map, Quantity, Str, format_str};

/// A list of resources to reckon with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(pub BTreeMap<Str, Quantity>);

impl Tally {
    /// Reads a `ResourceList`, and skips what is not a quantity.
    pub fn read(list: &Map) -> Tally {
        Tally(list.iter().filter_map(|(name, amount)| Some((name.clone(), Quantity::parse(amount.str())?))).collect())
    }

    /// The most that a pod has at any one time of its `requests` or its `limits`, without its overhead. Init containers
    /// run one by one, beside the sidecars before them. What the pod states for itself as a whole comes first.
    pub fn of_pod(spec: PodSpec, side: &str) -> Tally {
        let mut total = Tally::of_containers(spec, side);
        total.0.extend(Tally::read(spec.0["resources"][side].map()).0);
        total
    }

    /// As [`Tally::of_pod`], without what the pod states for itself.
    pub fn of_containers(spec: PodSpec, side: &str) -> Tally {
        let of = |container: Container| Tally::read(container.0["resources"][side].map());
        let mut running = Tally::default();
        let mut starting = Tally::default();
        for container in spec.init_containers() {
            let mut during = of(container);
            during.add(&running);
            starting.combine(&during, Quantity::larger);
            // A sidecar goes on running, so all that start after it come on top of it.
            if container.restart_policy() == "Always" {
                running = during;
            }
        }
        spec.containers().for_each(|container| running.add(&of(container)));
        running.combine(&starting, Quantity::larger);
        running
    }

    /// Zero for a resource that is not here.
    pub fn get(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn add(&mut self, other: &Tally) {
        self.combine(other, Quantity::plus);
    }

    pub fn subtract(&mut self, other: &Tally) {
        self.combine(other, Quantity::minus);
    }

    fn combine(&mut self, other: &Tally, operation: fn(Quantity, Quantity) -> Quantity) {
        for (name, amount) in &other.0 {
            let own = self.0.entry(name.clone()).or_default();
            *own = operation(*own, *amount);
        }
    }

    /// The amounts of just the resources that `list` has. One that is not here is zero.
    pub fn only(&self, list: &Map) -> Tally {
        Tally(list.keys().map(|name| (name.clone(), self.get(name))).collect())
    }

    /// As a `ResourceList`, with each amount in its canonical form.
    pub fn to_map(&self) -> Map {
        self.0.iter().map(|(name, amount)| (name.clone(), Json::from(format_str!("{amount}")))).collect()
    }
}
