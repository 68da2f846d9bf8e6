//! An operator that lacks a rule mostly logs the 403 and tries again, so that only its work goes missing.

use std::fmt;

use towtank_apiserver::{Credential, Key, Permission, Set, Str, UserInfo, rule_for};

use super::{Finding, Invariant, OperatorResponse, Verdict, Violation};
use crate::plan::Actor;

pub(crate) const NO_DENIED_REQUEST: &str = "no-denied-request";

/// The clients of a served cluster could think of new ones for ever, and nobody may be reading its log.
const MOST_DENIALS: usize = 50;
/// To grant a large role is to lack all of it.
const MOST_RULES: usize = 5;

/// It has what it has told of, as a denied request is soon made again.
#[derive(Default)]
pub(crate) struct NoDeniedRequest(Set<Denial>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Denial {
    NoAccount(Actor, Key),
    /// With the name of its user.
    Lacks(Actor, Str, Vec<Permission>),
}

impl Finding for Denial {
    fn lines(&self) -> Vec<String> {
        match self {
            Denial::NoAccount(actor, account) => vec![
                format!("{actor} runs as the ServiceAccount {account}, which does not exist"),
                "An operator starts at the test's first `await`, so its manifests must be applied before that.".into(),
            ],
            Denial::Lacks(actor, user, lacking) => {
                let remedy = |permission: &Permission| match permission.namespace.as_str() {
                    "" => format!("a ClusterRole would allow it with {}", rule_for(permission)),
                    namespace => format!("a Role in {namespace} would allow it with {}", rule_for(permission)),
                };
                let head = format!("{actor} was denied, as {user} cannot {}", lacking[0]);
                let more = (lacking.len() > MOST_RULES).then(|| format!("and {} more", lacking.len() - MOST_RULES));
                [head].into_iter().chain(lacking.iter().take(MOST_RULES).map(remedy)).chain(more).collect()
            }
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.lines().join("; "))
    }
}

impl Invariant for NoDeniedRequest {
    fn on_operator_response(&mut self, &OperatorResponse { actor, access, refusal, .. }: &OperatorResponse) -> Verdict {
        let findings = access.findings.lock();
        let denial = match (refusal, &access.credential, findings.user.as_deref()) {
            (Some((401, _)), Credential::Account(account), None) => Denial::NoAccount(actor, account.clone()),
            (Some(_), _, Some(user)) if !findings.lacking.is_empty() && *user != UserInfo::anonymous() => {
                Denial::Lacks(actor, user.name.clone(), findings.lacking.clone())
            }
            _ => return Ok(()),
        };
        if self.0.len() < MOST_DENIALS && self.0.insert(denial.clone()) { Err(Violation::new(denial)) } else { Ok(()) }
    }
}
