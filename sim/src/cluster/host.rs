//! What the controllers of one process see of the simulation.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use futures_channel::oneshot;
use local_channel::mpsc;
use towtank_apiserver::api::Pod;
use towtank_apiserver::pki::{self, Authority};
use towtank_apiserver::{
    Action, CallOut, Event, Json, Key, Kind, Object, Query, Registry, Reply, Request, Result, Span, Str, Time, User,
};
use towtank_controllers::{
    Cause, ExitReason, Extender, FailedSync, Host, Lack, PodNetwork, Posting, Purpose, Taker, Task, Watcher, handover,
};

use super::accounts::{user_of_controller, user_of_process};
use super::agenda::Due;
use super::executor::{Executor, Origin};
use super::network::{ExtenderCall, ReplyTo, Sink};
use super::{Cluster, Halt, World};
use crate::error::Error;
use crate::plan::{Actor, CannedAnswer, ClusterSpec, ProcessId, RateLimit, Storage};
use crate::references::needs;
use crate::trace::{Causes, EntryId, Happening};

pub(super) struct SimulatedHost {
    process: ProcessId,
    user: User,
    pod_network: PodNetwork,
    storage: Storage,
    streams_lists: bool,
    rate_limit: Option<RateLimit>,
    root_certificate: Str,
    authority: Option<Arc<Authority>>,
    /// Only of a scheduler that has any.
    extenders: Option<Box<Extenders>>,
    world: Rc<RefCell<World>>,
    executor: Rc<Executor>,
}

/// A scheduler's extenders, and who answers for them.
struct Extenders {
    cluster: ClusterSpec,
    canned: Rc<[CannedAnswer]>,
}

impl SimulatedHost {
    pub(super) fn new(process: ProcessId, cluster: &Cluster) -> SimulatedHost {
        SimulatedHost {
            process,
            user: user_of_process(process),
            pod_network: cluster.spec.pod_network.unwrap_or_default(),
            storage: cluster.spec.storage,
            streams_lists: cluster.spec.streams_lists && matches!(process.whole(), ProcessId::ControllerManager(_)),
            rate_limit: cluster.spec.rate_limit,
            root_certificate: cluster.root_certificate.clone(),
            authority: cluster.authority.clone(),
            extenders: (process == ProcessId::Scheduler && cluster.spec.scheduler.is_some())
                .then(|| Extenders { cluster: cluster.spec.clone(), canned: cluster.canned.clone() }.into()),
            world: cluster.world.clone(),
            executor: cluster.executor.clone(),
        }
    }

    fn submit(&self, mut request: Request, owner: Option<Arc<Object>>, reply_to: ReplyTo) {
        let origin = self.executor.running();
        let own = match self.process {
            // These send most requests and have no controller with an account, so they are spared the lookup.
            ProcessId::Kubelet(_) | ProcessId::Scheduler => None,
            _ => user_of_controller(origin.actor.controller, request.kind),
        };
        request.user = own.unwrap_or_else(|| self.user.clone());
        let world = &mut *self.world.borrow_mut();
        let now = world.now();
        let wait = |limit| world.processes.get(self.process).buckets.wait_for(origin.actor, &request, limit, now);
        let wait = self.rate_limit.map(wait).unwrap_or_default();
        world.send(origin, request, owner, reply_to, wait);
    }
}

impl Host for SimulatedHost {
    fn now(&self) -> Time {
        self.world.borrow().now()
    }

    fn random(&self) -> u64 {
        let world = &mut *self.world.borrow_mut();
        world.chance.draw(world.agenda.now())
    }

    fn spawn(&self, controller: &'static str, task: Task) {
        self.executor.spawn(Actor { process: self.process, controller }, task);
    }

    fn set_alarm(&self, at: Time, purpose: Purpose, ring: Weak<dyn Fn()>) {
        self.world.borrow_mut().agenda.set_timer(at, purpose, Due::Alarm(ring));
    }

    fn request(&self, request: Request, owner: Option<Arc<Object>>) -> Taker<Result<Reply>> {
        let (sender, receiver) = handover();
        self.submit(request, owner, ReplyTo { reply: Some(sender), events: None });
        receiver
    }

    fn send(&self, request: Request) {
        self.submit(request, None, ReplyTo { reply: None, events: None });
    }

    fn watch(&self, kind: Kind, query: Query, watcher: Weak<dyn Watcher>) -> mpsc::Receiver<Result<Event>> {
        let (sender, receiver) = mpsc::channel();
        let request = Request::new(kind, Key::default(), Action::Watch(query.into()));
        self.submit(request, None, ReplyTo { reply: None, events: Some(Sink::Reflector(sender, watcher)) });
        receiver
    }

    fn streams_lists(&self) -> bool {
        self.streams_lists
    }

    fn uses_often(&self, spans: &[Span]) {
        if let ProcessId::Kubelet(_) = self.process {
            let world = &mut *self.world.borrow_mut();
            let task = self.executor.spans_of_running();
            let own = task.map(|_| [Span::of(self), Span::of(&*self.user).with_counts().first(1)]);
            let all = spans.iter().copied().chain(task.into_iter().flatten()).chain(own.into_iter().flatten());
            world.processes.get(self.process).working_set.extend(all);
        }
    }

