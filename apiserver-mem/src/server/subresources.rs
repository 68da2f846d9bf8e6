//! What each subresource shows of an object, and what a write to it may change.

use std::sync::Arc;

use super::{Handler, decode};
use crate::custom::ScalePaths;
use crate::kinds::check::validated;
use crate::kinds::{StatusWrites, certificate, pod};
use crate::{Json, Kind, Meta, Object, Registry, Result, Selector, Status, Subresource, json};

impl<'a> Handler<'a> {
    /// A custom kind says in its definition where its replicas are.
    pub(super) fn scale_paths(&self) -> ScalePaths<'a> {
        let usual = ScalePaths { wanted: "spec.replicas", present: "status.replicas", selector: "spec.selector" };
        self.served.custom.as_ref().map_or(usual, |custom| custom.scale_paths())
    }

    /// What the request's subresource shows of an object. All but the scale show the whole.
    pub(super) fn view(&self, object: Arc<Object>) -> Arc<Object> {
        if self.subresource == Subresource::Scale { Arc::new(scale_of(&object, &self.scale_paths())) } else { object }
    }

    pub(super) fn may_write_status(&self, needed: StatusWrites) -> bool {
        !self.served.has(Subresource::Status) || self.rules.status_writes >= needed
    }

    pub(super) fn get(&self) -> Result<Arc<Object>> {
        self.require_version(
            self.options.caller.as_ref().and_then(|it| it.options["resourceVersion"].str().parse().ok()),
        )?;
        let stored = self.stored()?;
        let wanted = self.scale_paths().wanted;
        if self.subresource == Subresource::Scale
            && !self.served.is_built_in()
            && self.served.to_json(&stored).at(wanted).is_null()
        {
            return Err(Status::internal_error(format!("the spec replicas field \".{wanted}\" does not exist")));
        }
        Ok(self.view(stored))
    }

    /// The whole object that results from writing `given` to the part that the request addresses.
    pub(super) fn combine(&self, stored: &Object, mut given: Box<Object>) -> Result<Box<Object>> {
        let is_outdated = decode::is_outdated(&given, stored);
        if self.subresource == Subresource::Scale && (self.served.is_built_in() || !is_outdated) {
            // Kubernetes names the field of a custom kind as its definition does.
            let path = self
                .served
                .custom
                .as_ref()
                .map_or("spec.replicas".into(), |it| format!(".{}", it.scale_paths().wanted));
            validated(Kind::SCALE, &given.key.name, &given.body, |root| {
                root.holding(&path, root.at("spec.replicas")).at_least(0)
            })?;
        }
        if is_outdated {
            return Err(self.conflict(
                "the object has been modified; please apply your changes to the latest version and try again",
            ));
        }
        match self.subresource {
            Subresource::None if let Some(strategy) = self.strategy() => {
                Self::prepare_by(strategy, &mut given, Some(stored))?
            }
            // Where the status has a subresource, a write to the object leaves it alone.
            Subresource::None if !self.may_write_status(StatusWrites::Always) => {
                given.body.set("status", &stored.body["status"])
            }
            Subresource::None
            | Subresource::Binding
            | Subresource::Eviction
            | Subresource::Token
            | Subresource::Instantiate
            | Subresource::Rollback => {}
            // A custom kind's status write changes nothing else. A built-in kind's can change the metadata too.
            Subresource::Status if !self.served.is_built_in() => {
                *given = Object { body: stored.body.clone().with("status", &given.body["status"]), ..stored.clone() };
            }
            Subresource::Approval | Subresource::Status if stored.kind == Kind::SIGNING_REQUEST => {
                let status = certificate::status_after(
                    self.subresource,
                    &given.body["status"],
                    &stored.body["status"],
                    self.now,
                );
                given.body = stored.body.clone().with("status", status);
            }
            Subresource::Approval | Subresource::Status => {
                self.rules.status_keeps.iter().for_each(|field| put_back(field, &mut given, stored));
                if !differ_only_in_status(&given.body, &stored.body) {
                    given.body = stored.body.clone().with("status", &given.body["status"]);
                }
                if given.kind == Kind::POD {
                    given.deletion_timestamp = None;
                    // The class is fixed when the pod is made, so a status that leaves it out keeps it.
                    if given.body["status"]["qosClass"].is_null() {
                        given.body["status"].set("qosClass", &stored.body["status"]["qosClass"]);
                    }
                }
            }
            Subresource::Resize | Subresource::EphemeralContainers => {
                let spec = pod::parts::spec_after(self.subresource, &given.body["spec"], &stored.body["spec"]);
                let Meta { generate_name, managed_fields, .. } = given.meta.clone();
                let meta = Meta { generate_name, managed_fields, ..stored.meta.clone() };
                *given = Object::new(Kind::POD, meta, stored.body.clone().with("spec", spec));
            }
            Subresource::Finalize => given.body.set("status", &stored.body["status"]),
            Subresource::Scale => {
                let replicas = given.body["spec"]["replicas"].int();
                *given = stored.clone();
                *given.body.at_mut(self.scale_paths().wanted) = replicas.into();
            }
        }
        Ok(given)
    }
}

fn put_back(field: &str, given: &mut Meta, stored: &Meta) {
    match field {
        "annotations" => given.annotations = stored.annotations.clone(),
        "finalizers" => given.finalizers = stored.finalizers.clone(),
        "labels" => given.labels = stored.labels.clone(),
        _ if given.has_owners_of(stored) => {}
        _ => given.owner_references = stored.owner_references.clone(),
    }
}

/// Whether two bodies have the very same spec, a status each, and nothing else. A controller's status write is so.
fn differ_only_in_status(new: &Json, old: &Json) -> bool {
    new["spec"].is_same(&old["spec"]) && [new, old].iter().all(|body| body.map().len() == 2 && body["status"].is_set())
}

/// A Scale has the object's own version, so that writing it back is under the same lock.
fn scale_of(object: &Object, paths: &ScalePaths) -> Object {
    let meta = Meta {
        uid: object.uid.clone(),
        resource_version: object.resource_version,
        creation_timestamp: object.creation_timestamp,
        ..Meta::named(object.key.clone())
    };
    let selector = match object.body.at(paths.selector) {
        // Its selector, like an add-on's, is a plain map of labels. A custom kind's is text already.
        Json::Map(labels)
            if object.kind == Kind::REPLICATION_CONTROLLER || Registry::built_in(object.kind).is_none() =>
        {
            Some(Selector::from_labels(labels).to_string())
        }
        selector @ Json::Map(_) => Some(Selector::from_json(selector).to_string()),
        text => text.as_str().map(String::from),
    };
    let body = json! {
        "spec": json! { "replicas": Some(object.body.at(paths.wanted)).filter(|replicas| !replicas.is_zero()) },
        "status": json! { "replicas": object.body.at(paths.present).int(), "selector": selector },
    };
    Object::new(Kind::SCALE, meta, body)
}
