//! The lifecycle hooks of a rollout: pods that run before, amid or after it.

use std::time::Duration;

use towtank_model::api::Pod;
use towtank_model::{Json, Object, Reason, json};

use super::deployer_pod::{Deployer, Stop};
use super::params_of;
use super::rollout::helper_pod;
use crate::runtime::Tolerate;

impl Deployer<'_> {
    /// `moment` is `pre`, `mid` or `post`.
    pub(super) async fn run_hook(&self, moment: &str) -> Result<(), Stop> {
        let hook = &params_of(&self.spec)[moment];
        if hook["execNewPod"].is_null() {
            return Ok(());
        }
        let outcome = match self.hook_pod(moment, &hook["execNewPod"]) {
            Some(pod) => self.run_to_end(pod).await?,
            None => Err("its container is not in the template"),
        };
        match outcome {
            Err(why) if hook["failurePolicy"].str() != "Ignore" => {
                Err(Stop::Failed(format!("{moment} hook failed: {why}")))
            }
            _ => Ok(()),
        }
    }

    async fn run_to_end(&self, pod: Object) -> Result<Result<(), &'static str>, Stop> {
        let (client, key) = (self.cx.client(), pod.key.clone());
        self.stay_alive().await?;
        client.create(pod).await.tolerate(Reason::AlreadyExists)?;
        let live = async || client.get::<Pod>(&key).await.tolerate(Reason::NotFound);
        // Only the deadline of the deployer's own pod ends this.
        self.wait(Duration::MAX, async || Ok(live().await?.is_none_or(|it| it.status().is_terminal()))).await?;
        Ok(live().await?.filter(|it| it.status().phase() == "Succeeded").map(drop).ok_or("its pod has not succeeded"))
    }

    /// It is one of the template's containers with another command.
    fn hook_pod(&self, moment: &str, exec: &Json) -> Option<Object> {
        let template = self.to.body.at("spec.template.spec");
        let base = match template["containers"].items() {
            [only] if exec["containerName"].is_zero() => only,
            all => all.iter().find(|it| it["name"] == exec["containerName"])?,
        };
        let is_overridden = |it: &Json| exec["env"].items().iter().any(|own| own["name"] == it["name"]);
        let variables = base["env"].items().iter().filter(|it| !is_overridden(it)).chain(exec["env"].items());
        let wanted = |list: &Json| {
            Json::from_iter(list.items().iter().filter(|it| exec["volumes"].items().contains(&it["name"])))
        };
        let container = json! {
            "command": &exec["command"],
            "env": Json::from_iter(variables),
            "envFrom": &base["envFrom"],
            "image": &base["image"],
            "name": "lifecycle",
            "resources": &base["resources"],
            "volumeMounts": wanted(&base["volumeMounts"]),
        };
        let mut pod = helper_pod(&self.to, &self.spec, &format!("hook-{moment}"), container);
        pod.labels.insert("openshift.io/deployer-pod.type", format!("hook-{moment}"));
        pod.body["spec"].set("serviceAccountName", &template["serviceAccountName"]);
        pod.body["spec"].set("volumes", wanted(&template["volumes"]));
        Some(pod)
    }
}
