//! How many pods each set has, kept up with the cache. Most syncs only count, and a large set has many of them.

use towtank_model::api::Pod;
use towtank_model::{GetOrDefault, Map, Object, QuickTable, Selector, Str, Table};

use crate::runtime::Delta;

/// Of the active pods of one set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) active: usize,
    pub(super) fully_labeled: usize,
    pub(super) ready: usize,
    pub(super) available: usize,
}

/// How many active pods have each set of labels, and how many of those are ready.
type ByLabels = Table<Map, [usize; 2]>;

/// By namespace, and then by the UID of the controller, which is empty for orphans.
#[derive(Default)]
pub(super) struct Census(QuickTable<Str, QuickTable<Str, ByLabels>>);

fn controller_of(pod: &Pod) -> &Str {
    pod.controller().map_or(Str::empty(), |owner| &owner.uid)
}

fn are_of_one_group(old: &Pod, new: &Pod) -> bool {
    new.has_owners_of(old) && old.labels == new.labels && old.is_active() && new.is_active()
}

impl Census {
    pub(super) fn note(&mut self, delta: Delta<Pod>) {
        match delta {
            Delta::Added(pod) => self.add(pod),
            Delta::Updated { old, new } if are_of_one_group(old, new) => {
                if old.is_ready() != new.is_ready() {
                    let [_, ready] = self.group_of(new);
                    *ready = if new.is_ready() { *ready + 1 } else { *ready - 1 };
                }
            }
            Delta::Updated { old, new } => {
                self.add(new);
                self.remove(old);
            }
            Delta::Deleted(pod) => self.remove(pod),
        }
    }

    fn group_of(&mut self, pod: &Pod) -> &mut [usize; 2] {
        self.0.get_or_default(&pod.key.namespace).get_or_default(controller_of(pod)).get_or_default(&pod.labels)
    }

    fn add(&mut self, pod: &Pod) {
        if pod.is_active() {
            let [active, ready] = self.group_of(pod);
            *active += 1;
            *ready += usize::from(pod.is_ready());
        }
    }

    fn remove(&mut self, pod: &Pod) {
        let Some(owners) = self.0.get_mut(&pod.key.namespace).filter(|_| pod.is_active()) else { return };
        let pods = owners.get_or_default(controller_of(pod));
        let [active, ready] = &mut pods[&pod.labels];
        *active -= 1;
        *ready -= usize::from(pod.is_ready());
        if *active == 0 && pods.swap_remove(&pod.labels).is_some() && pods.is_empty() {
            owners.swap_remove(controller_of(pod));
            if owners.is_empty() {
                self.0.swap_remove(&pod.key.namespace);
            }
        }
    }

    /// The counts of a set with no `minReadySeconds`, unless it may have a pod to adopt or to release.
    pub(super) fn of(&self, set: &Object, selector: &Selector, template_labels: &Map) -> Option<Counts> {
        let pods_of =
            |uid: &Str| self.0.get(&set.key.namespace).and_then(|owners| owners.get(uid)).into_iter().flatten();
        if pods_of(Str::empty()).any(|(labels, _)| selector.matches(labels)) {
            return None;
        }
        pods_of(&set.uid).try_fold(Counts::default(), |sum, (labels, [active, ready])| {
            selector.matches(labels).then(|| Counts {
                active: sum.active + active,
                fully_labeled: sum.fully_labeled + if labels.contains_all(template_labels) { *active } else { 0 },
                ready: sum.ready + ready,
                available: sum.available + ready,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use towtank_model::{Json, Key, Kind, Meta, Rng, json};

    use super::*;

    #[test]
    fn a_census_agrees_with_a_count_of_the_pods() {
        let meta = Meta { uid: "own".into(), ..Meta::named(Key::new("default", "web")) };
        let set = Object::new(Kind::REPLICA_SET, meta, Json::Null);
        let labels = [json! { "app": "web" }, json! { "app": "web", "tier": "front" }, json! { "app": "db" }];
        let (selector, full) = (Selector::from_labels(labels[0].map()), labels[1].map());
        let rng = &mut Rng::with_seed(0);
        let mut census = Census::default();
        let mut pods: [Option<Pod>; 3] = Default::default();
        let mut answers = 0;
        for _ in 0..2_000 {
            let meta = Meta {
                labels: labels[rng.usize(..3)].map().clone(),
                owner_references: (rng.u8(..4) > 0).then(|| set.controller_reference()).into_iter().collect(),
                ..Meta::named(Key::new(["default", "default", "other"][rng.usize(..3)], "pod"))
            };
            let conditions = [json! { "status": if rng.bool() { "True" } else { "False" }, "type": "Ready" }];
            let status = json! { "conditions": conditions, "phase": if rng.bool() { "Running" } else { "Failed" } };
            let new = Pod::from(Arc::new(Object::new(Kind::POD, meta, json! { "status": status })));
            let slot = &mut pods[rng.usize(..3)];
            match slot.take() {
                Some(old) if old.key != new.key => census.note(Delta::Deleted(&old)),
                Some(old) => census.note(Delta::Updated { old: &old, new: slot.insert(new) }),
                None => census.note(Delta::Added(slot.insert(new))),
            }
            let active = || pods.iter().flatten().filter(|pod| pod.is_active() && pod.key.namespace == "default");
            let count =
                |test: &dyn Fn(&Pod) -> bool| active().filter(|it| it.controller().is_some() && test(it)).count();
            let ready = count(&Pod::is_ready);
            let fully_labeled = count(&|pod| pod.labels.contains_all(full));
            let counts = Counts { active: count(&|_| true), fully_labeled, ready, available: ready };
            let is_settled = active().all(|pod| selector.matches(&pod.labels) == pod.controller().is_some());
            assert_eq!(census.of(&set, &selector, full), is_settled.then_some(counts));
            answers += usize::from(is_settled && counts.active > 0);
        }
        assert!(answers > 100);
        pods.iter().flatten().for_each(|pod| census.note(Delta::Deleted(pod)));
        assert!(census.0.is_empty());
    }
}
