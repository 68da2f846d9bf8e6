//! The deployer controller: gives each new rollout its deployer pod, and takes the rollout's phase from that pod's.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Pod, ReplicationController, Typed};
use towtank_model::{Json, Key, Map, Object, Reason, Result, Selector, Status, json};

use super::deployer_pod::{EXIT_AFTER, RUNNING};
use super::params_of;
use super::rollout::{
    CONFIG_NAME, DEPLOYER_FOR, DESIRED, PHASE, Phase, REASON, REPLICAS, ROLLOUT_NAME, helper_pod, is_cancelled,
    pod_key, spec_behind,
};
use crate::Bug;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity, Tolerate, all};

/// How soon it looks again at a pod that the server has and the cache lacks.
const LAG: Duration = Duration::from_secs(1);

struct Deployers {
    cx: Context,
    rollouts: Cache<ReplicationController>,
    pods: Cache<Pod>,
    queue: Queue,
    events: Recorder,
}

/// A rollout's next phase, and any reason to record for it.
type Step = (Phase, Option<&'static str>);

pub(in crate::openshift) fn start(setup: &Setup) {
    let this = Rc::new(Deployers {
        cx: setup.context(),
        rollouts: setup.cache(),
        pods: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "deployer-controller"),
    });
    setup.on(&this, |this, delta: Delta<ReplicationController>| {
        if delta.object().annotations.contains_key(CONFIG_NAME) {
            this.queue.add(&delta.object().key);
        }
    });
    setup.on(&this, |this, delta: Delta<Pod>| {
        let pod = delta.object();
        pod.labels.get_str(DEPLOYER_FOR).inspect(|name| this.queue.add(&pod.key.sibling(*name)));
    });
    setup.run(&this, &this.queue, 5, Deployers::sync);
}

fn deployer_pod(rollout: &Object, spec: &Json) -> Object {
    let variable = |name: &str, value| json! { "name": format!("OPENSHIFT_DEPLOYMENT_{name}"), "value": value };
    let container = json! {
        "env": [variable("NAME", &rollout.key.name), variable("NAMESPACE", &rollout.key.namespace)],
        "image": "openshift/origin-deployer:v4",
        "name": "deployment",
        "resources": &spec["strategy"]["resources"],
    };
    let mut pod = helper_pod(rollout, spec, "deploy", container);
    pod.annotations.insert(EXIT_AFTER, RUNNING);
    pod.body["spec"].set("serviceAccountName", "deployer");
    pod
}

impl Deployers {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(rollout) = self.rollouts.get(key).filter(|it| !it.is_deleting()) else { return Ok(()) };
        let Some(spec) = spec_behind(&rollout) else { return Ok(()) };
        let phase = Phase::of(&rollout);
        if is_cancelled(&rollout) && phase != Phase::Complete {
            self.delete_pods(&rollout).await?;
        }
        if phase.is_final() {
            return Ok(());
        }
        let (next, reason) = self.next_step(&rollout, &spec, phase).await?;
        if next <= phase {
            return Ok(());
        }
        let mut changed = Object::clone(&rollout);
        changed.annotations.insert(PHASE, next.name());
        changed.annotations.insert("openshift.io/deployer-pod.name", pod_key(key, "deploy").name);
        reason.inspect(|reason| changed.annotations.insert(REASON, *reason));
        if let Some(desired) = (next == Phase::Complete).then(|| changed.annotations.remove(DESIRED)).flatten() {
            changed.annotations.insert(REPLICAS, desired);
        }
        self.cx.client_for(rollout.shared()).update(changed).await.map(drop)
    }

    async fn next_step(&self, rollout: &ReplicationController, spec: &Json, phase: Phase) -> Result<Step> {
        // The next rollout starts once this one is over, and must not meet its deployer (openshift/origin#16870).
        if is_cancelled(rollout) && self.cx.has(Bug::DeployerFailBeforePodIsGone) {
            return Ok((Phase::Failed, None));
        }
        let is_own = |pod: &Pod| pod.owner_references.iter().any(|owner| owner.uid == rollout.uid);
        Ok(match self.find_deployer(rollout, phase).await? {
            // A pod may have been made although the phase does not say so yet.
            None if phase == Phase::New && is_cancelled(rollout) => (Phase::Pending, None),
            None if phase == Phase::New => self.create_deployer(rollout, spec).await?,
            None if is_cancelled(rollout) => (Phase::Failed, None),
            None => (Phase::Failed, Some("deployer pod no longer exists")),
            Some(pod) if is_own(&pod) => match pod.status().phase() {
                "Running" => (Phase::Running, None),
                "Succeeded" => (Phase::Complete, None),
                "Failed" => (Phase::Failed, None),
                _ => (Phase::Pending, None),
            },
            Some(pod) if pod.annotations.get_str(ROLLOUT_NAME) == Some(&rollout.key.name) => {
                return Err(Status::new(Reason::AlreadyExists, format!("{} is of an earlier rollout", *pod)));
            }
            Some(_) => (Phase::Failed, Some("unrelated pod with the same name as this deployment is already running")),
        })
    }

    /// That a pod is gone is not taken on the word of a cache, which may not have heard of it yet.
    async fn find_deployer(&self, rollout: &ReplicationController, phase: Phase) -> Result<Option<Pod>> {
        let key = pod_key(&rollout.key, "deploy");
        let cached = self.pods.get(&key);
        if cached.is_some() || phase == Phase::New {
            return Ok(cached);
        }
        let live = self.cx.client().get::<Pod>(&key).await.tolerate(Reason::NotFound)?;
        // If it comes and goes within a gap in the watch, no event will tell.
        Ok(live.inspect(|_| self.queue.add_at(&rollout.key, self.cx.now() + LAG, Purpose::Retry)))
    }

    async fn create_deployer(&self, rollout: &ReplicationController, spec: &Json) -> Result<Step> {
        let Err(why) = self.cx.client_for(rollout.shared()).create(deployer_pod(rollout, spec)).await else {
            return Ok((Phase::Pending, None));
        };
        // It is this rollout's own, or the next sync finds out whose.
        if why.is(Reason::AlreadyExists) {
            return Err(why);
        }
        let message = format!("Error creating deployer pod: {}", why.message);
        self.events.record(rollout, Severity::Warning, "FailedCreate", message);
        let deadline =
            rollout.creation_timestamp.unwrap_or_default().plus_seconds(params_of(spec)["timeoutSeconds"].int());
        if self.cx.now() > deadline { Ok((Phase::Failed, Some("unable to create deployer pod"))) } else { Err(why) }
    }

    async fn delete_pods(&self, rollout: &ReplicationController) -> Result<()> {
        let selector = Selector::from_labels(&Map::from_iter([(DEPLOYER_FOR, &rollout.key.name)]));
        let pods = self.pods.matching(&rollout.key.namespace, &selector).into_iter().filter(|it| !it.is_deleting());
        let client = self.cx.client_for(rollout.shared());
        all(pods, async |pod: Pod| client.delete(&pod).await.tolerate(Reason::NotFound)).await
    }
}
