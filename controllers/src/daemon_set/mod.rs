//! The DaemonSet controller: keeps one pod of each DaemonSet on every node that it is meant for.
//!
//! A sync records the template as a ControllerRevision, claims the pods of the nodes that have changed, and surveys
//! those. It then creates the missing pods and deletes the surplus, or, if there are none of either, takes a rolling
//! update one step on. Last, it trims the history and writes the status. The scheduler binds the pods.

mod back_off;
mod placement;
mod rollout;
mod survey;

use std::cell::RefCell;
use std::rc::Rc;

use towtank_model::api::{ControllerRevision, DaemonSet, Node, Pod, PodSpec, REVISION_HASH};
use towtank_model::{GetOrDefault, Json, Key, Kind, Object, OwnerReference, Result, Selector, Set, Str, Table};

use self::back_off::BackOff;
pub use self::placement::{DaemonPod, Placement};
use self::rollout::{GENERATION_ANNOTATION, Plan, Rollout};
use self::survey::Survey;
use crate::runtime::history::{History, Recording};
use crate::runtime::{Cache, Context, Delta, Index, OwnerClient, Owners, PodControl, Purpose, Setup, Workload};

const WORKERS: usize = 2;
/// The most pods that one sync creates, and the most that it deletes.
const BURST: usize = 250;

/// The pods of DaemonSets, by the UID of the set and by node. All others are under the empty key.
const BY_SET_AND_NODE: Index = Index {
    name: "set and node",
    group_of: |pod| set_of(pod).map(|set| Key::new(set.uid.clone(), node_of(pod))).unwrap_or_default(),
};

struct DaemonSets {
    cx: Context,
    sets: Owners<DaemonSet>,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    revisions: Cache<ControllerRevision>,
    control: PodControl,
    back_off: BackOff,
    /// Each set that has been surveyed.
    followed: RefCell<Table<Key, Followed>>,
}

#[derive(Default)]
struct Followed {
    /// What the last sync has found. The next takes it, so one that fails leaves none.
    last: Option<Surveyed>,
    /// The nodes that have changed since, or whose pods have.
    changed: Set<Str>,
}

struct Surveyed {
    /// All of the set that the survey rests on: its UID, its generation, its hash, and the generation of its template.
    basis: (Str, i64, Str, Option<Json>),
    daemon_pod: DaemonPod,
    survey: Survey,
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
        followed: RefCell::default(),
    });
    setup.on(&this, |this, delta: Delta<DaemonSet>| this.sets.queue.add(&delta.object().key));
    setup.on(&this, DaemonSets::node_changed);
    setup.on(&this, DaemonSets::pod_changed);
    setup.on(&this, |this, delta: Delta<ControllerRevision>| this.sets.wake(&delta));
    setup.run(&this, &this.sets.queue, WORKERS, DaemonSets::sync);
}

/// The hash by which pods name this revision.
fn hash_of(revision: &ControllerRevision) -> &str {
    revision.labels.get_str(REVISION_HASH).unwrap_or(&revision.key.name)
}

/// The reference to the DaemonSet that controls a pod, if one does.
fn set_of(pod: &Object) -> Option<&OwnerReference> {
    pod.controller().filter(|owner| owner.kind == Kind::DAEMON_SET.name)
}

/// The node that a pod is on or is meant for, or else the empty name.
fn node_of(pod: &Object) -> Str {
    PodSpec(&pod.body["spec"]).destined_node().unwrap_or_default().into()
}

impl DaemonSets {
    fn pod_changed(&self, delta: Delta<Pod>) {
        if !self.followed.borrow().is_empty() {
            self.note_change_to(delta.object());
            if let Delta::Updated { old, .. } = delta {
                self.note_change_to(old);
            }
        }
        self.control.pod_changed(&self.sets, &delta);
    }

    fn note_change_to(&self, pod: &Pod) {
        set_of(pod).inspect(|set| self.note_change(&pod.key.sibling(set.name.clone()), &node_of(pod)));
    }

    fn note_change(&self, set: &Key, node: &Str) {
        self.followed.borrow_mut().get_mut(set).map(|it| it.changed.insert(node.clone()));
    }

    fn pods_for(&self, set: &DaemonSet, node: &Str) -> Vec<Pod> {
        let mut pods = self.pods.grouped(BY_SET_AND_NODE, &Key::new(set.uid.clone(), node.clone()));
        pods.retain(|pod| pod.key.namespace == set.key.namespace);
        pods
    }

