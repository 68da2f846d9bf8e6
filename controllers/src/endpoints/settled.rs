//! Which of a Service's slices need nothing, so that a sync builds only the endpoints of the others.
//!
//! A slice that a sync has found to be right is *settled* until it or one of its pods changes.

use towtank_model::api::{EndpointSlice, Pod, Service};
use towtank_model::{Set, Str, Table};

use super::backends::Memory;

/// Each of a Service's pods is either in one settled slice, or loose.
#[derive(Default)]
pub(super) struct Settled {
    /// By the resourceVersion of their slice, which stands for both the slice and its content.
    pods: Table<u64, Vec<Pod>>,
    /// By the name of each of those pods, that version.
    homes: Table<Str, u64>,
    loose: Table<Str, Pod>,
}

impl Memory for Settled {
    fn note(&mut self, _: &Service, name: Str, pod: Option<Pod>) {
        if let Some(&version) = self.homes.get(&name) {
            self.unsettle(version);
        }
        match pod {
            Some(pod) => self.loose.insert(name, pod),
            None => self.loose.swap_remove(&name),
        };
    }
}

impl Settled {
    /// Takes the settled slices out of the cached ones. The pods of any that the cache no longer has come loose.
    pub(super) fn take_from(&mut self, cached: &mut Vec<EndpointSlice>) -> Vec<EndpointSlice> {
        let settled: Vec<_> = cached.extract_if(.., |it| self.pods.contains_key(&it.resource_version)).collect();
        if settled.len() < self.pods.len() {
            let current: Set<_> = settled.iter().map(|slice| slice.resource_version).collect();
            let replaced: Vec<_> = self.pods.keys().copied().filter(|it| !current.contains(it)).collect();
            replaced.into_iter().for_each(|version| self.unsettle(version));
        }
        settled
    }

    pub(super) fn loose(&self) -> impl Iterator<Item = &Pod> {
        self.loose.values()
    }

    /// For a slice that needs no write. An empty one is never settled, as it must go once there is another.
    pub(super) fn settle(&mut self, slice: &EndpointSlice) {
        let version = slice.resource_version;
        for name in slice.endpoints().iter().map(|endpoint| endpoint["targetRef"]["name"].str()) {
            if let Some((name, pod)) = self.loose.swap_remove_entry(name) {
                self.homes.insert(name, version);
                self.pods.entry(version).or_default().push(pod);
            }
        }
    }

    fn unsettle(&mut self, version: u64) {
        for pod in self.pods.swap_remove(&version).unwrap_or_default() {
            self.homes.swap_remove(&pod.key.name);
            self.loose.insert(pod.key.name.clone(), pod);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use towtank_model::{Json, Key, Kind, Meta, Object, json};

    use super::*;

    fn named(kind: Kind, name: &str) -> Arc<Object> {
        Arc::new(Object::new(kind, Meta::named(Key::new("default", name)), Json::Null))
    }

    fn slice(resource_version: u64, pods: [&str; 2]) -> EndpointSlice {
        let endpoints = Json::from_iter(pods.map(|name| json! { "targetRef": json! { "name": name } }));
        let meta = Meta { resource_version, ..Meta::default() };
        Arc::new(Object::new(Kind::ENDPOINT_SLICE, meta, json! { "endpoints": endpoints })).into()
    }

    fn loose(settled: &Settled) -> Vec<&str> {
        settled.loose().map(|pod| pod.key.name.as_str()).collect()
    }

    #[test]
    fn a_slice_is_settled_until_it_or_one_of_its_pods_changes() {
        let service = named(Kind::SERVICE, "web").into();
        let mut settled = Settled::default();
        for name in ["a", "b", "c", "d"] {
            settled.note(&service, name.into(), Some(named(Kind::POD, name).into()));
        }
        let slices = [slice(1, ["a", "b"]), slice(2, ["c", "d"])];
        slices.iter().for_each(|slice| settled.settle(slice));
        assert_eq!(settled.take_from(&mut slices.to_vec()).len(), 2);
        assert!(loose(&settled).is_empty());

        settled.note(&service, "a".into(), None);
        assert_eq!(loose(&settled), ["b"]);
        assert!(settled.take_from(&mut vec![slices[0].clone(), slice(3, ["c", "d"])]).is_empty());
        assert_eq!(loose(&settled), ["b", "c", "d"]);
    }
}
