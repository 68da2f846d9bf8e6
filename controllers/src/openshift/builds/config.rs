//! The BuildConfig controller: starts the first Build of one with a `ConfigChange` trigger, and prunes its old Builds.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use towtank_model::{DeleteOptions, Key, Object, Reason, Result, json};

use super::{BUILD, BY_CONFIG, CONFIG, base_of, config_of, instantiate, is_over, is_paused, number_of, phase_of};
use crate::openshift::images::{STREAM, resolve};
use crate::openshift::{Objects, cache_of, has_trigger};
use crate::runtime::{Context, Delta, Queue, Setup, Tolerate, all};

struct Configs {
    cx: Context,
    configs: Objects,
    builds: Objects,
    streams: Objects,
    queue: Queue,
}

pub(in crate::openshift) fn start(setup: &Setup) {
    let [configs, builds, streams] = [*CONFIG, *BUILD, *STREAM].map(|kind| cache_of(setup, kind));
    let this = Rc::new(Configs { cx: setup.context(), configs, builds, streams, queue: Queue::new(setup) });
    setup.on_kind(*CONFIG, &this, |this, delta: Delta<Arc<Object>>| this.queue.add(&delta.object().key));
    setup.on_kind(*BUILD, &this, |this, delta: Delta<Arc<Object>>| {
        if is_over(delta.object()) {
            this.queue.add(&config_of(delta.object()));
        }
    });
    setup.on_kind(*STREAM, &this, |this, _: Delta<Arc<Object>>| {
        this.configs.all().iter().filter(|it| awaits_first_build(it)).for_each(|it| this.queue.add(&it.key));
    });
    setup.run(&this, &this.queue, 5, Configs::sync);
}

fn awaits_first_build(config: &Object) -> bool {
    config.body["status"]["lastVersion"].int() == 0 && !is_paused(config) && !config.is_deleting()
}

impl Configs {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(config) = self.configs.get(key) else { return Ok(()) };
        let base = base_of(&config);
        let lacks_base = base.is_set() && resolve(base, &key.namespace, |key| self.streams.get(key)).is_none();
        let hindrance = format!("it has no Build, as {} has no image", base["name"].str());
        self.cx.host.note_hindrance(&config, (awaits_first_build(&config) && lacks_base).then_some(hindrance));
        if awaits_first_build(&config) && !lacks_base && has_trigger(&config, "ConfigChange") {
            let request =
                json! { "lastVersion": 0, "triggeredBy": [json! { "message": "Build configuration change" }] };
            instantiate(&self.cx.client(), &config, request).await?;
        }
        self.prune(&config).await
    }

    async fn prune(&self, config: &Arc<Object>) -> Result<()> {
        let mut over = self.builds.grouped(BY_CONFIG, &config.key);
        over.retain(|it| is_over(it) && it.controller().is_none_or(|owner| owner.uid == config.uid));
        over.sort_by_key(|it| Reverse((it.creation_timestamp, number_of(it))));
        let beyond = |limit: &str, has_succeeded: bool| {
            let alike = over.iter().filter(move |it| (phase_of(it) == "Complete") == has_succeeded);
            alike.skip(config.body["spec"][limit].int() as usize)
        };
        let client = self.cx.client_for(config);
        all(
            beyond("successfulBuildsHistoryLimit", true).chain(beyond("failedBuildsHistoryLimit", false)),
            async |build| {
                let options = DeleteOptions { uid: Some(build.uid.clone()), ..DeleteOptions::default() };
                client.delete_with(build, options).await.tolerate(Reason::NotFound)
            },
        )
        .await
    }
}
