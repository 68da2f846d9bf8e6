//! Updates and patches.

use std::sync::Arc;

use super::Call;
use crate::kinds::check::validated;
use crate::kinds::{Generation, metadata, namespace};
use crate::{Body, Cause, Meta, Object, Part, Patch, Reply, Result, Status};

impl Call<'_> {
    pub(super) fn update(&mut self, body: Body) -> Result<Reply> {
        let stored = self.stored();
        let new = self.decode(body, stored.as_deref().ok().filter(|_| self.part != Part::Scale))?;
        let rules = self.resource.rules;
        let stored = match stored {
            Err(_) if rules.create_on_update && self.part == Part::Whole && new.uid.is_empty() => {
                return self.insert(new);
            }
            stored => stored?,
        };
        if !new.uid.is_empty() {
            self.require_uid(&new.uid, &stored)?;
        }
        if new.resource_version == 0 && !rules.unconditional_update && self.part != Part::Scale {
            validated(new.kind, &new.key.name, &new.body, |root| {
                root.holding("metadata.resourceVersion", &0.into()).invalid("must be specified for an update");
            })?;
        }
        self.replace(&stored, new)
    }

    pub(super) fn patch(&mut self, patch: &Patch) -> Result<Reply> {
        let stored = self.stored()?;
        let current = self.view(&stored);
        let (_, api_version, shape) = self.body_type();
        let body = Body::Json(patch.apply(&current.to_json(api_version), shape)?);
        let decoded = self.conform(body, Some(&current)).map_err(|misfit| {
            let cause = Cause {
                reason: "FieldValueInvalid",
                field: "patch".into(),
                message: format!("Invalid value: {misfit}"),
            };
            Status::invalid(current.kind, &current.key.name, vec![cause])
        })?;
        let new = self.accept(decoded)?;
        self.replace(&stored, new)
    }

    pub(super) fn require_uid(&self, uid: &str, stored: &Meta) -> Result<()> {
        if uid == stored.uid {
            return Ok(());
        }
        Err(self
            .conflict(&format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {}", stored.uid)))
    }

    /// Stores `given` in place of `stored`, as far as the part that the request addresses allows.
    pub(super) fn replace(&mut self, stored: &Arc<Object>, given: Object) -> Result<Reply> {
        if given.resource_version != 0 && given.resource_version != stored.resource_version {
            return Err(self.conflict(
                "the object has been modified; please apply your changes to the latest version and try again",
            ));
        }
        let (resource, rules) = (self.resource, self.resource.rules);
        let mut new = self.combine(stored, given)?;
        keep_system_fields(&mut new, stored);
        let changes_content = matches!(self.part, Part::Whole | Part::Scale);
        self.admit_update(&mut new, stored);
        if changes_content {
            (rules.prepare)(&mut new, Some(stored));
            self.allocate(&mut new, Some(stored))?;
            if rules.generation == Generation::Content && new.body != stored.body {
                new.generation += 1;
            }
        }
        validated(new.kind, &new.key.name, &new.body, |root| {
            metadata::validate(root, resource, &new, Some(stored));
            if changes_content {
                (rules.validate)(root, &new, Some(stored));
            } else {
                (rules.validate_status)(&root.get("status"), &new, stored);
            }
        })?;
        self.approve(&new, Some(stored))?;
        let result = if is_finalized(&new) {
            self.remove(stored);
            Arc::new(new)
        } else if new == **stored {
            stored.clone()
        } else {
            self.commit(new)
        };
        Ok(Reply::Object(self.view(&result)))
    }
}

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
