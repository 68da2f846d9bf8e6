//! The cluster's end of a guest's connection. Its requests go over the same network as any other's.
//!
//! The relay is made of tasks that belong to the guest's process, so it is paused with it and dies with it.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use parking_lot::Mutex;
use towtank_apiserver::http::{Method, Response};
use towtank_apiserver::{
    Access, Credential, Event, Progress, Reason, Registry, Reply, Request, Result, Status, Str, Time, Verb, WatchId,
};
use towtank_controllers::{Purpose, Taker, handover};

use super::GuestProcess;
use super::network::{GuestEvent, ReplyTo, Sink};
use super::real_controllers::actor_behind;
use super::watch_buffer::WatchWriter;
use crate::invariants::{OperatorRequest, OperatorResponse};
use crate::plan::{Actor, Command, ProcessId};
use crate::trace::{Entry, Happening};

/// What needs no server takes time too, or a loop of such requests would never let the clock move.
const DISCOVERY_LATENCY: Duration = Duration::from_millis(1);

/// What a guest is started with: its way to the API server.
pub(crate) struct Endpoint {
    pub(crate) submissions: mpsc::UnboundedSender<Submission>,
    /// The kinds that are served.
    pub(crate) discovery: Arc<Mutex<Registry>>,
    pub(crate) credential: Credential,
    pub(crate) now: Time,
    /// How often the guest has been started before.
    pub(crate) life: u32,
    pub(crate) upgraded_to: Option<Command>,
    /// The guest, if it is a program of Kubernetes' own.
    pub(crate) real: Option<ProcessId>,
}

/// One HTTP request of a guest, parsed.
pub(crate) struct Submission {
    pub(crate) head: Head,
    /// The kinds that were served when it was parsed.
    pub(crate) registry: Registry,
    pub(crate) sent: Sent,
}

pub(crate) struct Head {
    /// Which it is, if the guest stands for many clients or controllers.
    pub(crate) actor: Option<Actor>,
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) access: Arc<Access>,
}

pub(crate) enum Sent {
    /// One for the server. Its reply comes with the time.
    Request { request: Box<Request>, watch: Option<GuestWatch>, reply_to: oneshot::Sender<(Result<Reply>, Time)> },
    /// Discovery, or a mistake that parsing has found. The guest has the response, and is told whether it may see it.
    Answered { refusal: Option<Refusal>, done: oneshot::Sender<Result<()>> },
    /// One for a pod, or for anything else that is not the server. It may get no answer.
    Fetch { url: String, reply_to: oneshot::Sender<Option<Response>> },
}

/// A response that is an error.
pub(crate) struct Refusal {
    pub(crate) code: u16,
    pub(crate) message: String,
}

pub(crate) struct GuestWatch {
    pub(crate) buffer: WatchWriter,
    pub(crate) terms: WatchTerms,
    /// Whether its kind is still served as it was.
    pub(crate) is_served: Box<dyn Fn(&Registry) -> bool + Send>,
}

/// How long a watch lasts, and how often it is told how far it has come. It has at least one of the two.
#[derive(Clone, Copy)]
pub(crate) struct WatchTerms {
    pub(crate) timeout: Option<Duration>,
    pub(crate) bookmark_interval: Option<Duration>,
}

impl WatchTerms {
    /// The timeout is the least that Kubernetes gives a watch that names none. There are no bookmarks, as an idle hour
    /// of virtual time should cost nothing.
    pub(crate) const OF_OPERATORS: WatchTerms =
        WatchTerms { timeout: Some(Duration::from_mins(30)), bookmark_interval: None };
}

impl From<&Status> for Refusal {
    fn from(status: &Status) -> Refusal {
        Refusal { code: status.code, message: status.message.clone() }
    }
}

impl GuestProcess {
    pub(super) async fn relay_all(self: Rc<Self>, mut submissions: mpsc::UnboundedReceiver<Submission>) {
        while let Some(submission) = submissions.next().await {
            self.spawn(self.clone().relay(submission));
        }
    }

    async fn relay(self: Rc<Self>, Submission { head, registry, sent }: Submission) {
        // A test's step may have defined a kind since, at the same instant. To drop the request has it parsed again.
        if !registry.is_same(&self.world().api.discovery().lock()) {
            drop(sent);
            return self.run();
        }
        let actor = head.actor.unwrap_or(self.actor());
        let now = self.now();
        self.world().agenda.quiescence.note_request(actor.process, now);
        match sent {
            Sent::Fetch { url, reply_to } => {
                self.alarm(self.now() + DISCOVERY_LATENCY, Purpose::Work, || ()).await;
                _ = reply_to.send(self.world().fetch(self.actor(), &self.program.http, &head.method, &url));
                self.run();
            }
            Sent::Answered { refusal, done } => {
                let latency = self.world().chance.fixed_latency(DISCOVERY_LATENCY);
                self.alarm(self.now() + latency, Purpose::Work, || ()).await;
                let admitted = self.world().admit(&head.access).map(drop);
                self.note_response(actor, &head, admitted.as_ref().err().map(Refusal::from).or(refusal));
                _ = done.send(admitted);
                self.run();
            }
            Sent::Request { mut request, watch, reply_to } => {
                request.options.access = Some(head.access.clone());
                let is_watch = request.verb() == Verb::Watch;
                let api_version = request.options.api_version.clone();
                let (sender, events) = mpsc::unbounded();
                let (sink, watch) = watch.map(|it| (Sink::Guest(sender, it.is_served), (it.buffer, it.terms))).unzip();
                let Some(reply) = self.send(actor, *request, sink).await else { return };
                // A watch whose version is too old is answered with 200, and an error for its only event.
                let refusal = reply.as_ref().err().filter(|status| !(is_watch && status.is(Reason::Expired)));
                self.note_response(actor, &head, refusal.map(Refusal::from));
                let opened = if let Ok(Reply::Watching(id)) = reply { watch.map(|watch| (id, watch)) } else { None };
                _ = reply_to.send((reply, self.now()));
                self.run();
                if let Some((id, (buffer, terms))) = opened {
                    self.relay_events(id, &api_version, events, buffer, terms).await;
                    self.world().close_watch(id);
                    self.run();
                }
            }
        }
    }

