//! Why a trial has gone wrong, and which field would change that.

use std::sync::Arc;

use towtank_apiserver::api::{Handle, Node, Pod, PodSpec, Service, ServicePort};
use towtank_apiserver::{Key, Kind, Object, Selector, Server, Set};

use super::Outage;
use super::evictions::outstays_its_node;
use super::trials::Trial;
use crate::past::{MOST_GENERATIONS, Subject, subject_of};
use crate::references::{WORKLOADS, template_in};
use crate::report::{StoredObjects, troubles_of};
use crate::rollout::{self, wanted};
use crate::text::counted;

const KINDS: [Kind; 7] = [
    Kind::EVENT,
    Kind::NODE,
    Kind::PERSISTENT_VOLUME,
    Kind::PERSISTENT_VOLUME_CLAIM,
    Kind::POD,
    Kind::POD_DISRUPTION_BUDGET,
    Kind::SERVICE,
];
const NODE_SELECTOR: &str = "spec.template.spec.nodeSelector";

pub(super) struct Cause {
    pub(super) words: String,
    /// An object, and the path of a field in it.
    pub(super) change: Option<(Subject, String)>,
}

/// The objects that bear on a trial, at one moment.
pub(super) struct Scene {
    objects: Vec<Arc<Object>>,
    workloads: Vec<Kind>,
}

impl Cause {
    pub(super) fn new(words: String) -> Cause {
        Cause { words, change: None }
    }

    pub(super) fn change(self, object: &Subject, field: &str) -> Cause {
        Cause { change: Some((object.clone(), field.into())), ..self }
    }

    pub(super) fn of(object: &Object, words: &str, field: &str) -> Cause {
        Cause::new(format!("{object} {words}")).change(&subject_of(object), field)
    }
}

pub(super) fn max_unavailable(workload: &Object) -> &'static str {
    match workload.kind {
        Kind::DEPLOYMENT => "spec.strategy.rollingUpdate.maxUnavailable",
        _ if workload.body.at("spec.strategy.rollingParams").is_set() => "spec.strategy.rollingParams.maxUnavailable",
        _ => "spec.updateStrategy.rollingUpdate.maxUnavailable",
    }
}

impl Scene {
    pub(super) fn of(server: &Server) -> Scene {
        let workloads = Vec::from_iter(WORKLOADS.into_iter().chain(rollout::added_kinds(server)));
        let kinds = KINDS.into_iter().chain(workloads.iter().copied()).chain([Kind::HORIZONTAL_POD_AUTOSCALER]);
        let mut all: Vec<_> = kinds.flat_map(|kind| server.peek_all(kind, "")).cloned().collect();
        all.sort_by(|left, right| (left.kind, &left.key).cmp(&(right.kind, &right.key)));
        Scene { objects: all, workloads }
    }

    pub(super) fn of_kind(&self, kind: Kind) -> &[Arc<Object>] {
        StoredObjects(&self.objects).of(kind)
    }

    pub(super) fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Object>> {
        StoredObjects(&self.objects).get(kind, key)
    }

