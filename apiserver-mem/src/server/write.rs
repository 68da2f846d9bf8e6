//! The stages that every write goes through, in Kubernetes' order.
//!
//! | Stage | Does | Then come |
//! |---|---|---|
//! | `decode_write` | Reads the body, applies a patch, checks preconditions | |
//! | `mutate` | The built-in mutating admission plugins | the mutating webhooks |
//! | `validate_write` | Name, UID and addresses; validation; the built-in validating plugins | policies, and the validating webhooks |
//! | `commit_write` | Charges quotas, and stores | |
//!
//! Only the last stage changes the store, so a write that ends before it has nothing to undo.

use std::sync::Arc;

use super::Handler;
use crate::{Action, Body, DeleteOptions, Key, Meta, Object, Permission, Reply, Result, Status, Subresource, Verb};

/// A write that has been decoded and has yet to be committed. It is all that passes from one stage to the next.
pub(super) enum PendingWrite {
    Create(Box<Object>),
    /// The create of something that is acted on and never stored: a Binding, an Eviction, a TokenRequest, a review or an action.
    Submit(Box<Object>),
    Update {
        new: Box<Object>,
        stored: Arc<Object>,
    },
    Delete {
        stored: Arc<Object>,
        options: DeleteOptions,
    },
}

impl PendingWrite {
    /// As admission names it. This is not the verb: a patch is an update, or a create if it is an apply that finds
    /// nothing there.
    pub(super) fn operation(&self) -> &'static str {
        match self {
            PendingWrite::Create(_) | PendingWrite::Submit(_) => "CREATE",
            PendingWrite::Update { .. } => "UPDATE",
            PendingWrite::Delete { .. } => "DELETE",
        }
    }

    pub(super) fn key(&self) -> &Key {
        match self {
            PendingWrite::Create(object) | PendingWrite::Submit(object) => &object.key,
            PendingWrite::Update { stored, .. } | PendingWrite::Delete { stored, .. } => &stored.key,
        }
    }

    /// What is being written.
    pub(super) fn object(&self) -> Option<&Object> {
        match self {
            PendingWrite::Create(new) | PendingWrite::Submit(new) | PendingWrite::Update { new, .. } => Some(new),
            PendingWrite::Delete { .. } => None,
        }
    }

    /// The version that the write was worked out from.
    pub(super) fn stored(&self) -> Option<&Arc<Object>> {
        match self {
            PendingWrite::Create(_) | PendingWrite::Submit(_) => None,
            PendingWrite::Update { stored, .. } | PendingWrite::Delete { stored, .. } => Some(stored),
        }
    }
}

impl Handler<'_> {
    /// A write from end to end, with no webhook between its stages.
    pub(super) fn write(&mut self, action: Action) -> Result<Reply> {
        let mut write = self.decode_write(action)?;
        self.mutate(&mut write)?;
        self.validate_write(&mut write)?;
        self.commit_write(write)
    }

    pub(super) fn decode_write(&mut self, action: Action) -> Result<PendingWrite> {
        match action {
            Action::Create(Body::Json(body)) if self.subresource.is_action() => {
                Ok(PendingWrite::Submit(Object::new(self.resource.kind, Meta::named(self.key.clone()), body).into()))
            }
            // A kind that cannot be read back is a review.
            Action::Create(body) if self.subresource != Subresource::None || !self.resource.allows(Verb::Get) => {
                let mut object = self.decode(body, None)?;
                if self.subresource == Subresource::None {
                    self.record_managers(&mut object, None);
                }
                Ok(PendingWrite::Submit(object))
            }
            Action::Create(body) => self.decode_create(body),
            Action::Update(body) => self.decode_update(body).and_then(|write| self.authorized(write)),
            Action::Patch(patch) => self.decode_patch(&patch).and_then(|write| self.authorized(write)),
            Action::Delete(options) => self.decode_delete(*options),
            Action::Get | Action::List(_) | Action::Watch(_) | Action::DeleteCollection(_) => {
                Err(Status::method_not_allowed())
            }
        }
    }

    /// An update or an apply that finds nothing there takes the right to create as well.
    #[inline]
    fn authorized(&mut self, write: PendingWrite) -> Result<PendingWrite> {
        if let PendingWrite::Create(_) = write {
            self.require(Permission::on("create", self.served, self.subresource, &self.key))?;
        }
        Ok(write)
    }

    /// This runs a second time if a webhook changes the object, so no plugin may add what is there already.
    pub(super) fn mutate(&mut self, write: &mut PendingWrite) -> Result<()> {
        match write {
            PendingWrite::Create(object) => {
                self.require_live_definition(&object.key.name)?;
                self.admit_create(object)?;
            }
            PendingWrite::Update { new, stored } => self.mutate_update(new, stored),
            PendingWrite::Submit(_) | PendingWrite::Delete { .. } => {}
        }
        Ok(())
    }

    pub(super) fn validate_write(&mut self, write: &mut PendingWrite) -> Result<()> {
        match write {
            PendingWrite::Create(object) => self.validate_create(object),
            PendingWrite::Update { new, stored } => self.validate_update(new, stored),
            PendingWrite::Submit(_) | PendingWrite::Delete { .. } => Ok(()),
        }
    }

    pub(super) fn commit_write(&mut self, write: PendingWrite) -> Result<Reply> {
        match write {
            PendingWrite::Create(object) => self.commit_create(object),
            PendingWrite::Submit(object) => match self.subresource {
                Subresource::Binding => self.bind(object),
                Subresource::Eviction => self.evict(*object),
                Subresource::Token => self.issue_token(*object),
                Subresource::Instantiate | Subresource::Rollback => self.act(&object),
                _ => self.answer_review(*object),
            },
            PendingWrite::Update { new, stored } => self.commit_update(new, &stored),
            PendingWrite::Delete { stored, options } => Ok(self.commit_delete(stored, &options)),
        }
    }
}
