//! The ConfigMaps and Secrets that pods need. A real kubelet waits for them, and a simulated one does not.

use std::collections::BTreeSet;

use towtank_apiserver::api::PodSpec;
use towtank_apiserver::{Json, Kind, Object};

use super::{StoredObjects, pattern_of};

pub(super) fn find(stored: StoredObjects) -> impl Iterator<Item = String> {
    stored.sources_of_pods().flat_map(move |source| {
        let needed = references(pattern_of(source).1).filter(|(_, it)| it.is_set() && !it["optional"].is_true());
        let lacks: BTreeSet<_> = needed.filter_map(|(kind, reference)| lack(stored, source, kind, reference)).collect();
        lacks.into_iter().map(move |lack| format!("{source} would not start on a cluster, as {lack}"))
    })
}

/// Each place where there may be one.
fn references(spec: PodSpec<'_>) -> impl Iterator<Item = (Kind, &Json)> {
    let volumes = spec.volumes().flat_map(|it| [it.0].into_iter().chain(it.0["projected"]["sources"].items()));
    let variables = spec.init_containers().chain(spec.containers()).flat_map(|container| {
        let single = container.0["env"].items().iter().map(|it| (&it["valueFrom"], "configMapKeyRef", "secretKeyRef"));
        single.chain(container.0["envFrom"].items().iter().map(|it| (it, "configMapRef", "secretRef")))
    });
    let holders = volumes.map(|it| (it, "configMap", "secret")).chain(variables);
    holders.flat_map(|(holder, map, secret)| [(Kind::CONFIG_MAP, &holder[map]), (Kind::SECRET, &holder[secret])])
}

fn lack(stored: StoredObjects, source: &Object, kind: Kind, reference: &Json) -> Option<String> {
    let key = source.key.sibling(reference["name"].as_str().unwrap_or(reference["secretName"].str()));
    let Some(found) = stored.get(kind, &key) else { return Some(format!("there is no {kind} {key}")) };
    let mut entries = [reference].into_iter().chain(reference["items"].items()).filter_map(|it| it["key"].as_str());
    let absent = entries.find(|entry| ["data", "binaryData"].iter().all(|field| found.body[*field][*entry].is_null()));
    absent.map(|entry| format!("{found} has no key {entry}"))
}
