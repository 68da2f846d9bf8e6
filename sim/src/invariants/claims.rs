use towtank_apiserver::api::Pod;
use towtank_apiserver::{Kind, Object, Server, Str, Table};

use super::{Invariant, Rest, Verdict, Violation, Write};

const PROTECTOR: &str = "storage-protection";

fn users<'a>(server: &'a Server, claim: &'a Object) -> impl Iterator<Item = Pod> + 'a {
    server.peek_all(Kind::POD, &claim.key.namespace).cloned().map(Pod::from).filter(|pod| pod.holds(claim))
}

#[derive(Default)]
pub(super) struct UsedClaimsStay {
    /// By the UID of a claim that is being deleted, the pods that it had when that began.
    earlier_users: Table<Str, Vec<Pod>>,
}

impl Invariant for UsedClaimsStay {
    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let claim = &change.object;
        if claim.kind != Kind::PERSISTENT_VOLUME_CLAIM || !claim.is_deleting() {
            return Ok(());
        }
        let earlier = self.earlier_users.entry(claim.uid.clone()).or_insert_with(|| users(server, claim).collect());
        let runs_on = |pod: &Pod| !pod.status().is_terminal() && earlier.iter().any(|it| it.uid == pod.uid);
        if let Some(pod) = (actor.controller == PROTECTOR).then(|| users(server, claim).find(runs_on)).flatten() {
            let message = format!("{actor} let {claim} go, while {} runs on it", *pod);
            return Err(Violation::about([&**claim, &*pod], message));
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
    fn at_rest(&self, rest: &Rest) -> Verdict {
        let claims = rest.server.peek_all(Kind::PERSISTENT_VOLUME_CLAIM, "");
        let mut held = claims.filter(|it| it.is_deleting() && it.has_finalizer("kubernetes.io/pvc-protection"));
        let Some(claim) = held.find(|claim| rest.runs(PROTECTOR) && users(rest.server, claim).next().is_none()) else {
            return Ok(());
        };
        Err(Violation::about(
            [&**claim],
            format!("at rest, the deleted {claim} is still protected, and no pod uses it"),
        ))
    }
}
