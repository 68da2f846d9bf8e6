//! What the scheduler asks of the server once it has decided.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Pod, condition, set_condition};
use towtank_model::{
    Action, Body, Json, Kind, Map, Meta, Object, Patch, Reason, Request, Result, Str, Subresource, json,
};

use super::queue::POD_REMOVED;
use super::volume_binder::PodVolumes;
use super::{NAME, Scheduler, awaits_scheduling};
use crate::Bug;
use crate::runtime::{Purpose, Severity, Tolerate, all};

const PREEMPTED: &str = "PreemptionByScheduler";
/// How long a pod stayed assumed in the Kubernetes of [`Bug::SchedulerExpireAssumedPods`].
const ASSUMED_FOR: Duration = Duration::from_secs(30);

impl Scheduler {
    /// The binding cycle of an assumed pod.
    pub(super) async fn bind(self: Rc<Self>, pod: Pod, binding: Json, volumes: PodVolumes) {
        let node = binding["target"]["name"].to_str();
        if let Err(why) = self.try_to_bind(&pod, &node, binding, &volumes).await {
            // If the watch has shown the pod as bound, only the reply was lost, and there is nothing to report.
            if self.forget(&pod) {
                // It is boxed so that the task of a binding that succeeds stays small.
                Box::pin(self.handle_error(pod, why)).await;
            }
            return;
        }
        let message = Str::concat(&["Successfully assigned ", &pod.key.namespace, "/", &pod.key.name, " to ", &node]);
        self.events.record(&pod, Severity::Normal, "Scheduled", message);
        // The pod is on its node, however long the watch takes to say so (kubernetes#106361).
        if self.cx.has(Bug::SchedulerExpireAssumedPods) {
            self.cx.sleep(ASSUMED_FOR, Purpose::Periodic).await;
            self.forget(&pod);
        }
    }

    pub(super) async fn handle_error(self: Rc<Self>, pod: Pod, why: String) {
        self.report_failure(&pod, "SchedulerError", why, None).await.ok();
        self.queue.add_after_back_off(&pod).await;
    }

    async fn try_to_bind(&self, pod: &Pod, node: &Str, binding: Json, volumes: &PodVolumes) -> Result<(), String> {
        if let Some(binder) = self.volume_binder.get().filter(|_| !volumes.is_empty()) {
            // It is boxed so that the task of a pod without claims stays small.
            Box::pin(binder.bind(volumes, node)).await?;
        }
        if !self.extenders.is_empty()
            && let Some(outcome) = Box::pin(self.bind_by_extender(pod, node)).await
        {
            return outcome;
        }
        // The UID keeps this from binding a new pod of the same name.
        let meta = Meta { uid: pod.uid.clone(), ..Meta::named(pod.key.clone()) };
        let binding = Object::new(Kind::BINDING, meta, binding);
        let request = Request::new(Kind::POD, pod.key.clone(), Action::Create(Body::Object(Box::new(binding))));
        let reply = self.cx.client().call(request.on(Subresource::Binding)).await;
        reply.map(drop).map_err(|status| format!("running Bind plugin \"DefaultBinder\": {status}"))
    }

    /// Takes a pod off its node unless the watch has shown it as bound, and says whether it did.
    fn forget(&self, pod: &Pod) -> bool {
        let cache = &mut self.algorithm.borrow_mut().cache;
        let is_assumed = cache.pod(&pod.uid).is_some_and(|state| state.is_assumed);
        if is_assumed {
            cache.remove(&pod.uid);
            self.queue.retry_after(POD_REMOVED);
        }
        is_assumed
    }

    /// Says in the pod's status why it is not bound, and which node is nominated for it.
    pub(super) async fn report_failure(
        &self,
        pod: &Pod,
        reason: &str,
        message: String,
        node: Option<Str>,
    ) -> Result<()> {
        self.events.record(pod, Severity::Warning, "FailedScheduling", message.clone());
        let failure = json! { "message": message, "reason": reason, "status": "False", "type": "PodScheduled" };
        let mut outcome = self.write_failure(pod, &failure, &node).await;
        // The cache often lacks the scheduler's own last report.
        if outcome.as_ref().is_err_and(|status| status.is(Reason::Conflict)) {
            outcome = match self.cx.client().get::<Pod>(&pod.key).await {
                Ok(live) if live.uid == pod.uid && awaits_scheduling(&live) => {
                    self.write_failure(&live, &failure, &node).await
                }
                other => other.map(drop),
            };
        }
        outcome.tolerate(Reason::NotFound).map(drop)
    }

    async fn write_failure(&self, pod: &Pod, failure: &Json, nominated: &Option<Str>) -> Result<()> {
        let old = pod.status().0;
        let nominated = Json::from(nominated.clone());
        let mut status = old.clone();
        set_condition(&mut status, failure.clone().with("observedGeneration", pod.generation), self.cx.now());
        // To write the same again would cost a request on every try.
        if status == *old && nominated == old["nominatedNodeName"] {
            return Ok(());
        }
        // The version keeps this from landing on a pod that has been bound meanwhile.
        let metadata = json! { "resourceVersion": pod.resource_version.to_string() };
        let changes = Map::from_iter([("conditions", status["conditions"].clone()), ("nominatedNodeName", nominated)]);
        let patch = Patch::Merge(json! { "metadata": metadata, "status": changes });
        self.cx.client().patch(pod, Subresource::Status, patch).await.map(drop)
    }

    /// Whether the pod has been preempted, by this scheduler or by one before a restart.
    pub(super) fn is_preempted(&self, pod: &Pod) -> bool {
        let is_marked = || condition(pod.status().0, "DisruptionTarget").is_some_and(|it| it.reason() == PREEMPTED);
        self.victims.borrow().contains(&pod.uid) || (pod.is_deleting() && is_marked())
    }

    /// Deletes the victims. Their going is what makes the preemptor active again, so after a failure it needs a timer.
    pub(super) async fn evict(self: Rc<Self>, preemptor: Pod, node: Str, victims: Vec<Pod>) {
        let why = format!("{NAME}: preempting to accommodate a higher priority pod");
        let evicted = all(victims.iter().filter(|victim| !victim.is_deleting()), async |victim| {
            self.cx.client().disrupt(victim, PREEMPTED, &why).await?;
            let message = format!("Preempted by pod {} on node {node}", preemptor.uid);
            self.events.record(victim, Severity::Normal, "Preempted", message);
            Ok(())
        });
        if evicted.await.is_err() {
            self.victims.borrow_mut().retain(|uid| victims.iter().all(|victim| victim.uid != *uid));
            self.queue.add_after_back_off(&preemptor).await;
        }
    }
}
