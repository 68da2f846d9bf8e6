//! BuildConfigs and Builds.

use std::sync::{Arc, LazyLock};

use towtank_apiserver::{Kind, Object, Server, format_str};
use towtank_controllers::named;

use super::{has_ended, judge_each};
use crate::invariants::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};

static BUILD: LazyLock<Kind> = LazyLock::new(|| Kind::new("build.openshift.io", "Build"));

fn phase_of(build: &Object) -> &str {
    build.body["status"]["phase"].str()
}

fn has_started(build: &Object) -> bool {
    matches!(phase_of(build), "Pending" | "Running")
}

fn siblings_of<'a>(build: &'a Object, server: &'a Server) -> impl Iterator<Item = &'a Arc<Object>> {
    let all = server.peek_all(*BUILD, &build.key.namespace);
    all.filter(|it| it.uid != build.uid && build.controller().is_some() && it.controller() == build.controller())
}

#[derive(Default)]
pub(super) struct SerialBuilds;

#[derive(Debug, thiserror::Error)]
#[error("build started {0} while {1} runs, although both are serial")]
struct Overlap(Arc<Object>, Arc<Object>);

impl Finding for Overlap {}

impl Invariant for SerialBuilds {
    fn follows(&self, kind: Kind) -> bool {
        kind == *BUILD
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let build = &change.object;
        let runs_alone =
            |it: &Object| has_started(it) && it.labels.get_str("openshift.io/build.start-policy") != Some("Parallel");
        let starts = actor.controller == named::BUILD
            && runs_alone(build)
            && !change.previous.as_deref().is_some_and(has_started);
        match starts.then(|| siblings_of(build, server).find(|it| runs_alone(it))).flatten() {
            Some(other) => Err(Violation::new(Overlap(build.clone(), other.clone())).about([build, other])),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct BuildsEnd;

impl Invariant for BuildsEnd {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let mut found = judge_each(rest, *BUILD, |build| {
            let pod = rest.server.peek(Kind::POD, &build.key.sibling(format_str!("{}-build", build.key.name)));
            let has_reason = |it: &Object| phase_of(it) == "New" && it.body["status"]["reason"].is_set();
            let is_idle = match phase_of(build) {
                "New" => {
                    !has_reason(build) && !siblings_of(build, rest.server).any(|it| has_started(it) || has_reason(it))
                }
                _ => has_started(build) && pod.is_none_or(|it| has_ended(it)),
            };
            is_idle.then(|| format!("is {}, and waits for nothing", phase_of(build)))
        });
        found.extend(judge_each(rest, Kind::new(BUILD.group, "BuildConfig"), |config| {
            let builds =
                || rest.server.peek_all(*BUILD, &config.key.namespace).filter(|it| it.is_controlled_by(config));
            let limits = [
                ("successfulBuildsHistoryLimit", &["Complete"][..]),
                ("failedBuildsHistoryLimit", &["Cancelled", "Error", "Failed"]),
            ];
            let (limit, _) = limits.into_iter().find(|(limit, phases)| {
                let kept = builds().filter(|it| phases.contains(&phase_of(it)) && !it.is_deleting());
                kept.count() as i64 > config.body["spec"][limit].int()
            })?;
            rest.cluster
                .controllers
                .has_added(named::BUILD_CONFIG)
                .then(|| format!("keeps more Builds than its {limit}"))
        }));
        found
    }
}
