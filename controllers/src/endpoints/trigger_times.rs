//! When the change happened that a write tells of. The delay of the network is measured from then.

use std::cell::RefCell;

use towtank_model::api::{Pod, Service, condition};
use towtank_model::{Key, Meta, Str, Table, Time};

pub(super) const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";

/// By Service, when each of its pods had last become ready or unready, as of its last sync.
#[derive(Default)]
pub(super) struct TriggerTimes(RefCell<Table<Key, Table<Str, Time>>>);

impl TriggerTimes {
    /// The earliest change since the last call. There is none if a pod has only gone, which leaves no time behind.
    pub(super) fn take(&self, service: &Service, pods: &[Pod]) -> Option<Time> {
        let changed_at = |pod: &Pod| condition(pod.status().0, "Ready")?.last_transition_time();
        let times: Table<_, _> = pods.iter().filter_map(|it| Some((it.key.name.clone(), changed_at(it)?))).collect();
        let mut known = self.0.borrow_mut();
        let earliest = match known.get(&service.key) {
            Some(last) => times.iter().filter(|(pod, time)| last.get(*pod) < Some(time)).map(|it| *it.1).min(),
            None => service.creation_timestamp,
        };
        known.insert(service.key.clone(), times);
        earliest
    }

    pub(super) fn forget(&self, service: &Key) {
        self.0.borrow_mut().swap_remove(service);
    }
}

/// An earlier time must not stay, as it would be taken for that of this write.
pub(super) fn stamp(meta: &mut Meta, time: Option<Time>) {
    match time {
        Some(time) => meta.annotations.insert(TRIGGER_TIME, time),
        None => drop(meta.annotations.remove(TRIGGER_TIME)),
    }
}
