//! BuildConfigs and their Builds.

pub(super) mod api;
pub(super) mod build;
pub(super) mod config;
mod policy;

use std::sync::LazyLock;

use towtank_model::{Action, Body, Json, Key, Kind, Object, Reason, Request, Result, Subresource};

use super::triggers;
use crate::runtime::{Client, Index, Tolerate};

pub(super) static CONFIG: LazyLock<Kind> = LazyLock::new(|| Kind::new("build.openshift.io", "BuildConfig"));
static BUILD: LazyLock<Kind> = LazyLock::new(|| Kind::new("build.openshift.io", "Build"));

/// A label and an annotation of a Build.
const CONFIG_NAME: &str = "openshift.io/build-config.name";
const NUMBER: &str = "openshift.io/build.number";
const RUN_POLICY: &str = "openshift.io/build.start-policy";
const BY_CONFIG: Index = Index { name: "build-config", group_of: config_of };
/// The type of each strategy, and the field that has its settings.
const STRATEGIES: [(&str, &str); 4] = [
    ("Source", "sourceStrategy"),
    ("Docker", "dockerStrategy"),
    ("Custom", "customStrategy"),
    ("JenkinsPipeline", "jenkinsPipelineStrategy"),
];

/// It has no name for a Build that stands alone.
fn config_of(build: &Object) -> Key {
    build.key.sibling(build.annotations.get_str(CONFIG_NAME).unwrap_or_default())
}

fn number_of(build: &Object) -> i64 {
    build.annotations.get_str(NUMBER).and_then(|it| it.parse().ok()).unwrap_or(0)
}

fn phase_of(build: &Object) -> &str {
    build.body["status"]["phase"].str()
}

fn is_over(build: &Object) -> bool {
    !matches!(phase_of(build), "New" | "Pending" | "Running")
}

/// The field of the strategy of a Build or of a BuildConfig.
fn settings_of(object: &Object) -> Option<&'static str> {
    STRATEGIES.into_iter().map(|(_, field)| field).find(|field| object.body["spec"]["strategy"][field].is_set())
}

/// The reference to the image that a Build or a BuildConfig starts from. A Dockerfile may name its own instead.
fn base_of(object: &Object) -> &Json {
    &object.body["spec"]["strategy"][settings_of(object).unwrap_or_default()]["from"]
}

pub(super) fn is_paused(config: &Object) -> bool {
    config.annotations.get_str("openshift.io/build-config.paused").is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

/// Those of its image triggers. One that names none follows the base.
pub(super) fn followed_tags(config: &Object) -> impl Iterator<Item = &Json> {
    let active = triggers(config, "ImageChange").map(|it| &it["imageChange"]).filter(|it| !it["paused"].is_true());
    let tags = active.map(|it| if it["from"].is_set() { &it["from"] } else { base_of(config) });
    tags.filter(|from| from["kind"].str() == "ImageStreamTag")
}

/// The image of that tag from which it was last built.
pub(super) fn last_triggered<'a>(config: &'a Object, from: &Json) -> Option<&'a str> {
    let mut known = config.body["status"]["imageChangeTriggers"].items().iter();
    known.find(|it| it["from"] == api::tag_in_status(config, from))?["lastTriggeredImageID"].as_str()
}

/// Asks for a Build. The server refuses one that a stale cache asks for again, and an event then brings the news.
pub(super) async fn instantiate(client: &Client, config: &Object, request: Json) -> Result<()> {
    let request = Request::new(config.kind, config.key.clone(), Action::Create(Body::Json(request)));
    client.call(request.on(Subresource::Instantiate)).await.tolerate(Reason::BadRequest).map(drop)
}
