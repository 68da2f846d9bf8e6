//! The Secrets that hold bootstrap tokens, with which a node joins a cluster.

use crate::pki::bytes_in;
use crate::{Key, Object, Time};

const NAMESPACE: &str = "kube-system";
const PREFIX: &str = "bootstrap-token-";

/// A Secret of that type, in the one namespace where it counts.
#[derive(Clone, Copy)]
pub struct BootstrapToken<'a>(&'a Object);

fn is_word(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
}

impl<'a> BootstrapToken<'a> {
    pub fn of(secret: &'a Object) -> Option<BootstrapToken<'a>> {
        let is_one = secret.key.namespace == NAMESPACE && secret.body["type"].str() == "bootstrap.kubernetes.io/token";
        is_one.then_some(BootstrapToken(secret))
    }

    /// For a bearer token of the right form, the Secret that would hold it, and its secret part.
    pub fn split(token: &str) -> Option<(Key, &str)> {
        let (id, secret) = token.split_once('.').filter(|(id, secret)| is_word(id, 6) && is_word(secret, 16))?;
        Some((Key::new(NAMESPACE, [PREFIX, id].concat()), secret))
    }

    pub fn entry(self, key: &str) -> String {
        String::from_utf8_lossy(&bytes_in(&self.0.body["data"][key])).into()
    }

    /// One whose time cannot be read has always been expired.
    pub fn expiry(self) -> Option<Time> {
        let text = self.entry("expiration");
        (!text.is_empty()).then(|| Time::parse(&text).unwrap_or_default())
    }

    /// Its ID and its secret, if it is whole, has not expired, and is meant for `authentication` or `signing`.
    pub fn usable_for(self, usage: &str, now: Time) -> Option<(String, String)> {
        let [id, secret] = ["token-id", "token-secret"].map(|key| self.entry(key));
        let is_whole = is_word(&id, 6) && self.0.key.name.strip_prefix(PREFIX) == Some(&id) && !secret.is_empty();
        let is_allowed = self.entry(&format!("usage-bootstrap-{usage}")) == "true";
        (is_whole && is_allowed && self.expiry().is_none_or(|expiry| now < expiry)).then_some((id, secret))
    }
}
