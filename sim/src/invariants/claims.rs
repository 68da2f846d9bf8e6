//! A deleted claim stays for as long as a pod uses it, and no longer.

use std::sync::Arc;

use towtank_apiserver::api::{Pod, Typed};
use towtank_apiserver::{Kind, Object, Server, Str, Table};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};
use crate::plan::Actor;

fn users<'a>(server: &'a Server, claim: &'a Object) -> impl Iterator<Item = Pod> + 'a {
    server.peek_all(Kind::POD, &claim.key.namespace).cloned().map(Pod::from).filter(|pod| pod.holds(claim))
}

#[derive(Default)]
pub(super) struct UsedClaimsStay {
    /// By the UID of a claim that is being deleted, the pods that it had when that began.
    earlier_users: Table<Str, Vec<Pod>>,
}

#[derive(Debug, thiserror::Error)]
enum ProtectionBroken {
    #[error("{actor} let {claim} go, while {pod} runs on it")]
    ReleasedInUse { actor: Actor, claim: Arc<Object>, pod: Arc<Object> },
    #[error("at rest, the deleted {0} is still protected, and no pod uses it")]
    HeldUnused(Arc<Object>),
}

impl Finding for ProtectionBroken {}

impl Invariant for UsedClaimsStay {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::PERSISTENT_VOLUME_CLAIM
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let claim = &change.object;
        if !claim.is_deleting() {
            return Ok(());
        }
        // A pod that came after the delete may rightly be missing from what the controller saw.
        let earlier = self.earlier_users.entry(claim.uid.clone()).or_insert_with(|| users(server, claim).collect());
        let runs_on = |pod: &Pod| !pod.status().is_terminal() && earlier.iter().any(|it| it.uid == pod.uid);
        if let Some(pod) =
            (actor.controller == named::STORAGE_PROTECTION).then(|| users(server, claim).find(runs_on)).flatten()
        {
            let finding =
                ProtectionBroken::ReleasedInUse { actor: *actor, claim: claim.clone(), pod: pod.shared().clone() };
            return Err(Violation::new(finding).about([claim, pod.shared()]));
        }
        if change.current().is_none() {
            self.earlier_users.swap_remove(&claim.uid);
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct UnusedClaimsGo;

impl Invariant for UnusedClaimsGo {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let claims = rest.server.peek_all(Kind::PERSISTENT_VOLUME_CLAIM, "");
        let held = claims.filter(|it| it.is_deleting() && it.has_finalizer("kubernetes.io/pvc-protection"));
        held.filter(|claim| rest.runs(named::STORAGE_PROTECTION) && users(rest.server, claim).next().is_none())
            .map(|claim| Violation::new(ProtectionBroken::HeldUnused(claim.clone())).about([claim]))
            .collect()
    }
}
