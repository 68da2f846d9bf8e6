//! Watch events on their way to a process. Each watch keeps its order; different watches lag independently.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::{Rc, Weak};

use futures_channel::mpsc::UnboundedSender;
use towtank_apiserver::{Event, EventType, Kind, Object, Reason, Registry, Result, Span, Status, Time, WatchId};
use towtank_controllers::{INFORMER, REFLECTOR, Watcher};

use crate::cluster::World;
use crate::cluster::agenda::Due;
use crate::cluster::chance::Route;
use crate::cluster::processes::Processes;
use crate::plan::{Actor, Fault, ProcessId};
use crate::trace::{Causes, EntryId, Happening, Note};

/// In microseconds.
const LATENCY: Range<u64> = 200..3_000;
/// About what one more version of an object takes, beside what a client sent for it.
const EVENT_BYTES: usize = 512;

/// An event, with about how much memory it holds on to for as long as its guest has not read it.
pub(in crate::cluster) type GuestEvent = (Result<Event>, usize);

/// Where the events of a watch go.
pub(in crate::cluster) enum Sink {
    Reflector(local_channel::mpsc::Sender<Result<Event>>, Weak<dyn Watcher>),
    /// With whether its kind is still served as it was. A guest's watch ends with its definition.
    Guest(UnboundedSender<GuestEvent>, Box<dyn Fn(&Registry) -> bool + Send>),
}

/// An event that has reached a reflector. It is taken once the world is free, as handlers call back into that.
pub(in crate::cluster) struct Delivery {
    pub(in crate::cluster) watcher: Rc<dyn Watcher>,
    pub(in crate::cluster) event: Event,
    /// It gets the event afterwards, which so need not be cloned.
    pub(in crate::cluster) entry: EntryId,
    pub(in crate::cluster) informer: Actor,
    pub(in crate::cluster) is_informer_paused: bool,
}

pub(super) struct Stream {
    process: ProcessId,
    kind: Kind,
    sink: Sink,
    undelivered: VecDeque<Undelivered>,
    /// Only its first event is on the agenda, which is what keeps them in order.
    is_on_agenda: bool,
    /// Whether it closes once what it has is delivered.
    is_ending: bool,
}

struct Undelivered {
    event: Event,
    /// The earliest time at which it can arrive.
    due: Time,
    bytes: usize,
    write: Option<EntryId>,
    /// The fault that has made it wait.
    fault: Option<EntryId>,
}

impl Sink {
    /// Returns whether anyone is still listening.
    fn send(&self, event: Result<Event>, bytes: usize) -> bool {
        match self {
            Sink::Reflector(sender, _) => sender.send(event).is_ok(),
            Sink::Guest(sender, _) => sender.unbounded_send((event, bytes)).is_ok(),
        }
    }

    pub(super) fn fail(self, status: Status) {
        self.send(Err(status), 0);
    }
}

impl World {
    pub(super) fn open_stream(&mut self, id: WatchId, process: ProcessId, kind: Kind, sink: Sink) {
        let is_guest = self.processes.is_guest(process);
        let state = self.processes.get(process);
        state.watched.extend(is_guest.then_some(kind));
        // A reflector backs off after a watch that was refused, so its cache stays behind for longer than the fault lasts.
        if state.caches.fault_of(kind).is_some() {
            self.agenda.note_recovery();
        }
        let mut doom = state.doomed_watches.swap_remove(&kind);
        if process.is_client() {
            doom = doom.or_else(|| self.processes.get(ProcessId::CLIENTS).doomed_watches.swap_remove(&kind));
        }
        let stream =
            Stream { process, kind, sink, undelivered: VecDeque::new(), is_on_agenda: false, is_ending: false };
        self.network.streams.insert(&id, stream);
        // The backlog goes to the stream first, so that it is lost with it. It is in the store or its history anyway,
        // and so holds on to no memory.
        self.queue_events(0);
        if let Some(fault) = doom {
            // Some informers start only when they are first needed, so the kind was taken for one that is not watched.
            let broken = Fault::Disconnect(process, kind);
            self.record.notes.retain(|note| !matches!(note, Note::NeverStruck(change, _) if *change.fault() == broken));
            self.disconnect(process, kind, fault);
        }
    }

    /// Sets the events of the last request on their way.
    pub(super) fn forward_events(&mut self, body_bytes: usize) {
        self.queue_events(EVENT_BYTES + body_bytes);
        if self.api.take_redefined() {
            let registry = self.api.server().registry();
            for (_, stream) in self.network.streams.iter_mut() {
                stream.is_ending |= matches!(&stream.sink, Sink::Guest(_, is_served) if !is_served(registry));
            }
            self.close_streams(|stream| stream.is_ending && stream.undelivered.is_empty());
        }
    }

