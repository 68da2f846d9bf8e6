//! The Pod Security Standards, and the labels by which a namespace chooses among them.

mod checks;

use std::fmt;

pub(crate) use self::checks::Breach;
use crate::kinds::check::Check;
use crate::{Json, Map};

const PREFIX: &str = "pod-security.kubernetes.io/";
const MODES: [&str; 3] = ["enforce", "audit", "warn"];
const LEVELS: [(&str, Level); 3] =
    [("privileged", Level::Privileged), ("baseline", Level::Baseline), ("restricted", Level::Restricted)];
const LATEST: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Privileged,
    Baseline,
    Restricted,
}

/// A level, as some release of Kubernetes defined it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Standard {
    pub(crate) level: Level,
    /// The 34 of 1.34.
    pub(crate) minor: u32,
}

fn level_named(text: &str) -> Option<Level> {
    LEVELS.iter().find(|(name, _)| *name == text).map(|(_, level)| *level)
}

fn minor_of(version: &str) -> Option<u32> {
    let minor = version.strip_prefix("v1.").and_then(|minor| minor.parse().ok());
    minor.filter(|minor| version == format!("v1.{minor}")).or((version == "latest").then_some(LATEST))
}

fn label<'a>(labels: &'a Map, name: &str) -> Option<&'a str> {
    labels.get_str(&format!("{PREFIX}{name}"))
}

pub(crate) fn has_labels(labels: &Map) -> bool {
    labels.keys().any(|key| key.starts_with(PREFIX))
}

/// Reports the labels of a namespace that name no level or version.
pub(crate) fn check_labels(labels: &Check) {
    for mode in MODES {
        let [level, version] = [format!("{PREFIX}{mode}"), format!("{PREFIX}{mode}-version")];
        let [level, version] = [labels.key(&level), labels.key(&version)];
        level.invalid_if(
            level.is_set() && level_named(level.str()).is_none(),
            "must be one of privileged, baseline, restricted",
        );
        version.invalid_if(version.is_set() && minor_of(version.str()).is_none(), r#"must be "latest" or "v1.x""#);
    }
}

impl Standard {
    /// What a namespace's pods must meet. A level that cannot be read counts as the strictest.
    pub(crate) fn enforced(labels: &Map) -> Standard {
        Standard {
            level: label(labels, "enforce")
                .map_or(Level::Privileged, |it| level_named(it).unwrap_or(Level::Restricted)),
            minor: label(labels, "enforce-version").and_then(minor_of).unwrap_or(LATEST),
        }
    }

    /// What a namespace's pods and workloads are warned of, which is what is enforced unless it says otherwise.
    pub(crate) fn warned(labels: &Map) -> Standard {
        let own = |level| Standard { level: level_named(level).unwrap_or(Level::Privileged), minor: LATEST };
        let standard = label(labels, "warn").map_or_else(|| Standard::enforced(labels), own);
        Standard { minor: label(labels, "warn-version").and_then(minor_of).unwrap_or(standard.minor), ..standard }
    }

    pub(crate) fn breaches(self, annotations: &Map, spec: &Json) -> Vec<Breach> {
        if self.level == Level::Privileged { Vec::new() } else { checks::breaches(self, annotations, spec) }
    }

    /// The standard and each breach of it, if there is any.
    pub(crate) fn objection(self, annotations: &Map, spec: &Json) -> Option<String> {
        let each: Vec<_> =
            self.breaches(annotations, spec).iter().map(|it| format!("{} ({})", it.reason, it.detail)).collect();
        (!each.is_empty()).then(|| format!("PodSecurity \"{self}\": {}", each.join(", ")))
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let level = LEVELS[self.level as usize].0;
        if self.minor == LATEST { write!(f, "{level}:latest") } else { write!(f, "{level}:v1.{}", self.minor) }
    }
}