    /// The workload that a pod is of, or else the pod.
    pub(super) fn source_of<'a>(&'a self, pod: &'a Arc<Object>) -> &'a Arc<Object> {
        let owner_of = |object: &&'a Arc<Object>| {
            let owner = object.controller()?;
            self.get(
                *self.workloads.iter().find(|kind| owner.kind == kind.name)?,
                &object.key.sibling(owner.name.clone()),
            )
        };
        std::iter::successors(Some(pod), owner_of).take(MOST_GENERATIONS).last().unwrap_or(pod)
    }

    pub(super) fn troubles_of(&self, workload: &Object) -> Vec<Cause> {
        troubles_of(StoredObjects(&self.objects), workload).into_iter().map(Cause::new).collect()
    }

    /// This is the scene as the trial began, when these pods were behind the Service.
    pub(super) fn of_outage(
        &self,
        after: &Scene,
        service: &Key,
        pods: &Set<Key>,
        trial: &Trial,
        outage: Outage,
    ) -> Vec<Cause> {
        let pods: Vec<_> = pods.iter().filter_map(|key| self.get(Kind::POD, key)).collect();
        let sources = Set::from_iter(pods.iter().map(|pod| subject_of(self.source_of(pod))));
        let mut causes = Vec::new();
        for (kind, key) in &sources {
            let own: Vec<_> = pods.iter().copied().filter(|pod| self.source_of(pod).key == *key).collect();
            let Some(source) = after.get(*kind, key).or(self.get(*kind, key).filter(|_| *kind == Kind::POD)) else {
                causes.push(Cause::new(format!("{kind} {key} is deleted before another pod is ready")));
                continue;
            };
            causes.push(after.of_loss(source, &own, service, trial));
            if outage == Outage::Lasting {
                causes.extend(after.of_no_recovery(source, &own, own.iter().find_map(|pod| self.pin_of(pod)), trial));
            }
        }
        causes
    }

    /// Why all of a workload's pods that were behind a Service have gone together.
    fn of_loss(&self, source: &Object, own: &[&Arc<Object>], service: &Key, trial: &Trial) -> Cause {
        let pods = own.len();
        let is_struck = |pod: &&Arc<Object>| self.node_of(pod).is_none_or(|node| trial.takes_away(node));
        let template = template_in(source.kind.name, &source.body);
        let service = self.get(Kind::SERVICE, service).cloned().map(Service::from);
        let selects = |it: &Service| it.spec().selector().is_some_and(|it| it.matches(template.labels()));
        let is_rollout = matches!(trial, Trial::Upgrade | Trial::Restart(_));
        let lacks_port = |it: &Service| {
            let is_in = |port: ServicePort, pod: &&Arc<Object>| port.number_in(PodSpec(&pod.body["spec"])).is_some();
            it.spec()
                .ports()
                .any(|port| port.number_in(template.spec()).is_some() && !own.iter().any(|pod| is_in(port, pod)))
        };
        let all = format!("has all of its {}", counted(pods, "pod"));
        match trial {
            _ if source.kind == Kind::POD => Cause::new(format!("{source} has no controller to replace it")),
            _ if pods == 1 && wanted(source) > 1 && service.as_ref().is_some_and(|it| !selects(it)) => {
                Cause::new(format!("it selects only one pod of {source}"))
            }
            _ if is_rollout && let Some(service) = service.as_ref().filter(|it| !selects(it)) => {
                Cause::of(service, &format!("no longer selects the pods of {source}"), "spec.selector")
            }
            _ if is_rollout && let Some(service) = service.as_ref().filter(|it| lacks_port(it)) => Cause::of(
                service,
                &format!("targets a port that the old pods of {source} lack"),
                "spec.ports.targetPort",
            ),
            _ if is_rollout && source.body.at("spec.strategy.type").str() == "Recreate" => {
                Cause::of(source, "stops all of its pods before it starts another", "spec.strategy.type")
            }
            _ if is_rollout && (source.kind == Kind::DEPLOYMENT || pods > 1) => {
                Cause::of(source, "may stop its last ready pod before a new one is ready", max_unavailable(source))
            }
            _ if !is_rollout && !own.iter().all(is_struck) => {
                Cause::new(format!("the pods of {source} on other nodes do not stay ready by themselves"))
            }
            _ if source.kind == Kind::DAEMON_SET => Cause::of(source, "runs on too few nodes", NODE_SELECTOR),
            _ if pods == 1 => self.of_single_replica(source),
            Trial::Zone(zone) => {
                Cause::of(source, &format!("{all} in the zone {zone}"), self.field_that_places(template.spec(), trial))
            }
            _ => {
                let words = format!("{all} on that node, and no budget keeps one of them");
                Cause::of(source, &words, self.field_that_places(template.spec(), trial))
            }
        }
    }

    fn node_of(&self, pod: &Object) -> Option<&Arc<Object>> {
        self.get(Kind::NODE, &Key::cluster(pod.body.at("spec.nodeName").str()))
    }

    /// What keeps such pods from every node that a trial spares, or else what would spread them.
    fn field_that_places(&self, spec: PodSpec, trial: &Trial) -> &'static str {
        let spared = || self.of_kind(Kind::NODE).iter().filter(|it| !trial.takes_away(it)).cloned().map(Node::from);
        let selector = Selector::from_labels(spec.0["nodeSelector"].map());
        if !spared().any(|node| selector.matches(&node.labels)) {
            NODE_SELECTOR
        } else if !spared().any(|node| spec.selects(&node)) {
            "spec.template.spec.affinity.nodeAffinity"
        } else {
            "spec.template.spec.topologySpreadConstraints"
        }
    }

    fn of_single_replica(&self, source: &Object) -> Cause {
        let scales_it = |it: &&Arc<Object>| {
            let target = it.body.at("spec.scaleTargetRef");
            target["kind"].str() == source.kind.name && it.key.sibling(target["name"].str()) == source.key
        };
        let cause = Cause::of(source, "has a single replica", "spec.replicas");
        match self.of_kind(Kind::HORIZONTAL_POD_AUTOSCALER).iter().find(scales_it) {
            Some(autoscaler) => cause.change(&subject_of(autoscaler), "spec.minReplicas"),
            None => cause,
        }
    }

    /// A claim of the pod whose volume not every node can reach.
    fn pin_of(&self, pod: &Arc<Object>) -> Option<&Arc<Object>> {
        let pod = Pod::from(pod.clone());
        pod.claims().filter_map(|(claim, _)| self.get(Kind::PERSISTENT_VOLUME_CLAIM, &claim)).find(|claim| {
            let volume = self.get(Kind::PERSISTENT_VOLUME, &Key::cluster(claim.body.at("spec.volumeName").str()));
            volume.is_some_and(|it| it.body.at("spec.nodeAffinity.required").is_set())
        })
    }

    fn of_no_recovery(
        &self,
        source: &Object,
        own: &[&Arc<Object>],
        pin: Option<&Arc<Object>>,
        trial: &Trial,
    ) -> Vec<Cause> {
        let Trial::Zone(zone) = trial else { return self.troubles_of(source) };
        let Some(claim) = pin else {
            return match source.kind {
                Kind::STATEFUL_SET => {
                    vec![Cause::new("a StatefulSet does not replace a pod whose node may still run it".into())]
                }
                Kind::DAEMON_SET | Kind::POD => self.troubles_of(source),
                _ if own.iter().all(|pod| outstays_its_node(Pod::of(pod))) => {
                    let words = "keeps its pods on an unreachable node for more than a day";
                    vec![Cause::of(source, words, "spec.template.spec.tolerations")]
                }
                _ => self.troubles_of(source),
            };
        };
        let words = format!("the volume of {claim} pins its pod to the zone {zone}");
        vec![match source.body.at("spec.volumeClaimTemplates").is_set() {
            true => Cause::new(words).change(&subject_of(source), "spec.volumeClaimTemplates.spec.storageClassName"),
            false => Cause::new(words).change(&subject_of(claim), "spec.storageClassName"),
        }]
    }

    /// Notes on those that are short of a pod for as long as the zone is lost, whether or not a Service shows it.
    pub(super) fn pinned_workloads(&self, trial: &Trial) -> impl Iterator<Item = String> {
        let is_lost =
            move |pod: &Arc<Object>| pod.is_deleting() && self.node_of(pod).is_some_and(|it| trial.takes_away(it));
        let pinned = self.of_kind(Kind::POD).iter().filter(move |pod| is_lost(pod) && self.pin_of(pod).is_some());
        pinned.map(|pod| {
            format!(
                "a volume pins each pod of {} to its zone, so it is not replaced if that is lost",
                self.source_of(pod)
            )
        })
    }
}
