//! The stored pods by node and by address, so that a rule about one pod need not look at them all.

use towtank_apiserver::{Change, Groups, Json, Key, Multiset, Str};

#[derive(Default)]
pub(super) struct PodIndex {
    pub(super) by_node: Groups<Str, Key>,
    pub(super) addresses: Multiset<Str>,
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
        from.inspect(|node| self.by_node.remove(node, &pod.key));
        to.inspect(|node| self.by_node.insert(node, pod.key.clone()));
        let [from, to] = moved(&before["status"]["podIP"], &after["status"]["podIP"]);
        from.inspect(|address| self.addresses.remove(address));
        to.inspect(|address| self.addresses.insert(address));
    }
}
