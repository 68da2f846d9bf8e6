//! The stored pods by node and by address, so that a rule about one pod need not look at them all.

use towtank_apiserver::{Change, GetOrDefault, Key, Object, Set, Str, Table};

#[derive(Default)]
pub(super) struct PodIndex {
    /// Those without a node are under the empty name.
    by_node: Table<Str, Set<Key>>,
    /// How many have each address.
    addresses: Table<Str, usize>,
    /// Whether any pod has ever had to keep away from others.
    pub(super) has_had_anti_affinity: bool,
}

fn node(pod: &Object) -> Str {
    pod.body["spec"]["nodeName"].to_str()
}

fn address(pod: &Object) -> Option<Str> {
    Some(pod.body["status"]["podIP"].to_str()).filter(|it| !it.is_empty())
}

impl PodIndex {
    pub(super) fn add(&mut self, change: &Change) {
        let Change { object: pod, previous, .. } = change;
        let versions = [previous.as_deref(), change.current().map(|it| &**it)];
        if previous.is_none() {
            self.has_had_anti_affinity |= pod.body["spec"]["affinity"]["podAntiAffinity"].is_set();
        }
        let [from, to] = versions.map(|it| it.map(node));
        if from != to {
            from.and_then(|node| self.by_node.get_mut(&node)).map(|pods| pods.swap_remove(&pod.key));
            to.map(|node| self.by_node.get_or_default(&node).insert(pod.key.clone()));
        }
        let [from, to] = versions.map(|it| it.and_then(address));
        if from != to {
            from.inspect(|address| self.release(address));
            to.into_iter().for_each(|address| *self.addresses.entry(address).or_default() += 1);
        }
    }

    fn release(&mut self, address: &Str) {
        match self.addresses.get_mut(address) {
            Some(holders @ 2..) => *holders -= 1,
            _ => _ = self.addresses.swap_remove(address),
        }
    }

    pub(super) fn on(&self, node: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.by_node.get(node).into_iter().flatten()
    }

    pub(super) fn is_on(&self, node: &str, pod: &Key) -> bool {
        self.by_node.get(node).is_some_and(|pods| pods.contains(pod))
    }

    pub(super) fn holders_of(&self, address: &str) -> usize {
        self.addresses.get(address).copied().unwrap_or(0)
    }
}
