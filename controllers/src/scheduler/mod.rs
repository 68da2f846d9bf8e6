//! Binds each pod to the best node that fits it, as kube-scheduler does.
//!
//! The handlers here keep two things up to date: the [`SchedulingQueue`] of pods that have no node, and the
//! [`cache`] of what each node holds. One task takes pods from the queue and decides on each in a [`cycle`]. The
//! requests that follow are left to tasks of their own ([`api_calls`]), so that a slow one does not hold up the next
//! pod.

mod affinity;
mod algorithm;
mod api_calls;
mod cache;
mod cycle;
mod extended_cycle;
mod extender;
mod fits;
mod node_info;
mod plugins;
mod pod_groups;
mod pod_info;
mod preemption;
mod queue;
mod requests;
mod resources;
mod topology;
mod volume_binder;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::{Namespace, Node, Pod};
use towtank_model::{FieldSelector, Kind, Object, Set, Str};

use self::algorithm::Algorithm;
pub use self::extender::{extender_error, extender_field};
use self::queue::{NODE_CHANGED, POD_ADDED, POD_REMOVED, SchedulingQueue};
pub use self::resources::Resources;
use self::volume_binder::VolumeBinder;
use crate::runtime::{Cache, Delta, Extender, Recorder, Setup};

const NAME: &str = "default-scheduler";

struct Scheduler {
    /// It is kept so that further informers can be started.
    cx: Setup,
    pods: Cache<Pod>,
    queue: Rc<SchedulingQueue>,
    events: Recorder,
    algorithm: RefCell<Algorithm>,
    extenders: Vec<Extender>,
    /// The UIDs of the pods that it has preempted and not yet seen to go.
    victims: RefCell<Set<Str>>,
    /// Most pods refer to none of these three, so each is followed only once one does.
    volume_binder: OnceCell<Rc<VolumeBinder>>,
    namespaces: OnceCell<Cache<Namespace>>,
    budgets: OnceCell<Cache<Arc<Object>>>,
}

pub(crate) fn start(setup: &Setup) {
    // A finished pod takes nothing of its node, and to this watch it is deleted.
    let unfinished = FieldSelector::default().and_not("status.phase", "Succeeded").and_not("status.phase", "Failed");
    // Nodes are read from the scheduler's own cache. This is so that no pod is tried before they are listed.
    setup.cache::<Node>();
    let pods = setup.cache_of(Kind::POD, unfinished);
    let extenders = setup.host.extenders();
    let mut algorithm = Algorithm::default();
    algorithm.cache.ignore(extenders.iter().flat_map(|it| &it.ignored_resources));
    let this = Rc::new(Scheduler {
        cx: setup.clone(),
        pods,
        queue: SchedulingQueue::new(setup.context()),
        events: Recorder::new(setup, NAME),
        algorithm: algorithm.into(),
        extenders,
        victims: RefCell::default(),
        volume_binder: OnceCell::new(),
        namespaces: OnceCell::new(),
        budgets: OnceCell::new(),
    });
    setup.on(&this, Scheduler::node_changed);
    setup.on(&this, Scheduler::pod_changed);
    setup.prefetch_for_new(Kind::POD, &this, |this, pod| this.algorithm.borrow().cache.prefetch(pod));
    setup.spawn(this.run());
}

/// Whether it is for this scheduler to find the pod a node, and nothing bars that for the time being.
fn awaits_scheduling(pod: &Pod) -> bool {
    let spec = pod.spec();
    spec.node_name().is_empty()
        && spec.scheduler_name() == NAME
        && spec.scheduling_gates().is_empty()
        && !pod.is_deleting()
}

/// Whether the two versions of a node fit the same pods, so that a mere change of status sets off no tries.
fn offers_the_same(old: &Node, new: &Node) -> bool {
    (&old.labels, old.spec().0, old.status().allocatable().0)
        == (&new.labels, new.spec().0, new.status().allocatable().0)
}

impl Scheduler {
    fn node_changed(&self, delta: Delta<Node>) {
        self.algorithm.borrow_mut().cache.set_node(delta.object(), !matches!(delta, Delta::Deleted(_)));
        if !matches!(&delta, Delta::Updated { old, new } if offers_the_same(old, new)) {
            self.queue.retry_after(NODE_CHANGED);
        }
    }

    fn pod_changed(&self, delta: Delta<Pod>) {
        let pod = delta.object();
        let earlier = match &delta {
            Delta::Deleted(pod) => return self.pod_removed(pod),
            Delta::Updated { old, new } if old.uid == new.uid => Some(old),
            // A gap in the watch has hidden that one pod went and a namesake came.
            Delta::Updated { old, .. } => {
                self.pod_removed(old);
                None
            }
            Delta::Added(_) => None,
        };
        let mut algorithm = self.algorithm.borrow_mut();
        if !pod.spec().node_name().is_empty() {
            self.queue.remove(pod);
            let was_nominated = algorithm.nominations.swap_remove(&pod.uid).is_some();
            if !algorithm.cache.confirm(pod) || was_nominated {
                // A pod that has changed may have let go of one thing and taken another.
                self.queue.retry_after(if earlier.is_some() { POD_ADDED | POD_REMOVED } else { POD_ADDED });
            }
        // The scheduler's own note that a pod does not fit is no reason to try it again.
        } else if awaits_scheduling(pod)
            && earlier.is_none_or(|old| (old.generation, &old.labels) != (pod.generation, &pod.labels))
        {
            // After a restart, the status is all that is left of a preemption under way.
            if let (None, Some(node)) = (earlier, pod.status().nominated_node_name()) {
                algorithm.nominate(pod, node);
            }
            self.queue.add(pod);
        }
    }

    fn pod_removed(&self, pod: &Pod) {
        let mut algorithm = self.algorithm.borrow_mut();
        self.queue.remove(pod);
        self.victims.borrow_mut().swap_remove(&pod.uid);
        let was_nominated = algorithm.nominations.swap_remove(&pod.uid).is_some();
        let was_placed = algorithm.cache.remove(&pod.uid).is_some();
        if was_nominated || was_placed {
            self.queue.retry_after(POD_REMOVED);
        }
    }
}
