//! At rest, every informer's cache holds what is stored.

use std::sync::Arc;

use towtank_apiserver::{Kind, Object, Table};

use super::{AtRest, Finding, Invariant, Violation, Violations};
use crate::plan::ProcessId;

#[derive(Default)]
pub(super) struct FreshCaches;

#[derive(Debug, thiserror::Error)]
enum Outdated {
    #[error("at rest, the cache of {0} still holds the deleted {1}")]
    Deleted(ProcessId, Arc<Object>),
    #[error("at rest, the cache of {0} holds an old version of {1}")]
    Old(ProcessId, Arc<Object>),
    #[error("at rest, the cache of {0} lacks {1}")]
    Missing(ProcessId, Arc<Object>),
}

impl Finding for Outdated {}

/// Compares lists of objects by their resourceVersions, which are small numbers and so need no hashing.
struct Versions {
    /// For each version, the last round in which it was seen.
    marks: Vec<u32>,
    round: u32,
}

impl Versions {
    /// The first of the objects whose version is not among the others.
    fn first_lacking<'a>(
        &mut self,
        objects: impl IntoIterator<Item = &'a Arc<Object>>,
        others: impl IntoIterator<Item = &'a Arc<Object>>,
    ) -> Option<&'a Arc<Object>> {
        self.round += 1;
        others.into_iter().for_each(|other| self.marks[other.resource_version as usize] = self.round);
        objects.into_iter().find(|object| self.marks[object.resource_version as usize] != self.round)
    }
}

impl Invariant for FreshCaches {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        // Grouped once, as each of thousands of kubelets has a cache of its own node's pods.
        let mut pods_by_node: Table<&str, Vec<_>> = Table::default();
        for pod in rest.server.peek_all(Kind::POD, "") {
            pods_by_node.entry(pod.body["spec"]["nodeName"].str()).or_default().push(pod);
        }
        let mut versions = Versions { marks: vec![0; rest.server.resource_version() as usize + 1], round: 0 };
        let mut found = Vec::new();
        for (id, process) in rest.processes {
            for (kind, fields, cached) in process.caches() {
                let stored = match fields.required("spec.nodeName") {
                    Some(node) => pods_by_node.get(node.as_str()).cloned().unwrap_or_default(),
                    None => rest.server.peek_all(kind, "").filter(|object| fields.matches(object)).collect(),
                };
                let stale = versions.first_lacking(&cached, stored.iter().copied());
                // No two objects have one version, so as many current ones as are stored are all of them.
                let may_lack = cached.len() != stored.len();
                let missing = may_lack.then(|| versions.first_lacking(stored, &cached)).flatten();
                let (object, problem): (_, fn(_, _) -> _) = match (stale, missing) {
                    (Some(stale), _) if rest.server.peek(kind, &stale.key).is_none() => (stale, Outdated::Deleted),
                    (Some(stale), _) => (stale, Outdated::Old),
                    (None, Some(missing)) => (missing, Outdated::Missing),
                    (None, None) => continue,
                };
                found.push(Violation::new(problem(*id, object.clone())).about([object]));
            }
        }
        found
    }
}
