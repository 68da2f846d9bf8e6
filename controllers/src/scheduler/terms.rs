//! Which other pods a pod wants near it, or far from it.

use towtank_model::api::{Namespace, Pod};
use towtank_model::{Json, Key, Map, Selector, Str};

use super::census::{Shelf, Shelved, shelves_for};
use crate::runtime::Cache;

/// A pod's affinity and anti-affinity as it spells them. The pods of one workload have the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Stance {
    namespace: Str,
    affinity: Json,
    anti_affinity: Json,
}

#[derive(Default)]
pub(super) struct Terms {
    pub(super) attracting: Vec<Term>,
    pub(super) repelling: Vec<Term>,
    /// With weights, which are negative for anti-affinity.
    pub(super) preferred: Vec<(Term, i64)>,
}

pub(super) struct Term {
    pub(super) topology_key: Str,
    pub(super) selector: Selector,
    namespaces: Vec<Str>,
    namespace_selector: Option<Selector>,
}

impl Stance {
    pub(super) fn of(pod: &Pod) -> Option<Stance> {
        let affinity = pod.spec().pod_affinity().clone();
        let anti_affinity = pod.spec().pod_anti_affinity().clone();
        (affinity.is_set() || anti_affinity.is_set()).then(|| Stance {
            namespace: pod.key.namespace.clone(),
            affinity,
            anti_affinity,
        })
    }

    pub(super) fn terms(&self) -> Terms {
        let required = |side: &Json| {
            side["requiredDuringSchedulingIgnoredDuringExecution"].items().iter().map(|it| self.term(it)).collect()
        };
        let preferred = [(&self.affinity, 1), (&self.anti_affinity, -1)].into_iter().flat_map(|(side, sign)| {
            let weighted = side["preferredDuringSchedulingIgnoredDuringExecution"].items().iter();
            weighted.map(move |it| (self.term(&it["podAffinityTerm"]), sign * it["weight"].int()))
        });
        let attracting = required(&self.affinity);
        let repelling = required(&self.anti_affinity);
        Terms { attracting, repelling, preferred: preferred.collect() }
    }

    fn term(&self, term: &Json) -> Term {
        let namespace_selector = Some(&term["namespaceSelector"]).filter(|it| it.is_set()).map(Selector::from_json);
        let mut namespaces: Vec<_> = term["namespaces"].items().iter().map(Json::to_str).collect();
        if namespaces.is_empty() && namespace_selector.is_none() {
            namespaces.push(self.namespace.clone());
        }
        let topology_key = term["topologyKey"].to_str();
        let selector = Selector::from_json(&term["labelSelector"]);
        Term { topology_key, selector, namespaces, namespace_selector }
    }
}

impl Shelved for Stance {
    type Derived = Terms;

    fn derive(&self) -> Terms {
        self.terms()
    }

    /// For each term, a label that the pods which it means must have.
    fn shelves(&self) -> Vec<Shelf> {
        let Terms { attracting, repelling, preferred } = self.terms();
        let terms = attracting.iter().chain(&repelling).chain(preferred.iter().map(|(term, _)| term));
        terms.filter_map(|term| shelves_for(&term.selector).next()).collect()
    }
}

impl Term {
    pub(super) fn matches(&self, namespace: &Str, labels: &Map, namespaces: &Cache<Namespace>) -> bool {
        let selects_namespace = |selector: &Selector| {
            let known = namespaces.get(&Key::cluster(namespace.clone()));
            selector.matches(known.as_ref().map_or(Json::null().map(), |it| &it.labels))
        };
        self.selector.matches(labels)
            && (self.namespaces.contains(namespace) || self.namespace_selector.as_ref().is_some_and(selects_namespace))
    }
}
