use std::sync::Arc;

use towtank_apiserver::api::{Pod, ReplicaSet, StatefulSet, split_ordinal};
use towtank_apiserver::{EventType, Kind, Object, Set, Str, Table};

use super::{Invariant, Verdict, Violation, Write};

#[derive(Default)]
pub(super) struct NoSurplusPods {
    /// By owner, the active pods that its controller created or adopted, and so must know of. One that somebody else
    /// gave it may rightly be missing from its cache.
    known: Table<Str, Set<Str>>,
}

impl Invariant for NoSurplusPods {
    fn on_write(&mut self, write: &Write) -> Verdict {
        if write.change.object.kind != Kind::POD {
            return Ok(());
        }
        self.count(write);
        let Some(owner) = write.owner.filter(|_| write.change.what == EventType::Added) else { return Ok(()) };
        let stored = write.server.peek(owner.kind, &owner.key).filter(|stored| stored.uid == owner.uid);
        let (pod, specs) = (&write.change.object, [owner].into_iter().chain(stored).cloned());
        let surplus = match owner.kind {
            Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER => self.beyond_replicas(owner, specs),
            Kind::STATEFUL_SET => beyond_ordinals(pod, specs),
            _ => None,
        };
        let Some(why) = surplus else { return Ok(()) };
        Err(Violation::about([&**owner, pod], format!("{} created {pod} for {owner}, which {why}", write.actor)))
    }
}

impl NoSurplusPods {
    fn count(&mut self, Write { owner, change, .. }: &Write) {
        let pod = &change.object;
        let before = change.previous.as_ref().and_then(|before| before.controller()).map(|it| &it.uid);
        let is_active = change.current().is_some_and(|now| Pod::from(now.clone()).is_active());
        let after = pod.controller().filter(|_| is_active).map(|it| &it.uid);
        if before == after {
            return;
        }
        if let Some((uid, pods)) = before.and_then(|uid| Some((uid, self.known.get_mut(uid)?))) {
            pods.swap_remove(&pod.uid);
            if pods.is_empty() {
                self.known.swap_remove(uid);
            }
        }
        if let Some(uid) = after.filter(|uid| owner.is_some_and(|owner| owner.uid == **uid)) {
            self.known.entry(uid.clone()).or_default().insert(pod.uid.clone());
        }
    }

    fn beyond_replicas(&self, owner: &Object, specs: impl Iterator<Item = Arc<Object>>) -> Option<String> {
        let wanted = specs.map(|set| ReplicaSet::from(set).spec().replicas()).max()?;
        let others = self.known.get(&owner.uid)?.len() as i64 - 1;
        (others >= wanted).then(|| format!("asks for {wanted} and had {others} already"))
    }
}

fn beyond_ordinals(pod: &Object, mut specs: impl Iterator<Item = Arc<Object>>) -> Option<String> {
    let (_, ordinal) = split_ordinal(&pod.key.name)?;
    let is_wanted = specs.any(|set| StatefulSet::from(set).spec().ordinals().contains(&ordinal));
    (!is_wanted).then(|| format!("has no ordinal {ordinal}"))
}
