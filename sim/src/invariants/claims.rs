//! A deleted claim stays for as long as a pod uses it, and no longer.

use std::cell::LazyCell;
use std::sync::Arc;

use towtank_apiserver::api::{Handle, Pod, Typed};
use towtank_apiserver::{Change, Groups, Key, Kind, Object, Server, Str, Table};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};
use crate::plan::Actor;

/// By the key of a claim, the names of the stored pods that name it.
struct Users(Groups<Key, Str>);

impl Users {
    fn stored_in(server: &Server) -> Users {
        let mut users = Users(Groups::default());
        server.peek_all(Kind::POD, "").for_each(|pod| users.insert(Pod::of(pod)));
        users
    }

    fn insert(&mut self, pod: &Pod) {
        pod.claims().for_each(|(claim, _)| self.0.insert(&claim, pod.key.name.clone()));
    }

    /// The claims of one pod never change.
    fn follow(&mut self, change: &Change) {
        let pod = Pod::of(&change.object);
        if change.previous.is_none() {
            self.insert(pod);
        } else if change.current().is_none() {
            pod.claims().for_each(|(claim, _)| self.0.remove(&claim, &pod.key.name));
        }
    }

    fn holding<'a>(&'a self, server: &'a Server, claim: &'a Object) -> impl Iterator<Item = Pod> + 'a {
        let names = self.0.members(&claim.key);
        let pods = names.filter_map(|name| server.peek(Kind::POD, &claim.key.sibling(name.clone())));
        pods.cloned().map(Pod::from).filter(|pod| pod.holds(claim))
    }
}

#[derive(Default)]
pub(super) struct UsedClaimsStay {
    /// By the UID of a claim that is being deleted, the pods that it had when that began.
    earlier_users: Table<Str, Vec<Pod>>,
    /// They are followed from the first deletion of a claim on.
    users: Option<Users>,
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
        matches!(kind, Kind::PERSISTENT_VOLUME_CLAIM | Kind::POD)
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        if change.object.kind == Kind::POD {
            self.users.iter_mut().for_each(|users| users.follow(change));
            return Ok(());
        }
        let claim = &change.object;
        if !claim.is_deleting() {
            return Ok(());
        }
        let users = self.users.get_or_insert_with(|| Users::stored_in(server));
        // A pod that came after the delete may rightly be missing from what the controller saw.
        let earlier =
            self.earlier_users.entry(claim.uid.clone()).or_insert_with(|| users.holding(server, claim).collect());
        let runs_on = |pod: &Pod| !pod.status().is_terminal() && earlier.iter().any(|it| it.uid == pod.uid);
        if let Some(pod) = (actor.controller == named::STORAGE_PROTECTION)
            .then(|| users.holding(server, claim).find(runs_on))
            .flatten()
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
        let users = LazyCell::new(|| Users::stored_in(rest.server));
        held.filter(|claim| rest.runs(named::STORAGE_PROTECTION) && users.holding(rest.server, claim).next().is_none())
            .map(|claim| Violation::new(ProtectionBroken::HeldUnused(claim.clone())).about([claim]))
            .collect()
    }
}
