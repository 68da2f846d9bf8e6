use towtank_apiserver::Str;
use towtank_apiserver::api::{Amounts, PodSpec};

/// Amounts of resources, in thousandths. The three that every pod uses need no lookup.
#[derive(Clone, Default)]
pub(super) struct Resources {
    pub(super) cpu: i128,
    pub(super) memory: i128,
    pub(super) pods: i128,
    others: Vec<(Str, i128)>,
}

impl Resources {
    pub(super) fn of(amounts: Amounts) -> Resources {
        let mut resources = Resources::default();
        amounts.iter().for_each(|(name, amount)| *resources.slot(name) = amount);
        resources
    }

    /// The most that a pod needs at any one time. Init containers run one by one, beside the sidecars before them.
    pub(super) fn requested_by(spec: PodSpec) -> Resources {
        let (mut running, mut starting) = (Resources::default(), Resources::default());
        for container in spec.init_containers() {
            let mut during = Resources::of(container.requests());
            during.add(&running);
            starting.combine(&during, i128::max);
            if container.restart_policy() == "Always" {
                running = during;
            }
        }
        spec.containers().for_each(|container| running.add(&Resources::of(container.requests())));
        running.combine(&starting, i128::max);
        running.add(&Resources::of(spec.overhead()));
        Resources { pods: 1000, ..running }
    }

    pub(super) fn add(&mut self, other: &Resources) {
        self.combine(other, i128::saturating_add);
    }

    pub(super) fn subtract(&mut self, other: &Resources) {
        self.combine(other, i128::saturating_sub);
    }

    fn combine(&mut self, other: &Resources, operation: fn(i128, i128) -> i128) {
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

    /// The first resource of which this asks more than is `free`.
    pub(super) fn exceeds(&self, free: &Resources) -> Option<&str> {
        let free_of = |name: &Str| free.others.iter().find(|(other, _)| other == name).map_or(0, |(_, amount)| *amount);
        let is_over = |wanted: i128, free: i128| wanted > 0 && wanted > free;
        if is_over(self.pods, free.pods) {
            Some("pods")
        } else if is_over(self.cpu, free.cpu) {
            Some("cpu")
        } else if is_over(self.memory, free.memory) {
            Some("memory")
        } else {
            self.others.iter().find(|(name, wanted)| is_over(*wanted, free_of(name))).map(|(name, _)| name.as_str())
        }
    }
}
