//! A stand-in for one node's kubelet. No container runs: a pod does what its annotations say.

mod heartbeat;
mod restarts;
mod script;
mod status;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use heartbeat::{recover, renew_lease};
pub use status::{node_name, nodes};
use towtank_model::api::Pod;
use towtank_model::{
    DeleteOptions, FieldSelector, Json, Key, Kind, Patch, Reason, Result, Str, Subresource, Table, Time, format_str,
    json,
};

use self::restarts::Run;
use self::script::Script;
use self::status::{CRASHED, Containers, TERMINATED, gates_are_open, pod_status};
use crate::Process;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Tolerate};

pub const NAME: &str = "kubelet";

struct Kubelet {
    cx: Context,
    index: usize,
    pods: Cache<Pod>,
    queue: Queue,
    sandboxes: RefCell<Table<Key, Sandbox>>,
    last_host: Cell<u8>,
    last_status: RefCell<Json>,
}

/// What the kubelet knows of a pod that it runs.
#[derive(Clone)]
struct Sandbox {
    /// The newest version known, which after a write is newer than the cache's.
    pod: Pod,
    ip: Str,
    started: Time,
    run: Run,
    stopping_since: Option<Time>,
    /// The state, restarts, pod generation and readiness gates last reported. The kubelet writes only when these
    /// change, so that a scenario can set a pod's status and have it stay.
    reported: Option<(Containers, u32, i64, bool)>,
}

pub fn start(process: &Process, index: usize) {
    let setup = process.setup(NAME);
    let this = Rc::new(Kubelet {
        cx: setup.context(),
        index,
        pods: setup.cache_of(Kind::POD, FieldSelector::equal("spec.nodeName", &node_name(index))),
        queue: Queue::new(&setup),
        sandboxes: RefCell::default(),
        last_host: Cell::new(1),
        last_status: RefCell::default(),
    });
    setup.on(&this, |this, delta: Delta<Pod>| this.queue.add(&delta.object().key));
    setup.run(&this, &this.queue, 1, Kubelet::sync);
}

impl Kubelet {
    async fn sync(&self, key: &Key) -> Result<()> {
        let Some(pod) = self.pods.get(key) else {
            self.sandboxes.borrow_mut().swap_remove(key);
            return Ok(());
        };
        let mut sandbox = self.sandbox_for(pod);
        let result = match Script::of(&sandbox.pod) {
            Ok(script) => self.play(&mut sandbox, &script).await,
            Err(why) => {
                self.cx.host.unsupported(&sandbox.pod, why);
                Ok(())
            }
        };
        self.sandboxes.borrow_mut().insert(key.clone(), sandbox);
        result.tolerate(Reason::NotFound).map(drop)
    }

    fn sandbox_for(&self, pod: Pod) -> Sandbox {
        match self.sandboxes.borrow().get(&pod.key).filter(|known| known.pod.uid == pod.uid) {
            Some(known) if known.pod.resource_version >= pod.resource_version => known.clone(),
            Some(known) => Sandbox { pod, ..known.clone() },
            // Containers outlive their kubelet, so after a restart it carries on from the status.
            None => {
                self.cx.host.starting(&pod);
                let started = pod.status().start_time().unwrap_or(self.cx.now());
                Sandbox {
                    ip: Some(pod.status().pod_ip())
                        .filter(|ip| !ip.is_empty())
                        .map_or_else(|| self.address_for(&pod), Str::new),
                    started,
                    run: Run { restarts: 0, started, previous: None },
                    stopping_since: None,
                    reported: None,
                    pod,
                }
            }
        }
    }

    fn address_for(&self, pod: &Pod) -> Str {
        if pod.spec().0["hostNetwork"].is_true() {
            return status::host_ip(self.index);
        }
        let sandboxes = self.sandboxes.borrow();
        let network = self.cx.host.pod_network();
        let pod_ip = |host| format_str!("{}", network.address(self.index, host));
        let mut candidates = (0..253).map(|_| {
            self.last_host.update(|host| if host == 254 { 2 } else { host + 1 });
            pod_ip(self.last_host.get())
        });
        let is_free = |ip: &Str| sandboxes.values().all(|other| other.ip != *ip || other.pod.status().is_terminal());
        candidates.find(is_free).unwrap_or_else(|| pod_ip(1))
    }

