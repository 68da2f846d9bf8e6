//! A workload's controller creates no pod beyond what any spec that it could have seen asks for.

use std::sync::Arc;

use towtank_apiserver::api::{DaemonSet, Handle, JOB_TRACKING, Job, Pod, ReplicaSet, StatefulSet, split_ordinal};
use towtank_apiserver::{EventType, GetOrDefault, Kind, Object, QuickTable, Set, Str, Table};

use super::{Finding, Invariant, Verdict, Violation, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct NoSurplusPods {
    /// By the UID of the owner.
    known: QuickTable<Str, Known>,
    /// By Job, those of its known pods that went on to succeed, whether or not they still exist.
    succeeded: Table<Str, Set<Str>>,
}

/// The active pods that an owner's controller created or adopted, and so must know of. One that somebody else gave it
/// may rightly be missing from its cache.
#[derive(Default)]
struct Known {
    /// By UID. A DaemonSet's come with their nodes.
    pods: QuickTable<Str, Option<Str>>,
    per_node: Table<Str, usize>,
}

impl Known {
    fn add(&mut self, owner: &Object, pod: &Pod) {
        let node = (owner.kind == Kind::DAEMON_SET).then(|| pod.spec().destined_node()).flatten().map(Str::new);
        node.iter().for_each(|node| *self.per_node.get_or_default(node) += 1);
        self.pods.insert(&pod.uid, node);
    }

    fn remove(&mut self, pod: &Pod) {
        if let Some(Some(node)) = self.pods.swap_remove(&pod.uid) {
            self.per_node[&node] -= 1;
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{actor} created {pod} for {owner}, which {limit}")]
struct SurplusPod {
    actor: Actor,
    pod: Arc<Object>,
    owner: Arc<Object>,
    limit: Limit,
}

impl Finding for SurplusPod {}

/// What a pod is one too many for.
#[derive(Debug, thiserror::Error)]
enum Limit {
    #[error("asks for {wanted} and had {others} already")]
    Replicas { wanted: i64, others: i64 },
    #[error("had {others} for {node} already")]
    OnePerNode { node: Str, others: usize },
    #[error("runs {parallelism} at a time and had {others} already")]
    Parallelism { parallelism: i64, others: i64 },
    #[error("asks for {wanted} completions and had {succeeded}, with {others} more under way")]
    Completions { wanted: i64, succeeded: i64, others: i64 },
    #[error("has no ordinal {0}")]
    Ordinals(i64),
}

impl Invariant for NoSurplusPods {
    fn follows(&self, kind: Kind) -> bool {
        matches!(kind, Kind::POD | Kind::JOB)
    }

    fn on_write(&mut self, write: &Write) -> Verdict {
        let object = &write.change.object;
        if object.kind == Kind::JOB && write.change.current().is_none() {
            self.succeeded.swap_remove(&object.uid);
        }
        if object.kind != Kind::POD {
            return Ok(());
        }
        let pod = Pod::of(object);
        self.follow_job_pod(write, pod);
        self.count(write, pod);
        let Some(owner) = write.owner.filter(|_| write.change.what == EventType::Added) else { return Ok(()) };
        let stored = write.server.peek(owner.kind, &owner.key).filter(|stored| stored.uid == owner.uid);
        // The controller may be acting on the spec in its cache, or on a newer one that it has just written.
        let specs = [owner].into_iter().chain(stored);
        let surplus = match owner.kind {
            Kind::DAEMON_SET => self.beyond_one_per_node(owner, pod),
            Kind::JOB => self.beyond_work(owner, stored == Some(owner)),
            Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER => self.beyond_replicas(owner, specs),
            Kind::STATEFUL_SET => beyond_ordinals(pod, specs),
            _ => None,
        };
        let Some(limit) = surplus else { return Ok(()) };
        let finding = SurplusPod { actor: write.actor, pod: object.clone(), owner: owner.clone(), limit };
        Err(Violation::new(finding).about([owner, object]))
    }
}

impl NoSurplusPods {
    /// Keeps up with which owner a pod counts for.
    fn count(&mut self, Write { owner, change, .. }: &Write, pod: &Pod) {
        let before = change.previous.as_ref().and_then(|before| before.controller()).map(|it| &it.uid);
        let after = pod.controller().filter(|_| change.current().is_some() && pod.is_active()).map(|it| &it.uid);
        if before == after {
            return;
        }
        before.inspect(|owner| self.forget(owner, pod));
        if let Some(owner) = owner.filter(|owner| Some(&owner.uid) == after) {
            self.known.get_or_default(&owner.uid).add(owner, pod);
        }
    }

    fn forget(&mut self, owner: &Str, pod: &Pod) {
        let Some(known) = self.known.get_mut(owner) else { return };
        known.remove(pod);
        if known.pods.is_empty() {
            self.known.swap_remove(owner);
        }
    }

    fn follow_job_pod(&mut self, Write { change, server, .. }: &Write, pod: &Pod) {
        let Some(before) = &change.previous else { return };
        let Some(owner) = before.controller().filter(|owner| owner.kind == Kind::JOB.name) else { return };
        let job = server.peek(Kind::JOB, &pod.key.sibling(owner.name.clone())).filter(|job| job.uid == owner.uid);
        let Some(job) = job.cloned().map(Job::from) else { return };
        let is_tracked = change.current().is_some() && pod.has_finalizer(JOB_TRACKING) && pod.is_controlled_by(&job);
        if before.has_finalizer(JOB_TRACKING) && !is_tracked {
            // A pod that is let go before it is on record does not count, however it ends.
            self.forget(&job.uid, pod);
            if !job.status().uncounted_succeeded().iter().any(|uid| uid.str() == pod.uid) {
                self.succeeded.entry(job.uid.clone()).or_default().swap_remove(&pod.uid);
            }
        } else if pod.status().phase() == "Succeeded"
            && self.known.get(&job.uid).is_some_and(|it| it.pods.get(&pod.uid).is_some())
        {
            self.succeeded.entry(job.uid.clone()).or_default().insert(pod.uid.clone());
        }
    }

    /// How many it has beside the one just created.
    fn others(&self, owner: &Object) -> Option<i64> {
        Some(self.known.get(&owner.uid)?.pods.len() as i64 - 1)
    }

    fn beyond_replicas<'a>(&self, owner: &Object, specs: impl Iterator<Item = &'a Arc<Object>>) -> Option<Limit> {
        let wanted = specs.map(|set| ReplicaSet::of(set).spec().replicas()).max()?;
        let others = self.others(owner)?;
        (others >= wanted).then_some(Limit::Replicas { wanted, others })
    }

    fn beyond_one_per_node(&self, owner: &Arc<Object>, pod: &Pod) -> Option<Limit> {
        let node = pod.spec().destined_node()?;
        let allowed = 1 + usize::from(DaemonSet::of(owner).spec().surges());
        let count = *self.known.get(&owner.uid)?.per_node.get(node)?;
        (count > allowed).then(|| Limit::OnePerNode { node: node.into(), others: count - 1 })
    }

    /// A Job's successes are in its status, so only a controller that has the stored Job can know them all.
    fn beyond_work(&self, owner: &Arc<Object>, is_current: bool) -> Option<Limit> {
        let job = Job::of(owner);
        let others = self.others(owner)?;
        let spec = job.spec();
        let succeeded = self.succeeded.get(&job.uid).map_or(0, Set::len) as i64;
        if others >= spec.parallelism() {
            return Some(Limit::Parallelism { parallelism: spec.parallelism(), others });
        }
        let wanted = spec.completions().filter(|_| is_current && !spec.is_indexed())?;
        (succeeded + others >= wanted).then_some(Limit::Completions { wanted, succeeded, others })
    }
}

fn beyond_ordinals<'a>(pod: &Object, mut specs: impl Iterator<Item = &'a Arc<Object>>) -> Option<Limit> {
    let (_, ordinal) = split_ordinal(&pod.key.name)?;
    let is_wanted = specs.any(|set| StatefulSet::of(set).spec().ordinals().contains(&ordinal));
    (!is_wanted).then_some(Limit::Ordinals(ordinal))
}
