//! Brings the tags in the spec of an ImageStream into its status. An image elsewhere is taken to be there, and keeps
//! the name that it was given.

use std::rc::Rc;
use std::sync::Arc;

use towtank_model::{Json, Key, Object, Result, Str, format_str, json};

use super::{STREAM, history, push, resolve, stream_and_tag};
use crate::openshift::{Objects, cache_of};
use crate::runtime::{Context, Delta, Queue, Setup};

struct Importer {
    cx: Context,
    streams: Objects,
    queue: Queue,
}

pub(in crate::openshift) fn start(setup: &Setup) {
    let this = Rc::new(Importer { cx: setup.context(), streams: cache_of(setup, *STREAM), queue: Queue::new(setup) });
    setup.on_kind(*STREAM, &this, |this, delta: Delta<Arc<Object>>| {
        let changed = &delta.object().key;
        let names_it = |stream: &Object| {
            tags_of(stream).any(|it| stream_and_tag(&it["from"], &stream.key.namespace).0 == *changed)
        };
        this.queue.add(changed);
        this.streams.all().iter().filter(|it| names_it(it)).for_each(|it| this.queue.add(&it.key));
    });
    setup.run(&this, &this.queue, 5, Importer::sync);
}

fn tags_of(stream: &Object) -> impl Iterator<Item = &Json> {
    stream.body["spec"]["tags"].items().iter().filter(|tag| tag["from"].is_set())
}

/// The tag of the same stream that a reference follows.
fn followed<'a>(from: &'a Json, stream: &Key) -> Option<&'a str> {
    let (key, tag) = stream_and_tag(from, &stream.namespace);
    match from["name"].str() {
        _ if from["kind"].str() != "ImageStreamTag" => None,
        bare if !bare.contains(':') => Some(bare),
        _ => (key == *stream).then_some(tag),
    }
}

impl Importer {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(stream) = self.streams.get(key) else { return Ok(()) };
        let mut changed = Object::clone(&stream);
        // Which tags a repository has cannot be known, but for this one.
        let whole = stream.body["spec"]["dockerImageRepository"].as_str().map(|name| {
            json! { "from": json! { "kind": "DockerImage", "name": format_str!("{name}:latest") }, "name": "latest" }
        });
        for tag in tags_of(&stream).chain(&whole) {
            if let Some(image) = self.due_image(&changed, tag) {
                push(&mut changed, tag["name"].str(), &image, self.cx.now());
            }
        }
        if changed != *stream {
            self.cx.client().update_status(changed).await?;
        }
        Ok(())
    }

    /// A tag is imported once, so that a build can push to it afterwards. Only an alias keeps following.
    fn due_image(&self, stream: &Object, tag: &Json) -> Option<Str> {
        let latest = history(stream, tag["name"].str()).first();
        match followed(&tag["from"], &stream.key) {
            Some(other) => {
                let image = &history(stream, other).first()?["dockerImageReference"];
                latest.is_none_or(|it| it["dockerImageReference"] != *image).then(|| image.to_str())
            }
            None if latest.is_some_and(|it| it["generation"].int() >= tag["generation"].int()) => None,
            None => resolve(&tag["from"], &stream.key.namespace, |key| self.streams.get(key)),
        }
    }
}
