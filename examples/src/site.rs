//! The smallest useful operator: a `Site` owns a Deployment, and reports how much of it is available.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::watcher;
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced, status = "SiteStatus")]
pub struct SiteSpec {
    pub image: String,
    pub replicas: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteStatus {
    pub available_replicas: i32,
}

const NAME: &str = "site-operator";

struct Context {
    client: Client,
    recorder: Recorder,
}

pub async fn run(client: Client) {
    let context = Context { client: client.clone(), recorder: Recorder::new(client.clone(), NAME.into()) };
    Controller::new(Api::<Site>::all(client.clone()), watcher::Config::default())
        .owns(Api::<Deployment>::all(client), watcher::Config::default())
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(context))
        .for_each(async |outcome| tracing::debug!(?outcome, "reconciled"))
        .await;
}

async fn reconcile(site: Arc<Site>, context: Arc<Context>) -> kube::Result<Action> {
    let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
    let wanted = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "ownerReferences": [site.controller_owner_ref(&())]},
        "spec": {
            "replicas": site.spec.replicas,
            "selector": {"matchLabels": {"site": name}},
            "template": {
                "metadata": {"labels": {"site": name}},
                "spec": {"containers": [{"name": "web", "image": site.spec.image}]},
            },
        },
    });
    let deployments = Api::<Deployment>::namespaced(context.client.clone(), &namespace);
    let deployment = deployments.patch(&name, &PatchParams::apply(NAME).force(), &Patch::Apply(wanted)).await?;

    let status = SiteStatus { available_replicas: deployment.status.and_then(|it| it.available_replicas).unwrap_or(0) };
    if site.status.as_ref() != Some(&status) {
        let sites = Api::<Site>::namespaced(context.client.clone(), &namespace);
        sites.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
        let event = Event {
            type_: EventType::Normal,
            reason: "Synced".into(),
            note: Some(format!("{} of {} replicas are available", status.available_replicas, site.spec.replicas)),
            action: "Sync".into(),
            secondary: None,
        };
        context.recorder.publish(&event, &site.object_ref(&())).await?;
    }
    Ok(Action::await_change())
}
