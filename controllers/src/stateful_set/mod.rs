//! The StatefulSet controller: keeps each set's named pods, their claims and its revisions.
//!
//! Each ordinal has at most one pod, whose claims exist before it does. Under `OrderedReady`, pods come in rising order
//! and go in falling order, each waiting for the last. A sync claims the revisions and the pods, records the template
//! as the update revision, takes the [`rollout`] a step on, writes the status and trims the history.
//!
//! It needs no expectations: a pod's name is fixed, so the server refuses a second create that a stale cache prompts.

mod claims;
mod identity;
mod pod_index;
mod rollout;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::{ControllerRevision, PersistentVolumeClaim, Pod, StatefulSet, split_ordinal};
use towtank_model::{Json, Key, Kind, Object, Reason, Result, Selector, Table};

use self::claims::Claims;
use self::identity::revision_of;
use self::pod_index::{PodIndex, PodView};
use self::rollout::{Rollout, is_settled};
use crate::Bug;
use crate::runtime::history::{History, Recording};
use crate::runtime::{Cache, Client, Context, Delta, Owners, Purpose, Setup, Workload};

const WORKERS: usize = 5;
const STATUS_ATTEMPTS: usize = 5;
const STATUS_PAUSE: Duration = Duration::from_millis(10);

struct StatefulSets {
    cx: Context,
    sets: Owners<StatefulSet>,
    pods: Cache<Pod>,
    claims: Cache<PersistentVolumeClaim>,
    revisions: Cache<ControllerRevision>,
    /// By the key of their set.
    indexes: RefCell<Table<Key, PodIndex>>,
}

impl Workload for StatefulSet {
    const REPORTER: &str = "statefulset-controller";

    fn selector(&self) -> Selector {
        self.spec().selector()
    }
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(StatefulSets {
        cx: setup.context(),
        sets: Owners::new(setup),
        pods: setup.cache(),
        claims: setup.cache(),
        revisions: setup.cache(),
        indexes: RefCell::default(),
    });
    setup.on(&this, |this, delta: Delta<StatefulSet>| this.sets.queue.add(&delta.object().key));
    setup.on(&this, StatefulSets::pod_changed);
    setup.on(&this, StatefulSets::claim_changed);
    // Before the first list every set seems to have no history. A sync would take the update revision for the current
    // one, and so forget what the pods below a partition should run (kubernetes#56355).
    if setup.has(Bug::StatefulSetSkipRevisionCacheSync) {
        setup.skip_waiting_for(Kind::CONTROLLER_REVISION);
    }
    setup.run(&this, &this.sets.queue, WORKERS, StatefulSets::sync);
}

impl StatefulSets {
    fn pod_changed(&self, delta: Delta<Pod>) {
        // Both versions are noted, as the pod may have moved from one set to another.
        let note = |pod: &Pod| {
            if let Some(owner) = pod.controller().filter(|it| it.kind == Kind::STATEFUL_SET.name)
                && let Some(index) = self.indexes.borrow_mut().get_mut(&pod.key.sibling(owner.name.clone()))
            {
                index.note_pod(pod);
            }
        };
        if let Delta::Updated { old, .. } = &delta {
            note(old);
        }
        note(delta.object());
        // The controller reference tells whose pod this is. Without that guard, every set that selects it is told.
        if self.cx.has(Bug::StatefulSetIgnoreControllerRef) {
            self.sets.wake_selecting(delta.object());
        } else {
            self.sets.wake(&delta);
        }
    }

    /// This wakes no set, as in Kubernetes. The next sync must only not pass the claim over.
    fn claim_changed(&self, delta: Delta<PersistentVolumeClaim>) {
        let key = &delta.object().key;
        let Some((stem, ordinal)) = split_ordinal(&key.name) else { return };
        // The names of the template and of the set may both have hyphens.
        for set in stem.match_indices('-').map(|(hyphen, _)| &stem[hyphen + 1..]) {
            self.indexes.borrow_mut().get_mut(&key.sibling(set)).into_iter().for_each(|it| it.unsettle(set, ordinal));
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(set) = self.sets.cache.get(key) else {
            self.indexes.borrow_mut().swap_remove(key);
            return Ok(());
        };
        let client = self.sets.client_for(&set);
        let spec = set.spec();
        let selector = set.selector();
        let mut revisions = self.revisions.claimable_by(&set);
        revisions.retain(|revision| selector.matches(&revision.labels));
        let history = History::new(&client, &set, client.claim(revisions, |_| true).await?);
        let claims = Claims { client: &client, cache: &self.claims, set: &set };
        let view = self.claim_pods(&claims, &selector).await?;
        let pods = &view.pods;

        let recording = Recording {
            hash_label: "controller.kubernetes.io/hash",
            // A taken name may be this very revision, which the cache lacks. To call that a collision would make a copy
            // under another name, and roll every pod to it (kubernetes#55159).
            compares_on_exists: !self.cx.has(Bug::StatefulSetRevisionNoCompareOnExists),
        };
        let mut collisions = set.status().collision_count();
        let update = &history.record(spec.template(), &recording, &mut collisions).await?;
        // A new set has no current revision, and starts at the update revision.
        let current = history.named(set.status().current_revision()).unwrap_or(update);
        let rollout = Rollout::new(&client, &set, claims, &view, current, update);
        let stepped = rollout.step().await;
        // The status is written even if the step failed, so that it does not go stale while a create is refused.
        let reported = self.write_status(&client, &set, rollout.status().with("collisionCount", collisions)).await;

        self.sets.await_availability(key, pods, spec.min_ready_seconds());
        let is_in_use = |revision: &ControllerRevision| {
            let name = &revision.key.name;
            [current, update].iter().any(|it| it.key.name == *name) || pods.iter().any(|pod| revision_of(pod) == name)
        };
        stepped.and(reported).and(history.truncate(spec.revision_history_limit(), is_in_use).await)
    }

    async fn claim_pods(&self, claims: &Claims<'_>, selector: &Selector) -> Result<PodView> {
        let Claims { client, set, .. } = *claims;
        // The reference and the name each keep apart two sets that share a selector (kubernetes#36859).
        if self.cx.has(Bug::StatefulSetIgnoreControllerRef) {
            return Ok(PodView { pods: self.pods.selected_by(set), ..PodView::default() });
        }
        let is_member = |pod: &Pod| selector.matches(&pod.labels) && identity::is_named_for(set, pod);
        let needs_nothing = |pod: &Pod, ordinal| is_member(pod) && is_settled(claims, pod, ordinal);
        let view = self.indexes.borrow_mut().entry(set.key.clone()).or_default().view(set, &self.pods, needs_nothing);
        Ok(PodView { pods: client.claim(view.pods, is_member).await?, ..view })
    }

    /// A conflict mostly means that the cache lacks this controller's own last write, so the cache is given time to
    /// catch up, and the write is tried again on what it then holds.
    async fn write_status(&self, client: &Client, set: &StatefulSet, status: Json) -> Result<()> {
        let mut base = set.clone();
        for attempt in 1.. {
            let Some(changed): Option<Object> = base.with_new_status(status.clone()) else { break };
            match client.update_status(changed).await {
                Err(status) if status.is(Reason::Conflict) && attempt < STATUS_ATTEMPTS => {}
                result => return result.map(drop),
            }
            self.cx.sleep(STATUS_PAUSE, Purpose::Work).await;
            // A namesake must not be given the status of the set that it replaced.
            base = self.sets.cache.get(&set.key).filter(|newer| newer.uid == set.uid).unwrap_or(base);
        }
        Ok(())
    }
}
