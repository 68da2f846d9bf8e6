//! Suspends a write so that the host can call a webhook, and takes it up again with the answer.
//!
//! The server keeps nothing of a suspended write: all of it is in the [`Continuation`], which the host holds. The
//! stages in `write` run once each, so what a webhook has been shown is what gets stored. The exception is a write
//! whose stored object changes while it waits, which starts over, as it does in Kubernetes.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use super::admission::Reservation;
use super::write::PendingWrite;
use super::{Handler, Server, delete};
use crate::{
    Action, Answer, Body, CallOut, FieldValidation, Json, Kind, Object, Page, Patch, Phase, Reason, Reply, Request,
    Result, Status, Str, Time, Verb, Webhook,
};

/// How far a request has come.
pub enum Progress {
    Done(Result<Reply>),
    /// It waits for the host to call a webhook and to pass the answer, with the continuation, to [`Server::resume`].
    CallOut(Box<CallOut>, Continuation),
}

/// The rest of a suspended request. To drop it is to abandon the request, as when its client has gone.
pub struct Continuation {
    admission: Box<Admission>,
    /// Set if the write is one of the deletes of a collection.
    collection: Option<Box<CollectionDelete>>,
}

/// One write on its way past the webhooks.
struct Admission {
    /// As it came, to start over from.
    request: Request,
    write: PendingWrite,
    phase: Phase,
    /// The webhooks of this phase that have yet to answer. The first is the one that is being called.
    waiting: VecDeque<Arc<Webhook>>,
    /// Whether a webhook has changed the object.
    is_patched: bool,
    reservation: Option<Reservation>,
}

/// The delete of a collection. Webhooks are asked about each object apart, as if it had a request of its own.
struct CollectionDelete {
    /// The request for each object, but for its key.
    request: Request,
    page: Page,
    /// How many of the objects have had their turn.
    begun: usize,
}

impl Server {
    /// Has the webhook asked about later writes, after those of its phase that were added before it.
    pub fn add_webhook(&mut self, webhook: Webhook) {
        self.webhooks.push(Arc::new(webhook));
    }

    /// Goes on with a request whose call-out has ended.
    pub fn resume(&mut self, continuation: Continuation, answer: Answer, now: Time) -> Progress {
        let Continuation { admission, collection } = continuation;
        let progress = self.take_answer(*admission, answer, now).unwrap_or_else(|status| Progress::Done(Err(status)));
        match collection {
            Some(collection) => self.delete_rest(collection, Some(progress), now),
            None => progress,
        }
    }

    /// The operation is left out of this, as it is known only once the write has been decoded.
    pub(super) fn may_call_out(&self, request: &Request) -> bool {
        self.webhooks.iter().any(|webhook| covers(webhook, request) && request.verb().is_write())
    }

    pub(super) fn begin_with_webhooks(&mut self, request: Request, now: Time) -> Progress {
        let Action::DeleteCollection(what) = &request.action else { return self.begin_write(request, now) };
        let (query, options) = (**what).clone();
        match self.with_handler(request.clone(), now, |handler, _| handler.list(&query)) {
            Ok(page) => {
                let request = Request { action: Action::Delete(options), ..request };
                self.delete_rest(Box::new(CollectionDelete { request, page, begun: 0 }), None, now)
            }
            Err(status) => Progress::Done(Err(status)),
        }
    }

    /// `current` is how far the delete of the object whose turn it is has come, if one has begun.
    fn delete_rest(
        &mut self,
        mut collection: Box<CollectionDelete>,
        mut current: Option<Progress>,
        now: Time,
    ) -> Progress {
        loop {
            match current {
                Some(Progress::CallOut(call_out, Continuation { admission, .. })) => {
                    return Progress::CallOut(call_out, Continuation { admission, collection: Some(collection) });
                }
                // Someone else may have deleted an object since the list was made, which is as good.
                Some(Progress::Done(Err(status))) if !status.is(Reason::NotFound) => {
                    return Progress::Done(Err(status));
                }
                _ => {}
            }
            let Some(next) = collection.page.items.get(collection.begun) else {
                return Progress::Done(Ok(Reply::List(collection.page)));
            };
            current = Some(self.begin_write(Request { key: next.key.clone(), ..collection.request.clone() }, now));
            collection.begun += 1;
        }
    }

    fn begin_write(&mut self, request: Request, now: Time) -> Progress {
        let progress = self.with_handler(request.clone(), now, |handler, action| {
            let mut write = handler.decode_write(action)?;
            handler.mutate(&mut write)?;
            let phase = Phase::Mutating;
            let waiting = handler.server.webhooks_for(&request, &write, phase);
            handler.advance(Admission { request, write, phase, waiting, is_patched: false, reservation: None })
        });
        progress.unwrap_or_else(|status| Progress::Done(Err(status)))
    }

    fn take_answer(&mut self, mut admission: Admission, answer: Answer, now: Time) -> Result<Progress> {
        let webhook = admission.waiting.pop_front().expect("a write is suspended only for a webhook");
        let patch = webhook.verdict(answer)?;
        if self.is_outdated(&admission) {
            // A request that names a resourceVersion now gets its conflict. Any other is worked out afresh, and the
            // webhooks are asked again, since they have judged a change that is no longer the one to be made.
            drop(admission.reservation);
            return Ok(self.begin_write(admission.request, now));
        }
        self.with_handler(admission.request.clone(), now, |handler, _| {
            // A definition that began to go meanwhile has had its objects deleted, and would leave this one behind.
            if let PendingWrite::Create(object) = &admission.write {
                handler.require_live_definition(&object.key.name)?;
            }
            if let Some(patch) = patch {
                // The URL of a create names no object, so a webhook is free to.
                if matches!(admission.write, PendingWrite::Create(_)) && admission.request.verb() == Verb::Create {
                    handler.key.name = Str::default();
                }
                handler.apply_patch_of(&webhook, patch, &mut admission.write)?;
                admission.is_patched = true;
            }
            handler.advance(admission)
        })
    }

