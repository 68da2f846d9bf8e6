//! The DeploymentConfig controller.
//!
//! A trigger only raises `status.latestVersion`, and a later sync creates the rollout of that version. While a rollout
//! is under way, its deployer has the replicas to itself.

use std::rc::Rc;
use std::sync::Arc;

use towtank_model::api::ReplicationController;
use towtank_model::{DeleteOptions, Json, Key, Object, Propagation, Reason, Result, json};

use super::rollout::{self, CANCELLED, CONFIG_NAME, Phase, REASON, is_cancelled, replicas_of, spec_behind, version_of};
use super::{CONFIG, status};
use crate::openshift::{Objects, cache_of, has_trigger, triggers};
use crate::runtime::{Cache, Delta, OwnerClient, Queue, Recorder, Setup, Tolerate, all, unless_terminating};

struct Configs {
    configs: Objects,
    rollouts: Cache<ReplicationController>,
    queue: Queue,
    events: Recorder,
}

/// One sync of one DeploymentConfig.
struct Sync<'a> {
    client: OwnerClient<'a>,
    config: &'a Arc<Object>,
    /// From the oldest on.
    rollouts: Vec<ReplicationController>,
}

pub(in crate::openshift) fn start(setup: &Setup) {
    let this = Rc::new(Configs {
        configs: cache_of(setup, *CONFIG),
        rollouts: setup.cache(),
        queue: Queue::new(setup),
        events: Recorder::new(setup, "deploymentconfig-controller"),
    });
    setup.on_kind(*CONFIG, &this, |this, delta: Delta<Arc<Object>>| this.queue.add(&delta.object().key));
    setup.on(&this, |this, delta: Delta<ReplicationController>| {
        let rollout = delta.object();
        let owner = rollout.controller().filter(|it| it.kind == CONFIG.name).map(|it| it.name.as_str());
        for name in owner.into_iter().chain(rollout.labels.get_str(CONFIG_NAME)) {
            this.queue.add(&rollout.key.sibling(name));
        }
    });
    setup.run(&this, &this.queue, 5, Configs::sync);
}

impl Configs {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(config) = self.configs.get(key) else { return Ok(()) };
        let client = OwnerClient::acting_for(&self.events, &config);
        let is_own = |it: &ReplicationController| it.labels.get_str(CONFIG_NAME) == Some(&key.name);
        let mut rollouts = client.claim(self.rollouts.claimable_by(&config), is_own).await?;
        rollouts.sort_by_key(|it| version_of(it));
        let sync = Sync { client, config: &config, rollouts };
        sync.client.cx().host.note_hindrance(&config, sync.hindrance());
        sync.run().await
    }
}

fn images_of(template: &Json) -> impl Iterator<Item = &str> {
    template["spec"]["containers"].items().iter().map(|it| it["image"].str().trim())
}

