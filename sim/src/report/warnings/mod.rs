//! What somebody who has applied plain manifests should know, although no invariant is broken.

mod overlaps;
mod references;
mod selections;
mod shortfalls;

use std::sync::Arc;

use towtank_apiserver::api::{PodSpec, PodTemplate};
use towtank_apiserver::{Key, Kind, Map, Object};

use super::RunReport;

/// The kinds that make pods from a template.
const WORKLOADS: [Kind; 7] = [
    Kind::CRON_JOB,
    Kind::DAEMON_SET,
    Kind::DEPLOYMENT,
    Kind::JOB,
    Kind::REPLICA_SET,
    Kind::REPLICATION_CONTROLLER,
    Kind::STATEFUL_SET,
];

pub(super) struct Warning {
    pub(super) message: String,
    pub(super) causes: Vec<String>,
}

impl From<String> for Warning {
    fn from(message: String) -> Warning {
        Warning { message, causes: Vec::new() }
    }
}

pub(super) fn warnings(run: &RunReport) -> Vec<Warning> {
    let stored = StoredObjects(&run.objects);
    let mut warnings = Vec::new();
    // A run that was cut short has given nothing the time to come up.
    if run.failure.is_none() {
        warnings.extend(shortfalls::find(stored));
        warnings.extend(references::find(stored).chain(selections::find(stored, &run.lacking_load)).map(Warning::from));
    }
    warnings.extend(overlaps::find(stored).map(Warning::from));
    warnings.extend(run.inert.iter().cloned().map(Warning::from));
    warnings
}

/// The stored objects, by kind and then by key.
#[derive(Clone, Copy)]
struct StoredObjects<'a>(&'a [Arc<Object>]);

impl<'a> StoredObjects<'a> {
    fn of(self, kind: Kind) -> &'a [Arc<Object>] {
        &self.0[self.0.partition_point(|it| it.kind < kind)..self.0.partition_point(|it| it.kind <= kind)]
    }

    fn get(self, kind: Kind, key: &Key) -> Option<&'a Arc<Object>> {
        self.of(kind).binary_search_by(|it| it.key.cmp(key)).ok().map(|index| &self.of(kind)[index])
    }

    /// The workloads and pods that somebody applied, and not a controller.
    fn sources_of_pods(self) -> impl Iterator<Item = &'a Arc<Object>> {
        let all = WORKLOADS.into_iter().chain([Kind::POD]).flat_map(move |kind| self.of(kind));
        all.filter(|object| is_applied(object))
    }
}

fn is_applied(object: &Object) -> bool {
    object.annotations.contains_key("kubectl.kubernetes.io/last-applied-configuration") || object.controller().is_none()
}

/// The labels and the spec of a pod, or of those that a workload makes.
fn pattern_of(source: &Object) -> (&Map, PodSpec<'_>) {
    let template = PodTemplate(match source.kind {
        Kind::POD => return (&source.labels, PodSpec(&source.body["spec"])),
        Kind::CRON_JOB => source.body.at("spec.jobTemplate.spec.template"),
        _ => source.body.at("spec.template"),
    });
    (template.labels(), template.spec())
}
