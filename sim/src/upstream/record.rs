//! Questions about what happened in a run that ended in a violation.

use towtank_apiserver::{Change, Kind, Object, Str};
use towtank_controllers::INFORMER;

use crate::cluster::{Actor, Origin, ProcessId, World};
use crate::invariants::Violation;
use crate::trace::{Entry, Happening};

pub(super) struct Record<'a> {
    pub(super) world: &'a World,
    pub(super) violation: &'a Violation,
}

impl Record<'_> {
    pub(super) fn any(&self, is_it: impl Fn(&Happening) -> bool) -> bool {
        self.world.trace.recent().any(|entry| is_it(&entry.what))
    }

    pub(super) fn writes(&self, kind: Kind) -> impl Iterator<Item = (Actor, &Change)> {
        self.world.trace.recent().filter_map(move |entry| match &entry.what {
            Happening::Wrote { origin, change, .. } if change.object.kind == kind => Some((origin.actor, change)),
            _ => None,
        })
    }

    /// Whether an object's name begins with that of a subject, as those of its dependents and theirs do.
    pub(super) fn stems_from_subject(&self, object: &Object) -> bool {
        self.violation
            .subjects
            .iter()
            .any(|(_, key)| key.namespace == object.key.namespace && object.key.name.starts_with(&*key.name))
    }

    /// Whether an event or a list showed this object to a process before it began to leave.
    pub(super) fn was_seen(&self, by: ProcessId, created: &Object, leaving: u64) -> bool {
        self.any(|it| match it {
            Happening::Cached { process, kind, version, event, .. } if (*process, *kind) == (by, created.kind) => {
                event.as_ref().map_or((created.resource_version..leaving).contains(version), |it| {
                    it.object.uid == created.uid && (created.resource_version..leaving).contains(version)
                })
            }
            _ => false,
        })
    }

    /// The resourceVersion at which an object began to leave.
    pub(super) fn leaving_version(&self, kind: Kind, uid: &Str) -> Option<u64> {
        let mut changes = self.writes(kind).map(|(_, change)| change).filter(|change| change.object.uid == *uid);
        changes.find(|it| it.current().is_none_or(|now| now.is_deleting())).map(|it| it.object.resource_version)
    }

    pub(super) fn entry(&self, number: u64) -> Option<&Entry> {
        self.world.trace.recent().rfind(|entry| entry.number == number)
    }

    /// The write that broke the invariant.
    pub(super) fn culprit(&self) -> Option<(&Entry, Origin, &Change)> {
        let entry = self.entry(self.violation.culprit?)?;
        let Happening::Wrote { origin, change, .. } = &entry.what else { return None };
        Some((entry, *origin, change))
    }

    /// Whether, at an entry, a cache that had been listed lacked a write of which `matters` holds.
    pub(super) fn was_behind(&self, at: u64, whose: ProcessId, of: Kind, matters: impl Fn(&Change) -> bool) -> bool {
        let mut received = None;
        let mut cached = None;
        let mut written = 0;
        let mut is_stalled = false;
        for entry in self.world.trace.recent().take_while(|entry| entry.number < at) {
            match &entry.what {
                Happening::Wrote { change, .. } if change.object.kind == of && matters(change) => {
                    written = change.object.resource_version
                }
                Happening::Cached { process, kind, version, .. } if (*process, *kind) == (whose, of) => {
                    received = Some(*version)
                }
                Happening::Fault(text) if text.split(' ').nth(1) == Some(INFORMER) => {
                    is_stalled = text.starts_with("pause")
                }
                _ => {}
            }
            if !is_stalled {
                cached = received;
            }
        }
        cached.is_some_and(|cached| cached < written)
    }
}
