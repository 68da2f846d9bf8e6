//! Where the documentation lets a pod run: the constraints that it states, and those of the pods around it.

use std::rc::Rc;

use towtank_apiserver::api::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use towtank_apiserver::{Json, Map, Object, Selector, Str, Table, Tally, json};

use super::pods::node_of;
use super::rule::Kept;
use super::view::View;

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The nodes, with the pods that take room on them.
#[derive(Clone)]
pub(super) struct Floor<'a> {
    pub(super) view: &'a View<'a>,
    /// By name. They are shared, as a rule may try a copy of the floor for each of them.
    pub(super) nodes: Rc<Table<Str, Node>>,
    pub(super) placed: Vec<Pod>,
}

pub(super) fn meets_term(term: &Json, node: &Object) -> bool {
    let [labels, fields] = ["matchExpressions", "matchFields"].map(|list| term[list].items());
    !(labels.is_empty() && fields.is_empty())
        && Selector::default().and(labels).matches(&node.labels)
        && Selector::default().and(fields).matches(&Map::from_iter([("metadata.name", &node.key.name)]))
}

pub(super) fn meets_any(selector: &Json, node: &Object) -> bool {
    selector.is_null() || selector["nodeSelectorTerms"].items().iter().any(|term| meets_term(term, node))
}

/// By its node selector and its required node affinity.
pub(super) fn selects(spec: &Json, node: &Object) -> bool {
    node.labels.contains_all(spec["nodeSelector"].map()) && meets_any(&spec["affinity"]["nodeAffinity"][REQUIRED], node)
}

pub(super) fn tolerates(toleration: &Json, taint: &Json) -> bool {
    let is_any_or_same = |field: &str| ["", taint[field].str()].contains(&toleration[field].str());
    is_any_or_same("effect")
        && is_any_or_same("key")
        && (toleration["operator"].str() == "Exists" || toleration["value"].str() == taint["value"].str())
}

pub(super) fn untolerated<'a>(tolerations: &[Json], node: &'a Object, effect: &str) -> impl Iterator<Item = &'a Json> {
    let taints = node.body["spec"]["taints"].items().iter().filter(move |taint| taint["effect"].str() == effect);
    taints.filter(|taint| !tolerations.iter().any(|toleration| tolerates(toleration, taint)))
}

pub(super) fn is_repelled(tolerations: &[Json], node: &Object, effect: &str) -> bool {
    untolerated(tolerations, node, effect).next().is_some()
}

fn is_tainted_against(pod: &Pod, node: &Node) -> bool {
    ["NoSchedule", "NoExecute"].iter().any(|effect| is_repelled(pod.spec().0["tolerations"].items(), node, effect))
}

/// What depends on the node alone.
pub(super) fn admits(node: &Node, pod: &Pod) -> Kept {
    let name = &node.key.name;
    let cordon = || json! { "effect": "NoSchedule", "key": "node.kubernetes.io/unschedulable" };
    let minds_cordon = || !pod.spec().0["tolerations"].items().iter().any(|it| tolerates(it, &cordon()));
    require!(!(node.spec().unschedulable() && minds_cordon()), "{name} is cordoned");
    require!(!is_tainted_against(pod, node), "{name} has a taint that it does not tolerate");
    require!(selects(pod.spec().0, node), "{name} does not meet its node selector or affinity");
    Ok(())
}

/// With its overhead.
pub(super) fn requests(pod: &Pod) -> Tally {
    let mut requests = Tally::of_pod(pod.spec(), "requests");
    requests.add(&Tally::read(pod.spec().0["overhead"].map()));
    requests
}

/// Those of the containers that run for as long as the pod does.
pub(super) fn container_ports(pod: &Pod) -> impl Iterator<Item = &Json> {
    let sidecars = pod.spec().0["initContainers"].items().iter().filter(|it| it["restartPolicy"].str() == "Always");
    let containers = pod.spec().0["containers"].items().iter().chain(sidecars);
    containers.flat_map(|container| container["ports"].items())
}

fn host_ports(pod: &Pod) -> impl Iterator<Item = &Json> {
    container_ports(pod).filter(|port| port["hostPort"].int() > 0)
}

