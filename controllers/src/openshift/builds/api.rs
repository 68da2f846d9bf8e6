//! What OpenShift's API server does for a BuildConfig and a Build: their defaults, and `instantiate`.

use std::sync::Arc;

use towtank_model::strategy::{Outcome, Peek, Strategy};
use towtank_model::{Json, Meta, Object, OwnerReference, Result, Status, Subresource, format_str, json};

use super::{
    BUILD, CONFIG_NAME, NUMBER, RUN_POLICY, STRATEGIES, base_of, followed_tags, is_over, is_paused, last_triggered,
    phase_of, settings_of,
};
use crate::openshift::images::{STREAM, resolve, stream_and_tag};
use crate::openshift::require;

pub(in crate::openshift) const OF_BUILD: Strategy = Strategy::of(prepare_build);
pub(in crate::openshift) const OF_CONFIG: Strategy = Strategy {
    prepare: prepare_config,
    likeness: |_| None,
    actions: &[Subresource::Instantiate],
    act: |_, request, config, peek| instantiate(request, config, peek),
};

/// The fields of a BuildConfig that its Builds do not get.
const OF_CONFIG_ALONE: [&str; 4] =
    ["failedBuildsHistoryLimit", "runPolicy", "successfulBuildsHistoryLimit", "triggers"];

fn prepare_strategy(object: &mut Object) -> Result<()> {
    if object.body["spec"]["strategy"]["type"].str() == "Docker" {
        object.body["spec"]["strategy"].set_default("dockerStrategy", json! {});
    }
    let found = STRATEGIES.into_iter().find(|(_, field)| settings_of(object) == Some(field));
    require(found.is_some(), object, "spec.strategy", "must provide the settings of one strategy")?;
    let (kind, field) = found.unwrap_or_default();
    require(
        kind != "JenkinsPipeline",
        object,
        "spec.strategy",
        "JenkinsPipeline is not supported, as no Jenkins runs",
    )?;
    let has_base = base_of(object).is_set();
    require(has_base || !matches!(kind, "Source" | "Custom"), object, "spec.strategy", "`from` is required")?;
    let strategy = &mut object.body["spec"]["strategy"];
    strategy.set("type", kind);
    if has_base {
        strategy[field]["from"].set_default("kind", "ImageStreamTag");
    }
    Ok(())
}

fn prepare_config(config: &mut Object, stored: Option<&Object>) -> Result<()> {
    prepare_strategy(config)?;
    let spec = &mut config.body["spec"];
    spec.set_default("failedBuildsHistoryLimit", 5);
    spec.set_default("successfulBuildsHistoryLimit", 5);
    for trigger in spec["triggers"].items_mut().iter_mut().filter(|it| it["type"].str() == "imageChange") {
        trigger.set("type", "ImageChange");
    }
    if spec["runPolicy"].is_zero() {
        spec.set("runPolicy", "Serial");
    }
    // A number that went back would be given to a second Build.
    let version = config.body["status"]["lastVersion"].int();
    match stored.map(|it| &it.body["status"]) {
        Some(old) if old["lastVersion"].int() >= version => config.body.set("status", old),
        Some(_) => {}
        None => config.body.set("status", json! { "lastVersion": version }),
    }
    Ok(())
}

fn prepare_build(build: &mut Object, stored: Option<&Object>) -> Result<()> {
    prepare_strategy(build)?;
    build.body["status"].set_default("phase", stored.map_or("New", phase_of));
    let Some(stored) = stored else { return Ok(()) };
    require(build.body["spec"] == stored.body["spec"], build, "spec", "spec is immutable")?;
    let holds = !is_over(stored) || phase_of(build) == phase_of(stored);
    require(holds, build, "status.phase", "phase cannot be updated from a terminal state")
}

pub(super) fn tag_in_status(config: &Object, from: &Json) -> Json {
    let (stream, tag) = stream_and_tag(from, &config.key.namespace);
    json! { "name": format_str!("{}:{tag}", stream.name), "namespace": stream.namespace }
}

/// `oc start-build`, and what a trigger asks for.
fn instantiate(request: &Json, config: &Arc<Object>, peek: Peek) -> Result<Outcome> {
    let image_of = |from: &Json| resolve(from, &config.key.namespace, |key| peek(*STREAM, key));
    let version = config.body["status"]["lastVersion"].int();
    let image = request["triggeredByImage"]["name"].as_str();
    if is_paused(config) {
        return Err(Status::bad_request(format!("can't instantiate from {config}: BuildConfig is paused")));
    } else if request["lastVersion"].as_int().is_some_and(|expected| expected != version) {
        return Err(Status::bad_request(format!("{config} is at version {version}, and not at that of the request")));
    } else if image.is_some() && image_of(&request["from"]).as_deref() == last_triggered(config, &request["from"]) {
        return Err(Status::bad_request(format!("{config} has already instantiated a build for that image")));
    }
    let mut build = build_of(config, version + 1, request);
    if let (Some(field), base @ Json::Map(_)) = (settings_of(config), base_of(config)) {
        let missing = || Status::internal_error(format!("unable to find latest tagged image for {}", base["name"]));
        let image = image_of(base).ok_or_else(missing)?;
        build.body["spec"]["strategy"][field].set("from", json! { "kind": "DockerImage", "name": image });
    }
    // Each Build has the latest of all the images, so one change of two tags leads to one Build.
    let triggered = followed_tags(config).filter_map(|from| {
        Some(json! { "from": tag_in_status(config, from), "lastTriggeredImageID": image_of(from)? })
    });
    let status =
        json! { "imageChangeTriggers": Json::unless_zero(Json::from_iter(triggered)), "lastVersion": version + 1 };
    let counted = Object { body: config.body.clone().with("status", status), ..Object::clone(config) };
    Ok(Outcome::Writes(counted.into(), Some(build.into())))
}

fn build_of(config: &Object, number: i64, request: &Json) -> Object {
    let name = &config.key.name;
    let mut meta = Meta {
        annotations: request["metadata"]["annotations"].map().clone(),
        labels: request["metadata"]["labels"].map().clone(),
        owner_references: [OwnerReference { block_owner_deletion: None, ..config.controller_reference() }].into(),
        ..Meta::named(config.key.sibling(format_str!("{name}-{number}")))
    };
    meta.labels.overlay(&config.labels);
    let as_label = &name[..name.floor_char_boundary(63)];
    [CONFIG_NAME, "buildconfig"].into_iter().for_each(|label| meta.labels.insert(label, as_label));
    meta.labels.insert(RUN_POLICY, &config.body["spec"]["runPolicy"]);
    meta.annotations.insert(CONFIG_NAME, name);
    meta.annotations.insert(NUMBER, number.to_string());
    let mut spec = config.body["spec"].clone();
    spec.map_mut().retain(|field, _| !OF_CONFIG_ALONE.contains(&field));
    spec.set("revision", &request["revision"]);
    spec.set("triggeredBy", &request["triggeredBy"]);
    spec.set_default("serviceAccount", "builder");
    let origin = json! { "kind": config.kind.name, "name": name, "namespace": &config.key.namespace };
    Object::new(*BUILD, meta, json! { "spec": spec, "status": json! { "config": origin, "phase": "New" } })
}
