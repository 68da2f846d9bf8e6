//! Everything in a cluster but the tasks: the server, the clock, the network and the record.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::mpsc::UnboundedSender;
use towtank_apiserver::{
    Change, Event, Kind, Object, Reply, Request, Result, Rng, Server, Set, Str, Subresource, Table, Time, Verb, WatchId,
};

use towtank_controllers::{PodNetwork, default_storage_class, kubelet, leader_election, root_ca};

use super::agenda::Agenda;
use super::faults::Faults;
use super::heartbeats::Heartbeats;
use super::network::Message;
use super::quiet::Quiet;
use super::streams::Stream;
use super::watch_cache::Frozen;
use super::{Actor, ApiServer, Config, Latency, Party, ProcessId, Stop};
use crate::invariants::{Checks, Verdict, Write};
use crate::trace::{Call, Happening, Trace};

pub(crate) struct World {
    pub(crate) now: Time,
    pub(crate) server: Server,
    pub(crate) trace: Trace,
    pub(crate) checks: Checks,
    /// What a user should know although nothing failed, such as a fault that never struck.
    pub(crate) notes: Vec<String>,
    /// For the watches that were opened from outside.
    pub(crate) outside_events: Vec<(WatchId, Event)>,
    /// What a story calls each step, if not by its number.
    pub(crate) step_names: Vec<String>,
    pub(super) quiet: Quiet,
    pub(super) root_certificate: Str,
    pub(super) rng: Rng,
    pub(super) latency: Latency,
    pub(super) agenda: Agenda,
    pub(super) faults: Faults,
    pub(super) heartbeats: Heartbeats,
    pub(super) pod_network: PodNetwork,
    pub(super) processes: Table<ProcessId, ProcessState>,
    pub(super) streams: Table<WatchId, Stream>,
    /// The messages that a fault has stopped.
    pub(super) waiting: Vec<Message>,
    pub(super) frozen: Table<ApiServer, Frozen>,
    /// The processes that have asked to end, and why.
    pub(super) exits: Vec<(ProcessId, &'static str)>,
    /// When each pause last ended.
    resumed: Vec<(Party, Time)>,
    pub(super) sent: u64,
    pub(super) kind_listeners: Vec<UnboundedSender<Kind>>,
    pub(super) stop: Option<Stop>,
    pub(super) spare_events: Vec<(WatchId, Event)>,
    spare_changes: Vec<Change>,
    kinds_announced: usize,
}

#[derive(Default)]
pub(super) struct ProcessState {
    /// How often it has crashed.
    pub(super) life: u32,
    /// The resourceVersion that each of its caches has reached.
    pub(super) cached: Table<Kind, u64>,
    /// The kinds that it has opened a watch of, if it is an operator.
    pub(super) watched: Set<Kind>,
    /// The kinds that were disconnected while it had no watch of them.
    pub(super) doomed_watches: Set<Kind>,
}

impl World {
    pub(super) fn new(config: &Config) -> World {
        let mut rng = Rng::with_seed(config.seed);
        let mut server = Server::new(rng.fork(), config.start);
        let nodes = kubelet::nodes(config.nodes, config.pod_network, config.start);
        for object in nodes.chain(config.has_storage.then(default_storage_class)) {
            server.handle(Request::create(object), config.start).expect("what a cluster starts with is valid");
        }
        // The cluster has been up for a while, and a fault in the first step is not meant for these writes.
        if config.controllers.iter().any(|it| it.name == root_ca::NAME) {
            let map = |namespace: &Arc<Object>| root_ca::config_map(&namespace.key.name, &config.root_certificate);
            for map in Vec::from_iter(server.peek_all(Kind::NAMESPACE, "").map(map)) {
                server.handle(Request::create(map), config.start).expect("the certificate's ConfigMap is valid");
            }
        }
        server.take_changes().for_each(drop);
        let kinds_announced = server.kinds_in_use().len();
        World {
            now: config.start,
            server,
            trace: Trace::new(config.keeps_whole_trace),
            checks: Checks::default(),
            notes: Vec::new(),
            outside_events: Vec::new(),
            step_names: Vec::new(),
            quiet: Quiet::default(),
            root_certificate: config.root_certificate.clone(),
            rng,
            latency: config.latency,
            agenda: Agenda::default(),
            faults: Faults::default(),
            heartbeats: Heartbeats::default(),
            pod_network: config.pod_network,
            processes: Table::default(),
            streams: Table::default(),
            waiting: Vec::new(),
            frozen: Table::default(),
            exits: Vec::new(),
            resumed: Vec::new(),
            sent: 0,
            kind_listeners: Vec::new(),
            stop: None,
            spare_events: Vec::new(),
            spare_changes: Vec::new(),
            kinds_announced,
        }
    }

    pub(super) fn process(&mut self, id: ProcessId) -> &mut ProcessState {
        self.processes.entry(id).or_default()
    }

