//! What the controllers of one process see of the simulation.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use futures_channel::{mpsc, oneshot};
use towtank_apiserver::api::Pod;
use towtank_apiserver::{Action, Event, Key, Kind, Object, Query, Registry, Reply, Request, Result, Str, Time};
use towtank_controllers::{Host, PodNetwork, Purpose, Task};

use super::agenda::Occurrence;
use super::executor::Executor;
use super::network::ReplyTo;
use super::world::World;
use super::{Actor, Origin, ProcessId, Stop};
use crate::trace::Happening;

pub(super) struct SimulatedHost {
    pub(super) process: ProcessId,
    pub(super) world: Rc<RefCell<World>>,
    pub(super) tasks: Rc<Executor>,
}

impl Host for SimulatedHost {
    fn now(&self) -> Time {
        self.world.borrow().now
    }

    fn random(&self) -> u64 {
        self.world.borrow_mut().rng.u64(..)
    }

    fn spawn(&self, controller: &'static str, task: Task) {
        self.tasks.spawn(Actor { process: self.process, controller }, task);
    }

    fn set_alarm(&self, at: Time, purpose: Purpose, ring: Weak<dyn Fn()>) {
        let world = &mut *self.world.borrow_mut();
        world.agenda.set_timer(world.now, at.max(world.now), purpose, Occurrence::Alarm(ring));
    }

    fn request(&self, request: Request, owner: Option<Arc<Object>>) -> oneshot::Receiver<Result<Reply>> {
        let (sender, receiver) = oneshot::channel();
        self.world.borrow_mut().send(self.tasks.running.get(), request, owner, ReplyTo::Caller(sender));
        receiver
    }

    fn watch(&self, kind: Kind, query: Query) -> mpsc::UnboundedReceiver<Result<Event>> {
        let (sender, receiver) = mpsc::unbounded();
        let request = Request::new(kind, Key::default(), Action::Watch(query));
        self.world.borrow_mut().send(self.tasks.running.get(), request, None, ReplyTo::Watcher(sender));
        receiver
    }

    fn registry(&self) -> Registry {
        self.world.borrow().server.registry().clone()
    }

    fn root_certificate(&self) -> Str {
        self.world.borrow().root_certificate.clone()
    }

    fn kinds_in_use(&self) -> (Vec<Kind>, mpsc::UnboundedReceiver<Kind>) {
        let (sender, receiver) = mpsc::unbounded();
        let mut world = self.world.borrow_mut();
        world.kind_listeners.retain(|listener| !listener.is_closed());
        world.kind_listeners.push(sender);
        (world.server.kinds_in_use().collect(), receiver)
    }

    fn silent_since(&self, node: &str) -> Option<Time> {
        self.world.borrow().heartbeats.silent_since(node)
    }

    fn heartbeat_changes(&self) -> mpsc::UnboundedReceiver<Str> {
        self.world.borrow_mut().heartbeats.listen()
    }

    fn pod_network(&self) -> PodNetwork {
        self.world.borrow().pod_network
    }

    fn reconciling(&self, key: &Key) {
        let actor = self.tasks.running.get().actor;
        let entry = self.world.borrow_mut().record(Happening::Reconcile { actor, key: key.clone() });
        self.tasks.running.set(Origin { actor, reconcile: Some(entry) });
    }

    fn starting(&self, pod: &Pod) {
        let world = &mut *self.world.borrow_mut();
        let origin = self.tasks.running.get();
        let entry = world.record(Happening::Started { origin, pod: pod.key.clone() });
        let verdict = world.checks.on_pod_start(origin.actor, pod, &world.server);
        world.heed(verdict, entry);
    }

    fn exit(&self, why: &'static str) {
        self.world.borrow_mut().exits.push((self.process, why));
    }

    fn unsupported(&self, object: &Object, why: String) {
        self.world.borrow_mut().stop.get_or_insert(Stop::Unsupported(format!("{object}: {why}")));
    }
}
