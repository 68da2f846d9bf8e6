use towtank_apiserver::{Kind, Set, Table};

use super::{Invariant, Rest, Verdict, Violation};

#[derive(Default)]
pub(super) struct FreshCaches;

impl Invariant for FreshCaches {
    fn at_rest(&self, rest: &Rest) -> Verdict {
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
                let (object, problem) = match (stale, missing) {
                    (Some(stale), _) if rest.server.peek(kind, &stale.key).is_none() => {
                        (stale, "still holds the deleted")
                    }
                    (Some(stale), _) => (stale, "holds an old version of"),
                    (None, Some(missing)) => (missing, "lacks"),
                    (None, None) => continue,
                };
                return Err(Violation::about([&**object], format!("at rest, the cache of {id} {problem} {object}")));
            }
        }
        Ok(())
    }
}
