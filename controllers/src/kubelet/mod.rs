//! A stand-in for one node's kubelet. No container runs: a pod does what its annotations say.

mod script;
mod status;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use status::{node, node_name};
use towtank_apiserver::api::Pod;
use towtank_apiserver::{
    DeleteOptions, FieldSelector, Json, Key, Kind, Part, Patch, Reason, Result, Str, Table, Time, json,
};

use self::script::Script;
use self::status::{Containers, gates_are_open, pod_ip, pod_status};
use crate::Process;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Tolerate};

pub const NAME: &str = "kubelet";
/// What a process exits with after SIGTERM.
const TERMINATED: i32 = 143;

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
    stopping_since: Option<Time>,
    /// The state, pod generation and readiness gates last reported. The kubelet writes only when these change, so
    /// that a scenario can set a pod's status and have it stay.
    reported: Option<(Containers, i64, bool)>,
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
                Sandbox {
                    ip: Some(pod.status().pod_ip())
                        .filter(|ip| !ip.is_empty())
                        .map_or_else(|| self.free_ip(), Str::new),
                    started: pod.status().start_time().unwrap_or(self.cx.now()),
                    stopping_since: None,
                    reported: None,
                    pod,
                }
            }
        }
    }

    fn free_ip(&self) -> Str {
        let sandboxes = self.sandboxes.borrow();
        let mut candidates = (0..253).map(|_| {
            self.last_host.update(|host| if host == 254 { 2 } else { host + 1 });
            pod_ip(self.index, self.last_host.get())
        });
        let is_free = |ip: &Str| sandboxes.values().all(|other| other.ip != *ip || other.pod.status().is_terminal());
        candidates.find(is_free).unwrap_or_else(|| pod_ip(self.index, 1))
    }

    async fn play(&self, sandbox: &mut Sandbox, script: &Script) -> Result<()> {
        let (now, pod) = (self.cx.now(), sandbox.pod.clone());
        let has_come = |since: Time, after: Option<std::time::Duration>| {
            let Some(due) = after.map(|after| since + after) else { return false };
            if due > now {
                self.queue.add_at(&pod.key, due, Purpose::Work);
            }
            due <= now
        };
        let is_forced = pod.deletion_grace_period_seconds == Some(0);
        let is_stopped =
            pod.is_deleting() && (is_forced || has_come(*sandbox.stopping_since.get_or_insert(now), script.stop_after));
        if !pod.status().is_terminal() {
            let containers = if has_come(sandbox.started, script.exit_after) {
                Containers::Exited { code: script.exit_code }
            } else if is_stopped {
                Containers::Exited { code: if pod.spec().restart_policy() == "Always" { 0 } else { TERMINATED } }
            } else {
                Containers::Running { ready: has_come(sandbox.started, script.ready_after) }
            };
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
        let reported = Some((containers, pod.generation - i64::from(pod.is_deleting()), gates_are_open(&pod)));
        if sandbox.reported == reported {
            return Ok(());
        }
        let status = self.shared(pod_status(&pod, containers, self.index, &sandbox.ip, sandbox.started, self.cx.now()));
        // The version keeps a stale view from reviving a pod that someone has marked as finished.
        let metadata = json! { "resourceVersion": towtank_apiserver::format_str!("{}", pod.resource_version) };
        let client = self.cx.client();
        match client.patch(&pod, Part::Status, Patch::Merge(json! { "metadata": metadata, "status": status })).await {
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