fn clash(left: &Json, right: &Json) -> bool {
    let is_everywhere = |port: &Json| ["", "0.0.0.0"].contains(&port["hostIP"].str());
    (&left["hostPort"], &left["protocol"]) == (&right["hostPort"], &right["protocol"])
        && (is_everywhere(left) || is_everywhere(right) || left["hostIP"] == right["hostIP"])
}

pub(super) fn terms<'a>(pod: &'a Pod, side: &str, strength: &str) -> &'a [Json] {
    pod.spec().0["affinity"][side][strength].items()
}

/// The volumes of a pod's claims, if they are all bound.
pub(super) fn volumes_of(view: &View, pod: &Pod) -> Option<Vec<(PersistentVolumeClaim, PersistentVolume)>> {
    let bound = pod.claims().map(|(key, volume)| {
        let claim: PersistentVolumeClaim = view.get(&key)?;
        let is_usable = !claim.is_deleting()
            && claim.annotations.contains_key("pv.kubernetes.io/bind-completed")
            && claim.body["status"]["phase"].str() != "Lost"
            && (volume.claim_name().is_some() || claim.is_controlled_by(pod));
        Some((claim.clone(), view.named(claim.spec().volume_name()).filter(|_| is_usable)?))
    });
    bound.collect()
}

pub(super) fn reaches(node: &Node, volume: &PersistentVolume) -> bool {
    let labels = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];
    let is_in = |label: &&str| {
        volume.labels.get_str(label).is_none_or(|all| all.split("__").any(|it| Some(it) == node.labels.get_str(label)))
    };
    meets_any(&volume.spec().0["nodeAffinity"]["required"], node)
        && (labels.iter().all(is_in) || labels.iter().all(|label| !node.labels.contains_key(label)))
}