    fn queue_events(&mut self, bytes: usize) {
        if !self.api.server().has_events() {
            return;
        }
        let mut events = std::mem::take(&mut self.network.spare_events);
        self.api.server_mut().swap_events(&mut events);
        for (id, event) in events.drain(..) {
            let stream = self.network.streams.get_mut(&id);
            let route =
                stream.as_ref().and_then(|it| Route::in_crowd(&self.agenda, &self.processes, it.process, it.kind));
            let due = self.chance.arrival_by(route, self.agenda.now(), LATENCY);
            let write = self.record.trace.write_of(event.object.resource_version);
            if let Some(stream) = stream.filter(|stream| !stream.is_ending) {
                // A cluster that is not crowded mostly fits in the processor's caches.
                if route.is_some() && event.what == EventType::Added {
                    stream.prefetch_for(&event.object, &mut self.processes);
                }
                stream.undelivered.push_back(Undelivered { event, due, bytes, write, fault: None });
                stream.next_delivery().into_iter().for_each(|at| self.agenda.send(at, Due::Event(id)));
            }
        }
        self.network.spare_events = events;
    }

    /// Hands the next event of a watch to its process, unless a fault is in the way.
    pub(in crate::cluster) fn deliver(&mut self, id: WatchId) -> Option<Delivery> {
        let index = self.network.streams.position(&id)?;
        let Stream { process, kind, .. } = self.network.streams[index];
        let blocking = self.faults.withholding(process, Some(kind)).or_else(|| self.faults.cutting_off(process, kind));
        let frozen = self.frozen_for(process).map(|cache| (cache.version, cache.fault));
        let stream = &mut self.network.streams[index];
        stream.is_on_agenda = false;
        let version = stream.undelivered.front()?.event.object.resource_version;
        if let Some(fault) = blocking.or(frozen.filter(|(newest, _)| version > *newest).map(|(_, fault)| fault)) {
            let newest = stream.hold_up(fault);
            self.record.note_struck(fault);
            self.processes.get(process).caches.blame(kind, newest, fault);
            return None;
        }
        let Undelivered { event, bytes, write, fault, .. } = stream.undelivered.pop_front()?;
        let (reflector, informer) = (Actor { process, controller: REFLECTOR }, Actor { process, controller: INFORMER });
        let watcher = match &stream.sink {
            // One that is not paused has dealt with all that it was sent, so nothing is overtaken.
            Sink::Reflector(_, watcher) if self.faults.pausing(reflector).is_none() => watcher.upgrade(),
            _ => None,
        };
        if watcher.is_none() && !stream.sink.send(Ok(event.clone()), bytes) {
            self.network.streams.swap_remove(&id);
            self.api.server_mut().close_watch(id);
            return None;
        }
        match stream.next_delivery() {
            Some(at) => self.agenda.send(at, Due::Event(id)),
            None if stream.is_ending => self.close_watch(id),
            None => {}
        }
        let causes = Causes { trigger: write, fault, ..Causes::default() };
        let Some(watcher) = watcher else {
            self.receive(process, kind, version, Some(event), causes);
            return None;
        };
        let entry = self.receive(process, kind, version, None, causes);
        Some(Delivery { watcher, event, entry, informer, is_informer_paused: self.faults.pausing(informer).is_some() })
    }

    /// Lets every watch that has been held up try again.
    pub(super) fn resume_streams(&mut self) {
        for (id, stream) in self.network.streams.iter_mut() {
            if let Some(first) = stream.undelivered.front_mut() {
                // Each gets a delay of its own, so that chance decides which cache catches up first.
                first.due = first.due.max(self.chance.arrival(self.agenda.now(), LATENCY));
                stream.next_delivery().into_iter().for_each(|at| self.agenda.send(at, Due::Event(*id)));
            }
        }
    }

    /// What tells a guest how far its watch has come. There is none while it would overtake an event.
    pub(in crate::cluster) fn bookmark(&self, id: WatchId) -> Option<Event> {
        let stream = self.network.streams.get(&id).filter(|stream| stream.undelivered.is_empty())?;
        let is_current = !stream.is_ending && self.frozen_for(stream.process).is_none();
        self.server().bookmark(id).filter(|_| is_current)
    }

