//! A database operator: each `Database` has a password, a Service, and a StatefulSet with a volume for each member.
//!
//! It is correct, but can be told to make one of three [mistakes](Mistake) of the kinds found in real operators.

mod manifests;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::finalizer::{self, Event, finalizer};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Database", namespaced, status = "DatabaseStatus")]
pub struct DatabaseSpec {
    pub image: String,
    pub replicas: i32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseStatus {
    pub ready_replicas: i32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mistake {
    /// Deletes volumes on the word of its cache, which may show an earlier database of the same name.
    TrustsItsCache,
    /// Takes the password for proof that the Service, which is written after it, is there too.
    InfersTheSecondWrite,
    /// Deletes a member's volume only on seeing its pod terminate.
    AwaitsAPassingState,
}

const NAME: &str = "database-operator";
const FINALIZER: &str = "example.com/volumes";
const LABEL: &str = "example.com/database";

struct Context {
    client: Client,
    mistake: Option<Mistake>,
}

pub async fn run(client: Client, mistake: Option<Mistake>) {
    // As client-go's informers do, it lets any API server answer a list from its cache. Kube asks for that only without pages.
    let everything = watcher::Config { page_size: None, ..watcher::Config::default().any_semantic() };
    let labelled = everything.clone().labels(LABEL);
    Controller::new(Api::<Database>::all(client.clone()), everything)
        .owns(Api::<StatefulSet>::all(client.clone()), labelled.clone())
        .watches(Api::<Pod>::all(client.clone()), labelled.clone(), database_of)
        .watches(Api::<PersistentVolumeClaim>::all(client.clone()), labelled, database_of)
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(5)), Arc::new(Context { client, mistake }))
        .for_each(async |outcome| tracing::debug!(?outcome, "reconciled"))
        .await;
}

fn database_of(part: impl Resource) -> Option<ObjectRef<Database>> {
    Some(ObjectRef::new(part.labels().get(LABEL)?).within(&part.namespace()?))
}

async fn reconcile(cached: Arc<Database>, context: Arc<Context>) -> Result<Action, finalizer::Error<kube::Error>> {
    let mut sync = Sync { context: &context, database: cached };
    let databases = sync.api::<Database>();
    if !sync.makes(Mistake::TrustsItsCache) {
        let live = databases.get_opt(&sync.name()).await.map_err(finalizer::Error::ApplyFailed)?;
        let Some(live) = live else { return Ok(Action::await_change()) };
        sync.database = Arc::new(live);
    }
    finalizer(&databases, FINALIZER, sync.database.clone(), async |event| {
        match event {
            Event::Apply(_) => sync.bring_up().await?,
            Event::Cleanup(_) => sync.tear_down().await?,
        }
        Ok(Action::await_change())
    })
    .await
}

/// One reconcile of one database.
struct Sync<'a> {
    context: &'a Context,
    database: Arc<Database>,
}

impl Sync<'_> {
    async fn bring_up(&self) -> kube::Result<()> {
        let is_new = self.api::<Secret>().get_opt(&self.name()).await?.is_none();
        if is_new {
            self.apply::<Secret>(manifests::password(&self.database)).await?;
        }
        if is_new || !self.makes(Mistake::InfersTheSecondWrite) {
            self.apply::<Service>(manifests::service(&self.database)).await?;
        }
        let members = self.apply::<StatefulSet>(manifests::members(&self.database)).await?;
        self.delete_surplus_volumes().await?;
        let status = DatabaseStatus { ready_replicas: members.status.and_then(|it| it.ready_replicas).unwrap_or(0) };
        let patch = Patch::Merge(json!({"status": status}));
        self.api::<Database>().patch_status(&self.name(), &PatchParams::default(), &patch).await.map(drop)
    }

    /// A member that joins again must not find the data that it left with.
    async fn delete_surplus_volumes(&self) -> kube::Result<()> {
        let claims = self.api::<PersistentVolumeClaim>();
        let names: Vec<_> = if self.makes(Mistake::AwaitsAPassingState) {
            let pods = self.api::<Pod>().list(&self.own()).await?;
            let leaving = pods.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_some());
            leaving.map(|pod| format!("data-{}", pod.name_any())).collect()
        } else {
            claims.list(&self.own()).await?.iter().map(ResourceExt::name_any).collect()
        };
        let ordinal = |name: &str| name.rsplit_once('-')?.1.parse::<i32>().ok();
        for name in names.iter().filter(|name| ordinal(name) >= Some(self.database.spec.replicas)) {
            ignoring_absence(claims.delete(name, &DeleteParams::default()).await)?;
        }
        Ok(())
    }

    async fn tear_down(&self) -> kube::Result<()> {
        ignoring_absence(self.api::<StatefulSet>().delete(&self.name(), &DeleteParams::background()).await)?;
        self.api::<PersistentVolumeClaim>().delete_collection(&DeleteParams::default(), &self.own()).await?;
        // The garbage collector would delete it too, but a successor might find it first and take it for its own.
        ignoring_absence(self.api::<Secret>().delete(&self.name(), &DeleteParams::default()).await)
    }

    async fn apply<K>(&self, manifest: Value) -> kube::Result<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
    {
        self.api::<K>().patch(&self.name(), &PatchParams::apply(NAME).force(), &Patch::Apply(manifest)).await
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.database.namespace().unwrap_or_default())
    }

    fn own(&self) -> ListParams {
        ListParams::default().labels(&format!("{LABEL}={}", self.name()))
    }

    fn name(&self) -> String {
        self.database.name_any()
    }

    fn makes(&self, mistake: Mistake) -> bool {
        self.context.mistake == Some(mistake)
    }
}

fn ignoring_absence<T>(result: kube::Result<T>) -> kube::Result<()> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result.map(drop),
    }
}