    /// Whether the store no longer has what the write was worked out from. For an apply that found nothing, that is
    /// the absence of the object. A plain create reads nothing, and learns of a rival when it commits.
    fn is_outdated(&self, Admission { request, write, .. }: &Admission) -> bool {
        let version = |object: &Arc<Object>| object.resource_version;
        let current = self.peek(request.kind, write.key());
        request.verb() != Verb::Create && current.map(version) != write.stored().map(version)
    }

    /// The kind is looked up each time, because a custom one may go while a write to it waits.
    fn with_handler<T>(
        &mut self,
        request: Request,
        now: Time,
        work: impl FnOnce(&mut Handler, Action) -> Result<T>,
    ) -> Result<T> {
        self.then_reconcile_definitions(request.kind, now, |server| {
            let registry = server.registry.clone();
            let resource = registry.get(request.kind).ok_or_else(Status::no_such_resource)?;
            let (mut handler, action) = Handler::new(server, &registry, resource, request, now)?;
            work(&mut handler, action)
        })
    }

    fn webhooks_for(&self, request: &Request, write: &PendingWrite, phase: Phase) -> VecDeque<Arc<Webhook>> {
        // Kubernetes answers a delete that would do nothing before it comes to admission.
        if matches!(write, PendingWrite::Delete { stored, options } if delete::is_repeated(stored, options)) {
            return VecDeque::new();
        }
        let is_due = |it: &&Arc<Webhook>| it.phase == phase && it.operations.contains(&write.operation());
        self.webhooks.iter().filter(|webhook| covers(webhook, request)).filter(is_due).cloned().collect()
    }
}

fn covers(webhook: &Webhook, request: &Request) -> bool {
    webhook.kind == request.kind && webhook.subresource == request.subresource
}

impl Handler<'_> {
    /// Runs the stages up to the next webhook, or to the end.
    fn advance(&mut self, mut admission: Admission) -> Result<Progress> {
        if admission.phase == Phase::Mutating && admission.waiting.is_empty() {
            // The built-in plugins get a second turn, so that a container that a webhook added has its token too.
            if admission.is_patched {
                self.mutate(&mut admission.write)?;
            }
            self.validate_write(&mut admission.write)?;
            admission.phase = Phase::Validating;
            admission.waiting = self.server.webhooks_for(&admission.request, &admission.write, Phase::Validating);
            // From here on a Service has its address and ports, and must still have them when it is stored.
            let service = admission.write.object().filter(|it| it.kind == Kind::SERVICE && !self.options.dry_run);
            admission.reservation = service.map(|service| self.server.allocations.reserve(service));
        }
        let Some(webhook) = admission.waiting.front() else {
            return self.commit_write(admission.write).map(|reply| Progress::Done(Ok(reply)));
        };
        let Admission { request, write, .. } = &admission;
        let call_out = CallOut {
            webhook: webhook.name.clone(),
            operation: write.operation(),
            kind: request.kind,
            key: write.key().clone(),
            subresource: self.subresource,
            user: request.user.clone(),
            object: write.object().map(|object| self.as_shown(object)),
            old_object: write.stored().map(|stored| self.as_shown(stored)),
            dry_run: self.options.dry_run,
        };
        Ok(Progress::CallOut(Box::new(call_out), Continuation { admission: Box::new(admission), collection: None }))
    }

    /// An object as a webhook sees it, which is as the client would.
    fn as_shown(&self, object: &Object) -> Json {
        match self.subresource.own_type() {
            Some((_, api_version, _)) => self.view(&Arc::new(object.clone())).to_json(api_version),
            None => self.served.to_json(object),
        }
    }

    /// A bad patch is no failure of the call, so it fails the write whatever the failure policy.
    fn apply_patch_of(&mut self, webhook: &Webhook, patch: Json, write: &mut PendingWrite) -> Result<()> {
        let blame = |what: &str| Status::internal_error(format!("admission webhook {:?} {what}", webhook.name));
        let unusable = |why: &str| blame(&format!("returned a patch that cannot be used: {why}"));
        let (object, stored) = match write {
            PendingWrite::Create(object) | PendingWrite::Submit(object) => (object, None),
            PendingWrite::Update { new, stored } => (new, Some(&**stored)),
            PendingWrite::Delete { .. } => {
                return Err(blame("attempted to modify the object, which is not supported for this operation"));
            }
        };
        let patched = Patch::Json(patch).apply(&self.as_shown(object), self.body_type().2);
        let patched = patched.map_err(|status| unusable(&status.message))?;
        // The client's strictness is about its own body. Unknown fields of a webhook's are dropped in silence.
        self.options.field_validation = FieldValidation::Ignore;
        let patched = self.read(Body::Json(patched), None).map_err(|why| unusable(&why))?;
        let patched = self.accept(patched, stored)?;
        *object = match stored {
            None => patched,
            // A webhook reaches no further than the request could: through `status`, it cannot change the spec.
            Some(stored) => {
                let mut new = self.combine(stored, patched)?;
                new.managed_fields = std::mem::take(&mut object.managed_fields);
                new
            }
        };
        Ok(())
    }
}