impl Floor<'_> {
    pub(super) fn on<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Pod> {
        self.placed.iter().filter(|pod| node_of(pod) == node.key.name)
    }

    pub(super) fn domain_of(&self, pod: &Pod, key: &str) -> Option<&Json> {
        self.nodes.get(node_of(pod))?.labels.get(key)
    }

    /// Whether a placed pod is in the same domain of a term's topology as the node.
    pub(super) fn is_near(&self, other: &Pod, node: &Node, term: &Json) -> bool {
        let key = term["topologyKey"].str();
        node.labels.get(key).is_some_and(|domain| self.domain_of(other, key) == Some(domain))
    }

    /// Whether a term of one pod's affinity is about another.
    pub(super) fn means(&self, term: &Json, whose: &Pod, other: &Pod) -> bool {
        let namespace = &other.key.namespace;
        let is_selected = || {
            let labels = self.view.named::<Namespace>(namespace).map(|it| it.labels.clone()).unwrap_or_default();
            Selector::from_json(&term["namespaceSelector"]).matches(&labels)
        };
        let is_in_scope = match term["namespaces"].items() {
            [] if term["namespaceSelector"].is_null() => *namespace == whose.key.namespace,
            listed => listed.iter().any(|it| it.str() == *namespace) || is_selected(),
        };
        is_in_scope && Selector::from_json(&term["labelSelector"]).matches(&other.labels)
    }

    /// What more pods could only make worse: room, ports and anti-affinity.
    pub(super) fn has_room(&self, node: &Node, pod: &Pod) -> Kept {
        let name = &node.key.name;
        let allocatable = Tally::read(node.status().0["allocatable"].map());
        require!((self.on(node).count() as i128) < allocatable.get("pods").millis() / 1000, "{name} has too many pods");
        let own = requests(pod);
        let mut taken = own.clone();
        self.on(node).filter(|_| !own.0.is_empty()).for_each(|other| taken.add(&requests(other)));
        let lacking = own.0.iter().find(|(it, amount)| amount.millis() > 0 && taken.get(it) > allocatable.get(it));
        require!(lacking.is_none(), "{name} has too little {} left", given!(lacking).0);
        let is_taken = |port| self.on(node).flat_map(host_ports).any(|other| clash(port, other));
        require!(!host_ports(pod).any(is_taken), "one of its host ports is taken on {name}");
        for other in &self.placed {
            let repels = |whose: &Pod, whom: &Pod| {
                let mut terms = terms(whose, "podAntiAffinity", REQUIRED).iter();
                terms.any(|term| self.means(term, whose, whom) && self.is_near(other, node, term))
            };
            require!(!repels(pod, other) && !repels(other, pod), "it must keep away from {}", &**other);
        }
        Ok(())
    }

    /// For a pod whose claims are bound.
    pub(super) fn fits(&self, node: &Node, pod: &Pod) -> Kept {
        admits(node, pod)?;
        self.has_room(node, pod)?;
        for (claim, volume) in volumes_of(self.view, pod).unwrap_or_default() {
            require!(reaches(node, &volume), "{} is out of its reach", &*volume);
            let is_exclusive = claim.spec().access_modes().iter().any(|mode| mode.str() == "ReadWriteOncePod");
            let is_used = self.placed.iter().flat_map(Pod::claims).any(|(key, _)| key == claim.key);
            require!(!(is_exclusive && is_used), "another pod has {}", &*claim);
        }
        self.has_company(node, pod)?;
        let mut hard = pod
            .spec()
            .topology_spread_constraints()
            .iter()
            .filter(|it| it["whenUnsatisfiable"].str() == "DoNotSchedule");
        hard.try_for_each(|constraint| self.keeps_spread(node, pod, constraint))
    }

    fn has_company(&self, node: &Node, pod: &Pod) -> Kept {
        let terms = terms(pod, "podAffinity", REQUIRED);
        let is_company = |other: &Pod| terms.iter().all(|term| self.means(term, pod, other));
        let is_anywhere =
            |other: &&Pod| terms.iter().any(|term| self.domain_of(other, term["topologyKey"].str()).is_some());
        // The first of a group that keeps together has nobody to join.
        let is_first = is_company(pod) && !self.placed.iter().filter(is_anywhere).any(is_company);
        for term in terms {
            let is_joined = self.placed.iter().any(|other| is_company(other) && self.is_near(other, node, term));
            let has_domain = node.labels.contains_key(term["topologyKey"].str());
            require!(has_domain && (is_first || is_joined), "no pod that it must be with is near {}", node.key.name);
        }
        Ok(())
    }

    /// How many pods that a spread constraint selects are in each domain that counts for it.
    pub(super) fn spread(&self, pod: &Pod, constraint: &Json) -> Table<&Json, i64> {
        let selector = Selector::from_json(&constraint["labelSelector"]);
        let peers = pod.spec().topology_spread_constraints().iter();
        let peers: Vec<_> = peers.filter(|it| it["whenUnsatisfiable"] == constraint["whenUnsatisfiable"]).collect();
        let counts = |other: &&Pod| {
            other.key.namespace == pod.key.namespace
                && !other.is_deleting()
                && !selector.is_empty()
                && selector.matches(&other.labels)
        };
        let mut domains = Table::default();
        for node in self.nodes.values() {
            let is_eligible = peers.iter().all(|it| node.labels.contains_key(it["topologyKey"].str()))
                && (constraint["nodeAffinityPolicy"].str() == "Ignore" || selects(pod.spec().0, node))
                && (constraint["nodeTaintsPolicy"].str() != "Honor" || !is_tainted_against(pod, node));
            if let Some(domain) = node.labels.get(constraint["topologyKey"].str()).filter(|_| is_eligible) {
                *domains.entry(domain).or_default() += self.on(node).filter(counts).count() as i64;
            }
        }
        domains
    }

    fn keeps_spread(&self, node: &Node, pod: &Pod, constraint: &Json) -> Kept {
        let key = constraint["topologyKey"].str();
        let domains = self.spread(pod, constraint);
        require!(node.labels.contains_key(key), "{} has no {key} to be spread over", node.key.name);
        let has_enough = domains.len() as i64 >= constraint["minDomains"].int();
        let fewest = domains.values().copied().min().filter(|_| has_enough).unwrap_or(0);
        let here = node.labels.get(key).and_then(|domain| domains.get(domain)).copied().unwrap_or(0);
        let skew = here + i64::from(Selector::from_json(&constraint["labelSelector"]).matches(&pod.labels)) - fewest;
        require!(skew <= constraint["maxSkew"].int(), "on {} the skew over {key} is {skew}", node.key.name);
        Ok(())
    }
}
