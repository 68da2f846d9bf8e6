//! The cluster's end of a guest's connection: HTTP requests go over the simulated network, as any other does.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use futures_util::StreamExt;
use towtank_apiserver::http::{self, Exchange, Parsed};
use towtank_apiserver::{Event, Reason, Reply, Request, Result, Time, Verb};
use towtank_controllers::Purpose;

use super::Guest;
use super::service::Call;
use crate::cluster::agenda::Occurrence;
use crate::cluster::network::ReplyTo;
use crate::cluster::{Origin, Stop};

/// The least that Kubernetes gives a watch that names no timeout.
const WATCH_TIMEOUT: Duration = Duration::from_mins(30);

impl Guest {
    pub(super) async fn answer_all(self: Rc<Guest>, mut calls: mpsc::UnboundedReceiver<Call>) {
        while let Some(call) = calls.next().await {
            self.tasks.spawn(self.actor, Box::pin(self.clone().answer(call)));
        }
    }

    async fn answer(self: Rc<Guest>, Call { http, reply_to, chunks }: Call) {
        let parsed = match http.body().len() {
            0..=http::MOST_BODY_BYTES => http::parse(&http, self.world.borrow().server.registry()),
            _ => Parsed::Answered(http::refusal(&http::too_large())),
        };
        let (response, watch) = match parsed {
            // It takes time too, or a loop of such requests would never let the clock move.
            Parsed::Answered(response) => {
                self.until(self.cluster_now() + Duration::from_millis(1), Purpose::Work).await;
                (response, None)
            }
            Parsed::Pending(request, exchange) => {
                let (sender, events) = mpsc::unbounded();
                let Ok(reply) = self.send(*request, sender).await else { return };
                let is_watching = matches!(reply, Ok(Reply::Watching(_)));
                (exchange.respond(reply, self.cluster_now()), is_watching.then_some((exchange, events, chunks.clone())))
            }
        };
        drop(chunks);
        // Not to find what one looks for is no error to retry, unless it is a whole kind.
        let has_failed = response.status().as_u16() >= 400 && (response.status() != 404 || http.method() != "GET");
        if self.actor.process.is_operator() {
            let world = &mut *self.world.borrow_mut();
            let request = (http.method().as_str(), http.uri().path());
            world.checks.rejections.note(self.actor, request, &response, world.now);
            if has_failed {
                world.quiet.note_error(world.now);
            }
        }
        _ = reply_to.send(response);
        self.run();
        if let Some((exchange, events, chunks)) = watch {
            self.relay(exchange, events, chunks).await;
            self.world.borrow_mut().close_abandoned_streams();
            self.run();
        }
    }

    fn cluster_now(&self) -> Time {
        self.world.borrow().now
    }

    fn send(&self, request: Request, events: mpsc::UnboundedSender<Result<Event>>) -> oneshot::Receiver<Result<Reply>> {
        if request.verb().is_write() {
            (self.on_write)();
        }
        let world = &mut *self.world.borrow_mut();
        let (sender, reply) = oneshot::channel();
        if request.verb().is_write() && !self.actor.process.is_operator() {
            world.disturb();
        }
        if let Some(Err(violation)) = self.pace.as_ref().map(|pace| pace.borrow_mut().note(self.actor, &request, world))
        {
            world.stop.get_or_insert(Stop::Violated(violation));
        }
        let reply_to =
            if request.verb() == Verb::Watch { ReplyTo::Streamer(sender, events) } else { ReplyTo::Caller(sender) };
        world.send(Origin { actor: self.actor, reconcile: None }, request, None, reply_to);
        reply
    }

    async fn relay(
        &self,
        mut exchange: Exchange,
        events: mpsc::UnboundedReceiver<Result<Event>>,
        chunks: mpsc::UnboundedSender<Vec<u8>>,
    ) {
        let end = self.cluster_now() + exchange.timeout().unwrap_or(WATCH_TIMEOUT);
        let mut events = pin!(events.take_until(self.until(end, Purpose::Periodic)));
        while let Some(event) = events.next().await {
            let line = match &event {
                Ok(event) => exchange.event(event, self.cluster_now()),
                Err(status) => exchange.error(status),
            };
            if chunks.unbounded_send(line).is_err() || event.is_err_and(|status| status.is(Reason::Expired)) {
                return;
            }
            self.run();
        }
    }

    /// A wait by the cluster's clock, for a task of the cluster.
    fn until(&self, end: Time, purpose: Purpose) -> impl Future<Output = ()> + use<> {
        self.alarm(end, purpose, || ())
    }

    /// The same for the guest's own main future.
    pub(crate) fn sleep_until(self: &Rc<Guest>, end: Time) -> impl Future<Output = ()> + use<> {
        let guest = self.clone();
        self.alarm(end, Purpose::Periodic, move || guest.run())
    }

    fn alarm<F: Fn() + 'static>(&self, at: Time, purpose: Purpose, then: F) -> impl Future<Output = ()> + use<F> {
        let (sender, rung) = oneshot::channel();
        let sender = Cell::new(Some(sender));
        let ring: Rc<dyn Fn()> = Rc::new(move || {
            sender.take().map(|sender| sender.send(()));
            then();
        });
        let now = self.cluster_now();
        self.world.borrow_mut().agenda.set_timer(now, at, purpose, Occurrence::Alarm(Rc::downgrade(&ring)));
        async move {
            _ = rung.await;
            drop(ring);
        }
    }
}