    fn registry(&self) -> Registry {
        self.world.borrow().server().registry().clone()
    }

    fn root_certificate(&self) -> Str {
        self.root_certificate.clone()
    }

    fn authority(&self) -> pki::Result<Arc<Authority>> {
        self.authority.clone().map_or_else(Authority::of_runs, Ok)
    }

    fn extenders(&self) -> Vec<Extender> {
        self.extenders.as_ref().map_or_else(Vec::new, |it| it.cluster.extenders().into())
    }

    fn post(&self, extender: &Extender, verb: &str, arguments: Json) -> Posting {
        let (answer_to, answer) = oneshot::channel();
        let origin = self.executor.running();
        let call = ExtenderCall { origin, extender: extender.clone(), verb: verb.into(), arguments, answer_to };
        let CallOut { webhook, destination, .. } = call.call_out();
        let is_served = |it: &Extenders| it.cluster.is_served || it.cluster.server.reaches(&webhook, &destination);
        let canned = self.extenders.as_deref().filter(|it| !is_served(it)).map(|it| &*it.canned);
        self.world.borrow_mut().call_extender(call, canned);
        Box::pin(async {
            let response = answer.await.unwrap_or_else(|_| Err("EOF".into()))?;
            Ok((response.status().as_u16(), response.into_body()))
        })
    }

    fn token_in_secret(&self, account: &Object, secret: &Object) -> String {
        self.world.borrow().server().token_in_secret(account, secret)
    }

    fn kinds_in_use(&self) -> Vec<Kind> {
        self.world.borrow().server().kinds_in_use().collect()
    }

    fn later_kinds(&self) -> mpsc::Receiver<Kind> {
        self.world.borrow_mut().api.listen_for_kinds()
    }

    fn silent_since(&self, node: &str) -> Option<Time> {
        self.world.borrow().processes.heartbeats.silent_since(node)
    }

    fn heartbeat_changes(&self) -> mpsc::Receiver<Str> {
        self.world.borrow_mut().processes.heartbeats.listen()
    }

    fn pod_network(&self) -> PodNetwork {
        self.pod_network
    }

    fn cause(&self) -> Option<Cause> {
        let Origin { reconcile, trigger, .. } = self.executor.running();
        trigger.or(reconcile).map(|entry| Cause(entry.number()))
    }

    fn handling(&self, kind: Kind, resource_version: u64) {
        let trigger = self.world.borrow_mut().processes.get(self.process).caches.take_in(kind, resource_version);
        self.executor.continue_from(None, trigger);
    }

    fn begin_reconcile(&self, key: &Key, woken_by: Option<Cause>) {
        let origin = self.executor.running();
        let world = &mut *self.world.borrow_mut();
        let causes = Causes {
            reconcile: None,
            trigger: woken_by.map(|Cause(number)| EntryId::new(number)),
            fault: origin.fault,
            read: Some(world.processes.get(self.process).caches.versions()),
        };
        let entry = world.log(Happening::Reconcile { actor: origin.actor, key: key.clone() }, causes);
        self.executor.continue_from(Some(entry), None);
    }

    fn note_failure(&self, failure: Weak<FailedSync>) {
        self.world.borrow_mut().record.failed_syncs.add(self.executor.running().actor, failure);
    }

    fn starting(&self, pod: &Pod) {
        let origin = self.executor.running();
        let world = &mut *self.world.borrow_mut();
        let entry = world.log(Happening::Started { actor: origin.actor, pod: pod.key.clone() }, origin.causes());
        let verdict = world.record.checks.on_pod_start(origin.actor, pod, world.api.server());
        world.record.heed(verdict, Some(entry));
        world.record.idle_pod_rules.retain(|(_, rule)| !rule.applies_to(pod));
    }

    fn lack_of(&self, pod: &Pod) -> Option<Lack> {
        let world = self.world.borrow();
        let needs = needs(pod.spec(), &pod.key.namespace);
        needs.filter(|need| !world.record.makers.contains_key(&(need.kind, need.key.clone()))).find_map(|need| {
            Some(Lack { is_volume: need.is_volume, message: need.lack(world.server().peek(need.kind, &need.key))? })
        })
    }

    fn provisions_any(&self) -> bool {
        self.storage == Storage::Any
    }

    fn lacks_load(&self, autoscaler: &Object, is_lacking: bool) {
        let lacking = &mut self.world.borrow_mut().record.lacking_load;
        if is_lacking {
            lacking.insert(autoscaler.uid.clone())
        } else {
            lacking.swap_remove(&autoscaler.uid)
        };
    }

    fn note_hindrance(&self, object: &Object, why: Option<String>) {
        let hindrances = &mut self.world.borrow_mut().record.hindrances;
        match why {
            Some(why) => hindrances.insert(object.uid.clone(), why),
            None => hindrances.swap_remove(&object.uid),
        };
    }

    fn remark(&self, text: String) {
        self.world.borrow_mut().record.remark(text);
    }

    fn exit_process(&self, why: ExitReason) {
        self.world.borrow_mut().processes.note_exit(self.process, why);
    }

    fn unsupported(&self, object: &Object, why: String) {
        self.world.borrow_mut().record.halt(Halt::BadInput(Error::new(format!("{object}: {why}"))));
    }
}
