//! Whose a bootstrap token is.

use std::collections::BTreeSet;

use subtle::ConstantTimeEq;

use super::Server;
use crate::{BootstrapToken, Kind, Time, User, UserInfo, format_str};

const GROUP: &str = "system:bootstrappers";

impl Server {
    pub(super) fn bootstrapper(&self, token: &str, now: Time) -> Option<User> {
        let (key, given) = BootstrapToken::split(token).filter(|_| self.config.has_bootstrap_tokens)?;
        let held = BootstrapToken::of(self.peek(Kind::SECRET, &key).filter(|it| !it.is_deleting())?)?;
        let (id, secret) = held.usable_for("authentication", now)?;
        let extra = held.entry("auth-extra-groups");
        let extra = extra.split(',').filter(|_| !extra.is_empty());
        // Otherwise whoever may write such a Secret could join any group.
        let is_good = bool::from(secret.as_bytes().ct_eq(given.as_bytes())) && extra.clone().all(is_bootstrap_group);
        let groups = BTreeSet::from_iter(extra.chain([GROUP]));
        is_good.then(|| UserInfo::new(format_str!("system:bootstrap:{id}"), groups).into())
    }
}

fn is_bootstrap_group(group: &str) -> bool {
    let rest = group.strip_prefix(GROUP).and_then(|it| it.strip_prefix(':')).unwrap_or_default();
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    rest.len() <= 256 && rest.ends_with(is_plain) && rest.chars().all(|it| is_plain(it) || ":-".contains(it))
}
