//! The image trigger controller. When a tag gets another image, it writes that into the DeploymentConfigs that follow
//! the tag, and starts a Build of the BuildConfigs that do.

use std::rc::Rc;
use std::sync::Arc;

use towtank_model::{Json, Key, Object, Result, Str, json};

use super::apps::{CONFIG as DEPLOYMENT_CONFIG, set_image};
use super::builds::{self, CONFIG as BUILD_CONFIG};
use super::images::{STREAM, resolve, stream_and_tag};
use super::{Objects, cache_of, has_trigger, triggers};
use crate::runtime::{Context, Delta, Queue, Setup};

struct Triggers {
    cx: Context,
    streams: Objects,
    deployment_configs: Objects,
    build_configs: Objects,
    rollouts: Queue,
    builds: Queue,
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Triggers {
        cx: setup.context(),
        streams: cache_of(setup, *STREAM),
        deployment_configs: cache_of(setup, *DEPLOYMENT_CONFIG),
        build_configs: cache_of(setup, *BUILD_CONFIG),
        rollouts: Queue::new(setup),
        builds: Queue::new(setup),
    });
    setup.on_kind(*DEPLOYMENT_CONFIG, &this, |this, it: Delta<Arc<Object>>| wake(&this.rollouts, it.object()));
    setup.on_kind(*BUILD_CONFIG, &this, |this, it: Delta<Arc<Object>>| wake(&this.builds, it.object()));
    setup.on_kind(*STREAM, &this, Triggers::stream_changed);
    setup.run(&this, &this.rollouts, 5, Triggers::sync_deployment_config);
    setup.run(&this, &this.builds, 5, Triggers::sync_build_config);
    super::annotation_trigger::start(setup);
}

fn wake(queue: &Queue, config: &Object) {
    if has_trigger(config, "ImageChange") {
        queue.add(&config.key);
    }
}

impl Triggers {
    fn stream_changed(&self, delta: Delta<Arc<Object>>) {
        let is_it = |from: &Json, config: &Object| stream_and_tag(from, &config.key.namespace).0 == delta.object().key;
        for config in self.deployment_configs.all() {
            if triggers(&config, "ImageChange").any(|it| is_it(&it["imageChangeParams"]["from"], &config)) {
                self.rollouts.add(&config.key);
            }
        }
        for config in self.build_configs.all() {
            if builds::followed_tags(&config).any(|from| is_it(from, &config)) {
                self.builds.add(&config.key);
            }
        }
    }

    fn image_of(&self, from: &Json, config: &Object) -> Option<Str> {
        resolve(from, &config.key.namespace, |key| self.streams.get(key))
    }

    async fn sync_deployment_config(&self, key: &Key) -> Result<()> {
        let Some(config) = self.deployment_configs.get(key) else { return Ok(()) };
        match self.with_latest_images(&config).filter(|changed| *changed != *config) {
            Some(changed) => self.cx.client().update(changed).await.map(drop),
            None => Ok(()),
        }
    }

    /// `None` until each tag has had an image, so that the first rollout has them all.
    fn with_latest_images(&self, config: &Object) -> Option<Object> {
        let mut changed = config.clone();
        let spec = &mut changed.body["spec"];
        for (index, trigger) in config.body["spec"]["triggers"].items().iter().enumerate() {
            let params = &trigger["imageChangeParams"];
            if !params["automatic"].is_true() {
                continue;
            }
            let last = params["lastTriggeredImage"].as_str().filter(|it| !it.is_empty()).map(Str::from);
            let image = self.image_of(&params["from"], config).or(last)?;
            set_image(spec, index, &image);
        }
        Some(changed)
    }

    async fn sync_build_config(&self, key: &Key) -> Result<()> {
        let Some(config) = self.build_configs.get(key).filter(|it| !builds::is_paused(it)) else { return Ok(()) };
        let changed = builds::followed_tags(&config).find_map(|from| {
            let image = self.image_of(from, &config)?;
            (builds::last_triggered(&config, from) != Some(&image)).then_some((from, image))
        });
        let Some((from, image)) = changed else { return Ok(()) };
        let cause =
            json! { "imageChangeBuild": json! { "fromRef": from, "imageID": &image }, "message": "Image change" };
        let request = json! {
            "from": from,
            "triggeredBy": [cause],
            "triggeredByImage": json! { "kind": "DockerImage", "name": image },
        };
        builds::instantiate(&self.cx.client(), &config, request).await
    }
}
