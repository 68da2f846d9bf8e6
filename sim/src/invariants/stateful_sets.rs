//! A StatefulSet keeps the promises of its partition, and of its policy for claims.

use std::sync::Arc;

use towtank_apiserver::api::{REVISION_HASH, StatefulSet, StatefulSetSpec, StatefulSetStatus, Typed};
use towtank_apiserver::{EventType, Key, Kind, Object, Propagation, Str, Table, format_str};

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};
use crate::plan::Actor;

#[derive(Default)]
pub(super) struct PartitionHolds;

#[derive(Debug, thiserror::Error)]
#[error("{actor} made {new} the current revision of {set}, although the partition keeps {pod} at {old}")]
struct RevisionForgotten {
    actor: Actor,
    set: Arc<Object>,
    pod: Arc<Object>,
    old: Str,
    new: Str,
}

impl Finding for RevisionForgotten {}

#[derive(Debug, thiserror::Error)]
#[error("at rest, {claim} outlives {set}, whose policy was to delete it")]
struct ClaimLeft {
    claim: Arc<Object>,
    set: Arc<Object>,
}

impl Finding for ClaimLeft {}

impl Invariant for PartitionHolds {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::STATEFUL_SET
    }

    fn on_write(&mut self, Write { actor, owner, change, server, .. }: &Write) -> Verdict {
        let own = owner.filter(|owner| owner.kind == Kind::STATEFUL_SET && owner.uid == change.object.uid);
        let (Some(set), Some(before)) = (own.cloned().map(StatefulSet::from), &change.previous) else { return Ok(()) };
        let [was, is] = [before, &change.object].map(|it| StatefulSetStatus(&it.body["status"]));
        // The garbage collector takes the revisions of a deleted set along with its pods.
        if change.object.is_deleting()
            || is.current_revision() == was.current_revision()
            || is.current_revision() != is.update_revision()
        {
            return Ok(());
        }
        let held_back = set.spec().ordinals().take(set.spec().partition().unwrap_or(0) as usize);
        let pods =
            held_back.map_while(|it| server.peek(Kind::POD, &set.key.sibling(format_str!("{}-{it}", set.key.name))));
        let mut own = pods.filter(|pod| pod.is_controlled_by(&set));
        let Some(pod) = own.find(|pod| pod.labels.get_str(REVISION_HASH) == Some(was.current_revision())) else {
            return Ok(());
        };
        let [old, new] = [was, is].map(|status| status.current_revision().into());
        let finding = RevisionForgotten { actor: *actor, set: set.shared().clone(), pod: pod.clone(), old, new };
        Err(Violation::new(finding).about([set.shared(), pod]))
    }
}

#[derive(Default)]
pub(super) struct ClaimsFollowPolicy {
    /// The claims that should go when their set does, each with that set.
    bound_to_go: Table<Key, Arc<Object>>,
}

fn takes_claims_along(set: &Object) -> bool {
    StatefulSetSpec(&set.body["spec"]).when_deleted() == "Delete" && !set.has_finalizer(Propagation::Orphan.finalizer())
}

impl Invariant for ClaimsFollowPolicy {
    fn follows(&self, kind: Kind) -> bool {
        matches!(kind, Kind::STATEFUL_SET | Kind::PERSISTENT_VOLUME_CLAIM)
    }

    fn on_write(&mut self, Write { owner, change, server, .. }: &Write) -> Verdict {
        let object = &change.object;
        if object.kind == Kind::STATEFUL_SET && !takes_claims_along(object) {
            self.bound_to_go.retain(|_, set| set.uid != object.uid);
        } else if object.kind == Kind::PERSISTENT_VOLUME_CLAIM {
            let stored = owner.and_then(|set| server.peek(set.kind, &set.key).filter(|stored| stored.uid == set.uid));
            match stored.filter(|set| change.what == EventType::Added && takes_claims_along(set)) {
                Some(set) => drop(self.bound_to_go.insert(object.key.clone(), set.clone())),
                // From here on, what becomes of it is up to its references.
                None if !object.owner_references.is_empty() || change.current().is_none_or(|it| it.is_deleting()) => {
                    self.bound_to_go.swap_remove(&object.key);
                }
                None => {}
            }
        }
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let abandoned = self.bound_to_go.iter().filter(|(_, set)| rest.server.peek(set.kind, &set.key).is_none());
        abandoned
            .filter_map(|(key, set)| Some((rest.server.peek(Kind::PERSISTENT_VOLUME_CLAIM, key)?, set)))
            .map(|(claim, set)| {
                Violation::new(ClaimLeft { claim: claim.clone(), set: set.clone() }).about([claim, set])
            })
            .collect()
    }
}
