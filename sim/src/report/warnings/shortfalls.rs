//! The workloads, pods and claims that did not come up, and what holds each of them back.

use std::sync::Arc;

use towtank_apiserver::api::{Handle, Node, Pod, condition};
use towtank_apiserver::{Key, Kind, Object, Str, Table};

use super::{StoredObjects, WORKLOADS, Warning};
use crate::cluster::FailedHook;
use crate::rollout::{KINDS, remaining};
use crate::text::{counted, listing};

pub(crate) const HOOK_FAILS: &str = "is a hook that does not succeed, so Helm would stop there";

/// What the cluster has to say about its objects, by their UIDs.
struct Diagnosis<'a> {
    stored: StoredObjects<'a>,
    dependents: Table<&'a Str, Vec<&'a Arc<Object>>>,
    /// The latest Event about each. A warning goes before any other.
    news: Table<&'a str, &'a Object>,
}

pub(super) fn find(stored: StoredObjects) -> Vec<Warning> {
    let diagnosis = Diagnosis::of(stored);
    let outermost = |kind| stored.of(kind).iter().filter(|object| object.controller().is_none());
    let workloads = WORKLOADS.into_iter().flat_map(outermost).filter_map(|it| diagnosis.of_workload(it));
    let pods = outermost(Kind::POD).filter_map(|pod| Some(Warning::about(pod, of_pod(&pod.clone().into(), stored)?)));
    let claims = stored.of(Kind::PERSISTENT_VOLUME_CLAIM).iter().filter_map(|claim| diagnosis.of_claim(claim));
    workloads.chain(pods.chain(claims)).collect()
}

/// What holds the pods of a workload back.
pub(crate) fn troubles_of(stored: StoredObjects, workload: &Object) -> Vec<String> {
    Diagnosis::of(stored).causes(workload)
}

pub(crate) fn of_hook(FailedHook { hook, scene }: &FailedHook) -> Warning {
    let scene = StoredObjects(scene);
    let own = (hook.kind == Kind::POD).then(|| Some(format!("it {}", of_pod(&hook.clone().into(), scene)?))).flatten();
    let causes = troubles_of(scene, hook).into_iter().chain(own).collect();
    Warning { causes, ..Warning::about(hook, HOOK_FAILS) }
}

