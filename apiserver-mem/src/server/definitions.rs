//! The life of a CustomResourceDefinition: its names are accepted, it is served, and its objects go before it does.
//!
//! kube-apiserver does this in controllers of its own. Here it follows at once on the write that calls for it.

use std::sync::Arc;

use super::{Handler, Server};
use crate::api::{has_condition, set_condition};
use crate::crd::{self, CLEANUP_FINALIZER, DEFINITION};
use crate::{
    Action, Caller, DeleteOptions, Json, Key, Kind, Object, Options, Query, Request, Result, Status, Str, Subresource,
    Time, json,
};

fn holds(definition: &Object, name: &str) -> bool {
    has_condition(&definition.body["status"], name)
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Json {
    json! { "message": message, "reason": reason, "status": if holds { "True" } else { "False" }, "type": kind }
}

/// Marks a definition that has just been deleted.
pub(super) fn begin_termination(definition: &mut Object, now: Time) {
    if !definition.has_finalizer(CLEANUP_FINALIZER) {
        definition.finalizers.push(Str::new_static(CLEANUP_FINALIZER));
    }
    let message = "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
    set_condition(
        &mut definition.body["status"],
        condition("Terminating", true, "InstanceDeletionPending", message),
        now,
    );
}

impl Handler<'_> {
    pub(super) fn require_live_definition(&self, name: &str) -> Result<()> {
        if self.server.is_terminating(self.resource.kind) {
            let why = "create not allowed while custom resource definition is terminating";
            return Err(Status::forbidden(self.resource, name, why));
        }
        Ok(())
    }
}

impl Server {
    fn definition_of(&self, kind: Kind) -> Option<&Arc<Object>> {
        self.peek(DEFINITION, &Key::cluster(self.registry.definition(kind)?.name.clone()))
    }

    fn is_terminating(&self, kind: Kind) -> bool {
        self.definition_of(kind).is_some_and(|definition| definition.is_deleting())
    }

    /// Does `work` on objects of `kind`, and then whatever its writes call for if they concern a definition.
    pub(super) fn then_reconcile_definitions<T>(
        &mut self,
        kind: Kind,
        now: Time,
        work: impl FnOnce(&mut Server) -> T,
    ) -> T {
        let first_change = self.store.changes.len();
        let result = work(self);
        if kind == DEFINITION || self.registry.definition(kind).is_some() {
            self.reconcile_definitions(first_change, now);
        }
        result
    }

    /// Acts on the changes from the one at `next` on, and on those that this leads to.
    fn reconcile_definitions(&mut self, mut next: usize, now: Time) {
        let mut noted = next;
        // A name is judged against all that has been written so far, and not only what has been acted on.
        let mut reconcile = |server: &mut Server, key: &Key| {
            for change in server.store.changes[noted..].iter().filter(|it| it.object.kind == DEFINITION) {
                server.definition_names.note(&change.object.key, change.current());
            }
            noted = server.store.changes.len();
            server.reconcile_definition(key, now);
        };
        while let Some(change) = self.store.changes.get(next).cloned() {
            next += 1;
            match (change.object.kind, change.current()) {
                (DEFINITION, _) => {
                    reconcile(self, &change.object.key);
                    let waiting = self.definition_names.due_for_another_try();
                    waiting.iter().for_each(|key| reconcile(self, key));
                }
                (kind, None) if self.is_terminating(kind) => self.release_if_empty(kind, now),
                _ => {}
            }
        }
    }

    fn reconcile_definition(&mut self, key: &Key, now: Time) {
        let Some(stored) = self.peek(DEFINITION, key).cloned() else { return self.registry.undefine(&key.name) };
        let mut definition = Object::clone(&stored);
        if !definition.is_deleting() {
            self.judge_names(&mut definition, now);
        }
        if definition != *stored {
            // This write brings the definition round again.
            return self.send(Request::update(definition).on(Subresource::Status), now);
        }
        let converter = crd::converter(&definition).filter(|it| self.reaches(&definition.key.name, it)).cloned();
        let kind =
            holds(&definition, "Established").then(|| crd::define(&definition, converter)).flatten().map(|defined| {
                let kind = defined.storage.kind;
                self.note_storage_version(&defined);
                self.registry.define(defined);
                kind
            });
        match kind {
            _ if !definition.is_deleting() || !definition.has_finalizer(CLEANUP_FINALIZER) => {}
            Some(kind) => {
                let everything = Action::DeleteCollection(Box::new((Query::default(), DeleteOptions::default())));
                self.send(Request::new(kind, Key::default(), everything), now);
                self.release_if_empty(kind, now);
            }
            None => self.release(definition, now),
        }
    }

    fn release_if_empty(&mut self, kind: Kind, now: Time) {
        if let Some(definition) = self.definition_of(kind).filter(|_| self.peek_all(kind, "").next().is_none()) {
            self.release(Object::clone(definition), now);
        }
    }

    fn release(&mut self, mut definition: Object, now: Time) {
        definition.finalizers.retain(|finalizer| finalizer != CLEANUP_FINALIZER);
        let done = condition("Terminating", false, "InstanceDeletionCompleted", "removed all instances");
        set_condition(&mut definition.body["status"], done, now);
        self.send(Request::update(definition).on(Subresource::Status), now);
    }

    fn send(&mut self, request: Request, now: Time) {
        let caller = Caller::new(Str::new_static("kube-apiserver"));
        let options = Options { caller: Some(Arc::new(caller)), ..Options::default() };
        // Each of these requests is made from what is stored at this moment, which leaves nothing to refuse.
        // No webhook is asked: Kubernetes too deletes the objects of a definition straight from storage.
        let _ = self.dispatch(Request { options, ..request }, now);
    }

    fn judge_names(&self, definition: &mut Object, now: Time) {
        let conflict = self.definition_names.conflict(definition);
        let names = definition.body.at("spec.names").clone();
        let is_established = holds(definition, "Established");
        let status = &mut definition.body["status"];
        let (accepted, established) = match conflict {
            None => {
                status.set("acceptedNames", names);
                let established =
                    condition("Established", true, "InitialNamesAccepted", "the initial names have been accepted");
                (condition("NamesAccepted", true, "NoConflicts", "no conflicts found"), established)
            }
            Some((reason, name)) => (
                condition("NamesAccepted", false, reason, &format!("{name:?} is already in use")),
                condition("Established", false, "NotAccepted", "not all names are accepted"),
            ),
        };
        set_condition(status, accepted, now);
        if !is_established {
            set_condition(status, established, now);
        }
    }
}
