//! The DaemonSet controller: keeps one pod of each DaemonSet on every node that it is meant for.
//!
//! A sync records the template as a ControllerRevision, claims the set's pods and sorts them by node. It then creates
//! the missing pods and deletes the surplus, or, if there are none of either, takes a rolling update one step on. Last,
//! it trims the history and writes the status. The scheduler binds the pods.

mod back_off;
mod placement;
mod rollout;

use std::rc::Rc;

use towtank_model::api::{ControllerRevision, DaemonSet, Node, Pod, REVISION_HASH};
use towtank_model::{Key, Result, Selector, Set};

use self::back_off::BackOff;
pub use self::placement::{DaemonPod, Placement};
use self::rollout::{Plan, Rollout};
use crate::runtime::history::{History, Recording};
use crate::runtime::{Cache, Context, Delta, OwnerClient, Owners, PodControl, Setup, Workload};

const WORKERS: usize = 2;
/// The most pods that one sync creates, and the most that it deletes.
const BURST: usize = 250;

struct DaemonSets {
    cx: Context,
    sets: Owners<DaemonSet>,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    revisions: Cache<ControllerRevision>,
    control: PodControl,
    back_off: BackOff,
}

impl Workload for DaemonSet {
    const REPORTER: &str = "daemonset-controller";

    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(DaemonSets {
        cx: setup.context(),
        sets: Owners::new(setup),
        pods: setup.cache(),
        nodes: setup.cache(),
        revisions: setup.cache(),
        control: PodControl::new(setup),
        back_off: BackOff::default(),
    });
    setup.on(&this, |this, delta: Delta<DaemonSet>| this.sets.queue.add(&delta.object().key));
    setup.on(&this, DaemonSets::node_changed);
    setup.on(&this, |this, delta| this.control.pod_changed(&this.sets, &delta));
    setup.on(&this, |this, delta: Delta<ControllerRevision>| this.sets.wake(&delta));
    setup.run(&this, &this.sets.queue, WORKERS, DaemonSets::sync);
}

/// The hash by which pods name this revision.
fn hash_of(revision: &ControllerRevision) -> &str {
    revision.labels.get_str(REVISION_HASH).unwrap_or(&revision.key.name)
}

impl DaemonSets {
    /// A set is woken only if the node needs a pod or must lose one. Until then its counts may be out of date.
    fn node_changed(&self, delta: Delta<Node>) {
        let node = delta.object();
        for set in self.sets.cache.all() {
            let daemon_pod = DaemonPod::of(&set);
            let has_pod = || {
                let pods = self.pods.controlled_by(&set.key.namespace, &set.uid);
                pods.iter().any(|pod| pod.spec().destined_node() == Some(&node.key.name))
            };
            let is_due = match (&delta, daemon_pod.placement(node)) {
                (Delta::Added(_) | Delta::Deleted(_), _) => true,
                (Delta::Updated { old, .. }, placement) if daemon_pod.placement(old) == placement => false,
                (_, Placement::Wanted) => !has_pod(),
                (_, Placement::KeptIfRunning) => false,
                (_, Placement::Barred) => has_pod(),
            };
            if is_due {
                self.sets.queue.add(&set.key);
            }
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(set) = self.sets.cache.get(key).filter(|set| !set.is_deleting()) else {
            self.control.forget(key);
            return Ok(());
        };
        let client = self.sets.client_for(&set);
        let spec = set.spec();
        let selector = set.selector();
        let revisions = client.claim(self.revisions.claimable_by(&set), |it| selector.matches(&it.labels)).await?;
        let history = History::new(&client, &set, revisions);
        let mut collisions = set.status().collision_count();
        let recording = Recording { hash_label: REVISION_HASH, compares_on_exists: true };
        let current = history.record(spec.template(), &recording, &mut collisions).await?;

        // This is asked before the pods are listed, so that a yes means that the list has every awaited pod.
        let is_cache_current = self.control.is_cache_current(&set);
        let pods = client.claim(self.pods.claimable_by(&set), |pod| selector.matches(&pod.labels)).await?;
        let rollout = Rollout::new(self, &set, hash_of(&current), &pods);
        let mut status = rollout.status().with("collisionCount", (collisions > 0).then_some(collisions));
        let mut stepped = Ok(());
        // Pod names are generated, so a node whose new pod is not in the cache would get another. Until it is, the sync
        // only reports, and does not claim to have observed this generation.
        if is_cache_current {
            status.set("observedGeneration", set.generation);
            stepped = self.step(&client, &set, &rollout).await;
            let hashes: Set<_> = pods.iter().filter_map(|pod| pod.labels.get_str(REVISION_HASH)).collect();
            // Unlike a StatefulSet's, the limit also counts the old revisions that pods still use, though it never
            // deletes them.
            let old_in_use = history.all().filter(|it| it.uid != current.uid && hashes.contains(hash_of(it))).count();
            let limit = (spec.revision_history_limit() - old_in_use as i64).max(0);
            stepped =
                stepped.and(history.truncate(limit, |it| it.uid == current.uid || hashes.contains(hash_of(it))).await);
        }
        self.sets.await_availability(key, &pods, spec.min_ready_seconds());
        stepped.and(client.overwrite_status(&set, status).await)
    }

    /// An update waits until every node has the pods that it should have.
    async fn step(&self, client: &OwnerClient<'_>, set: &DaemonSet, rollout: &Rollout<'_>) -> Result<()> {
        let mut plan = rollout.manage(client);
        if plan.is_empty() && set.spec().update_strategy() == "RollingUpdate" {
            plan = rollout.rolling_update();
        }
        let Plan { nodes, to_delete } = plan;
        let new = nodes.into_iter().take(BURST).map(|node| rollout.new_pod(node)).collect();
        self.control.change(client, new, &to_delete[..to_delete.len().min(BURST)]).await
    }
}
