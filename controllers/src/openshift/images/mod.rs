//! ImageStreams, and the image that a reference to one stands for. No registry is asked.

pub(super) mod import;

use std::sync::{Arc, LazyLock};

use towtank_model::strategy::Strategy;
use towtank_model::{Json, Key, Kind, Object, Result, Str, Time, format_str, json};

pub(super) static STREAM: LazyLock<Kind> = LazyLock::new(|| Kind::new("image.openshift.io", "ImageStream"));
pub(super) const STRATEGY: Strategy = Strategy::of(prepare);

/// The Service of the registry within an OpenShift cluster.
pub(super) const REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000";
/// Where a cluster comes with streams of common images.
const SAMPLES: &str = "openshift";

/// The generation of a tag says when it was last pointed elsewhere, and so whether it has been imported since.
fn prepare(stream: &mut Object, stored: Option<&Object>) -> Result<()> {
    let status = stored.map(|it| it.body["status"].clone()).unwrap_or_default();
    let status = status.with("dockerImageRepository", repository(&stream.key));
    stream.body.set("status", status);
    let old_tags = stored.map_or(&[][..], |it| it.body["spec"]["tags"].items());
    let next = Json::from(stored.map_or(1, |it| it.generation + 1));
    let stamped = Json::from_iter(stream.body["spec"]["tags"].items().iter().map(|tag| {
        let same = old_tags.iter().find(|old| old["name"] == tag["name"] && old["from"] == tag["from"]);
        tag.clone().with("generation", same.map_or(&next, |old| &old["generation"]))
    }));
    stream.body["spec"].set("tags", Json::unless_zero(stamped));
    stream.body.set_default("spec", json! {});
    Ok(())
}

pub(super) fn repository(stream: &Key) -> Str {
    format_str!("{REGISTRY}/{}/{}", stream.namespace, stream.name)
}

/// The stream that a reference in this namespace names, and the tag or the digest.
pub(super) fn stream_and_tag<'a>(reference: &'a Json, namespace: &Str) -> (Key, &'a str) {
    let name = reference["name"].str();
    let (stream, tag) = name.split_once(['@', ':']).unwrap_or((name, "latest"));
    let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(namespace);
    (Key::new(namespace, stream), tag)
}

/// The images that a tag has had, from the latest on.
pub(super) fn history<'a>(stream: &'a Object, tag: &str) -> &'a [Json] {
    let mut tags = stream.body["status"]["tags"].items().iter();
    tags.find(|it| it["tag"].str() == tag).map_or(&[], |it| it["items"].items())
}

/// The image for a pod to run. One of the samples is taken to be there, unless somebody has defined its stream.
pub(super) fn resolve(reference: &Json, namespace: &Str, find: impl Fn(&Key) -> Option<Arc<Object>>) -> Option<Str> {
    let (key, tag) = stream_and_tag(reference, namespace);
    match reference["kind"].str() {
        "DockerImage" => Some(reference["name"].to_str()),
        "ImageStreamImage" => Some(format_str!("{}@{tag}", repository(&key))),
        _ => match find(&key) {
            Some(stream) => history(&stream, tag).first().map(|it| it["dockerImageReference"].to_str()),
            None => (key.namespace == SAMPLES).then(|| format_str!("{}:{tag}", repository(&key))),
        },
    }
}

/// Makes an image the latest of a tag.
pub(super) fn push(stream: &mut Object, tag: &str, image: &Str, now: Time) {
    let earlier = history(stream, tag).iter().filter(|it| it["dockerImageReference"].str() != *image);
    let digest = image.split_once('@').map(|(_, digest)| digest);
    let item =
        json! { "created": now, "dockerImageReference": image, "generation": stream.generation, "image": digest };
    let entry = json! { "items": Json::from_iter([&item].into_iter().chain(earlier)), "tag": tag };
    let tags = stream.body["status"]["tags"].items_mut();
    tags.retain(|it| it["tag"].str() != tag);
    tags.insert(tags.partition_point(|it| it["tag"].str() < tag), entry);
}