    /// How far off the next piece of work is that `settle` does not wait for.
    pub(crate) fn far_off_work(&self) -> Option<Duration> {
        self.agenda.next_work().filter(|_| !self.agenda.has_work(self.now)).map(|at| at - self.now)
    }

    /// The version that each of a process's caches has reached.
    pub(crate) fn cached_by(&self, id: ProcessId) -> Table<Kind, u64> {
        self.processes.get(&id).map(|process| process.cached.clone()).unwrap_or_default()
    }

    /// A time that is so many microseconds from now.
    pub(super) fn after(&mut self, micros: Range<u64>) -> Time {
        self.now
            + Duration::from_micros(match self.latency {
                Latency::None => 0,
                Latency::Even => micros.start.midpoint(micros.end),
                Latency::Random => self.rng.u64(micros),
            })
    }

    pub(crate) fn record(&mut self, what: Happening) -> u64 {
        self.trace.record(self.now, what)
    }

    /// Notes that something was done to the cluster from outside.
    pub(super) fn disturb(&mut self) {
        self.agenda.note_disturbance();
        self.checks.forget_refusals();
    }

    pub(super) fn note_resumed(&mut self, party: Party) {
        self.resumed.retain(|(other, _)| *other != party);
        self.resumed.push((party, self.now));
    }

    /// How long the election in this process has been running since it last stood still. It is zero while it does.
    fn since_resumed(&self, process: ProcessId) -> Option<Duration> {
        let elector = Actor { process, controller: leader_election::NAME };
        let resumed = self.resumed.iter().rfind(|(party, _)| party.includes(elector)).map(|(_, at)| self.now - *at);
        if self.faults.pauses(elector) { Some(Duration::ZERO) } else { resumed }
    }

    /// Has the server handle a request, then records and checks what came of it.
    pub(super) fn serve(&mut self, mut call: Call, mut request: Request, owner: Option<Arc<Object>>) -> Result<Reply> {
        let cache = self.frozen_for(call.origin.actor.process);
        request.options.takes_namespace_as_active = cache.is_some_and(|it| it.shows_as_active(&request.key.namespace));
        let reply = cache.and_then(|it| it.answer(&request)).unwrap_or_else(|| self.server.handle(request, self.now));
        match (&reply, &owner) {
            (Ok(reply), _) => {
                if let Some(named) = reply.object().filter(|_| call.key.name.is_empty()) {
                    call.key.name = named.key.name.clone();
                }
                self.faults.note_success(&call);
            }
            (Err(status), Some(owner)) => self.checks.note_refusal(owner, status),
            (Err(_), None) => {}
        }
        if !self.take_changes(&call, owner.as_ref()) {
            let refusal = reply.as_ref().err();
            let reason = refusal.filter(|it| ![404, 409].contains(&it.code)).map(|it| it.message.as_str().into());
            self.record(Happening::Answered { call, code: refusal.map_or(200, |it| it.code), reason });
        }
        reply
    }

    /// Returns whether there were any.
    pub(super) fn take_changes(&mut self, call: &Call, owner: Option<&Arc<Object>>) -> bool {
        let mut changes = std::mem::take(&mut self.spare_changes);
        changes.extend(self.server.take_changes());
        let since_resumed = self.since_resumed(call.origin.actor.process);
        let has_changed = !changes.is_empty();
        for change in changes.drain(..) {
            // A request also writes the status of the quotas and the budget that it is charged to.
            let is_charge = change.object.kind != call.kind
                && matches!(change.object.kind, Kind::POD_DISRUPTION_BUDGET | Kind::RESOURCE_QUOTA);
            let (verb, subresource) =
                if is_charge { (Verb::Update, Subresource::Status) } else { (call.verb, call.subresource) };
            let checked = self.checks.on_write(&Write {
                actor: call.origin.actor,
                owner: owner.filter(|_| !is_charge),
                change: &change,
                since_resumed,
                server: &self.server,
                now: self.now,
            });
            let kind = change.object.kind;
            let entry = self.record(Happening::Wrote { origin: call.origin, verb, subresource, change });
            self.heed(checked, entry);
            // Renewals come for ever, and are nothing that a poll could be waiting for.
            if call.origin.actor.controller != leader_election::NAME {
                self.agenda.note_write();
                self.quiet.note_write(kind, self.now);
            }
        }
        self.spare_changes = changes;
        self.announce_kinds();
        has_changed
    }

    /// Stops the run if what was recorded at this entry has broken an invariant.
    pub(super) fn heed(&mut self, verdict: Verdict, entry: u64) {
        if let Err(mut violation) = verdict {
            violation.culprit = Some(entry);
            self.stop.get_or_insert(Stop::Violated(violation));
        }
    }

    fn announce_kinds(&mut self) {
        for kind in self.server.kinds_in_use().skip(self.kinds_announced) {
            self.kind_listeners.retain(|listener| listener.unbounded_send(kind).is_ok());
            self.kinds_announced += 1;
        }
    }
}
