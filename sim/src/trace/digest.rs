//! A hash of a whole trace, by which two runs are known to be the same.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use towtank_apiserver::{Change, Time};

use super::{ExitCause, Happening};

#[derive(Default)]
pub(super) struct Digest(FxHasher);

impl Digest {
    /// Causes are left out, as they follow from what happened.
    pub(super) fn add(&mut self, at: Time, what: &Happening) {
        let state = &mut self.0;
        (at, std::mem::discriminant(what)).hash(state);
        match what {
            Happening::Step { number, .. } => number.hash(state),
            Happening::Fault(change) => change.hash(state),
            Happening::Exit { process, cause: ExitCause::BuiltIn(_) } => process.hash(state),
            Happening::Exit { process, cause: ExitCause::Error(error) } => (process, error).hash(state),
            Happening::Reconcile { actor, key } | Happening::Started { actor, pod: key } => (actor, key).hash(state),
            Happening::Answered { request, code, .. } => (request, code).hash(state),
            Happening::Failed { request, code, committed } => (request, code, committed).hash(state),
            Happening::CalledOut { request, webhook } => (request, webhook).hash(state),
            Happening::Cached { process, kind, version, .. } => (process, kind, version).hash(state),
            Happening::Wrote { actor, verb, subresource, change: Change { what, object, previous } } => {
                (actor, verb, subresource, what, object.kind, &object.meta).hash(state);
                // What the write left alone went into the hash when it was written.
                for (name, value) in object.body.map().iter() {
                    if previous.as_ref().is_none_or(|old| old.body[name] != *value) {
                        (name, value).hash(state);
                    }
                }
            }
        }
    }

    pub(super) fn finish(&self) -> u64 {
        self.0.finish()
    }
}
