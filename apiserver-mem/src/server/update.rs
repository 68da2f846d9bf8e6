//! The stages of an update or a patch.

use std::sync::Arc;

use super::Handler;
use super::write::PendingWrite;
use crate::kinds::check::validated;
use crate::kinds::{Generation, certificate, namespace, pod, update_warnings};
use crate::managed::differ_only_in_time;
use crate::patch::merge_fields;
use crate::{Body, Cause, Json, Kind, Meta, Object, Patch, Reply, Result, Status, Subresource};

impl Handler<'_> {
    /// An update of what is not there is a create, for the few kinds that allow it.
    pub(super) fn decode_update(&self, body: Body) -> Result<PendingWrite> {
        let stored = self.stored();
        let mut new = self.decode(body, stored.as_deref().ok().filter(|_| self.subresource != Subresource::Scale))?;
        let rules = self.rules;
        let stored = match stored {
            Err(_) if rules.create_on_update && self.subresource == Subresource::None && new.uid.is_empty() => {
                new.resource_version = 0;
                self.record_managers(&mut new, None);
                return Ok(PendingWrite::Create(new));
            }
            stored => stored?,
        };
        if !new.uid.is_empty() {
            self.require_uid(&new.uid, &stored)?;
        }
        // Some kinds refuse to be overwritten by a client that has not read them.
        if new.resource_version == 0 && !rules.unconditional_update && self.subresource != Subresource::Scale {
            validated(new.kind, &new.key.name, &new.body, |root| {
                root.holding("metadata.resourceVersion", &0.into()).invalid("must be specified for an update");
            })?;
        }
        self.overwriting(stored, new)
    }

    pub(super) fn decode_patch(&self, patch: &Patch) -> Result<PendingWrite> {
        if let Patch::Apply { configuration, force } = patch {
            return self.decode_apply(configuration, *force);
        }
        let stored = self.stored()?;
        let new = self.patched(&stored, patch)?;
        self.overwriting(stored, new)
    }

    /// The part of `stored` that the request addresses, with the patch applied.
    pub(super) fn patched(&self, stored: &Arc<Object>, patch: &Patch) -> Result<Box<Object>> {
        let current = self.view(stored.clone());
        let (_, api_version, shape) = self.body_type();
        let body = match self.merged_into_body(&current, patch) {
            Some(object) => Body::Object(Box::new(object)),
            None if self.subresource == Subresource::Scale => {
                Body::Json(patch.apply(&current.to_json(api_version), shape)?)
            }
            None => Body::Json(patch.apply(&self.served.to_json(&current), shape)?),
        };
        let new = self.read(body, Some(&current)).map_err(|why| {
            let cause =
                Cause { reason: "FieldValueInvalid", field: "patch".into(), message: format!("Invalid value: {why}") };
            Status::invalid(current.kind, &current.key.name, vec![cause])
        })?;
        self.accept(new, Some(&current))
    }

    /// A merge patch with no metadata but a version, as every kubelet's is, is applied without spelling the metadata out.
    fn merged_into_body(&self, current: &Object, patch: &Patch) -> Option<Object> {
        let Patch::Merge(patch) = patch else { return None };
        let version = patch["metadata"]["resourceVersion"].as_str()?.parse().ok()?;
        let names_type = patch.map().contains_key("apiVersion") || patch.map().contains_key("kind");
        let is_plain = patch["metadata"].map().len() == 1 && !names_type;
        (is_plain && self.options.caller.is_none() && self.served.is_built_in()).then(|| Object {
            kind: current.kind,
            meta: Meta { resource_version: version, ..current.meta.clone() },
            body: merge_fields(&current.body, patch.map(), |field| field != "metadata"),
        })
    }

    /// Fails if the object of this name is no longer the one that the client means.
    pub(super) fn require_uid(&self, uid: &str, stored: &Meta) -> Result<()> {
        if uid == stored.uid {
            return Ok(());
        }
        Err(self
            .conflict(&format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {}", stored.uid)))
    }

    /// The write that puts `given` in place of `stored`, as far as the part that the request addresses allows.
    fn overwriting(&self, stored: Arc<Object>, given: Box<Object>) -> Result<PendingWrite> {
        let mut new = self.combine(&stored, given)?;
        self.record_managers(&mut new, Some(&stored));
        Ok(PendingWrite::Update { new, stored })
    }

    /// A stored body as it would be if it were written back unchanged.
    fn content(&self, stored: &Object) -> Json {
        self.served
            .custom
            .as_ref()
            .map_or_else(|| stored.body.clone(), |it| it.conform(&it.as_read(&stored.body), &mut Vec::new()))
    }

    /// Whether the request can reach more than the status and the finalizers.
    fn changes_content(&self) -> bool {
        matches!(
            self.subresource,
            Subresource::None | Subresource::Scale | Subresource::Resize | Subresource::EphemeralContainers
        )
    }

    pub(super) fn mutate_update(&self, new: &mut Object, stored: &Object) {
        keep_system_fields(new, stored);
        self.admit_update(new, stored);
    }

    /// A write to the status is judged by the rules for that alone, and never moves the generation.
    pub(super) fn validate_update(&mut self, new: &mut Object, stored: &Object) -> Result<()> {
        let rules = self.rules;
        let changes_content = self.changes_content();
        if changes_content {
            (rules.prepare)(new, Some(stored));
            self.allocate(new, Some(stored))?;
            if matches!(rules.generation, Generation::Content | Generation::Changes) && new.body != self.content(stored)
            {
                new.generation += 1;
            }
        }
        self.validate(new, Some(stored), |root| {
            if matches!(self.subresource, Subresource::Resize | Subresource::EphemeralContainers) {
                pod::parts::validate(self.subresource, root, stored);
            } else if changes_content || self.subresource == Subresource::Finalize {
                (rules.validate)(root, new, Some(stored));
            } else {
                (rules.validate_status)(&root.get("status"), new, stored);
                if self.subresource == Subresource::Status && new.kind == Kind::SIGNING_REQUEST {
                    certificate::refuse_new_verdicts(&root.get("status"), stored);
                }
            }
        })?;
        self.admit_valid(new, Some(stored))
    }

    pub(super) fn commit_update(&mut self, mut new: Box<Object>, stored: &Arc<Object>) -> Result<Reply> {
        if self.changes_content() {
            self.charge_quotas(&new, Some(stored))?;
            let inert = || if new.body == stored.body { Vec::new() } else { self.server.inert(&new) };
            self.warn(|| [update_warnings(&new, stored), inert()].concat());
        }
        // The update that takes the last finalizer off a deleted object removes it. One that changes nothing is not
        // stored, so that it wakes no watcher.
        let result = if is_finalized(&new) {
            self.remove(stored);
            new.into()
        } else if is_unchanged(&mut new, stored) {
            stored.clone()
        } else {
            let written = self.commit(new);
            self.server.former_versions.note_rewritten(&written, stored);
            written
        };
        Ok(Reply::Object(self.view(result)))
    }
}

/// Whether storing `new` would change nothing but the times in `managedFields`.
fn is_unchanged(new: &mut Object, stored: &Object) -> bool {
    if new.body != stored.body {
        return false;
    }
    let own = std::mem::replace(&mut new.managed_fields, stored.managed_fields.clone());
    let is_unchanged = new == stored && differ_only_in_time(&own, &stored.managed_fields);
    new.managed_fields = own;
    is_unchanged
}

/// A client cannot set these. One that tries to change the UID or the deletion is left for validation to refuse.
fn keep_system_fields(new: &mut Meta, stored: &Meta) {
    if new.uid.is_empty() {
        new.uid = stored.uid.clone();
    }
    new.resource_version = stored.resource_version;
    new.generation = stored.generation;
    new.creation_timestamp = stored.creation_timestamp;
    new.deletion_timestamp = stored.deletion_timestamp.or(new.deletion_timestamp);
    new.deletion_grace_period_seconds = new.deletion_grace_period_seconds.or(stored.deletion_grace_period_seconds);
}

/// Whether a deleted object has nothing left to wait for.
pub(super) fn is_finalized(object: &Object) -> bool {
    object.is_deleting()
        && object.finalizers.is_empty()
        && object.deletion_grace_period_seconds.unwrap_or(0) == 0
        && !namespace::holds_content(object)
}
