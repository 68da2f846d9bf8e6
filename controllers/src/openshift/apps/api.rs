//! What OpenShift's API server does for a DeploymentConfig: its defaults, `instantiate` and `rollback`.

use std::sync::Arc;

use towtank_model::api::CONTAINER_LISTS;
use towtank_model::schema::Shape;
use towtank_model::strategy::{Outcome, Peek, Strategy};
use towtank_model::{Json, Kind, Meta, Object, Result, Status, Subresource, json};

use super::rollout::{key_of, spec_behind};
use super::{params_of, set_image};
use crate::openshift::images::{STREAM, resolve};
use crate::openshift::{require, triggers};

pub(in crate::openshift) const STRATEGY: Strategy = Strategy {
    prepare,
    likeness,
    actions: &[Subresource::Instantiate, Subresource::Rollback],
    act: |action, request, config, peek| match action {
        Subresource::Rollback => roll_back(request, config, peek),
        _ => instantiate(request, config, peek),
    },
};

const TIMEOUT_SECONDS: i64 = 600;
const DEADLINE_SECONDS: i64 = 6 * 3600;

fn prepare(config: &mut Object, stored: Option<&Object>) -> Result<()> {
    let template = config.body["spec"]["template"].clone();
    require(template.is_set(), config, "spec.template", "a pod template is required")?;
    let template = Shape::named("core.v1.PodTemplateSpec").stored_form(&template, Json::null());
    let template = template.map_err(|why| Status::bad_request(format!("spec.template: {why}")))?;
    let namespace = config.key.namespace.clone();
    let spec = &mut config.body["spec"];
    spec.set("template", template);
    fill_in(spec);
    for trigger in spec["triggers"].items_mut().iter_mut().filter(|it| it["imageChangeParams"].is_set()) {
        let params = &mut trigger["imageChangeParams"];
        params["from"].set_default("kind", "ImageStreamTag");
        params["from"].set_default("namespace", &namespace);
        if stored.is_none() {
            params.set("lastTriggeredImage", Json::Null);
        }
    }
    let mut status = stored.map_or_else(|| json! { "latestVersion": 0 }, |it| it.body["status"].clone());
    // A write to the object may ask for the next version, as one that follows a rollback does.
    let next = status["latestVersion"].int() + 1;
    if stored.is_some() && config.body["status"]["latestVersion"].int() == next {
        status.set("latestVersion", next);
        status.set("details", json! { "causes": [json! { "type": "Manual" }], "message": "manual change" });
    }
    config.body.set("status", status);
    refuse_unsupported(config).and_then(|()| validate(config))
}

fn fill_in(spec: &mut Json) {
    spec.set_default("replicas", 0);
    spec.set_default("revisionHistoryLimit", 10);
    spec.set_default("test", false);
    spec.set_default("triggers", [json! { "type": "ConfigChange" }]);
    if spec["selector"].is_zero() {
        spec.set("selector", spec.at("template.metadata.labels").clone());
    }
    let strategy = &mut spec["strategy"];
    strategy.set_default("activeDeadlineSeconds", DEADLINE_SECONDS);
    match strategy["type"].str() {
        "Recreate" => strategy["recreateParams"].set_default("timeoutSeconds", TIMEOUT_SECONDS),
        "" | "Rolling" => {
            strategy.set("type", "Rolling");
            let params = &mut strategy["rollingParams"];
            params.set_default("intervalSeconds", 1);
            params.set_default("timeoutSeconds", TIMEOUT_SECONDS);
            params.set_default("updatePeriodSeconds", 1);
            // Each has its default only if the other allows nothing.
            let [surge, unavailable] = ["maxSurge", "maxUnavailable"].map(|it| allows_nothing(&params[it]));
            params.set_default("maxSurge", unavailable.then_some("25%"));
            params.set_default("maxUnavailable", surge.then_some("25%"));
        }
        _ => {}
    }
}

fn allows_nothing(share: &Json) -> bool {
    share.is_zero() || share.str() == "0%"
}

/// Its template must be fit for a ReplicationController, once the triggers have brought their images.
#[expect(clippy::unnecessary_wraps, reason = "it is a field of the strategy")]
fn likeness(config: &Object) -> Option<Object> {
    let mut spec = config.body["spec"].clone();
    for (index, trigger) in config.body["spec"]["triggers"].items().iter().enumerate() {
        if trigger["imageChangeParams"].is_set() {
            set_image(&mut spec, index, &"awaited".into());
        }
    }
    Some(Object::new(Kind::REPLICATION_CONTROLLER, Meta::default(), json! { "spec": spec }))
}