impl Sync<'_> {
    fn spec(&self) -> &Json {
        &self.config.body["spec"]
    }

    fn version(&self) -> i64 {
        self.config.body["status"]["latestVersion"].int()
    }

    fn latest(&self) -> Option<&ReplicationController> {
        self.rollouts.last().filter(|it| version_of(it) == self.version())
    }

    /// The one that has the replicas between rollouts. So a rollout that fails is undone.
    fn active(&self) -> Option<&ReplicationController> {
        self.rollouts.iter().rfind(|it| Phase::of(it) == Phase::Complete)
    }

    async fn run(&self) -> Result<()> {
        if self.config.is_deleting() {
            return self.report(None).await;
        } else if self.spec()["paused"].is_true() {
            return self.prune().await.and(self.report(None).await);
        } else if let Some(adopted) = self.rollouts.last().map(|it| version_of(it)).filter(|it| *it > self.version()) {
            return self.advance_to(adopted, self.config.body["status"]["details"].clone()).await;
        }
        // Two deployers would each scale the other's pods down.
        if self.latest().is_none() && !self.cancel_unfinished().await? {
            return Ok(());
        } else if images_of(&self.spec()["template"]).any(str::is_empty) {
            return self.report(None).await;
        } else if let Some(details) = self.trigger() {
            return self.advance_to(self.version() + 1, details).await;
        }
        match self.latest() {
            None if self.version() > 0 => self.create_rollout().await,
            Some(latest) if Phase::of(latest).is_final() => {
                self.scale().await.and(self.prune().await).and(self.report(None).await)
            }
            _ => self.report(None).await,
        }
    }

    fn awaited_image(&self) -> Option<&str> {
        let mut params = triggers(self.config, "ImageChange").map(|it| &it["imageChangeParams"]);
        params.find(|it| it["lastTriggeredImage"].is_zero()).map(|it| it["from"]["name"].str())
    }

    /// The `details` of the next version, if a trigger calls for one.
    fn trigger(&self) -> Option<Json> {
        let [on_config, on_image] = ["ConfigChange", "ImageChange"].map(|it| has_trigger(self.config, it));
        let config_change = json! { "causes": [json! { "type": "ConfigChange" }], "message": "config change" };
        if self.version() == 0 {
            return ((on_config || on_image) && self.awaited_image().is_none()).then_some(config_change);
        }
        let latest = self.latest()?;
        let is_new = |image: &&str| images_of(&latest.body["spec"]["template"]).all(|it| it != *image);
        let causes = Json::from_iter(images_of(&self.spec()["template"]).filter(is_new).map(|image| {
            let from = json! { "kind": "DockerImage", "name": image };
            json! { "imageTrigger": json! { "from": from }, "type": "ImageChange" }
        }));
        if on_image && !causes.is_zero() {
            return Some(json! { "causes": causes, "message": "image change" });
        }
        (on_config && spec_behind(latest)?["template"] != self.spec()["template"]).then_some(config_change)
    }

    /// The version of the object keeps a stale cache from counting one change twice.
    async fn advance_to(&self, version: i64, details: Json) -> Result<()> {
        let mut changed = Object::clone(self.config);
        changed.body["status"].set("latestVersion", version);
        changed.body["status"].set("details", details);
        self.client.update_status(changed).await.map(drop)
    }

    /// Returns whether all rollouts are over.
    async fn cancel_unfinished(&self) -> Result<bool> {
        let unfinished = Vec::from_iter(self.rollouts.iter().filter(|it| !Phase::of(it).is_final()));
        for rollout in unfinished.iter().filter(|it| !is_cancelled(it)) {
            let mut cancelled = Object::clone(rollout);
            cancelled.annotations.insert(CANCELLED, "true");
            cancelled.annotations.insert(REASON, "newer deployment was found running");
            self.client.update(cancelled).await?;
            let (name, version) = (rollout.key.name.as_str(), self.version());
            self.client
                .note("DeploymentCancelled", format!("Cancelled deployment {name:?} superceded by version {version}"));
        }
        Ok(unfinished.is_empty())
    }

    async fn create_rollout(&self) -> Result<()> {
        let version = self.version();
        match self.client.create(rollout::for_latest(self.config)).await {
            Ok(created) => {
                let message =
                    format!("Created new replication controller {:?} for version {version}", &*created.key.name);
                self.client.note("DeploymentCreated", message.clone());
                self.report(Some(status::progress("True", "NewReplicationControllerCreated", message))).await
            }
            // The cache lacks it, or the garbage collector has yet to take that of an earlier namesake.
            Err(why) if why.is(Reason::AlreadyExists) => Err(why),
            Err(why) => {
                let message = format!("Couldn't deploy version {version}: {}", why.message);
                self.client.cx().host.note_hindrance(self.config, Some(message.clone()));
                self.client.warn("DeploymentCreationFailed", message);
                self.report(Some(status::progress("False", "ReplicationControllerCreateError", why.message.clone())))
                    .await?;
                unless_terminating(why)
            }
        }
    }

    async fn scale(&self) -> Result<()> {
        let active = self.active().filter(|_| !self.spec()["test"].is_true()).map(|it| &it.uid);
        for rollout in &self.rollouts {
            let wanted = if Some(&rollout.uid) == active { self.spec()["replicas"].int() } else { 0 };
            if replicas_of(rollout) != wanted {
                let mut scaled = Object::clone(rollout);
                scaled.body["spec"].set("replicas", wanted);
                self.client.update(scaled).await?;
                let (name, before) = (rollout.key.name.as_str(), replicas_of(rollout));
                let message = format!("Scaled replication controller {name:?} from {before} to {wanted}");
                self.client.note("ReplicationControllerScaled", message);
            }
        }
        Ok(())
    }

    /// Of those before the active one, it keeps the latest few and any that has replicas.
    async fn prune(&self) -> Result<()> {
        let kept_from = self.active().map_or(self.version(), |it| version_of(it));
        let old = self.rollouts.iter().rev().filter(|it| version_of(it) < kept_from);
        let surplus = old.skip(self.spec()["revisionHistoryLimit"].int() as usize).filter(|it| replicas_of(it) == 0);
        all(surplus, async |rollout: &ReplicationController| {
            // A ReplicationController would by default leave its deployer pod behind.
            let options = DeleteOptions {
                propagation: Some(Propagation::Background),
                uid: Some(rollout.uid.clone()),
                ..DeleteOptions::default()
            };
            self.client.delete_with(rollout, options).await.tolerate(Reason::NotFound)
        })
        .await
    }

    async fn report(&self, progress: Option<Json>) -> Result<()> {
        let status = status::of(self.config, &self.rollouts, self.latest(), progress, self.client.cx().now());
        match self.config.with_new_status(status) {
            Some(changed) => self.client.update_status(changed).await.tolerate(Reason::NotFound).map(drop),
            None => Ok(()),
        }
    }

    fn hindrance(&self) -> Option<String> {
        match self.latest() {
            _ if self.spec()["paused"].is_true() => None,
            Some(latest) if Phase::of(latest) == Phase::Complete => None,
            Some(latest) if Phase::of(latest) == Phase::Failed => {
                Some(format!("its rollout {} has failed", latest.key))
            }
            Some(latest) => Some(format!("its rollout {} has not finished", latest.key)),
            None => Some(match self.awaited_image() {
                Some(tag) => format!("it has not rolled out, as no trigger has given it an image from {tag}"),
                None if self.spec()["triggers"].is_zero() => "it has not rolled out, as it has no trigger".into(),
                None => "it has not rolled out".into(),
            }),
        }
    }
}
