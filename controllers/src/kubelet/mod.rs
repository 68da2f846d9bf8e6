//! A stand-in for one node's kubelet. No container runs: a pod does what its annotations say, and what
//! its spec implies if the kubelet is realistic.
//!
//! A sync looks at a pod's `sandbox`, reports the `status` if that has changed, and removes a pod that has stopped.

mod addresses;
mod behaviour;
mod conditions;
mod config;
mod heartbeat;
mod images;
mod node;
mod restarts;
mod sandbox;
mod start_up;
mod status;
mod timing;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub use behaviour::check_annotations;
pub use config::{Config, PodRule};
pub use heartbeat::{recover, renew_lease};
pub use node::{node_name, nodes};
use towtank_model::api::Pod;
use towtank_model::{
    DeleteOptions, FieldSelector, Json, Key, Kind, Patch, QuickTable, Reason, Result, Str, Subresource, json,
};

use self::addresses::{Addresses, PodIp};
use self::behaviour::Behaviour;
use self::conditions::shut_gates;
use self::sandbox::{Clock, ContainerState, Report, Sandbox};
use self::start_up::Wait;
use crate::runtime::{Cache, Context, Delta, Process, Queue, Recorder, Severity, Tolerate};

/// The name under which a kubelet's tasks run.
pub const NAME: &str = "kubelet";

struct Kubelet {
    cx: Context,
    config: Arc<Config>,
    events: Recorder,
    pods: Cache<Pod>,
    queue: Queue,
    /// There is one worker, so nothing changes this while a sync waits for a reply.
    state: RefCell<State>,
}

struct State {
    /// Boxed, or every growth of the table would copy them all.
    sandboxes: QuickTable<Key, Box<Sandbox>>,
    /// The addresses of the pods that came with one and have no sandbox yet, as after a restart.
    inherited: QuickTable<Key, PodIp>,
    addresses: Addresses,
}

/// What a sync has to tell the server.
#[derive(Default)]
struct Actions {
    /// A status, and what it is written for.
    report: Option<(Json, Report)>,
    /// Whether the pod has stopped, and the server waits for the kubelet to say so.
    removes_pod: bool,
}

/// Starts the kubelet of a node. The index decides its addresses.
pub fn start(process: &Process, index: usize, node: &str, config: Arc<Config>) {
    let setup = process.setup(NAME);
    let this = Rc::new(Kubelet {
        cx: setup.context(),
        config,
        events: Recorder::new(&setup, NAME),
        pods: setup.cache_of(Kind::POD, FieldSelector::equal("spec.nodeName", node)),
        queue: Queue::new(&setup),
        state: RefCell::new(State {
            sandboxes: QuickTable::default(),
            inherited: QuickTable::default(),
            addresses: Addresses::new(setup.host.pod_network(), index),
        }),
    });
    setup.on(&this, Kubelet::pod_changed);
    setup.run(&this, &this.queue, 1, Kubelet::sync);
}

/// Whether a new version of a pod gives its kubelet nothing to do, as with most changes to the status alone.
fn asks_the_same(old: &Pod, new: &Pod) -> bool {
    // A resync shows the same version twice.
    (old.resource_version != new.resource_version && old.uid == new.uid)
        && (old.spec().0, &old.labels, &old.annotations) == (new.spec().0, &new.labels, &new.annotations)
        && old.is_active()
        && new.is_active()
        && new.spec().readiness_gates().is_empty()
        // Once the spec has changed, the status tells which containers have yet to be replaced.
        && new.generation <= 1
}

impl Kubelet {
    fn pod_changed(&self, delta: Delta<Pod>) {
        if let Delta::Added(pod) = &delta {
            let State { sandboxes, inherited, addresses } = &mut *self.state.borrow_mut();
            sandboxes.prefetch(&pod.key);
            pod.spec().0["containers"].span().prefetch();
            addresses.host_ips.span().prefetch();
            if !pod.status().pod_ip().is_empty() {
                inherited.insert(&pod.key, addresses.adopt(pod.status().pod_ip()));
            }
        }
        if !matches!(delta, Delta::Updated { old, new } if asks_the_same(old, new)) {
            self.queue.add(&delta.object().key);
        }
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        self.state.borrow_mut().inherited.swap_remove(key);
        let Some(pod) = self.pods.get(key) else {
            self.state.borrow_mut().sandboxes.swap_remove(key);
            return Ok(());
        };
        let slot = self.sandbox_for(pod);
        self.act(slot, self.decide(slot)).await.tolerate(Reason::NotFound).map(drop)
    }

