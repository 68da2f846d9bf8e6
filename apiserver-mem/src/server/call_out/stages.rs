//! The way of each verb, with the call-outs between the stages that `write` has.

use std::sync::Arc;

use super::{Task, in_version};
use crate::server::write::PendingWrite;
use crate::server::{Server, delete};
use crate::{Action, Kind, Object, Page, Query, Reason, Reply, Request, Result, Status, Subresource, Verb};

/// A webhook that changes the very object that it is asked about would have the write start over for ever.
const MOST_ATTEMPTS: usize = 100;

impl Server {
    #[inline]
    pub(in crate::server) fn may_call_out(&self, request: &Request) -> bool {
        // Built-in controllers read only the metadata of a custom kind, which is the same in every version.
        let is_write = request.verb().is_write();
        is_write && self.may_admit(request)
            || self.converter(request.kind).is_some() && (is_write || !request.options.api_version.is_empty())
    }
}

impl Task {
    pub(super) async fn serve(&self, request: Request) -> Result<Reply> {
        match &request.action {
            Action::Get => {
                let converted = self.stored_for(&request).await?.map(|(_, converted)| converted);
                self.with_handler(&request, |handler, _| {
                    handler.converted = converted;
                    handler.get().map(Reply::Object)
                })
            }
            Action::List(query) => {
                let page = self.list(&request, query)?;
                self.page_for(&request, page).await
            }
            Action::Watch(query) => {
                self.server().check_selectable(&request, query)?;
                self.with_handler(&request, |handler, _| handler.watch(query).map(Reply::Watching))
            }
            // Webhooks are asked about each object apart, as if it had a request of its own.
            Action::DeleteCollection(what) => {
                let page = self.list(&request, &what.0)?;
                for object in &page.items {
                    let one = Request {
                        key: object.key.clone(),
                        action: Action::Delete(what.1.clone().into()),
                        ..request.clone()
                    };
                    // Someone else may have deleted it since the list was made, which is as good.
                    self.write(&one)
                        .await
                        .map(drop)
                        .or_else(|it| if it.is(Reason::NotFound) { Ok(()) } else { Err(it) })?;
                }
                self.page_for(&request, page).await
            }
            _ => self.write(&request).await,
        }
    }

    fn list(&self, request: &Request, query: &Query) -> Result<Page> {
        self.server().check_selectable(request, query)?;
        self.with_handler(request, |handler, _| handler.list(query))
    }

    async fn page_for(&self, request: &Request, page: Page) -> Result<Reply> {
        let items = self.read_all_in(request.kind, page.items, &request.options.api_version).await?;
        Ok(Reply::List(Page { items, ..page }))
    }

    /// What a request addresses, as it is stored and in the request's version. A create reads nothing.
    async fn stored_for(&self, request: &Request) -> Result<Option<(Arc<Object>, Arc<Object>)>> {
        let stored = self.with_handler(request, |handler, _| Ok(handler.stored().ok()))?;
        let Some(stored) = stored.filter(|_| request.verb() != Verb::Create) else { return Ok(None) };
        Ok(Some((stored.clone(), self.read_in(stored, &request.options.api_version).await?)))
    }

    /// A write whose object changes while it waits is worked out afresh, and the webhooks are asked again, since they
    /// have judged a change that is no longer the one to be made. One that names a resourceVersion then gets its conflict.
    async fn write(&self, request: &Request) -> Result<Reply> {
        for _ in 0..MOST_ATTEMPTS {
            if let Some(reply) = self.attempt(request).await? {
                return Ok(reply);
            }
        }
        Err(Status::new(Reason::Timeout, "Timeout: the object changed each time that a webhook was asked about it"))
    }

    async fn attempt(&self, request: &Request) -> Result<Option<Reply>> {
        let (stored, converted) = self.stored_for(request).await?.unzip();
        let mut write = self.with_handler(request, |handler, action| {
            handler.converted = converted;
            let mut write = handler.decode_write(action)?;
            handler.mutate(&mut write).map(|()| write)
        })?;
        // Kubernetes answers a delete that would do nothing before it comes to admission.
        let is_idle =
            matches!(&write, PendingWrite::Delete { stored, options } if delete::is_repeated(stored, options));
        let mut _reservation = None;
        if !is_idle {
            self.ask_mutating_webhooks(request, &mut write).await?;
            self.with_handler(request, |handler, _| handler.validate_write(&mut write))?;
            // From here on a Service has its address and ports, and must still have them when it is stored.
            let service = write.object().filter(|it| it.kind == Kind::SERVICE && !request.options.dry_run);
            _reservation = service.map(|service| self.server().allocations.reserve(service));
            self.apply_policies(request, &write).await?;
            self.ask_validating_webhooks(request, &write).await?;
        }
        if self.server().converter(request.kind).is_none() {
            return self.commit(request, write);
        }
        self.commit_converted(request, write, stored).await
    }

    /// `None` if the store no longer has what the write was worked out from. For an apply that found nothing, that is
    /// the absence of the object. A plain create learns of a rival as it commits.
    fn commit(&self, request: &Request, write: PendingWrite) -> Result<Option<Reply>> {
        self.with_handler(request, |handler, _| {
            let version = |object: &Arc<Object>| object.resource_version;
            let current = handler.server.peek(request.kind, write.key());
            if request.verb() != Verb::Create && current.map(version) != write.stored().map(version) {
                return Ok(None);
            }
            // A definition that began to go meanwhile has had its objects deleted, and would leave this one behind.
            if let PendingWrite::Create(object) = &write {
                handler.require_live_definition(&object.key.name)?;
            }
            handler.commit_write(write).map(Some)
        })
    }

    /// The write has been worked out in the request's version. It is committed in the stored one, and its reply is
    /// brought back.
    async fn commit_converted(
        &self,
        request: &Request,
        mut write: PendingWrite,
        raw: Option<Arc<Object>>,
    ) -> Result<Option<Reply>> {
        let own = &request.options.api_version;
        if let PendingWrite::Create(new) | PendingWrite::Update { new, .. } = &mut write {
            **new = self.convert(Object::clone(new), own, "").await?;
        }
        if let (PendingWrite::Update { stored, .. } | PendingWrite::Delete { stored, .. }, Some(raw)) =
            (&mut write, raw)
        {
            *stored = raw;
        }
        let is_delete = matches!(write, PendingWrite::Delete { .. });
        let Some(mut reply) = self.commit(&in_version(request, "").on(Subresource::None), write)? else {
            return Ok(None);
        };
        if let Reply::Created(object) | Reply::Object(object) = &mut reply {
            let whole = match is_delete {
                true => self.read_in(object.clone(), own).await?,
                false => Arc::new(self.convert(Object::clone(object), "", own).await?),
            };
            *object = self.with_handler(request, |handler, _| Ok(handler.view(whole)))?;
        }
        Ok(Some(reply))
    }
}
