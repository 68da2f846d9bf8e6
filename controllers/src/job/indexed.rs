//! What is particular to an Indexed Job: which indexes are done, which come next, and what their pods carry.

use towtank_model::api::{COMPLETION_INDEX, Pod};
use towtank_model::{Json, Object, Set, Table, Time, format_str, json};

use super::back_off::{BackOff, finish_time};
use super::policies::{FailureAction, failure_action};
use super::{JobSync, has_succeeded, is_terminating};

/// Each pod hands the failures of its index on to the next: those that count, and those that a rule ignored.
const FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
const IGNORED_FAILURES: &str = "batch.kubernetes.io/job-index-ignored-failure-count";
const INDEX_VARIABLE: &str = "JOB_COMPLETION_INDEX";
/// The server cuts a longer prefix short, which would lose the index.
const LONGEST_PREFIX: usize = 58;

/// The count in one of those annotations. One that is missing, negative or malformed counts as 0.
fn count_in(pod: &Pod, annotation: &str) -> u32 {
    pod.annotations.get_str(annotation).and_then(|count| count.parse::<i32>().ok()?.try_into().ok()).unwrap_or(0)
}

/// The back-off of a failed pod's index. An ignored failure does not count towards the limit, but does add to the wait.
fn back_off_of(failed: &Pod) -> BackOff {
    BackOff { failures: count_in(failed, FAILURES) + count_in(failed, IGNORED_FAILURES) + 1, last: finish_time(failed) }
}

impl<'a> JobSync<'a> {
    fn indexes_of(&self, pods: impl IntoIterator<Item = &'a Pod>, test: impl Fn(&Pod) -> bool) -> Vec<i64> {
        pods.into_iter().filter(|pod| test(pod)).filter_map(|pod| self.spec.index_of(pod)).collect()
    }

    /// Works out which indexes are complete and which have failed for good.
    pub(super) fn update_indexes(&mut self) {
        let completions = self.spec.completions().unwrap_or(0);
        let tracked = self.tracked.iter().copied();
        let succeeded = self.indexes_of(tracked.clone(), has_succeeded);
        let failed = self.indexes_of(tracked, |pod| self.has_failed(pod) && self.is_last_try(pod));
        // An Indexed Job may be scaled down, and then the indexes beyond its end no longer count.
        self.completed_indexes = self.status().completed_indexes().below(completions).with(succeeded);
        self.failed_indexes = self.status().failed_indexes().below(completions).with(failed);
    }

    /// Whether this failure fails the pod's index, by a `FailIndex` rule or by `backoffLimitPerIndex`.
    fn is_last_try(&self, failed: &Pod) -> bool {
        self.spec.backoff_limit_per_index().is_some_and(|limit| match failure_action(self.spec, failed) {
            FailureAction::Ignore => false,
            FailureAction::FailIndex => true,
            _ => i64::from(count_in(failed, FAILURES)) >= limit,
        })
    }

    /// For each index that waits for another try, its latest pod. That is the only record of the index's failures,
    /// so it keeps its finalizer until the next pod is seen.
    pub(super) fn last_failed_pods(&self) -> Table<i64, &'a Pod> {
        if self.spec.backoff_limit_per_index().is_none() {
            return Table::default();
        }
        let running = self.indexes_of(self.pods, Pod::is_active);
        let provided = self.completed_indexes.union(&self.failed_indexes).with(running);
        let mut failed: Vec<_> = self.tracked.iter().copied().filter(|pod| self.has_failed(pod)).collect();
        // Of the pods of one index the table keeps the last, which is the one that knows of the most failures.
        failed.sort_by_cached_key(|pod| (back_off_of(pod).failures, finish_time(pod)));
        let indexed = failed.into_iter().filter_map(|pod| Some((self.spec.index_of(pod)?, pod)));
        indexed.filter(|(index, _)| !provided.contains(*index)).collect()
    }

    /// Takes out of `pods` those that have no valid index, or share theirs with another.
    ///
    /// `pods` is in the order of deletion, so of those that share an index the last is kept.
    pub(super) fn take_without_own_index(&self, pods: &mut Vec<&'a Pod>) -> Vec<&'a Pod> {
        let mut taken = Set::default();
        pods.reverse();
        let surplus = pods.extract_if(.., |pod| self.spec.index_of(pod).is_none_or(|it| !taken.insert(it))).collect();
        pods.reverse();
        surplus
    }

    /// New pods for the first `count` indexes that lack one, leaving out the indexes that back off. Also returns when
    /// the first of those may have its pod.
    pub(super) fn indexed_pods(&self, template: &Object, count: usize) -> (Vec<Object>, Option<Time>) {
        let holds_place = |pod: &Pod| pod.is_active() || (is_terminating(pod) && self.awaits_termination());
        let taken = self.completed_indexes.union(&self.failed_indexes).with(self.indexes_of(self.pods, holds_place));
        let pending = taken.others().take(count).take_while(|index| Some(*index) < self.spec.completions());
        let last_failed_pods = self.last_failed_pods();
        let next_try = |index: &i64| last_failed_pods.get(index).map(|pod| back_off_of(pod).next_try());
        let (due, later): (Vec<_>, Vec<_>) = pending.partition(|index| next_try(index) <= Some(self.now));
        let pods =
            due.into_iter().map(|index| self.pod_for(index, template.clone(), last_failed_pods.get(&index).copied()));
        (pods.collect(), later.iter().filter_map(next_try).min())
    }

    /// Tells a pod its index: in its name, an annotation, a label, its hostname and an environment variable.
    fn pod_for(&self, index: i64, mut pod: Object, last_failed: Option<&Pod>) -> Object {
        let name = &self.job.key.name;
        let number = format_str!("{index}");
        pod.generate_name =
            format_str!("{}-{number}-", &name[..name.floor_char_boundary(LONGEST_PREFIX - number.len() - 2)]);
        pod.annotations.insert(COMPLETION_INDEX, &number);
        pod.labels.insert(COMPLETION_INDEX, &number);
        pod.body["spec"].set("hostname", format_str!("{name}-{number}"));
        for list in ["initContainers", "containers"].into_iter().filter(|it| self.spec.template().spec().0[it].is_set())
        {
            pod.body["spec"][list].items_mut().iter_mut().for_each(add_index_variable);
        }
        if self.spec.backoff_limit_per_index().is_some() {
            let (counted, ignored) = last_failed.map_or((0, 0), |failed| {
                let is_ignored = failure_action(self.spec, failed) == FailureAction::Ignore;
                (
                    count_in(failed, FAILURES) + u32::from(!is_ignored),
                    count_in(failed, IGNORED_FAILURES) + u32::from(is_ignored),
                )
            });
            pod.annotations.insert(FAILURES, format_str!("{counted}"));
            if ignored > 0 {
                pod.annotations.insert(IGNORED_FAILURES, format_str!("{ignored}"));
            }
        }
        pod
    }
}

/// A container that sets the variable itself keeps its own value.
fn add_index_variable(container: &mut Json) {
    if container["env"].items().iter().all(|variable| variable["name"].str() != INDEX_VARIABLE) {
        let field = json! { "apiVersion": "v1", "fieldPath": format!("metadata.labels['{COMPLETION_INDEX}']") };
        container.push("env", json! { "name": INDEX_VARIABLE, "valueFrom": json! { "fieldRef": field } });
    }
}
