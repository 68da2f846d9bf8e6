//! Admission webhooks as the host sees them: what it registers, what it is asked to carry, and what it brings back.

use crate::{Json, Key, Kind, Status, Str, Subresource, User};

/// An admission webhook, and the writes that it is asked about.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// By this the host knows whom to call, and a client learns who refused it.
    pub name: Str,
    pub phase: Phase,
    /// The kind as it is stored, whichever version a request is in.
    pub kind: Kind,
    /// As in Kubernetes, a webhook for an object is not asked about that object's subresources.
    pub subresource: Subresource,
    pub operations: Vec<Operation>,
    pub failure_policy: FailurePolicy,
}

/// When in the pipeline a webhook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Before validation. It may change the object, which as yet has no generated name, UID or address.
    Mutating,
    /// After validation, with the object as it would be stored.
    Validating,
}

/// What a write does to its object. This is not the verb: a patch is an update, or a create if it is an apply that
/// finds nothing there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// What becomes of a write when its webhook cannot be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

/// A question for one webhook, with what the request of an AdmissionReview holds.
#[derive(Clone, Debug)]
pub struct CallOut {
    /// The name of the webhook.
    pub webhook: Str,
    pub operation: Operation,
    pub kind: Kind,
    /// The name is empty while it has yet to be generated.
    pub key: Key,
    pub subresource: Subresource,
    pub user: User,
    /// In the version of the request. It is a Scale, a Binding or an Eviction for those subresources, and a delete
    /// has none.
    pub object: Option<Json>,
    /// What is stored, in the same form. A create has none.
    pub old_object: Option<Json>,
    pub dry_run: bool,
}

/// How a call-out ended.
#[derive(Clone, Debug)]
pub enum Answer {
    /// A mutating webhook may add a JSON patch (RFC 6902) to the object that it was shown.
    Allowed { patch: Option<Json> },
    /// `code` is the HTTP status that the webhook wants the client to get.
    Denied { code: u16, message: String },
    /// Why no answer came. The webhook's failure policy decides what follows.
    Failed(String),
}

impl Webhook {
    /// The patch that an answer asks for, if any, or the refusal that the client gets.
    pub(crate) fn verdict(&self, answer: Answer) -> Result<Option<Json>, Status> {
        let name = &self.name;
        match answer {
            // To Kubernetes such a response is malformed, and so a failure of the call.
            Answer::Allowed { patch: Some(_) } if self.phase == Phase::Validating => self.verdict(Answer::Failed(
                "received invalid webhook response: validating webhook may not return response.patch".into(),
            )),
            Answer::Allowed { patch } => Ok(patch.filter(|operations| *operations != Json::from(Vec::new()))),
            Answer::Denied { code, message } => {
                let why = if message.is_empty() { " without explanation".into() } else { format!(": {message}") };
                // A webhook cannot make its denial look like a success.
                Err(Status::from_code(code.max(400), format!("admission webhook {name:?} denied the request{why}")))
            }
            Answer::Failed(_) if self.failure_policy == FailurePolicy::Ignore => Ok(None),
            Answer::Failed(why) => Err(Status::internal_error(format!("failed calling webhook {name:?}: {why}"))),
        }
    }
}