    /// Whether it is that time yet. If not, the pod is looked at again then.
    fn has_come(&self, pod: &Pod, due: Option<Time>) -> bool {
        let now = self.cx.now();
        due.filter(|due| *due > now).inspect(|due| self.queue.add_at(&pod.key, *due, Purpose::Work));
        due.is_some_and(|due| due <= now)
    }

    /// What the containers of a pod that has not finished are doing.
    fn observe(&self, sandbox: &mut Sandbox, script: &Script, is_stopped: bool) -> Containers {
        let pod = &sandbox.pod;
        let policy = sandbox.pod.spec().restart_policy();
        if let Some(crashes) = script.crashes.filter(|_| policy != "Never" && !pod.is_deleting()) {
            sandbox.run = crashes.catch_up(sandbox.run, self.cx.now());
        }
        let run = sandbox.run;
        let has_come = |due| self.has_come(pod, due);
        let crash = script.crashes.and_then(|it| Some((it.end_of(run)?, it.back_off(run.restarts))));
        // A run that is to crash does not get as far as to exit.
        if crash.is_none() && has_come(script.exit_after.map(|after| run.started + after)) {
            return Containers::Exited { code: script.exit_code };
        }
        if has_come(pod.spec().active_deadline_seconds().map(|seconds| sandbox.started.plus_seconds(seconds))) {
            return Containers::Overdue;
        }
        match crash.filter(|(crashed, _)| has_come(Some(*crashed))) {
            Some(_) if policy == "Never" || pod.is_deleting() => Containers::Exited { code: CRASHED },
            Some((crashed, wait)) => {
                let is_routine = script.crashes.is_some_and(|it| it.is_routine(run));
                self.queue.add_at(&pod.key, crashed + wait, if is_routine { Purpose::Calendar } else { Purpose::Work });
                Containers::BackingOff { crashed, wait }
            }
            None if is_stopped => Containers::Exited { code: if policy == "Always" { 0 } else { TERMINATED } },
            None => Containers::Running { ready: has_come(script.ready_after.map(|after| run.started + after)) },
        }
    }

    async fn play(&self, sandbox: &mut Sandbox, script: &Script) -> Result<()> {
        let pod = sandbox.pod.clone();
        let is_forced = pod.deletion_grace_period_seconds == Some(0);
        let mut stop = || script.stop_after.map(|after| *sandbox.stopping_since.get_or_insert(self.cx.now()) + after);
        let is_stopped = pod.is_deleting() && (is_forced || self.has_come(&pod, stop()));
        if !pod.status().is_terminal() {
            let containers = self.observe(sandbox, script, is_stopped);
            self.report(sandbox, containers).await?;
        }
        if is_stopped && !is_forced {
            // The UID keeps this from removing a new pod of the same name, which a conflict then means.
            let options =
                DeleteOptions { grace_period_seconds: Some(0), uid: Some(pod.uid.clone()), ..DeleteOptions::default() };
            self.cx.client().delete_with(&pod, options).await.tolerate(Reason::Conflict)?;
        }
        Ok(())
    }

    /// Pods that start together report much the same, which then takes memory and checking only once.
    fn shared(&self, mut status: Json) -> Json {
        let mut last = self.last_status.borrow_mut();
        for field in ["conditions", "containerStatuses"] {
            if status[field] == last[field] {
                status[field] = last[field].clone();
            }
        }
        last.clone_from(&status);
        status
    }

    async fn report(&self, sandbox: &mut Sandbox, containers: Containers) -> Result<()> {
        let pod = sandbox.pod.clone();
        let generation = pod.generation - i64::from(pod.is_deleting());
        let reported = Some((containers, sandbox.run.restarts, generation, gates_are_open(&pod)));
        if sandbox.reported == reported {
            return Ok(());
        }
        let status = self.shared(pod_status(sandbox, containers, self.index, self.cx.now()));
        // The version keeps a stale view from reviving a pod that someone has marked as finished.
        let metadata = json! { "resourceVersion": format_str!("{}", pod.resource_version) };
        let client = self.cx.client();
        match client
            .patch(&pod, Subresource::Status, Patch::Merge(json! { "metadata": metadata, "status": status }))
            .await
        {
            Ok(written) => (sandbox.pod, sandbox.reported) = (written.into(), reported),
            Err(status) if status.is(Reason::Conflict) => {
                let live: Pod = client.get(&pod.key).await?;
                if live.uid == pod.uid {
                    sandbox.pod = live;
                    return Err(status);
                }
            }
            Err(status) => return Err(status),
        }
        Ok(())
    }
}