impl<'a> Diagnosis<'a> {
    fn of(stored: StoredObjects<'a>) -> Diagnosis<'a> {
        let mut dependents = Table::<_, Vec<_>>::default();
        for object in
            [Kind::POD, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].into_iter().flat_map(|kind| stored.of(kind))
        {
            object.controller().into_iter().for_each(|owner| dependents.entry(&owner.uid).or_default().push(object));
        }
        let mut events: Vec<&Object> = stored.of(Kind::EVENT).iter().map(Arc::as_ref).collect();
        events.sort_by_key(|event| (event.body["type"].str() == "Warning", event.resource_version));
        let news = events.into_iter().map(|event| (event.body.at("involvedObject.uid").str(), event)).collect();
        Diagnosis { stored, dependents, news }
    }

    /// The reason and the message.
    fn news_of(&self, object: &Object) -> Option<(&'a str, &'a str)> {
        let event = &self.news.get(object.uid.as_str())?.body;
        Some((event["reason"].str(), event["message"].str().trim_start_matches("(combined from similar events): ")))
    }

    fn of_workload(&self, workload: &Object) -> Option<Warning> {
        let spec = &workload.body["spec"];
        let status = &workload.body["status"];
        let (ready, wanted) = match workload.kind {
            Kind::JOB => return self.of_job(workload),
            Kind::DAEMON_SET => (status["numberReady"].int(), status["desiredNumberScheduled"].int()),
            _ => (status["readyReplicas"].int(), spec["replicas"].int()),
        };
        if workload.kind == Kind::DAEMON_SET && wanted == 0 {
            return Some(Warning::about(
                workload,
                "has no pods, as no node meets its selector, affinity and tolerations",
            ));
        }
        let paused = || spec["paused"].is_true().then(|| "it is paused".into());
        let causes = || Vec::from_iter(paused().into_iter().chain(self.causes(workload)));
        // A StatefulSet makes its next pod only once the last has been ready for so long, which `settle` does not wait for.
        let is_pacing = workload.kind == Kind::STATEFUL_SET && spec["minReadySeconds"].int() > 0 && ready > 0;
        if ready < wanted && !(is_pacing && causes().is_empty()) {
            let words = format!("has {ready} of {} ready", counted(wanted, "pod"));
            return Some(Warning { causes: causes(), ..Warning::about(workload, words) });
        }
        let remaining = remaining(workload).filter(|_| KINDS.contains(&workload.kind))?;
        // With nothing in its way, it only waits for longer than `settle` does.
        let causes = Some(causes()).filter(|causes| !causes.is_empty())?;
        Some(Warning { causes, ..Warning::about(workload, format!("is stuck in a rollout: it {remaining}")) })
    }

    fn of_job(&self, job: &Object) -> Option<Warning> {
        let holds = |kind| condition(&job.body["status"], kind).filter(|it| it.is_true());
        let causes = self.causes(job);
        let message = match holds("Failed") {
            Some(failed) => format!("has failed: {}", failed.message()),
            None if holds("Complete").is_some() || causes.is_empty() => return None,
            None => "has not finished".into(),
        };
        Some(Warning { causes, ..Warning::about(job, message) })
    }

    /// Pods that are in the same trouble share a line.
    fn causes(&self, workload: &Object) -> Vec<String> {
        let refusal = self.news_of(workload).filter(|(reason, _)| *reason == "FailedCreate");
        let mut causes = Vec::from_iter(refusal.map(|(_, message)| format!("{workload}: {message}")));
        let mut troubles = Table::<String, Vec<&Str>>::default();
        for &dependent in self.dependents.get(&workload.uid).into_iter().flatten() {
            if dependent.kind != Kind::POD {
                causes.extend(self.causes(dependent));
            } else if let Some(trouble) = of_pod(&dependent.clone().into(), self.stored) {
                troubles.entry(trouble).or_default().push(&dependent.key.name);
            }
        }
        causes.extend(troubles.into_iter().map(|(trouble, pods)| match pods.len() - 1 {
            0 => format!("Pod {} {trouble}", pods[0]),
            more => format!("Pod {}, like {more} more, {trouble}", pods[0]),
        }));
        causes
    }

    /// One that waits for its first pod is as it should be.
    fn of_claim(&self, claim: &Object) -> Option<Warning> {
        let phase = claim.body.at("status.phase").str();
        let news = self.news_of(claim);
        let why = news.map(|(_, message)| format!(": {message}")).unwrap_or_default();
        (phase != "Bound" && news.is_none_or(|(reason, _)| reason != "WaitForFirstConsumer"))
            .then(|| Warning::about(claim, format!("is {phase}{why}")))
    }
}

/// What is wrong with it, in words that follow its name.
fn of_pod(pod: &Pod, stored: StoredObjects) -> Option<String> {
    let spec = pod.spec();
    let status = pod.status();
    let unmet = |kind| condition(status.0, kind).filter(|it| !it.is_true());
    let mut gates = spec.readiness_gates().iter().map(|gate| gate["conditionType"].str());
    let mut containers = status.container_statuses();
    let node = stored.get(Kind::NODE, &Key::cluster(spec.node_name())).map(Node::of);
    Some(match status.phase() {
        phase if phase == "Succeeded" || pod.is_ready() => return None,
        "Failed" => match containers.find(|it| it.exit_code() != 0) {
            Some(container) => format!("exited with code {}", container.exit_code()),
            None => format!("has failed: {}", status.0["message"].str()),
        },
        _ if !spec.scheduling_gates().is_empty() => {
            format!(
                "waits at the scheduling gate {}",
                listing(spec.scheduling_gates().iter().map(|it| it["name"].str()))
            )
        }
        _ if spec.node_name().is_empty() => match unmet("PodScheduled") {
            Some(unscheduled) => format!("cannot be scheduled: {}", unscheduled.message()),
            None if spec.scheduler_name() == "default-scheduler" && pod.claims().next().is_some() => format!(
                "waits for the volume of {}, and only the provisioner towtank/volumes runs here; `storage: any` stands in for others",
                listing(pod.claims().map(|(claim, _)| claim.name))
            ),
            None => format!("waits for the scheduler {}, which does not run here", spec.scheduler_name()),
        },
        // What its status says of its containers is as old as the last word from there.
        _ if node.is_some_and(|it| it.reports("Ready") == "Unknown") => "is on a node that is unreachable".into(),
        "Pending" if let Some(waiting) = containers.next().map(|it| &it.0["state"]["waiting"]) => {
            match waiting["message"].str() {
                "" => format!("has not started: {}", waiting["reason"].str()),
                lack => format!("cannot start, as {lack}"),
            }
        }
        "Pending" => format!("is bound to {}, where no kubelet has started it", spec.node_name()),
        _ if status.most_restarts() > 0 => "keeps crashing".into(),
        _ => match gates.find(|gate| condition(status.0, gate).is_none_or(|it| !it.is_true())) {
            Some(gate) => format!("waits for the readiness gate {gate}"),
            None => "is running, but not ready".into(),
        },
    })
}
