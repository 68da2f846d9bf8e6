//! What admission made of the last few pod specs, so that the work on a template is done once for all its pods.
//!
//! The pods that a controller creates together send the very same spec. What the plugins add to it depends on that
//! spec and on three kinds of stored objects, except for the name of the token's volume, which each pod draws anew.

use std::collections::VecDeque;

use super::token;
use crate::store::Store;
use crate::{Json, Kind, Object, Rng, Str};

/// About how many workers create pods at one time.
const MOST: usize = 16;
/// All that the plugins read of the store.
const CONSULTED: [Kind; 3] = [Kind::PRIORITY_CLASS, Kind::RUNTIME_CLASS, Kind::SERVICE_ACCOUNT];

#[derive(Default)]
pub(in crate::server) struct Precedents {
    /// The newest first.
    recent: VecDeque<Precedent>,
    /// Of the last change to any of the consulted kinds.
    version: u64,
}

pub(super) struct Precedent {
    pub(super) namespace: Str,
    pub(super) sent: Json,
    pub(super) admitted: Json,
    /// The name that was drawn for the token's volume, if one was.
    pub(super) token_volume: Option<Str>,
}

impl Precedents {
    /// The one for this pod's spec, unless something that it rests on has changed since.
    pub(super) fn find(&mut self, pod: &Object, store: &Store) -> Option<&Precedent> {
        let version = CONSULTED.into_iter().fold(0, |version, kind| store.last_change(kind).max(version));
        if std::mem::replace(&mut self.version, version) != version {
            self.recent.clear();
        }
        let spec = &pod.body["spec"];
        self.recent.iter().find(|it| it.sent.is_same(spec) && it.namespace == pod.key.namespace)
    }

    pub(super) fn add(&mut self, precedent: Precedent) {
        self.recent.truncate(MOST - 1);
        self.recent.push_front(precedent);
    }
}

impl Precedent {
    /// The spec of one more pod. It draws just what admission would have.
    pub(super) fn follow(&self, rng: &mut Rng) -> Json {
        let renamed =
            self.token_volume.as_ref().and_then(|old| token::renamed(&self.admitted, old, &token::draw_name(rng)));
        let Some(spec) = renamed else { return self.admitted.clone() };
        // Any drawn name is as valid as another, and the pod has no other volume with such a name.
        spec.map().inherit_from(self.admitted.map());
        spec
    }
}
