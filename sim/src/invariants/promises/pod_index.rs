//! The stored pods by node and by address, so that a rule about one pod need not look at them all.

use towtank_apiserver::{Change, GetOrDefault, Json, Key, Set, Str, Table};

#[derive(Default)]
pub(super) struct PodIndex {
    by_node: Table<Str, Set<Key>>,
    /// How many have each address.
    addresses: Table<Str, usize>,
    /// Whether any pod has ever had anti-affinity, required or preferred.
    pub(super) has_had_anti_affinity: bool,
}

/// What a field was and has become, if that is not the same.
fn moved<'a>(from: &'a Json, to: &'a Json) -> [Option<&'a Str>; 2] {
    let text = |value: &'a Json| if let Json::Str(text) = value { Some(text) } else { None };
    if from == to { [None; 2] } else { [text(from), text(to)] }
}

impl PodIndex {
    pub(super) fn add(&mut self, change: &Change) {
        let Change { object: pod, previous, .. } = change;
        let before = previous.as_ref().map_or(Json::null(), |it| &it.body);
        let after = change.current().map_or(Json::null(), |it| &it.body);
        let (old_spec, new_spec) = (&before["spec"], &after["spec"]);
        self.has_had_anti_affinity |= previous.is_none() && new_spec["affinity"]["podAntiAffinity"].is_set();
        let [from, to] = moved(&old_spec["nodeName"], &new_spec["nodeName"]);
        from.and_then(|node| self.by_node.get_mut(node)).map(|pods| pods.swap_remove(&pod.key));
        to.map(|node| self.by_node.get_or_default(node).insert(pod.key.clone()));
        let [from, to] = moved(&before["status"]["podIP"], &after["status"]["podIP"]);
        from.inspect(|address| self.release(address));
        to.inspect(|address| *self.addresses.entry(Str::clone(address)).or_default() += 1);
    }

    fn release(&mut self, address: &Str) {
        match self.addresses.get_mut(address) {
            Some(holders @ 2..) => *holders -= 1,
            _ => _ = self.addresses.swap_remove(address),
        }
    }

    pub(super) fn on(&self, node: &str) -> Option<&Set<Key>> {
        self.by_node.get(node)
    }

    pub(super) fn holders_of(&self, address: &str) -> usize {
        self.addresses.get(address).copied().unwrap_or(0)
    }
}