    /// A set is woken only if the node needs a pod or must lose one. Until then its counts may be out of date.
    fn node_changed(&self, delta: Delta<Node>) {
        let node = delta.object();
        self.followed.borrow_mut().values_mut().for_each(|it| _ = it.changed.insert(node.key.name.clone()));
        for set in self.sets.cache.all() {
            let daemon_pod = DaemonPod::of(&set);
            let has_pod = || !self.pods_for(&set, &node.key.name).is_empty();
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
            self.followed.borrow_mut().swap_remove(key);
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
        let hash = hash_of(&current);
        let (Surveyed { basis, daemon_pod, mut survey }, changed) = self.take_survey(&set, hash);
        let by_node = self.claim_pods(&client, &set, changed).await?;
        let rollout = Rollout { controller: self, set: &set, hash, daemon_pod: &daemon_pod, now: self.cx.now() };
        by_node.into_iter().for_each(|(node, pods)| survey.note(&node, rollout.examine(&node, pods)));
        let mut status = rollout.status(&survey).with("collisionCount", (collisions > 0).then_some(collisions));
        let mut stepped = Ok(());
        // Pod names are generated, so a node whose new pod is not in the cache would get another. Until it is, the sync
        // only reports, and does not claim to have observed this generation.
        if is_cache_current {
            status.set("observedGeneration", set.generation);
            stepped = self.step(&client, &rollout, &survey).await;
            let is_in_use = |it: &ControllerRevision| survey.has_pod_of(hash_of(it));
            // Unlike a StatefulSet's, the limit also counts the old revisions that pods still use, though it never
            // deletes them.
            let old_in_use = history.all().filter(|it| it.uid != current.uid && is_in_use(it)).count();
            let limit = (spec.revision_history_limit() - old_in_use as i64).max(0);
            stepped = stepped.and(history.truncate(limit, |it| it.uid == current.uid || is_in_use(it)).await);
        }
        // No event tells that a pod has been ready for long enough.
        survey.next_expiry().inspect(|time| self.sets.queue.add_at(key, *time, Purpose::Work));
        self.followed.borrow_mut()[key].last = Some(Surveyed { basis, daemon_pod, survey });
        stepped.and(client.overwrite_status(&set, status).await)
    }

    /// The set's last survey and the nodes that it may be wrong about, or else an empty one and all nodes.
    fn take_survey(&self, set: &DaemonSet, hash: &str) -> (Surveyed, Set<Str>) {
        let basis = (set.uid.clone(), set.generation, hash.into(), set.annotations.get(GENERATION_ANNOTATION).cloned());
        let Followed { last, changed: mut nodes } = std::mem::take(self.followed.borrow_mut().get_or_default(&set.key));
        if let Some(last) = last.filter(|last| last.basis == basis) {
            nodes.extend(last.survey.expired(self.cx.now()));
            return (last, nodes);
        }
        nodes.extend(self.nodes.all().iter().map(|node| node.key.name.clone()));
        nodes.extend(self.pods.controlled_by(&set.key.namespace, &set.uid).iter().map(|pod| node_of(pod)));
        (Surveyed { basis, daemon_pod: DaemonPod::of(set), survey: Survey::default() }, nodes)
    }

    /// The pods that the set has for each of these nodes, and for those of any orphans, once it has claimed them.
    async fn claim_pods(
        &self,
        client: &OwnerClient<'_>,
        set: &DaemonSet,
        mut nodes: Set<Str>,
    ) -> Result<Table<Str, Vec<Pod>>> {
        let selector = set.selector();
        let mut orphans = self.pods.controlled_by(&set.key.namespace, &Str::default());
        orphans.retain(|pod| selector.matches(&pod.labels));
        for node in orphans.iter().map(|pod| node_of(pod)) {
            // The cache may never show that an orphan was adopted, so the next sync looks at its node in any case.
            self.note_change(&set.key, &node);
            nodes.insert(node);
        }
        let candidates = nodes.iter().flat_map(|node| self.pods_for(set, node)).chain(orphans).collect();
        let mut by_node: Table<_, _> = nodes.into_iter().map(|node| (node, Vec::new())).collect();
        for pod in client.claim(candidates, |pod| selector.matches(&pod.labels)).await? {
            let pods = by_node.entry(node_of(&pod)).or_insert_with_key(|node| {
                // An orphan has turned out to have been bound since the cache saw it.
                self.note_change(&set.key, node);
                self.pods_for(set, node)
            });
            pods.retain(|other| other.uid != pod.uid);
            pods.push(pod);
        }
        Ok(by_node)
    }

    /// An update waits until every node has the pods that it should have.
    async fn step(&self, client: &OwnerClient<'_>, rollout: &Rollout<'_>, survey: &Survey) -> Result<()> {
        let mut plan = rollout.manage(survey, client);
        if plan.is_empty() && rollout.set.spec().update_strategy() == "RollingUpdate" {
            plan = rollout.rolling_update(survey);
        }
        let Plan { nodes, to_delete } = plan;
        self.control
            .change(client, nodes.into_iter().map(|node| rollout.new_pod(node)).collect::<Vec<_>>(), &to_delete)
            .await
    }
}
