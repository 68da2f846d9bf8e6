//! `cluster-info` is signed with just the tokens that may sign, and a token goes when it has expired.

use std::collections::BTreeSet;
use std::sync::Arc;

use towtank_apiserver::{BootstrapToken, Key, Kind, Object, Str, Table, Time};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("at rest, {0} has no signature of the token {1}")]
    Unsigned(Arc<Object>, String),
    #[error("at rest, {0} has a signature of {1}, which is no token that may sign")]
    StillSigned(Arc<Object>, String),
    #[error("token-cleaner deleted {0}, which had not expired")]
    Early(Arc<Object>),
    #[error("at rest, {0} is still there, although it has expired")]
    Late(Arc<Object>),
}

impl Finding for Mistake {}

fn has_expired(secret: &Object, now: Time) -> bool {
    BootstrapToken::of(secret).and_then(BootstrapToken::expiry).is_some_and(|expiry| expiry <= now)
}

#[derive(Default)]
pub(super) struct ClusterInfoSigned;

impl Invariant for ClusterInfoSigned {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let map = rest.server.peek(Kind::CONFIG_MAP, &Key::new("kube-public", "cluster-info"));
        let Some(map) = map.filter(|it| it.body["data"]["kubeconfig"].is_set()) else { return Vec::new() };
        let signers = |now| {
            let tokens = rest.server.peek_all(Kind::SECRET, "kube-system").filter_map(|it| BootstrapToken::of(it));
            BTreeSet::from_iter(tokens.filter_map(|it| it.usable_for("signing", now)).map(|(id, _)| id))
        };
        let keys = map.body["data"].map().keys();
        let signed = BTreeSet::from_iter(keys.filter_map(|it| it.strip_prefix("jws-kubeconfig-")).map(String::from));
        // The signer sets no timer, so the signature of a token that has expired stays until that is deleted.
        let (due, allowed) = (signers(rest.now), signers(Time::default()));
        let missing = due.difference(&signed).map(|id| Mistake::Unsigned(map.clone(), id.clone()));
        let surplus = signed.difference(&allowed).map(|id| Mistake::StillSigned(map.clone(), id.clone()));
        missing.chain(surplus).map(|it| Violation::new(it).about([map])).collect()
    }
}

#[derive(Default)]
pub(super) struct ExpiredTokensGo {
    /// By UID, the earliest expiry of any version. The cleaner may not have seen that it has been put off.
    earliest: Table<Str, Time>,
}

impl Invariant for ExpiredTokensGo {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::SECRET
    }

    fn on_write(&mut self, Write { actor, change, now, .. }: &Write) -> Verdict {
        let secret = &change.object;
        if let Some(expiry) = BootstrapToken::of(secret).and_then(BootstrapToken::expiry) {
            self.earliest.entry(secret.uid.clone()).and_modify(|it| *it = expiry.min(*it)).or_insert(expiry);
        }
        let is_early =
            actor.controller == named::TOKEN_CLEANER && self.earliest.get(&secret.uid).is_none_or(|it| it > now);
        if is_early {
            Err(Violation::new(Mistake::Early(change.object.clone())).about([&change.object]))
        } else {
            Ok(())
        }
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let secrets = rest.server.peek_all(Kind::SECRET, "kube-system");
        let late = secrets.filter(|it| has_expired(it, rest.now) && !it.is_deleting() && !rest.is_refused(it));
        late.map(|it| Violation::new(Mistake::Late(it.clone())).about([it])).collect()
    }
}
