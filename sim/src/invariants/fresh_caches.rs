//! At rest, every informer's cache holds what is stored.

use std::sync::Arc;

use towtank_apiserver::{Kind, Object, Set, Table};

use super::{AtRest, Finding, Invariant, Verdict, Violation};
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

impl Invariant for FreshCaches {
    fn at_rest(&self, rest: &AtRest) -> Verdict {
        // Grouped once, as each of thousands of kubelets has a cache of its own node's pods.
        let mut pods_by_node: Table<&str, Vec<_>> = Table::default();
        for pod in rest.server.peek_all(Kind::POD, "") {
            pods_by_node.entry(pod.body["spec"]["nodeName"].str()).or_default().push(pod);
        }
        for (id, process) in rest.processes {
            for (kind, fields, cached) in process.caches() {
                let stored = match fields.required("spec.nodeName") {
                    Some(node) => pods_by_node.get(node.as_str()).cloned().unwrap_or_default(),
                    None => rest.server.peek_all(kind, "").filter(|object| fields.matches(object)).collect(),
                };
                let [cached_versions, stored_versions]: [Set<u64>; 2] = [
                    cached.iter().map(|it| it.resource_version).collect(),
                    stored.iter().map(|it| it.resource_version).collect(),
                ];
                let stale = cached.iter().find(|it| !stored_versions.contains(&it.resource_version));
                let missing = stored.into_iter().find(|it| !cached_versions.contains(&it.resource_version));
                let (object, problem): (_, fn(_, _) -> _) = match (stale, missing) {
                    (Some(stale), _) if rest.server.peek(kind, &stale.key).is_none() => (stale, Outdated::Deleted),
                    (Some(stale), _) => (stale, Outdated::Old),
                    (None, Some(missing)) => (missing, Outdated::Missing),
                    (None, None) => continue,
                };
                return Err(Violation::new(problem(*id, object.clone())).about([object]));
            }
        }
        Ok(())
    }
}
