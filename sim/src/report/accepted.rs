//! The warnings and findings that a user has accepted for one object.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use towtank_apiserver::Registry;

use crate::past::Subject;

/// What `towtank check` can find, and what any other remark counts as.
const FINDINGS: [&str; 7] = [OUTAGE, BLOCKED_DRAIN, BLOCKED_ROLLOUT, FAILED_HOOK, NOT_UP, REFUSED_EDIT, WARNING];
pub(crate) const OUTAGE: &str = "outage";
pub(crate) const BLOCKED_DRAIN: &str = "blocked-drain";
pub(crate) const BLOCKED_ROLLOUT: &str = "blocked-rollout";
pub(crate) const FAILED_HOOK: &str = "failed-hook";
pub(crate) const NOT_UP: &str = "not-up";
pub(crate) const REFUSED_EDIT: &str = "refused-edit";
pub(crate) const WARNING: &str = "warning";

/// `[FINDING:]KIND/[NAMESPACE/]NAME`. What is left out is any.
#[derive(Clone)]
pub struct Accepted {
    finding: Option<&'static str>,
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl Accepted {
    pub(crate) fn exactly(finding: &'static str, (kind, key): &Subject) -> Accepted {
        let namespace = Some(key.namespace.to_string()).filter(|it| !["", "default"].contains(&it.as_str()));
        Accepted { finding: Some(finding), kind: kind.name.into(), namespace, name: key.name.to_string() }
    }

    pub(crate) fn covers(&self, finding: &str, (kind, key): &Subject) -> bool {
        let is_its_kind = || {
            kind.name.eq_ignore_ascii_case(&self.kind)
                || Registry::default().spelled(&self.kind).is_some_and(|it| it.kind == *kind)
        };
        key.name == self.name.as_str()
            && self.finding.is_none_or(|it| it == finding)
            && self.namespace.as_ref().is_none_or(|it| key.namespace == it.as_str())
            && is_its_kind()
    }
}

impl FromStr for Accepted {
    type Err = String;

    fn from_str(text: &str) -> Result<Accepted, String> {
        // A name may have a colon too, as those of roles do.
        let (finding, object) = text.split_once(':').filter(|(it, _)| !it.contains('/')).unzip();
        let known = |word| FINDINGS.into_iter().find(|it| *it == word);
        let finding =
            finding.map(|it| known(it).ok_or(format!("the findings are {}", FINDINGS.join(", ")))).transpose()?;
        let (kind, namespace, name) = match object.unwrap_or(text).split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace.into()), name),
            _ => return Err("expected an object, such as Service/web or outage:Service/shop/web".into()),
        };
        Ok(Accepted { finding, kind: kind.into(), namespace, name: name.into() })
    }
}

impl<'de> Deserialize<'de> for Accepted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Accepted, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Accepted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.finding.iter().try_for_each(|finding| write!(f, "{finding}:"))?;
        write!(f, "{}/", self.kind)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}