    /// Breaks the process's watch of this kind, or else the next one that it opens.
    pub(in crate::cluster) fn disconnect(&mut self, process: ProcessId, kind: Kind, fault: EntryId) {
        let broken = self.close_streams(|stream| process.includes_watches_of(stream.process) && stream.kind == kind);
        let state = self.processes.get(process);
        if broken.is_empty() {
            state.doomed_watches.insert(kind, fault);
        } else {
            state.caches.blame(kind, self.api.server().resource_version(), fault);
            self.record.note_struck(fault);
        }
        for stream in broken {
            stream.sink.fail(Status::new(Reason::Expired, "the watch was broken by an injected fault"));
        }
    }

    /// Ends the process's watches of this kind. What they have not delivered comes again with the next.
    pub(in crate::cluster) fn interrupt(&mut self, process: ProcessId, kind: Kind, fault: EntryId) {
        if !self.close_streams(|stream| process.includes_watches_of(stream.process) && stream.kind == kind).is_empty() {
            self.record.note_struck(fault);
        }
    }

    /// A process that lives on opens them again, from the last event that it has had.
    pub(in crate::cluster) fn close_watches_of(&mut self, process: ProcessId) {
        self.close_streams(|stream| process.includes(stream.process));
    }

    pub(in crate::cluster) fn close_watch(&mut self, id: WatchId) {
        self.network.streams.shift_remove(&id);
        self.api.server_mut().close_watch(id);
    }

    fn close_streams(&mut self, is_doomed: impl Fn(&Stream) -> bool) -> Vec<Stream> {
        let doomed =
            Vec::from_iter(self.network.streams.entries().iter().filter(|(_, it)| is_doomed(it)).map(|(id, _)| *id));
        doomed.iter().for_each(|id| self.api.server_mut().close_watch(*id));
        doomed.iter().filter_map(|id| self.network.streams.shift_remove(id)).collect()
    }

    /// Records that an informer's list has reached its process.
    pub(super) fn receive_list(&mut self, process: ProcessId, kind: Kind, version: u64, mut causes: Causes) {
        let stale = self.frozen_for(process).filter(|cache| cache.version == version);
        let stale = stale.filter(|cache| cache.is_behind(kind, self.server())).map(|cache| cache.fault);
        let caches = &mut self.processes.get(process).caches;
        // A relist is the doing of whatever broke the watch.
        causes.fault = causes.fault.or(caches.fault_of(kind));
        stale.into_iter().for_each(|freeze| caches.blame(kind, version + 1, freeze));
        if caches.has_received(kind) {
            self.agenda.note_recovery();
        }
        self.receive(process, kind, version, None, causes);
    }

    fn receive(
        &mut self,
        process: ProcessId,
        kind: Kind,
        version: u64,
        event: Option<Event>,
        causes: Causes,
    ) -> EntryId {
        let is_real = self.processes.is_real(process);
        let state = self.processes.get(process);
        event.iter().filter(|_| is_real).for_each(|event| state.owners.receive(&event.object));
        let cached = Happening::Cached { process, kind, version, is_first: !state.caches.has_received(kind), event };
        let entry = self.record.trace.record(self.agenda.now(), cached, causes);
        state.caches.receive(kind, version, entry, self.agenda.now());
        if process.is_guest() || is_real {
            // Its informers cannot be seen, so what it has been sent stands in for what it knows.
            state.last_news = state.caches.take_in(kind, version);
        } else if let Some(pause) = self.faults.pausing(Actor { process, controller: INFORMER }) {
            state.caches.blame(kind, version, pause);
        }
        entry
    }
}

impl Stream {
    /// Asks for the memory that its process will need when it hears of a new object.
    #[inline]
    fn prefetch_for(&self, object: &Object, processes: &mut Processes) {
        match (self.process, &self.sink) {
            (ProcessId::Kubelet(_), _) => {
                let state = processes.get(self.process);
                Span::of(&state.caches).prefetch();
                Span::of(&state.life).first(1).prefetch();
                state.working_set.prefetch();
            }
            (_, Sink::Reflector(_, watcher)) => {
                watcher.upgrade().inspect(|watcher| watcher.prefetch_for(object));
            }
            _ => {}
        }
    }

    /// When its first event is to arrive, if that has yet to be put on the agenda.
    fn next_delivery(&mut self) -> Option<Time> {
        let first = self.undelivered.front().filter(|_| !self.is_on_agenda)?;
        self.is_on_agenda = true;
        Some(first.due)
    }

    /// Notes that a fault makes its events wait, and returns the version of the newest.
    fn hold_up(&mut self, fault: EntryId) -> u64 {
        self.undelivered.iter_mut().rev().take_while(|it| it.fault.is_none()).for_each(|it| it.fault = Some(fault));
        self.undelivered.back().map_or(0, |newest| newest.event.object.resource_version)
    }
}
