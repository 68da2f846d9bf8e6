//! Binds each pod to a node that fits it.

mod fit;
mod placement;
mod resources;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::api::{Node, PersistentVolumeClaim, Pod, set_condition};
use towtank_apiserver::{
    Action, Body, FieldSelector, Key, Kind, Meta, Object, Part, Patch, Request, Result, Str, Table, json,
};

use self::placement::Placement;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Setup, Severity};

const NAME: &str = "default-scheduler";
/// How long a pod that could not be placed or bound waits before its next try.
const BACK_OFF: Duration = Duration::from_secs(1);

struct Scheduler {
    cx: Context,
    pods: Cache<Pod>,
    claims: Cache<PersistentVolumeClaim>,
    queue: Queue,
    events: Recorder,
    placement: RefCell<Placement>,
    /// The pods that fit nowhere, with their priorities. They wait for a node or a claim to change, or a pod to leave.
    parked: RefCell<Table<Key, i64>>,
}

pub(crate) fn start(setup: &Setup) {
    // A finished pod takes no room, and to this watch it is deleted.
    let unfinished = FieldSelector::default().and_not("status.phase", "Succeeded").and_not("status.phase", "Failed");
    setup.cache::<Node>();
    let this = Rc::new(Scheduler {
        cx: setup.context(),
        pods: setup.cache_of(Kind::POD, unfinished),
        claims: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, NAME),
        placement: RefCell::default(),
        parked: RefCell::default(),
    });
    setup.on(&this, Scheduler::node_changed);
    setup.on(&this, Scheduler::pod_changed);
    setup.on(&this, |this, _: Delta<PersistentVolumeClaim>| this.unpark());
    setup.run(&Rc::new(this.clone()), &this.queue, 1, Scheduler::sync);
}

fn awaits_scheduling(pod: &Pod) -> bool {
    let spec = pod.spec();
    spec.node_name().is_empty()
        && spec.scheduler_name() == NAME
        && spec.scheduling_gates().is_empty()
        && !pod.is_deleting()
}

impl Scheduler {
    fn node_changed(&self, delta: Delta<Node>) {
        let node = delta.object();
        let exists = !matches!(delta, Delta::Deleted(_));
        self.placement.borrow_mut().set_node(&node.key.name, exists.then(|| node.clone()));
        self.unpark();
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        match &delta {
            Delta::Deleted(pod) => return self.pod_left(pod),
            Delta::Updated { old, new } if old.uid != new.uid => self.pod_left(old),
            // The scheduler's own note that a pod does not fit is no reason to try it again.
            Delta::Updated { old, new } if old.body["spec"] == new.body["spec"] => return,
            _ => {}
        }
        if !pod.spec().node_name().is_empty() {
            self.placement.borrow_mut().confirm(pod);
        } else if awaits_scheduling(pod) {
            self.queue.add(&pod.key);
        }
    }

    fn pod_left(&self, pod: &Pod) {
        self.parked.borrow_mut().swap_remove(&pod.key);
        if self.placement.borrow_mut().remove(pod) {
            self.unpark();
        }
    }

    fn unpark(&self) {
        let parked = self.parked.take().sorted_by(|_, left, _, right| right.cmp(left));
        parked.for_each(|(key, _)| self.back_off(&key));
    }

    fn back_off(&self, key: &Key) {
        self.queue.add_at(key, self.cx.now() + BACK_OFF, Purpose::Retry);
    }

    /// Requests are left to tasks of their own, so that a slow one does not hold up the next pod.
    async fn sync(self: &Rc<Self>, key: &Key) -> Result<()> {
        let Some(pod) = self.pods.get(key).filter(|pod| awaits_scheduling(pod) && !self.placement.borrow().has(pod))
        else {
            return Ok(());
        };
        let placed = match fit::unsupported(&pod) {
            None => {
                self.check_claims(&pod).and_then(|()| self.placement.borrow_mut().assume(&pod, self.cx.host.random()))
            }
            Some(constraint) => {
                let why = format!("the scheduler does not support {constraint}");
                self.cx.host.unsupported(&pod, why.clone());
                Err(why)
            }
        };
        match placed {
            Ok(node) => self.cx.spawn(self.clone().bind(pod, node)),
            Err(why) => {
                self.parked.borrow_mut().insert(key.clone(), pod.spec().priority());
                self.cx.spawn(self.clone().mark_unschedulable(pod, why));
            }
        }
        Ok(())
    }

    fn check_claims(&self, pod: &Pod) -> Result<(), String> {
        pod.spec().volumes().filter_map(|volume| volume.claim_name()).try_for_each(|name| {
            let problem = match self.claims.get(&pod.key.sibling(name)) {
                None => "not found",
                Some(claim) if claim.is_deleting() => "is being deleted",
                Some(_) => return Ok(()),
            };
            let nodes = self.placement.borrow().node_count();
            Err(format!("0/{nodes} nodes are available: persistentvolumeclaim {name:?} {problem}."))
        })
    }

    async fn bind(self: Rc<Self>, pod: Pod, node: Str) {
        let meta = Meta { uid: pod.uid.clone(), ..Meta::named(pod.key.clone()) };
        let binding = Object::new(Kind::BINDING, meta, json! { "target": json! { "kind": "Node", "name": &node } });
        let request = Request::new(Kind::POD, pod.key.clone(), Action::Create(Body::Object(Box::new(binding))));
        if self.cx.client().call(request.on(Part::Binding)).await.is_ok() {
            let message = format!("Successfully assigned {}/{} to {node}", pod.key.namespace, pod.key.name);
            self.events.record(&pod, Severity::Normal, "Scheduled", message);
        } else if self.placement.borrow_mut().forget(&pod) {
            self.unpark();
            self.back_off(&pod.key);
        }
    }

    async fn mark_unschedulable(self: Rc<Self>, pod: Pod, why: String) {
        self.events.record(&pod, Severity::Warning, "FailedScheduling", why.clone());
        let mut status = pod.status().0.clone();
        let condition = json! { "message": why, "reason": "Unschedulable", "status": "False", "type": "PodScheduled" };
        set_condition(&mut status, condition, self.cx.now());
        if status != *pod.status().0 {
            // The version keeps this from landing on a pod that has been bound meanwhile.
            let metadata = json! { "resourceVersion": pod.resource_version.to_string() };
            let patch = Patch::Merge(json! { "metadata": metadata, "status": status });
            if self.cx.client().patch(&pod, Part::Status, patch).await.is_err() {
                self.back_off(&pod.key);
            }
        }
    }
}
