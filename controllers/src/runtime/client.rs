//! The client through which controllers make requests.
//!
//! Every method leads to one or more requests, and at each `await` other tasks can run or the process can die.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;
use towtank_model::api::Typed;
use towtank_model::{
    Action, DeleteOptions, Json, Key, Kind, Object, OwnerReference, Page, Patch, Query, Reason, Reply, Request, Result,
    Status, Subresource, json,
};

use super::Host;

/// Talks to the API server. A clone is as good as the original.
#[derive(Clone)]
pub(crate) struct Client {
    pub(super) host: Rc<dyn Host>,
    /// The object that the requests are made for, as the cache showed it. The trace and the invariants read it.
    pub(super) owner: Option<Arc<Object>>,
}

fn broken(what: &str) -> Status {
    Status::new(Reason::InternalError, what)
}

impl Client {
    /// The request goes out at once. Were it kept until the first poll, every future above this would have to hold it.
    fn send(&self, request: Request) -> impl Future<Output = Result<Reply>> + use<> {
        let reply = self.host.request(request, self.owner.clone());
        reply.map(|reply| reply.unwrap_or_else(|| Err(broken("the connection was closed"))))
    }

    /// For any request that is answered with one object.
    pub(crate) fn call(&self, request: Request) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.send(request).map(|reply| reply?.into_object().ok_or_else(|| broken("the reply holds no object")))
    }

    /// An empty namespace means all of them.
    pub(crate) async fn list(&self, kind: Kind, namespace: &str, query: Query) -> Result<Page> {
        match self.send(Request::new(kind, Key::new(namespace, ""), Action::List(query.into()))).await? {
            Reply::List(page) => Ok(page),
            _ => Err(broken("the reply holds no list")),
        }
    }

    /// Reads from the server itself, past every cache.
    pub(crate) async fn get<K: Typed>(&self, key: &Key) -> Result<K> {
        self.get_any(K::KIND, key).await.map(K::from)
    }

    pub(crate) fn get_any(&self, kind: Kind, key: &Key) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.call(Request::new(kind, key.clone(), Action::Get))
    }

    pub(crate) fn create(&self, object: Object) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.call(Request::create(object))
    }

    /// Fails with a conflict if the object has changed since the version that it names.
    pub(crate) fn update(&self, object: Object) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.call(Request::update(object))
    }

    pub(crate) fn update_status(&self, object: Object) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.call(Request::update(object).on(Subresource::Status))
    }

    /// Writes a status that has changed. The cache often lacks a controller's own last write, so after a failure
    /// there is one more try, on the live object.
    pub(crate) async fn overwrite_status(&self, object: &Object, status: Json) -> Result<()> {
        let Some(changed) = object.with_new_status(status.clone()) else { return Ok(()) };
        if self.update_status(changed).await.is_ok() {
            return Ok(());
        }
        let mut live = Arc::unwrap_or_clone(self.get_any(object.kind, &object.key).await?);
        live.body.set("status", status);
        self.update_status(live).await.map(drop)
    }

    pub(crate) fn patch(
        &self,
        object: &Object,
        subresource: Subresource,
        patch: Patch,
    ) -> impl Future<Output = Result<Arc<Object>>> + use<> {
        self.call(Request::new(object.kind, object.key.clone(), Action::Patch(patch)).on(subresource))
    }

    pub(crate) async fn delete(&self, object: &Object) -> Result<()> {
        self.delete_with(object, DeleteOptions::default()).await
    }

    pub(crate) async fn delete_with(&self, object: &Object, options: DeleteOptions) -> Result<()> {
        self.send(Request::new(object.kind, object.key.clone(), Action::Delete(options.into()))).await.map(drop)
    }

    /// Adds or changes owner references.
    pub(crate) async fn set_owners(&self, object: &Object, owners: &[OwnerReference]) -> Result<Arc<Object>> {
        self.patch_owners(object, owners.iter().collect()).await
    }

    /// Takes out the references to these owners, and leaves the others.
    pub(crate) async fn remove_owners(&self, object: &Object, uids: &[&str]) -> Result<Arc<Object>> {
        self.patch_owners(object, uids.iter().map(|uid| json! { "$patch": "delete", "uid": *uid }).collect()).await
    }

    /// Succeeds whatever else has changed in the object.
    pub(crate) async fn drop_finalizer(&self, object: &Object, finalizer: &str) -> Result<Arc<Object>> {
        self.patch_metadata(object, json! { "$deleteFromPrimitiveList/finalizers": [finalizer] }).await
    }

    async fn patch_owners(&self, object: &Object, changes: Json) -> Result<Arc<Object>> {
        self.patch_metadata(object, json! { "ownerReferences": changes }).await
    }

    pub(crate) async fn patch_metadata(&self, object: &Object, changes: Json) -> Result<Arc<Object>> {
        // The UID cannot change, so naming it keeps the patch off a later object of the same name.
        let patch = json! { "metadata": changes.with("uid", &object.uid) };
        self.patch(object, Subresource::None, Patch::Strategic(patch)).await
    }

    /// Fails with a conflict if the object has changed since this version of it.
    pub(crate) async fn remove_finalizer(&self, object: &Object, finalizer: &str) -> Result<Arc<Object>> {
        let rest = Json::from_iter(object.finalizers.iter().filter(|held| *held != finalizer));
        let patch =
            json! { "metadata": json! { "finalizers": rest, "resourceVersion": object.resource_version.to_string() } };
        self.patch(object, Subresource::None, Patch::Merge(patch)).await
    }
}

/// For the failures that a caller expects, such as finding that what it deletes is gone already.
pub(crate) trait Tolerate<T> {
    /// Turns a failure for this reason into `None`.
    fn tolerate(self, reason: Reason) -> Result<Option<T>>;
}

impl<T> Tolerate<T> for Result<T> {
    fn tolerate(self, reason: Reason) -> Result<Option<T>> {
        match self {
            Err(status) if status.is(reason) => Ok(None),
            result => result.map(Some),
        }
    }
}

/// Nothing can be created in a namespace that is being deleted, and nothing needs to be.
pub(crate) fn unless_terminating(status: Status) -> Result<()> {
    if status.has_cause("NamespaceTerminating") { Ok(()) } else { Err(status) }
}
