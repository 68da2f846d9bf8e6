//! Questions about what happened in a run that ended in a violation.

use towtank_apiserver::{Change, Kind, Object, Server, Str};
use towtank_controllers::INFORMER;

use crate::invariants::Violation;
use crate::plan::{Actor, Fault, FaultChange, ProcessId, Target};
use crate::trace::{Entry, EntryId, Happening, Trace};

pub(super) struct Evidence<'a> {
    pub(super) trace: &'a Trace,
    pub(super) server: &'a Server,
    pub(super) violation: &'a Violation,
}

impl Evidence<'_> {
    pub(super) fn any(&self, is_it: impl Fn(&Happening) -> bool) -> bool {
        self.trace.recent().any(|entry| is_it(&entry.what))
    }

    pub(super) fn writes(&self, kind: Kind) -> impl Iterator<Item = (Actor, &Change)> {
        self.trace.recent().filter_map(Entry::write).filter(move |(_, change)| change.object.kind == kind)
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

    /// The write that broke the invariant.
    pub(super) fn culprit(&self) -> Option<(&Entry, Actor, &Change)> {
        let entry = self.trace.get(self.violation.culprit?)?;
        entry.write().map(|(actor, change)| (entry, actor, change))
    }

    /// Each write that was part of a reconcile, with the entry at which that began.
    pub(super) fn reconciled_writes(&self) -> impl Iterator<Item = (EntryId, Actor, &Change)> {
        self.trace.recent().filter_map(|entry| {
            let (actor, change) = entry.write()?;
            Some((entry.causes.reconcile?, actor, change))
        })
    }

    /// Whether, at an entry, a cache that had been listed lacked a write of which `matters` holds.
    pub(super) fn was_behind(
        &self,
        at: EntryId,
        whose: ProcessId,
        of: Kind,
        matters: impl Fn(&Change) -> bool,
    ) -> bool {
        let mut received = None;
        let mut cached = None;
        let mut written = 0;
        let mut is_stalled = false;
        for entry in self.trace.recent().take_while(|entry| entry.id < at) {
            match &entry.what {
                Happening::Wrote { change, .. } if change.object.kind == of && matters(change) => {
                    written = change.object.resource_version
                }
                Happening::Cached { process, kind, version, .. } if (*process, *kind) == (whose, of) => {
                    received = Some(*version)
                }
                // What reaches a paused informer waits in its queue, short of the cache.
                Happening::Fault(change) if *change.fault() == Fault::Pause(Target::Controller(INFORMER)) => {
                    is_stalled = matches!(**change, FaultChange::Inject(..))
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
