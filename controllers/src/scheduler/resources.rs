//! Amounts of resources, and what a pod's containers come to.

use towtank_model::Str;
use towtank_model::api::{Amounts, PodSpec};

/// Amounts of resources, in thousandths. The three that every pod uses need no lookup.
#[derive(Clone, Default)]
pub struct Resources {
    pub(super) cpu: i128,
    pub(super) memory: i128,
    pub(super) pods: i128,
    others: Vec<(Str, i128)>,
}

impl Resources {
    pub fn of(amounts: Amounts) -> Resources {
        let mut resources = Resources::default();
        amounts.iter().for_each(|(name, amount)| *resources.slot(name) = amount);
        resources
    }

    /// The most that a pod needs at any one time. Init containers run one by one, beside the sidecars before them.
    pub fn requested_by(spec: PodSpec) -> Resources {
        let mut running = Resources::default();
        let mut starting = Resources::default();
        for container in spec.init_containers() {
            let mut during = Resources::of(container.requests());
            during.add(&running);
            starting.combine(&during, i128::max);
            if container.restart_policy() == "Always" {
                running = during;
            }
        }
        spec.containers().for_each(|container| running.add_amounts(container.requests()));
        running.combine(&starting, i128::max);
        spec.requests().iter().for_each(|(name, amount)| *running.slot(name) = amount);
        running.add_amounts(spec.overhead());
        Resources { pods: 1000, ..running }
    }

    /// Only an extended resource can be left out.
    pub fn without(mut self, names: &[Str]) -> Resources {
        self.others.retain(|(name, _)| !names.contains(name));
        self
    }

    fn add_amounts(&mut self, amounts: Amounts) {
        for (name, amount) in amounts.iter() {
            let slot = self.slot(name);
            *slot = slot.saturating_add(amount);
        }
    }

    pub fn add(&mut self, other: &Resources) {
        self.combine(other, i128::saturating_add);
    }

    pub fn subtract(&mut self, other: &Resources) {
        self.combine(other, i128::saturating_sub);
    }

    fn combine(&mut self, other: &Resources, operation: impl Fn(i128, i128) -> i128) {
        self.cpu = operation(self.cpu, other.cpu);
        self.memory = operation(self.memory, other.memory);
        self.pods = operation(self.pods, other.pods);
        for (name, amount) in &other.others {
            let slot = self.slot(name);
            *slot = operation(*slot, *amount);
        }
    }

    fn slot(&mut self, name: &Str) -> &mut i128 {
        match name.as_str() {
            "cpu" => &mut self.cpu,
            "memory" => &mut self.memory,
            "pods" => &mut self.pods,
            _ => {
                let index = self.others.iter().position(|(other, _)| other == name).unwrap_or_else(|| {
                    self.others.push((name.clone(), 0));
                    self.others.len() - 1
                });
                &mut self.others[index].1
            }
        }
    }

    fn other(&self, name: &str) -> i128 {
        self.others.iter().find(|(other, _)| other == name).map_or(0, |(_, amount)| *amount)
    }

    /// The same as `beyond` finding nothing, but quicker.
    pub(super) fn is_within(&self, free: &Resources) -> bool {
        let is_plainly = self.pods <= free.pods && self.cpu <= free.cpu && self.memory <= free.memory;
        (is_plainly && self.others.is_empty()) || self.beyond(free).next().is_none()
    }

    /// The resources of which this asks more than is `free`.
    pub fn beyond<'a>(&'a self, free: &'a Resources) -> impl Iterator<Item = &'a str> {
        let common =
            [("pods", self.pods, free.pods), ("cpu", self.cpu, free.cpu), ("memory", self.memory, free.memory)];
        let others = self.others.iter().map(|(name, wanted)| (name.as_str(), *wanted, free.other(name)));
        common.into_iter().chain(others).filter(|&(_, wanted, free)| wanted > free.max(0)).map(|(name, ..)| name)
    }
}
