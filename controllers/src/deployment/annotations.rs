//! What a Deployment notes on its ReplicaSets.

use towtank_model::api::DeploymentSpec;
use towtank_model::{Map, Meta, format_str};

/// The number of a set's template. The Deployment has that of its newest set.
pub(super) const REVISION: &str = "deployment.kubernetes.io/revision";
/// The revisions that a set had before a rollback made it the newest again.
const HISTORY: &str = "deployment.kubernetes.io/revision-history";
/// The Deployment's replicas, without and with its surge, when it last scaled the set.
pub(super) const DESIRED: &str = "deployment.kubernetes.io/desired-replicas";
pub(super) const MOST: &str = "deployment.kubernetes.io/max-replicas";
pub(super) const ROLLBACK_TO: &str = "deprecated.deployment.rollback.to";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// In characters. The oldest revisions are dropped to keep within it.
const LONGEST_HISTORY: usize = 2000;

pub(super) fn number(object: &Meta, annotation: &str) -> Option<i64> {
    object.annotations.get_str(annotation)?.parse().ok()
}

pub(super) fn revision(set: &Meta) -> i64 {
    number(set, REVISION).unwrap_or(0)
}

pub(super) fn rollback_to(deployment: &Meta) -> Option<i64> {
    number(deployment, ROLLBACK_TO)
}

/// Whether an annotation passes between a Deployment and its newest set.
pub(super) fn is_shared(key: &str) -> bool {
    ![REVISION, HISTORY, DESIRED, MOST, ROLLBACK_TO, LAST_APPLIED].contains(&key)
}

/// Copies the annotations that pass between a Deployment and its newest set.
pub(super) fn share(from: &Map, to: &mut Map) {
    if from.keys().any(|key| is_shared(key)) {
        let mut shared = from.clone();
        shared.retain(|key, _| is_shared(key));
        to.overlay(&shared);
    }
}

/// Notes what the Deployment asks for, from which a later sync can tell that it has been scaled.
pub(super) fn note_scale(set: &mut Meta, spec: DeploymentSpec) {
    let sizes = [(DESIRED, spec.replicas()), (MOST, spec.most_pods())];
    set.annotations.overlay(&sizes.into_iter().map(|(key, size)| (key, format_str!("{size}"))).collect());
}

/// Gives a set a higher revision, and adds the one that it had to its history.
pub(super) fn promote(annotations: &mut Map, revision: i64) {
    if let Some(former) = annotations.get_str(REVISION) {
        let earlier = annotations.get_str(HISTORY).filter(|history| !history.is_empty());
        let mut history = earlier.map_or_else(|| former.to_owned(), |earlier| format!("{earlier},{former}"));
        while let Some(comma) = history.find(',').filter(|_| history.len() > LONGEST_HISTORY) {
            history.drain(..=comma);
        }
        annotations.insert(HISTORY, history);
    }
    annotations.insert(REVISION, format_str!("{revision}"));
}
