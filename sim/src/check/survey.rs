//! Taking stock once the application is up: what there is to try, what has gone wrong already, and what cannot be checked.

use std::sync::Arc;

use towtank_apiserver::api::PodSpec;
use towtank_apiserver::{Kind, Object, Server, Set};

use super::Worst;
use super::causes::{Cause, Scene};
use super::trials::{Checker, Stage, Trial, workloads};
use crate::driver::{is_movable, requests};
use crate::past::subject_of;
use crate::plan::{Step, ZONE};
use crate::report::{FAILED_HOOK, HOOK_FAILS, NOT_UP, Warning, of_hook};
use crate::rollout::{remaining, wanted};

impl Checker {
    pub(super) fn survey(&mut self, stage: &Stage) {
        self.failed_hooks(stage, None);
        let hindrances = stage.driver.cluster.world().record.hindrances.clone();
        stage.driver.look(|server| {
            for manifest in self.plan.steps.iter().flat_map(Step::manifests) {
                let address = requests::address(server, &manifest.object).map(|(resource, key)| (resource.kind, key));
                self.places.extend(address.ok().zip(manifest.place.clone()));
            }
            self.survey_nodes(server);
            let scene = Scene::of(server);
            stage.availability.begin(server);
            let mut backends = Set::default();
            for (service, course) in stage.availability.end(server) {
                let ready = course.fewest;
                self.results.services.insert(service, Worst { ready, fewest: ready, outage: None, trial: None });
                for pod in course.pods.iter().filter_map(|key| scene.get(Kind::POD, key)) {
                    if backends.insert(subject_of(scene.source_of(pod))) {
                        self.unprobed(pod, scene.source_of(pod));
                    }
                }
            }
            for service in scene.of_kind(Kind::SERVICE).iter().filter(|it| !self.results.services.contains_key(&it.key))
            {
                self.results.notes.insert(format!("not checked: {service}, as no pod is ready behind it"));
            }
            for workload in workloads(server) {
                if let Some(what) = remaining(&workload) {
                    let own = hindrances.get(&workload.uid).cloned().map(Cause::new);
                    let causes = own.into_iter().chain(scene.troubles_of(&workload)).collect();
                    self.find(NOT_UP, subject_of(&workload), what, None, causes);
                } else if wanted(&workload) > 0 && !backends.contains(&subject_of(&workload)) {
                    self.results
                        .notes
                        .insert(format!("not checked: whether {workload} stays up, as no Service leads to it"));
                }
            }
        });
    }

    fn survey_nodes(&mut self, server: &Server) {
        let mut nodes: Vec<_> = server.peek_all(Kind::NODE, "").collect();
        nodes.sort_by_key(|node| self.plan.cluster.node_index(&node.key.name));
        let movable = server.peek_all(Kind::POD, "").filter(|pod| is_movable(pod));
        let busy: Set<_> = movable.map(|pod| PodSpec(&pod.body["spec"]).node_name()).collect();
        for node in &nodes {
            let name = &node.key.name;
            self.busy_nodes.extend(busy.contains(name.as_str()).then(|| name.clone()));
            if let Some(zone) = node.labels.get(ZONE) {
                self.zones.entry(zone.to_str()).or_default().push(name.clone());
            }
        }
        (self.results.nodes, self.results.zones) = (nodes.len(), self.zones.len());
        if self.zones.len() < 2 {
            self.results.notes.insert("not checked: the loss of a zone, as the nodes are not in several".into());
        }
    }

    /// Those since this was last asked.
    pub(super) fn failed_hooks(&mut self, stage: &Stage, trial: Option<&Trial>) {
        for failed in std::mem::take(&mut stage.driver.cluster.world().record.failed_hooks) {
            let causes = of_hook(&failed).causes.into_iter().map(Cause::new).collect();
            self.find(FAILED_HOOK, subject_of(&failed.hook), HOOK_FAILS.into(), trial, causes);
        }
    }

    /// Here a pod is ready only once its program is, so no trial would show what comes of this.
    fn unprobed(&mut self, pod: &Arc<Object>, source: &Object) {
        let mut containers = PodSpec(&pod.body["spec"]).containers();
        let is_probed = containers.any(|it| it.0["readinessProbe"].is_set() || it.0["startupProbe"].is_set());
        if !is_probed && self.plan.cluster.kubelets.is_slow_to_start(pod) {
            let words = "takes time to start and has no readiness probe, so it gets traffic before it can answer";
            self.results.warnings.push(Warning::about(source, words));
        }
    }
}
