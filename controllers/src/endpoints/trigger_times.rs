//! When the change happened that a write tells of. The delay of the network is measured from then.

use std::cell::RefCell;

use towtank_model::api::{Pod, Service, condition};
use towtank_model::{GetOrDefault, Key, Meta, Str, Table, Time};

pub(super) const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";

/// By Service, when each of its pods had last become ready or unready, as of its last sync.
#[derive(Default)]
pub(super) struct TriggerTimes(RefCell<Table<Key, Table<Str, Time>>>);

impl TriggerTimes {
    /// The earliest change since the last call. There is none if a pod has only gone, which leaves no time behind.
    ///
    /// `pods` are either all of the Service's, or those that have changed, with `None` for one that it has lost.
    pub(super) fn take(&self, service: &Service, pods: &[(Str, Option<Pod>)], is_all: bool) -> Option<Time> {
        let changed_at = |pod: &Pod| condition(pod.status().0, "Ready")?.last_transition_time();
        let times: Vec<_> = pods.iter().map(|(name, pod)| (name, pod.as_ref().and_then(changed_at))).collect();
        let mut known = self.0.borrow_mut();
        let earliest = match known.get(&service.key) {
            Some(last) => times.iter().filter(|(pod, time)| last.get(*pod) < time.as_ref()).filter_map(|it| it.1).min(),
            None => service.creation_timestamp,
        };
        let last = known.get_or_default(&service.key);
        if is_all {
            last.clear();
        }
        for (pod, time) in times {
            match time {
                Some(time) => last.insert(pod.clone(), time),
                None => last.swap_remove(pod),
            };
        }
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