    fn send(&self, actor: Actor, request: Request, events: Option<Sink>) -> Taker<Result<Reply>> {
        let is_write = request.verb().is_write();
        if is_write {
            (self.program.before_write)();
        }
        let world = &mut *self.world();
        let (actor, owner) = match world.processes.is_real(actor.process) {
            true => (actor_behind(&request, actor), world.processes.get(actor.process).owners.behind(&request)),
            false => (actor, None),
        };
        if is_write && actor.process == ProcessId::User {
            world.disturb();
        }
        if actor.process.is_operator() {
            let life = world.processes.get(actor.process).life;
            let sent = OperatorRequest { actor, life, request: &request, server: world.api.server(), now: world.now() };
            let verdict = world.record.checks.on_operator_request(&sent);
            world.record.heed(verdict, None);
        }
        let (sender, reply) = handover();
        world.send(self.origin(actor), request, owner, ReplyTo { reply: Some(sender), events }, Duration::ZERO);
        reply
    }

    fn note_response(&self, actor: Actor, Head { method, path, access, .. }: &Head, refusal: Option<Refusal>) {
        if actor.process == ProcessId::User || actor.process.is_of_control_plane() {
            return;
        }
        let guest = if actor.process.is_operator() { self.program.replica_of } else { actor.controller };
        self.program.roles.iter().for_each(|roles| roles.note(guest, &access.findings.lock()));
        let world = &mut *self.world();
        let now = world.now();
        refusal.iter().for_each(|it| world.agenda.quiescence.note_error(method, path, it.code, now));
        let refusal = refusal.as_ref().map(|it| (it.code, it.message.as_str()));
        let response = OperatorResponse { actor, method, path, access, refusal, now };
        let violations = world.record.checks.on_operator_response(&response);
        if let Some((code, _)) = refusal.filter(|_| !violations.is_empty()) {
            let is_it = |entry: &&Entry| matches!(&entry.what, Happening::Answered { request, code: own, .. } if (request.actor, *own) == (actor, code));
            let culprit = world.trace().entries().rev().find(is_it).map(|entry| entry.id);
            world.record.heed(violations, culprit);
        }
    }

    /// Ends when the watch does: by its timeout, by a fault, with its definition, or because the guest has gone.
    async fn relay_events(
        &self,
        id: WatchId,
        api_version: &Str,
        mut events: mpsc::UnboundedReceiver<GuestEvent>,
        buffer: WatchWriter,
        terms: WatchTerms,
    ) {
        let deadline = terms.timeout.map(|timeout| self.now() + timeout);
        loop {
            let next_bookmark = terms.bookmark_interval.map(|interval| self.now() + interval);
            let Some(pause) = deadline.into_iter().chain(next_bookmark).min() else { return };
            let mut alarm = pin!(self.alarm(pause, Purpose::Periodic, || ()));
            // Events go first, so that the bookmark overtakes none that has been delivered.
            while let Either::Left((event, _)) = select(events.next(), &mut alarm).await {
                let Some((mut event, bytes)) = event else { return };
                if let Ok(stored) = event {
                    event = self.in_version(stored, api_version).await;
                }
                if !self.pass_on((event, bytes), &buffer) {
                    return;
                }
            }
            // One at the very end lets the guest's next watch start from here.
            let bookmark = next_bookmark.and_then(|_| self.world().bookmark(id));
            let goes_on = bookmark.map_or(buffer.has_reader(), |event| self.pass_on((Ok(event), 0), &buffer));
            if !goes_on || Some(pause) == deadline {
                return;
            }
        }
    }

    /// An event in the version of its watch. The later ones wait while a webhook converts it.
    async fn in_version(&self, event: Event, api_version: &Str) -> Result<Event> {
        if event.is_bookmark() || !self.world().server().needs_conversion(&event.object, api_version) {
            return Ok(event);
        }
        let process = self.actor().process;
        let object = event.object.clone();
        let mut progress =
            self.world().at_server(process, |it, now| it.begin_conversion(object, api_version.clone(), now));
        loop {
            let (call_out, continuation) = match progress {
                Progress::Done(reply) => {
                    return Ok(Event { object: reply?.object().cloned().unwrap_or(event.object), ..event });
                }
                Progress::CallOut(call_out, continuation) => (call_out, continuation),
            };
            let called = self.world().call_out(call_out);
            let answer = called.await.map_or_else(|why| Err(why.to_string()), |called| called.answer);
            progress = self.world().at_server(process, |server, now| server.resume(continuation, answer, now));
        }
    }

    /// Returns whether the watch goes on.
    fn pass_on(&self, (event, bytes): GuestEvent, buffer: &WatchWriter) -> bool {
        let is_last = event.is_err();
        let goes_on = buffer.push(event, self.now(), bytes) && !is_last;
        if goes_on {
            self.run();
        }
        goes_on
    }
}
