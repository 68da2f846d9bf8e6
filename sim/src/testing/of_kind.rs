//! The objects of one kind, with no type of kube's.

use std::marker::PhantomData;
use std::panic::Location;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use towtank_apiserver::{Action, Body, DeleteOptions, Patch, Propagation, Request, Resource, Server, Subresource};

use super::Cluster;
use super::handle::{or_panic, to_json};
use super::objects::key_of;
use crate::driver::requests;

/// Reads and changes the objects of one kind, as JSON or as [any type](OfKind::typed) that serde can read.
/// So it suits every release of kube. The methods act as those of a [`Cluster`] do.
///
/// ```
/// use serde_json::json;
///
/// towtank::Test::new().run(async |cluster| {
///     cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}));
///     let maps = cluster.kind("ConfigMap");
///     maps.patch("settings", &json!({"data": {"colour": "blue"}}));
///     assert_eq!(maps.get("settings").unwrap()["data"]["colour"], "blue");
/// });
/// ```
pub struct OfKind<T = Value> {
    pub(super) cluster: Cluster,
    pub(super) kind: String,
    /// Without one, it is the preferred version.
    api_version: Option<String>,
    read_as: PhantomData<fn() -> T>,
}

impl<T> std::fmt::Debug for OfKind<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("OfKind").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Cluster {
    /// The objects of a kind, which is spelled as for kubectl.
    pub fn kind(&self, kind: &str) -> OfKind {
        OfKind { cluster: self.clone(), kind: kind.into(), api_version: None, read_as: PhantomData }
    }
}

impl<T> OfKind<T> {
    /// The same, read as this type.
    pub fn typed<U>(self) -> OfKind<U> {
        OfKind { cluster: self.cluster, kind: self.kind, api_version: self.api_version, read_as: PhantomData }
    }

    /// The same in another version than the preferred, such as `example.com/v1beta1`. The kind must be spelled as in a
    /// manifest then.
    pub fn in_version(self, api_version: &str) -> OfKind<T> {
        OfKind { api_version: Some(api_version.into()), ..self }
    }

    pub(super) fn resource<'a>(&self, server: &'a Server) -> towtank_apiserver::Result<&'a Resource> {
        let registry = server.registry();
        let in_version = |api_version: &String| registry.exactly(api_version, &self.kind);
        let resource = self.api_version.as_ref().map_or_else(|| registry.spelled(&self.kind), in_version);
        resource.ok_or_else(|| requests::no_such_kind(&self.kind))
    }

    pub(super) fn request(&self, server: &Server, name: &str, action: Action) -> towtank_apiserver::Result<Request> {
        self.resource(server).map(|resource| requests::request(resource, key_of(resource, name), action))
    }

    /// Changes an object by a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: &impl Serialize) {
        self.patch_on(Subresource::None, name, patch);
    }

    /// The same, on its status.
    #[track_caller]
    pub fn patch_status(&self, name: &str, patch: &impl Serialize) {
        self.patch_on(Subresource::Status, name, patch);
    }

    #[track_caller]
    fn patch_on(&self, subresource: Subresource, name: &str, patch: &impl Serialize) {
        let action = Action::Patch(Patch::Merge(to_json(patch)));
        self.cluster.write(|server| Ok(self.request(server, name, action)?.on(subresource)));
    }

    /// Deletes an object, as `kubectl delete --wait=false` does.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        let options = DeleteOptions { propagation: Some(Propagation::Background), ..DeleteOptions::default() };
        self.cluster.write(|server| self.request(server, name, Action::Delete(options.into())));
    }

    /// Changes an object of a custom kind up to three times, and settles after each. The edits are drawn from the
    /// kind's schema, within these fields, such as `["spec"]` or `["spec.replicas", "spec.storage"]`.
    ///
    /// [`explore`](crate::Test::explore) draws new ones every 20 runs, and shrinks them with the faults.
    #[track_caller]
    pub fn edit_at_random<'a>(&'a self, name: &'a str, within: &'a [&str]) -> impl Future<Output = ()> + 'a {
        self.cluster.editor.edit(self, name, within, Location::caller())
    }
}

impl<T: DeserializeOwned> OfKind<T> {
    /// What is stored under this name.
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<T> {
        self.find(Some(name)).pop()
    }

    /// Every stored object, in the order of namespaces and names.
    #[track_caller]
    pub fn list(&self) -> Vec<T> {
        self.find(None)
    }

    #[track_caller]
    fn find(&self, name: Option<&str>) -> Vec<T> {
        let found = self.cluster.look(|objects| self.resource(objects.server).map(|it| objects.find(Some(it), name)));
        or_panic(
            or_panic(found.map_err(|status| status.message.clone())).into_iter().map(serde_json::from_value).collect(),
        )
    }

    /// Changes an object, as `kubectl edit` does. Fields that the type does not know are dropped.
    #[track_caller]
    pub fn edit(&self, name: &str, change: impl FnOnce(&mut T))
    where
        T: Serialize,
    {
        let mut object = or_panic(self.get(name).ok_or_else(|| format!("there is no {} {name}", self.kind)));
        change(&mut object);
        let action = Action::Update(Body::Json(to_json(&object)));
        self.cluster.write(|server| self.request(server, name, action));
    }
}
