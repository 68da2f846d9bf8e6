//! The terms of pod affinity and anti-affinity: which other pods a pod wants near it, or far from it.

use towtank_model::api::{Namespace, Pod};
use towtank_model::{Json, Key, Map, Selector, Str};

use super::pod_groups::{Bucket, GroupKey, buckets_for};
use crate::runtime::Cache;

/// A pod's affinity and anti-affinity as it spells them. The pods of one workload have the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct AffinitySpec {
    namespace: Str,
    affinity: Json,
    anti_affinity: Json,
}

/// An [`AffinitySpec`] with its selectors parsed.
#[derive(Default)]
pub(super) struct AffinityTerms {
    pub(super) required_affinity: Vec<AffinityTerm>,
    pub(super) required_anti_affinity: Vec<AffinityTerm>,
    /// With weights, which are negative for anti-affinity.
    pub(super) preferred: Vec<(AffinityTerm, i64)>,
}

/// Some pods, and the topology key by which a node is near to them.
pub(super) struct AffinityTerm {
    pub(super) topology_key: Str,
    pub(super) selector: Selector,
    namespaces: Vec<Str>,
    namespace_selector: Option<Selector>,
}

impl AffinitySpec {
    /// `None` for a pod that has neither.
    pub(super) fn of(pod: &Pod) -> Option<AffinitySpec> {
        let affinity = pod.spec().pod_affinity().clone();
        let anti_affinity = pod.spec().pod_anti_affinity().clone();
        (affinity.is_set() || anti_affinity.is_set()).then(|| AffinitySpec {
            namespace: pod.key.namespace.clone(),
            affinity,
            anti_affinity,
        })
    }

    pub(super) fn terms(&self) -> AffinityTerms {
        let required = |side: &Json| {
            side["requiredDuringSchedulingIgnoredDuringExecution"].items().iter().map(|it| self.term(it)).collect()
        };
        let preferred = [(&self.affinity, 1), (&self.anti_affinity, -1)].into_iter().flat_map(|(side, sign)| {
            let weighted = side["preferredDuringSchedulingIgnoredDuringExecution"].items().iter();
            weighted.map(move |it| (self.term(&it["podAffinityTerm"]), sign * it["weight"].int()))
        });
        let required_affinity = required(&self.affinity);
        let required_anti_affinity = required(&self.anti_affinity);
        AffinityTerms { required_affinity, required_anti_affinity, preferred: preferred.collect() }
    }

    fn term(&self, term: &Json) -> AffinityTerm {
        let namespace_selector = Some(&term["namespaceSelector"]).filter(|it| it.is_set()).map(Selector::from_json);
        let mut namespaces: Vec<_> = term["namespaces"].items().iter().map(Json::to_str).collect();
        // A term that says nothing of namespaces means the pod's own.
        if namespaces.is_empty() && namespace_selector.is_none() {
            namespaces.push(self.namespace.clone());
        }
        let topology_key = term["topologyKey"].to_str();
        let selector = Selector::from_json(&term["labelSelector"]);
        AffinityTerm { topology_key, selector, namespaces, namespace_selector }
    }
}

impl GroupKey for AffinitySpec {
    type Derived = AffinityTerms;

    fn derive(&self) -> AffinityTerms {
        self.terms()
    }

    /// For each term, a label that the pods which it means must have.
    fn buckets(&self) -> Vec<Bucket> {
        let AffinityTerms { required_affinity, required_anti_affinity, preferred } = self.terms();
        let terms =
            required_affinity.iter().chain(&required_anti_affinity).chain(preferred.iter().map(|(term, _)| term));
        terms.filter_map(|term| buckets_for(&term.selector).next()).collect()
    }
}

impl AffinityTerm {
    /// Whether the term means a pod with this namespace and these labels.
    pub(super) fn matches(&self, namespace: &Str, labels: &Map, namespaces: &Cache<Namespace>) -> bool {
        let selects_namespace = |selector: &Selector| {
            let known = namespaces.get(&Key::cluster(namespace.clone()));
            selector.matches(known.as_ref().map_or(Json::null().map(), |it| &it.labels))
        };
        self.selector.matches(labels)
            && (self.namespaces.contains(namespace) || self.namespace_selector.as_ref().is_some_and(selects_namespace))
    }
}