    /// The place of the pod's sandbox in the table, after starting the pod if it has none.
    fn sandbox_for(&self, pod: Pod) -> usize {
        let state = &mut *self.state.borrow_mut();
        let slot = state.sandboxes.position(&pod.key);
        // The sandbox of an earlier pod of this name is not this one's.
        if let Some(slot) = slot.filter(|slot| state.sandboxes[*slot].pod.uid == pod.uid) {
            let known = &mut state.sandboxes[slot].pod;
            if pod.resource_version > known.resource_version {
                *known = pod;
            }
            return slot;
        }
        pod.spec().containers().for_each(|container| container.0.span().first(128).prefetch());
        self.cx.host.starting(&pod);
        let ip = ip_for(&pod, state);
        let key = pod.key.clone();
        state.sandboxes.put(key, Box::new(Sandbox::new(pod, ip, self.config.is_realistic, self.cx.now())))
    }

    fn decide(&self, slot: usize) -> Actions {
        let State { sandboxes, addresses, .. } = &mut *self.state.borrow_mut();
        let sandbox = &mut sandboxes[slot];
        let behaviour = match Behaviour::of(&sandbox.pod, &self.config) {
            Ok(behaviour) => behaviour,
            Err(why) => {
                self.cx.host.unsupported(&sandbox.pod, why);
                return Actions::default();
            }
        };
        if let Some(start_up) = &mut sandbox.start_up {
            start_up.lack = self.cx.host.lack_of(&sandbox.pod);
        }
        let clock = Clock { now: self.cx.now(), queue: &self.queue };
        let has_stopped = sandbox.has_stopped(&behaviour, clock);
        let mut actions = Actions { report: None, removes_pod: has_stopped && !sandbox.is_forced() };
        // A pod that has finished never changes phase again, whoever said that it had.
        if !sandbox.pod.status().is_terminal() {
            let report = Report {
                state: sandbox.observe(&behaviour, has_stopped, clock),
                restarts: sandbox.attempt.restarts,
                // A deletion moves the generation too, but is no change to the spec.
                generation: sandbox.pod.generation - i64::from(sandbox.pod.is_deleting()),
                are_gates_open: shut_gates(&sandbox.pod).is_none(),
            };
            if sandbox.reported != Some(report) {
                self.tell_of_lack(sandbox, report.state);
                actions.report = Some((status::build(sandbox, report.state, addresses, clock.now), report));
            }
        }
        actions
    }

    fn tell_of_lack(&self, sandbox: &Sandbox, state: ContainerState) {
        let Some(lack) = sandbox.start_up.as_ref().and_then(|it| it.lack.as_ref()) else { return };
        let reason = match state {
            ContainerState::Waiting(Wait::Volume) => "FailedMount",
            ContainerState::Waiting(Wait::Config) => "Failed",
            _ => return,
        };
        self.events.record(&sandbox.pod, Severity::Warning, reason, lack.message.clone());
    }

    async fn act(&self, slot: usize, actions: Actions) -> Result<()> {
        let pod = self.state.borrow().sandboxes[slot].pod.clone();
        if let Some((status, report)) = actions.report {
            self.write_status(slot, &pod, status, report).await?;
        }
        if actions.removes_pod {
            // The UID keeps this from removing a new pod of the same name, which a conflict then means.
            let options =
                DeleteOptions { grace_period_seconds: Some(0), uid: Some(pod.uid.clone()), ..DeleteOptions::default() };
            self.cx.client().delete_with(&pod, options).await.tolerate(Reason::Conflict)?;
        }
        Ok(())
    }

    async fn write_status(&self, slot: usize, pod: &Pod, status: Json, report: Report) -> Result<()> {
        // The version keeps a stale view from reviving a pod that someone has marked as finished.
        let metadata = json! { "resourceVersion": Str::from_int(pod.resource_version) };
        let patch = Patch::Merge(json! { "metadata": metadata, "status": status });
        let client = self.cx.client();
        match client.patch(pod, Subresource::Status, patch).await {
            Ok(written) => {
                let sandbox = &mut self.state.borrow_mut().sandboxes[slot];
                sandbox.pod = written.into();
                sandbox.reported = Some(report);
                Ok(())
            }
            // The retry starts from the live pod, as the cache may stay behind for long.
            Err(conflict) if conflict.is(Reason::Conflict) => {
                let live: Pod = client.get(&pod.key).await?;
                if live.uid != pod.uid {
                    return Ok(());
                }
                self.state.borrow_mut().sandboxes[slot].pod = live;
                Err(conflict)
            }
            Err(failure) => Err(failure),
        }
    }
}

/// The address that a pod has already, as after a restart of the kubelet, or else a new one.
fn ip_for(pod: &Pod, State { sandboxes, inherited, addresses }: &mut State) -> PodIp {
    match pod.status().pod_ip() {
        "" if pod.spec().0["hostNetwork"].is_true() => addresses.adopt(&addresses.host_ip.clone()),
        // A finished pod keeps its address in its status, but holds it no longer.
        "" => addresses.allocate(|address| {
            sandboxes.values().all(|other| other.ip.address != Some(address) || other.pod.status().is_terminal())
                && inherited.values().all(|other| other.address != Some(address))
        }),
        known => addresses.adopt(known),
    }
}
