//! Watch events on their way to a process. Each watch keeps its order; different watches lag independently.

use std::collections::VecDeque;
use std::ops::Range;

use futures_channel::mpsc::UnboundedSender;
use towtank_apiserver::{Event, Kind, Reason, Result, Status, Time, WatchId};

use super::ProcessId;
use super::agenda::Occurrence;
use super::world::World;
use crate::trace::Happening;

/// In microseconds.
const LATENCY: Range<u64> = 200..3_000;

pub(super) struct Stream {
    process: ProcessId,
    kind: Kind,
    sender: UnboundedSender<Result<Event>>,
    /// Each with the earliest time at which it can arrive.
    undelivered: VecDeque<(Time, Event)>,
    is_on_agenda: bool,
}

fn expired() -> Result<Event> {
    Err(Status::new(Reason::Expired, "the watch was broken by an injected fault"))
}

impl World {
    pub(super) fn open_stream(
        &mut self,
        id: WatchId,
        process: ProcessId,
        kind: Kind,
        sender: UnboundedSender<Result<Event>>,
    ) {
        self.streams.insert(id, Stream { process, kind, sender, undelivered: VecDeque::new(), is_on_agenda: false });
        // The backlog goes to the stream first, so that it is lost with it.
        self.forward_events();
        if self.process(process).doomed_watches.swap_remove(&kind) {
            self.disconnect(process, kind);
        }
    }

    /// Takes the events that the server has for its watches, and sets them on their way.
    pub(super) fn forward_events(&mut self) {
        let mut events = std::mem::take(&mut self.spare_events);
        events.extend(self.server.take_events());
        for (id, event) in events.drain(..) {
            let due = self.after(LATENCY);
            match self.streams.get_mut(&id) {
                Some(stream) => {
                    stream.undelivered.push_back((due, event));
                    self.plan_delivery(id);
                }
                None => self.outside_events.push((id, event)),
            }
        }
        self.spare_events = events;
    }

    fn plan_delivery(&mut self, id: WatchId) {
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| !stream.is_on_agenda) else { return };
        if let Some((due, _)) = stream.undelivered.front() {
            stream.is_on_agenda = true;
            self.agenda.send(self.now.max(*due), Occurrence::Delivery(id));
        }
    }

    pub(super) fn deliver(&mut self, id: WatchId) {
        let Some(&Stream { process, kind, .. }) = self.streams.get(&id) else { return };
        let is_blocked = self.faults.keeps_from(process, Some(kind)) || self.faults.cuts_off(process, kind);
        let newest = self.frozen_for(process).map_or(u64::MAX, |cache| cache.version);
        let stream = &mut self.streams[&id];
        stream.is_on_agenda = false;
        let next = stream.undelivered.pop_front_if(|(_, event)| !is_blocked && event.object.resource_version <= newest);
        let Some((_, event)) = next else { return };
        if stream.sender.unbounded_send(Ok(event.clone())).is_err() {
            self.streams.swap_remove(&id);
            return self.server.close_watch(id);
        }
        self.note_cached(process, kind, event.object.resource_version, Some(event));
        self.plan_delivery(id);
    }

    pub(super) fn resume_streams(&mut self) {
        let stalled: Vec<_> =
            self.streams.iter().filter(|(_, it)| !it.undelivered.is_empty()).map(|(id, _)| *id).collect();
        for id in stalled {
            // Each gets a delay of its own, so that chance decides which cache catches up first.
            let due = self.after(LATENCY);
            if let Some((first, _)) = self.streams[&id].undelivered.front_mut() {
                *first = due.max(*first);
            }
            self.plan_delivery(id);
        }
    }

    /// Breaks the process's watch of this kind, or else the next one that it opens.
    pub(super) fn disconnect(&mut self, process: ProcessId, kind: Kind) {
        let broken = self.close_streams(|stream| stream.process == process && stream.kind == kind);
        if broken.is_empty() {
            self.process(process).doomed_watches.insert(kind);
        }
        broken.into_iter().for_each(|stream| drop(stream.sender.unbounded_send(expired())));
    }

    /// A process that lives on opens them again, from the last event that it has had.
    pub(super) fn close_streams_of(&mut self, process: ProcessId) {
        self.close_streams(|stream| stream.process == process);
    }

    pub(super) fn close_abandoned_streams(&mut self) {
        self.close_streams(|stream| stream.sender.is_closed());
    }

    fn close_streams(&mut self, is_doomed: impl Fn(&Stream) -> bool) -> Vec<Stream> {
        let closed = self.streams.extract_if(.., |_, stream| is_doomed(stream));
        closed.inspect(|(id, _)| self.server.close_watch(*id)).map(|(_, stream)| stream).collect()
    }

    /// Records that a list or an event has brought a process's cache up to this version.
    pub(super) fn note_cached(&mut self, process: ProcessId, kind: Kind, version: u64, event: Option<Event>) {
        let previous = self.process(process).cached.insert(kind, version);
        if previous.is_some() && event.is_none() {
            self.agenda.note_trouble(self.now);
        }
        self.record(Happening::Cached { process, kind, version, previous, event });
    }
}
