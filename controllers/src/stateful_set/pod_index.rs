//! Which of a set's pods need nothing, so that a sync costs as much as has changed, and not as much as there is.
//!
//! An update syncs a set several times for each pod. To look at every pod each time would take quadratic time. So a pod
//! that needs nothing is noted as *settled* until it or one of its claims changes, and of a range of settled pods at
//! one revision a sync sees only the last. Kubernetes has no such index, and it changes no request.

use std::collections::BTreeSet;
use std::ops::Range;

use rangemap::RangeMap;
use towtank_model::Str;
use towtank_model::api::{Pod, StatefulSet};

use super::identity::{name_of, ordinal_of, revision_of};
use crate::runtime::Cache;

/// One set's pods, divided into the settled ones and the rest. It lasts from sync to sync.
#[derive(Default)]
pub(super) struct PodIndex {
    /// The UID and generation of the set that all this is true of.
    spec_version: (Str, i64),
    /// The revision of each pod that was found settled, and has not changed since.
    settled: RangeMap<i64, Str>,
    /// The settled pods that are not ready. The others are available.
    unready: BTreeSet<i64>,
    /// The names of the set's other pods, and of some that are gone.
    unsettled: BTreeSet<Str>,
}

/// The pods that a sync looks at.
#[derive(Default)]
pub(super) struct PodView {
    pub(super) pods: Vec<Pod>,
    /// Ordinals of settled pods, in order. The pod that follows each range has their revision, and stands for them.
    pub(super) hidden: Vec<Range<i64>>,
    /// How many of those are available. The others are not even ready.
    pub(super) hidden_available: i64,
    /// The highest ordinal of a settled pod that is not ready.
    pub(super) last_unready: Option<i64>,
}

impl PodIndex {
    /// Has the next sync look at a pod that came, changed or went.
    pub(super) fn note_pod(&mut self, pod: &Pod) {
        self.unsettled.insert(pod.key.name.clone());
        ordinal_of(pod).inspect(|ordinal| self.unsettle(pod.controller().map_or("", |it| &it.name), *ordinal));
    }

    /// Has the next sync look at this ordinal again, if it was settled.
    pub(super) fn unsettle(&mut self, set: &str, ordinal: i64) {
        if self.settled.contains_key(&ordinal) {
            self.settled.remove(ordinal..ordinal + 1);
            self.unready.remove(&ordinal);
            self.unsettled.insert(name_of(set, ordinal));
        }
    }

    /// Settles the pods that have come to need nothing, and returns those that a sync must see.
    ///
    /// `is_settled` must go by nothing but the set's spec, the pod and its claims, as only their changes undo it.
    pub(super) fn view(
        &mut self,
        set: &StatefulSet,
        cache: &Cache<Pod>,
        is_settled: impl Fn(&Pod, i64) -> bool,
    ) -> PodView {
        let spec_version = (set.uid.clone(), set.generation);
        // Under another spec, any pod may need something.
        if self.spec_version != spec_version {
            let names = cache.controlled_by(&set.key.namespace, &set.uid).into_iter().map(|pod| pod.key.name.clone());
            *self = PodIndex { spec_version, unsettled: names.collect(), ..PodIndex::default() };
        }
        let mut view = PodView::default();
        let named = |name: Str| cache.get(&set.key.sibling(name));
        for pod in
            std::mem::take(&mut self.unsettled).into_iter().filter_map(named).filter(|it| it.is_controlled_by(set))
        {
            // A settled pod is found again by its ordinal, so one with a name such as `web-01` cannot be settled.
            let is_usual = |ordinal: &i64| pod.key.name == name_of(&set.key.name, *ordinal);
            if let Some(ordinal) = ordinal_of(&pod).filter(|it| is_usual(it) && is_settled(&pod, *it)) {
                self.settled.insert(ordinal..ordinal + 1, revision_of(&pod).into());
                self.unready.extend((!pod.is_ready()).then_some(ordinal));
            } else {
                self.unsettled.insert(pod.key.name.clone());
                view.pods.push(pod);
            }
        }
        // The last of a range stands for it, since an update goes from the highest ordinal down.
        for (alike, _) in self.settled.iter() {
            view.pods.extend(named(name_of(&set.key.name, alike.end - 1)));
            view.hidden.push(alike.start..alike.end - 1);
            view.hidden_available += alike.end - alike.start - i64::from(!self.unready.contains(&(alike.end - 1)));
        }
        view.hidden_available -= self.unready.len() as i64;
        view.last_unready = self.unready.last().copied();
        // The orphans of the namespace, which the set may adopt.
        view.pods.extend(cache.controlled_by(&set.key.namespace, &Str::default()));
        view
    }
}

impl PodView {
    /// How many pods the one with this ordinal stands for, with itself.
    pub(super) fn weight(&self, ordinal: i64) -> i64 {
        let range = self.hidden.binary_search_by_key(&ordinal, |range| range.end);
        1 + range.map_or(0, |index| ordinal - self.hidden[index].start)
    }

    /// Those of these ordinals that are not hidden.
    pub(super) fn shown(&self, ordinals: Range<i64>) -> impl DoubleEndedIterator<Item = i64> + use<> {
        let starts = [ordinals.start].into_iter().chain(self.hidden.iter().map(|range| range.end));
        let ends = self.hidden.iter().map(|range| range.start).chain([ordinals.end]);
        let gaps = starts.zip(ends).map(|(start, end)| start.max(ordinals.start)..end.min(ordinals.end));
        gaps.collect::<Vec<_>>().into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ordinal_is_either_shown_or_stood_for() {
        let view = PodView { hidden: vec![0..3, 5..8], ..PodView::default() };
        let shown: Vec<_> = view.shown(0..10).map(|ordinal| (ordinal, view.weight(ordinal))).collect();
        assert_eq!(shown, [(3, 4), (4, 1), (8, 4), (9, 1)]);
        assert_eq!(view.shown(6..10).collect::<Vec<_>>(), [8, 9]);
    }
}
