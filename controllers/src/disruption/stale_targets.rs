//! Takes back a pod's condition `DisruptionTarget` if the deletion that it announced has not come.
//!
//! Whoever set it may have crashed before the delete. A Job would otherwise excuse the pod's next failure.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{Pod, condition, set_condition};
use towtank_model::{Key, Object, Reason, Result, Time, json};

use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Setup, Tolerate};

const TARGET: &str = "DisruptionTarget";
const PATIENCE: Duration = Duration::from_mins(2);

struct StaleTargets {
    cx: Context,
    pods: Cache<Pod>,
    queue: Queue,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(StaleTargets { cx: setup.context(), pods: setup.cache(), queue: Queue::new(setup) });
    setup.on(&this, |this, delta: Delta<Pod>| {
        let pod = delta.object();
        match stale_at(pod).filter(|_| !matches!(delta, Delta::Deleted(_))) {
            Some(time) => this.queue.add_at(&pod.key, time, Purpose::Work),
            None if this.queue.has_timers() => this.queue.cancel_timer(&pod.key),
            None => {}
        }
    });
    setup.run(&this, &this.queue, 1, StaleTargets::sync);
}

/// A kubelet ends a pod without deleting it, so what it has said stays.
fn stale_at(pod: &Pod) -> Option<Time> {
    let target = condition(pod.status().0, TARGET)?;
    let can_go_stale = target.is_true() && target.reason() != "TerminationByKubelet" && pod.is_active();
    can_go_stale.then(|| target.last_transition_time().unwrap_or_default() + PATIENCE)
}

impl StaleTargets {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some((pod, time)) = self.pods.get(key).and_then(|pod| stale_at(&pod).map(|time| (pod, time))) else {
            return Ok(());
        };
        if time > self.cx.now() {
            self.queue.add_at(key, time, Purpose::Work);
            return Ok(());
        }
        let mut cleared = Object::clone(&pod);
        let target = json! { "observedGeneration": pod.generation, "status": "False", "type": TARGET };
        set_condition(&mut cleared.body["status"], target, self.cx.now());
        self.cx.client().update_status(cleared).await.tolerate(Reason::NotFound).map(drop)
    }
}
