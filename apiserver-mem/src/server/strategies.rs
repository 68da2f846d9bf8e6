//! The kinds of an add-on, which are served as custom ones are, and may have a [`Strategy`] besides.

use std::sync::Arc;

use super::{Handler, Server};
use crate::kinds::check::validated;
use crate::kinds::rules;
use crate::strategy::{Outcome, Strategy};
use crate::{Definition, Object, Reply, Request, Result, Status};

impl Server {
    /// Serves a kind that has no CustomResourceDefinition.
    pub fn add_kind(&mut self, definition: Arc<Definition>) {
        self.registry.define(definition);
    }
}

impl Handler<'_> {
    #[inline]
    pub(super) fn strategy(&self) -> Option<&'static Strategy> {
        self.served.custom.as_ref().and_then(|_| self.server.registry.definition(self.served.kind)?.strategy)
    }

    pub(super) fn prepare_by(strategy: &Strategy, object: &mut Object, stored: Option<&Object>) -> Result<()> {
        (strategy.prepare)(object, stored)?;
        let Some(likeness) = (strategy.likeness)(object) else { return Ok(()) };
        validated(object.kind, &object.key.name, &likeness.body, |root| {
            (rules(likeness.kind).validate)(root, &likeness, None)
        })
    }

    /// Does what a request to one of a strategy's actions asks for.
    pub(super) fn act(&mut self, request: &Object) -> Result<Reply> {
        let strategy = self.strategy().ok_or_else(Status::no_such_resource)?;
        let peek = |kind, key: &_| self.server.peek(kind, key).cloned();
        let writes = match (strategy.act)(self.subresource, &request.body, &self.stored()?, &peek)? {
            Outcome::Answer(object) => return Ok(Reply::Created(object.into())),
            Outcome::Writes(changed, new) => {
                [Request::update(*changed)].into_iter().chain(new.map(|it| Request::create(*it)))
            }
        };
        let mut last = self.stored()?;
        for mut write in writes {
            write.options.dry_run = self.options.dry_run;
            last = self.server.dispatch(write, self.now)?.object().cloned().unwrap_or(last);
        }
        Ok(Reply::Created(last))
    }
}
