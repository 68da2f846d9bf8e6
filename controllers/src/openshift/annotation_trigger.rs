//! The image triggers that a workload of Kubernetes' own has in an annotation.

use std::rc::Rc;
use std::sync::Arc;

use towtank_model::{Json, Key, Kind, Object, Result};

use super::images::{STREAM, resolve};
use super::{Objects, cache_of};
use crate::runtime::{Context, Delta, Queue, Setup};

const TRIGGERS: &str = "image.openshift.io/triggers";

struct Workloads {
    cx: Context,
    workloads: Objects,
    streams: Objects,
    queue: Queue,
}

pub(super) fn start(setup: &Setup) {
    for kind in [Kind::CRON_JOB, Kind::DAEMON_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET] {
        let [workloads, streams] = [kind, *STREAM].map(|kind| cache_of(setup, kind));
        let this = Rc::new(Workloads { cx: setup.context(), workloads, streams, queue: Queue::new(setup) });
        setup.on_kind(kind, &this, |this, delta: Delta<Arc<Object>>| this.wake(delta.object()));
        setup.on_kind(*STREAM, &this, |this, _: Delta<Arc<Object>>| {
            this.workloads.all().iter().for_each(|it| this.wake(it));
        });
        setup.run(&this, &this.queue, 5, Workloads::sync);
    }
}

/// The container that a `fieldPath` names, as in `spec.template.spec.containers[?(@.name=="web")].image`, or by its
/// index.
fn container_at<'a>(body: &'a mut Json, path: &str) -> Option<&'a mut Json> {
    let (list, choice) = path.strip_suffix("].image")?.split_once('[')?;
    let name =
        choice.strip_prefix("?(@.name==").and_then(|it| it.strip_suffix(')')).map(|it| it.trim_matches(['"', '\'']));
    let mut containers = body.at(list).items().iter().enumerate();
    let (index, _) =
        containers.find(|(index, it)| name.map_or(choice.parse() == Ok(*index), |name| it["name"].str() == name))?;
    body.at_mut(list).items_mut().get_mut(index)
}

impl Workloads {
    fn wake(&self, workload: &Object) {
        if workload.annotations.contains_key(TRIGGERS) {
            self.queue.add(&workload.key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(workload) = self.workloads.get(key) else { return Ok(()) };
        let changed = self.with_latest_images(&workload);
        self.cx.host.note_hindrance(&workload, changed.as_ref().err().cloned());
        match changed {
            Ok(changed) if changed != *workload => self.cx.client().update(changed).await.map(drop),
            _ => Ok(()),
        }
    }

    fn with_latest_images(&self, workload: &Object) -> Result<Object, String> {
        let triggers: Vec<Json> = serde_json::from_str(workload.annotations.get_str(TRIGGERS).unwrap_or("[]"))
            .map_err(|why| format!("its annotation {TRIGGERS} cannot be read: {why}"))?;
        let mut changed = workload.clone();
        for trigger in triggers.iter().filter(|it| !it["paused"].is_true()) {
            let path = trigger["fieldPath"].str();
            let container = container_at(&mut changed.body, path)
                .ok_or_else(|| format!("the fieldPath {path} of its image trigger is not the image of a container"))?;
            if let Some(image) = resolve(&trigger["from"], &workload.key.namespace, |key| self.streams.get(key)) {
                container.set("image", image);
            }
        }
        Ok(changed)
    }
}
