//! Operators that are programs of their own, and what a plan says about judging them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use towtank_apiserver::http::{self, Response};
use towtank_apiserver::{Json, Key};

use crate::error::Error;

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// There is at least one.
    pub words: Vec<String>,
    /// Where it runs, and so what its paths are relative to. It is absolute.
    pub folder: PathBuf,
}

#[derive(Clone, Default)]
pub(crate) struct Operators {
    pub(crate) each: Vec<Operator>,
    pub(crate) http: Vec<CannedAnswer>,
    /// Those that a comparison of end states leaves out, each after its kind.
    pub(crate) ignored_fields: Vec<(String, String)>,
    /// How long nothing must change for the cluster to have settled, if not the default.
    pub(crate) patience: Option<Duration>,
    /// Whether to compare the run with others even if it has no fault.
    pub(crate) always_compares: bool,
}

#[derive(Clone)]
pub(crate) struct Operator {
    /// The name of each replica. The first is the operator's.
    pub(crate) processes: Vec<&'static str>,
    pub(crate) command: Command,
    pub(crate) env: BTreeMap<String, String>,
    /// Without one, it may do anything.
    pub(crate) account: Option<Key>,
    /// The port of each [target](towtank_apiserver::Destination::targets) that it serves.
    pub(crate) webhooks: BTreeMap<String, u16>,
}

/// What an operator gets that asks a pod for something, or the scheduler that asks an extender.
#[derive(Clone)]
pub(crate) struct CannedAnswer {
    /// A `*` stands for any characters.
    pub(crate) url: String,
    pub(crate) method: Option<String>,
    pub(crate) status: u16,
    /// A string is sent as it is, and anything else as JSON.
    pub(crate) body: Json,
}

impl Operator {
    pub(crate) fn name(&self) -> &'static str {
        self.processes[0]
    }

    /// The one that its pod would be in.
    pub(crate) fn namespace(&self) -> &str {
        self.account.as_ref().map_or("default", |account| &account.namespace)
    }
}

impl CannedAnswer {
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(200..600).contains(&self.status) {
            return Err(Error::new("`status` must be from 200 to 599"));
        }
        check_url(&self.url)
    }

    pub(crate) fn response(&self) -> Response {
        match &self.body {
            Json::Null | Json::Str(_) => http::response(self.status, "text/plain", self.body.str().into()),
            body => http::response(self.status, "application/json", body.to_string().into()),
        }
    }

    pub(crate) fn is_for(&self, method: &str, url: &str) -> bool {
        self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(method)) && url_matches(&self.url, url)
    }
}

pub(super) fn check_url(pattern: &str) -> Result<(), Error> {
    let is_whole = ["*", "http://", "https://"].iter().any(|start| pattern.starts_with(start));
    if is_whole { Ok(()) } else { Err(Error::new("`url` must begin with http://, https:// or *")) }
}

/// A `*` stands for any characters. A query counts only if the pattern has one.
pub(crate) fn url_matches(pattern: &str, url: &str) -> bool {
    let text = url.split_once('?').filter(|_| !pattern.contains('?')).map_or(url, |(path, _)| path);
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_characters_and_a_query_counts_only_if_it_is_asked_for() {
        let is_for = |pattern: &str, url| {
            CannedAnswer { url: pattern.into(), method: None, status: 200, body: Json::Null }.is_for("GET", url)
        };
        assert!(is_for("http://db-*.shop:*/role", "http://db-0.shop:80/role?all=1"));
        assert!(is_for("http://db/role?all=*", "http://db/role?all=1"));
        assert!(!is_for("http://db/role?all=*", "http://db/role"));
        assert!(!is_for("http://db-*.shop/role", "http://db-0.shop/role/x"));
        assert!(!is_for("http://a*a", "http://a"));
    }
}