fn refuse_unsupported(config: &Object) -> Result<()> {
    let spec = &config.body["spec"];
    let custom = &spec["strategy"]["customParams"];
    let is_built_in =
        spec["strategy"]["type"].str() != "Custom" && custom["command"].is_zero() && custom["image"].is_zero();
    require(is_built_in, config, "spec.strategy", "a Custom deployer is not supported, as no container runs")?;
    let tags_nothing = ["pre", "mid", "post"].iter().all(|hook| params_of(spec)[hook]["tagImages"].is_zero());
    require(tags_nothing, config, "spec.strategy", "a hook with `tagImages` is not supported")
}

fn validate(config: &Object) -> Result<()> {
    let spec = &config.body["spec"];
    let pod = &spec["template"]["spec"];
    let is_container =
        |name: &Json| CONTAINER_LISTS.iter().flat_map(|it| pod[it].items()).any(|it| it["name"] == *name);
    let params = params_of(spec);
    let is_stuck =
        params["maxSurge"].is_set() && ["maxSurge", "maxUnavailable"].iter().all(|it| allows_nothing(&params[it]));
    require(!is_stuck, config, "spec.strategy.rollingParams.maxUnavailable", "cannot be 0 when maxSurge is 0 as well")?;
    triggers(config, "ImageChange").map(|it| &it["imageChangeParams"]).try_for_each(|params| {
        let names = params["containerNames"].items();
        require(!params["from"]["name"].is_zero(), config, "spec.triggers", "an image trigger needs `from.name`")?;
        let why = "an image trigger needs `containerNames` that the template has";
        require(!names.is_empty() && names.iter().all(is_container), config, "spec.triggers", why)
    })
}

/// `oc rollout latest`.
fn instantiate(request: &Json, config: &Arc<Object>, peek: Peek) -> Result<Outcome> {
    require(!config.body["spec"]["paused"].is_true(), config, "name", "deployment config is paused")?;
    let mut next = Object::clone(config);
    for (index, trigger) in config.body["spec"]["triggers"].items().iter().enumerate() {
        let params = &trigger["imageChangeParams"];
        let is_due = request["latest"].is_true() && (request["force"].is_true() || params["automatic"].is_true());
        match resolve(&params["from"], &config.key.namespace, |key| peek(*STREAM, key)).filter(|_| is_due) {
            _ if params.is_null() => {}
            Some(image) => set_image(&mut next.body["spec"], index, &image),
            None if params["lastTriggeredImage"].is_zero() => {
                let name = config.key.name.as_str();
                return Err(Status::bad_request(format!(
                    "cannot trigger a deployment for {name:?} because it contains unresolved images"
                )));
            }
            None => {}
        }
    }
    // Without force, a rollout is for its triggers to start.
    if request["force"].is_true() {
        next.body["status"].set("latestVersion", config.body["status"]["latestVersion"].int() + 1);
    }
    Ok(Outcome::Writes(next.into(), None))
}

/// `oc rollback`. It only answers with the object, which the client then writes.
fn roll_back(request: &Json, config: &Arc<Object>, peek: Peek) -> Result<Outcome> {
    let wanted = &request["spec"];
    let latest = config.body["status"]["latestVersion"].int();
    let version = Some(wanted["revision"].int()).filter(|it| *it > 0).unwrap_or(latest - 1);
    require(latest > 1, config, "name", "no previous deployment exists")?;
    require(version != latest, config, "name", &format!("version {version} is already the latest"))?;
    let earlier = peek(Kind::REPLICATION_CONTROLLER, &key_of(&config.key, version)).and_then(|it| spec_behind(&it));
    require(earlier.is_some(), config, "name", &format!("there is no version {version}"))?;
    let earlier = earlier.unwrap_or_default();
    let mut back = Object::clone(config);
    back.annotations.overlay(request["updatedAnnotations"].map());
    let parts = [
        ("includeReplicationMeta", "replicas"),
        ("includeReplicationMeta", "selector"),
        ("includeStrategy", "strategy"),
        ("includeTemplate", "template"),
        ("includeTriggers", "triggers"),
    ];
    let spec = &mut back.body["spec"];
    parts
        .into_iter()
        .filter(|(flag, _)| wanted[flag].is_true())
        .for_each(|(_, field)| spec.set(field, &earlier[field]));
    // Otherwise the image that is to be left would come right back.
    for trigger in spec["triggers"].items_mut().iter_mut().filter(|it| it["imageChangeParams"].is_set()) {
        trigger["imageChangeParams"].set("automatic", Json::Null);
    }
    back.body["status"].set("latestVersion", latest + 1);
    Ok(Outcome::Answer(back.into()))
}
