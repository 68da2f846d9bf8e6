//! DeploymentConfigs.

use std::sync::Arc;

use towtank_apiserver::{EventType, Json, Key, Kind, Object, Server, format_str};
use towtank_controllers::named;

use super::{has_ended, judge_each};
use crate::invariants::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};

#[derive(Default)]
pub(super) struct OneDeployer;

#[derive(Debug, thiserror::Error)]
#[error("deployer created {0} while {1} has not ended, so each can scale down the other's pods")]
struct TwoDeployers(Arc<Object>, Arc<Object>);

impl Finding for TwoDeployers {}

/// The ReplicationController for which this pod is the deployer.
fn rollout_behind<'a>(pod: &Object, server: &'a Server) -> Option<&'a Arc<Object>> {
    let owner = pod.owner_references.first().filter(|it| pod.key.name.strip_suffix("-deploy") == Some(&it.name))?;
    let rollout = server.peek(Kind::REPLICATION_CONTROLLER, &pod.key.sibling(owner.name.clone()));
    rollout.filter(|it| it.uid == owner.uid && it.controller().is_some())
}

impl Invariant for OneDeployer {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::POD
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let pod = &change.object;
        let is_new = actor.controller == named::DEPLOYER && change.what == EventType::Added;
        let Some(own) = is_new.then(|| rollout_behind(pod, server)).flatten() else { return Ok(()) };
        let others = server.peek_all(Kind::POD, &pod.key.namespace).filter(|it| it.uid != pod.uid && !has_ended(it));
        let mut deployers = others.filter_map(|it| Some((it, rollout_behind(it, server)?)));
        match deployers.find(|(_, rollout)| rollout.controller() == own.controller()) {
            Some((other, its)) => {
                Err(Violation::new(TwoDeployers(pod.clone(), other.clone())).about([pod, other, own, its]))
            }
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct RolledOut;

fn phase_of(rollout: &Object) -> &str {
    rollout.annotations.get_str("openshift.io/deployment.phase").unwrap_or_default()
}

fn version_of(rollout: &Object) -> i64 {
    rollout.key.name.rsplit('-').next().and_then(|it| it.parse().ok()).unwrap_or(0)
}

impl Invariant for RolledOut {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        judge_each(rest, Kind::new("apps.openshift.io", "DeploymentConfig"), |config| {
            let all = rest.server.peek_all(Kind::REPLICATION_CONTROLLER, &config.key.namespace);
            let mut rollouts = Vec::from_iter(all.filter(|it| it.is_controlled_by(config)));
            rollouts.sort_by_key(|it| version_of(it));
            if let Some(behind) = unheeded_image(config, rest) {
                return Some(behind);
            }
            match rollouts.iter().find(|it| !matches!(phase_of(it), "Complete" | "Failed")) {
                Some(unfinished) => stalled(unfinished, rest),
                None if config.body["spec"]["paused"].is_true() => None,
                None => between_rollouts(config, &rollouts, rest),
            }
        })
    }
}

fn image_triggers(config: &Object) -> impl Iterator<Item = &Json> {
    config.body["spec"]["triggers"].items().iter().map(|it| &it["imageChangeParams"]).filter(|it| it.is_set())
}

/// The first rollout waits for all of its images, so this says nothing unless each tag has one.
fn unheeded_image(config: &Object, rest: &AtRest) -> Option<String> {
    let pairs = image_triggers(config).filter(|it| it["automatic"].is_true()).map(|params| {
        let name = params["from"]["name"].str();
        let (stream, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let key = Key::new(params["from"]["namespace"].to_str(), stream);
        let stream = rest.server.peek(Kind::new("image.openshift.io", "ImageStream"), &key)?;
        let history = stream.body["status"]["tags"].items().iter().find(|it| it["tag"].str() == tag)?;
        Some((&params["lastTriggeredImage"], &history["items"].items().first()?["dockerImageReference"]))
    });
    let (_, latest) = pairs.collect::<Option<Vec<_>>>()?.into_iter().find(|(own, latest)| own != latest)?;
    rest.cluster.controllers.has_added(named::IMAGE_TRIGGER).then(|| format!("has not been given the image {latest}"))
}

fn stalled(rollout: &Object, rest: &AtRest) -> Option<String> {
    let deployer = rest.server.peek(Kind::POD, &rollout.key.sibling(format_str!("{}-deploy", rollout.key.name)));
    let is_idle = deployer.is_none_or(|it| has_ended(it)) && !rest.is_refused(rollout) && !rollout.is_deleting();
    (is_idle && rest.cluster.controllers.has_added(named::DEPLOYER))
        .then(|| format!("has {rollout} in the phase {}, and no deployer pod at work", phase_of(rollout)))
}

fn between_rollouts(config: &Object, rollouts: &[&Arc<Object>], rest: &AtRest) -> Option<String> {
    let (spec, status) = (&config.body["spec"], &config.body["status"]);
    let containers = spec.at("template.spec.containers").items();
    if containers.iter().any(|it| it["image"].str().trim().is_empty()) {
        return None;
    }
    let version = status["latestVersion"].int();
    let latest = rollouts.last().filter(|it| version_of(it) == version);
    let follows_config = spec["triggers"].items().iter().any(|it| it["type"].str() == "ConfigChange")
        && image_triggers(config).all(|it| !it["lastTriggeredImage"].is_zero());
    // Somebody else's object may have the name that the rollout needs.
    let name = config.key.sibling(format_str!("{}-{version}", config.key.name));
    if latest.is_none() && rest.server.peek(Kind::REPLICATION_CONTROLLER, &name).is_some() {
        return None;
    } else if latest.is_none() && (version > 0 || follows_config) {
        return Some("has no rollout of its latest version".into());
    }
    let images = |all: &[Json]| Vec::from_iter(all.iter().map(|it| it["image"].to_str()));
    let rolled_out = latest.map(|it| images(it.body.at("spec.template.spec.containers").items()));
    if follows_config && rolled_out != Some(images(containers)) {
        return Some("has images that it has not tried to roll out".into());
    }
    let active = rollouts.iter().rposition(|it| phase_of(it) == "Complete").filter(|_| !spec["test"].is_true());
    let wrong = rollouts.iter().enumerate().find_map(|(index, rollout)| {
        let (has, needs) =
            (rollout.body["spec"]["replicas"].int(), if Some(index) == active { spec["replicas"].int() } else { 0 });
        (has != needs).then(|| format!("has {rollout} at {has} replicas, which should be {needs}"))
    });
    let present: i64 = rollouts.iter().map(|it| it.body["status"]["replicas"].int()).sum();
    let is_current = status["replicas"].int() == present && status["observedGeneration"].int() == config.generation;
    wrong.or((!is_current).then(|| "has a status that is out of date".into()))
}
