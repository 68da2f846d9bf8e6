//! Deletion: at once, after a grace period, or when the last finalizer goes.

use std::sync::Arc;

use super::Handler;
use super::definitions::begin_termination;
use super::update::is_finalized;
use super::write::PendingWrite;
use crate::crd::DEFINITION;
use crate::kinds::pod;
use crate::{Action, DeleteOptions, Kind, Object, Page, Propagation, Query, Reply, Result, Str, Time};

const JOB_ORPHANS_PODS: &str = "child pods are preserved by default when jobs are deleted; set \
    propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning";

impl Handler<'_> {
    /// Answers with the objects as they were before.
    pub(super) fn delete_collection(&mut self, query: &Query, options: &DeleteOptions) -> Result<Page> {
        let page = self.list(query)?;
        for object in &page.items {
            self.key = object.key.clone();
            self.write(Action::Delete(options.clone().into()))?;
        }
        Ok(page)
    }

    /// They keep a client from deleting an object that was replaced or changed since it looked.
    pub(super) fn check_preconditions(&self, options: &DeleteOptions, stored: &Object) -> Result<()> {
        if let Some(uid) = &options.uid {
            self.require_uid(uid, stored)?;
        }
        if let Some(wanted) = options.resource_version.filter(|wanted| *wanted != stored.resource_version) {
            return Err(self.conflict(&format!(
                "the ResourceVersion in the precondition ({wanted}) does not match the ResourceVersion in record ({}). \
                 The object might have been modified",
                stored.resource_version
            )));
        }
        Ok(())
    }

    pub(super) fn decode_delete(&self, options: DeleteOptions) -> Result<PendingWrite> {
        self.admit_delete()?;
        let stored = self.stored()?;
        self.check_preconditions(&options, &stored)?;
        Ok(PendingWrite::Delete { stored, options })
    }

    /// Marks the object, and removes it if it then has nothing to wait for.
    pub(super) fn commit_delete(&mut self, mut stored: Arc<Object>, options: &DeleteOptions) -> Reply {
        if stored.kind == Kind::JOB && options.propagation.is_none() {
            self.warn(|| vec![JOB_ORPHANS_PODS.into()]);
        }
        if is_repeated(&stored, options) {
            return Reply::Object(stored);
        }
        let mut marked = Object::clone(&stored);
        let now = self.now.whole_seconds();
        match running_grace_period(&stored).zip(asked_grace_period(options)) {
            Some((running, shorter)) => shorten_grace_period(&mut marked, running, shorter, now),
            _ if stored.is_deleting() => {}
            _ => mark(&mut marked, options, now),
        }
        // A namespace is the one kind whose policy a second delete cannot change.
        if stored.kind != Kind::NAMESPACE || !stored.is_deleting() {
            self.set_propagation(&mut marked, options.propagation);
        }
        // The first delete of a namespace only marks it, even if nothing holds it.
        let goes = is_finalized(&marked) && (stored.kind != Kind::NAMESPACE || stored.is_deleting());
        // Watchers see even a pod that goes at once as terminating first.
        if marked != *stored && (!goes || marked.kind == Kind::POD) {
            stored = self.commit(marked.clone().into());
        }
        if !goes {
            return Reply::Object(stored);
        }
        let last = self.remove(&stored);
        if self.rules.returns_deleted { Reply::Object(last) } else { Reply::Gone(last) }
    }

    /// The request's policy wins over one that the finalizers ask for, and that over the kind's default.
    fn set_propagation(&self, object: &mut Object, asked: Option<Propagation>) {
        let held = Propagation::held_by(object);
        let policy = asked.or(held).unwrap_or(self.rules.default_propagation);
        // The garbage collector ignores Events, so it would never take its finalizer off one.
        if held != Some(policy) && object.kind != Kind::EVENT {
            object.finalizers.retain(|finalizer| held.is_none_or(|held| finalizer != held.finalizer()));
            if policy != Propagation::Background {
                object.finalizers.push(Str::new_static(policy.finalizer()));
            }
        }
    }
}

/// Whether the object is in its grace period, and the delete does not shorten that. Such a delete does nothing.
pub(super) fn is_repeated(stored: &Object, options: &DeleteOptions) -> bool {
    running_grace_period(stored).is_some_and(|running| asked_grace_period(options).is_none_or(|asked| asked >= running))
}

/// The grace period that a deleted object was given, unless that was none.
fn running_grace_period(object: &Object) -> Option<i64> {
    object.deletion_grace_period_seconds.filter(|seconds| object.is_deleting() && *seconds > 0)
}

/// Kubernetes takes a negative period for one second, so that it is never a forced delete.
fn asked_grace_period(options: &DeleteOptions) -> Option<i64> {
    options.grace_period_seconds.map(|asked| if asked < 0 { 1 } else { asked })
}

/// Marks an object as deleted for the first time. Only a pod has a grace period.
fn mark(object: &mut Object, options: &DeleteOptions, now: Time) {
    let seconds = if object.kind == Kind::POD { pod::grace_period(object, options.grace_period_seconds) } else { 0 };
    object.deletion_timestamp = Some(now.plus_seconds(seconds));
    if object.kind == Kind::NAMESPACE {
        object.body["status"].set("phase", "Terminating");
        return;
    } else if object.kind == DEFINITION {
        return begin_termination(object, now);
    }
    object.deletion_grace_period_seconds = Some(seconds);
    // Controllers that look only at the generation must notice the deletion too.
    if object.generation > 0 {
        object.generation = object.generation.saturating_add(1);
    }
}

/// The period still counts from the first delete.
fn shorten_grace_period(object: &mut Object, running: i64, shorter: i64, now: Time) {
    let end = object.deletion_timestamp.unwrap_or(now).plus_seconds(shorter - running);
    object.deletion_timestamp = Some(end.max(now));
    // A period that is already over must not turn into a forced delete.
    object.deletion_grace_period_seconds = Some(if end < now { shorter.min(1) } else { shorter });
}
