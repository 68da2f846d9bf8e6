//! The one trait through which a process reaches the world, so that a controller cannot tell that it is simulated.

use std::fmt;
use std::pin::Pin;
use std::rc::Weak;
use std::sync::Arc;

use local_channel::mpsc;
use towtank_model::api::Pod;
use towtank_model::{
    Event, Json, Key, Kind, Object, Query, Registry, Reply, Request, Result, Span, Status, Str, Time, pki,
};

use super::{Extender, Taker};
use crate::PodNetwork;

/// What a process runs. A crash drops it wherever it is waiting.
pub type Task = Pin<Box<dyn Future<Output = ()>>>;

/// Ends in the code and the body of a response, or in why there is none.
pub type Posting = Pin<Box<dyn Future<Output = Result<(u16, Vec<u8>), String>>>>;

/// Everything outside one process: the clock, chance, a place to run, and the network to the API server.
pub trait Host {
    /// The virtual time, which stands still between two `await`s.
    fn now(&self) -> Time;

    /// The next draw from the seed. Every draw moves all later ones, so one more or fewer makes another run.
    fn random(&self) -> u64;

    /// Runs a task, as part of the named controller, until it ends or the process does.
    fn spawn(&self, controller: &'static str, task: Task);

    /// Calls `ring` at that time, unless it has been dropped by then.
    fn set_alarm(&self, at: Time, purpose: Purpose, ring: Weak<dyn Fn()>);

    /// Sends a request. `owner` is the object that the controller is acting for, as its cache showed it.
    fn request(&self, request: Request, owner: Option<Arc<Object>>) -> Taker<Result<Reply>>;

    /// Sends a request whose reply nobody waits for.
    fn send(&self, request: Request);

    /// Opens a watch, which an error ends. While the reflector is free to run, the host may spare it a turn by giving an
    /// event to the `watcher`.
    fn watch(&self, kind: Kind, query: Query, watcher: Weak<dyn Watcher>) -> mpsc::Receiver<Result<Event>>;

    /// Whether this process has its lists streamed, as by client-go's feature `WatchListClient`.
    fn streams_lists(&self) -> bool {
        false
    }

    /// Notes that the process goes through this memory, and that of the running task, whenever it gets an event.
    fn uses_often(&self, _spans: &[Span]) {}

    /// The kinds that the server serves at this moment.
    fn registry(&self) -> Registry;

    /// In PEM, the certificate of the authority that vouches for the API server.
    fn root_certificate(&self) -> Str;

    /// What signs certificates. This stands in for the key that a controller manager is given.
    fn authority(&self) -> pki::Result<Arc<pki::Authority>>;

    /// Those of the scheduler's configuration.
    fn extenders(&self) -> Vec<Extender>;

    /// Calls an extender, and gives up after its timeout.
    fn post(&self, extender: &Extender, verb: &str, arguments: Json) -> Posting;

    /// The token of an account that a Secret is to hold. This stands in for the key that the server shares.
    fn token_in_secret(&self, account: &Object, secret: &Object) -> String;

    /// The kinds that have had an object.
    ///
    /// This stands in for discovery, so that a kind that nobody uses costs no informer.
    fn kinds_in_use(&self) -> Vec<Kind>;

    /// Each further kind when it gets its first object.
    fn later_kinds(&self) -> mpsc::Receiver<Kind>;

    /// Since when no heartbeat of this node's kubelet has reached the server.
    ///
    /// This stands in for the node's Lease, so that a healthy node costs nothing.
    fn silent_since(&self, node: &str) -> Option<Time>;

    /// The name of each node whose kubelet falls silent, or is heard again.
    fn heartbeat_changes(&self) -> mpsc::Receiver<Str>;

    /// The range from which pods get their addresses.
    fn pod_network(&self) -> PodNetwork;

    /// What the running code is a consequence of: the update that an informer is handling, or the reconcile under way.
    fn cause(&self) -> Option<Cause>;

    /// Notes that the running informer starts on an update. The version is that of the watch event, or of the list.
    fn handling(&self, kind: Kind, resource_version: u64);

    /// Notes that the running task starts to reconcile this key. `woken_by` is what [`Host::cause`] returned when the
    /// key was queued.
    fn begin_reconcile(&self, key: &Key, woken_by: Option<Cause>);

    /// Notes that the running task's reconcile has failed. That stands until the failure is dropped.
    fn note_failure(&self, failure: Weak<FailedSync>);

    /// Notes that the running kubelet starts this pod's containers, or finds them running.
    fn starting(&self, pod: &Pod);

    /// A ConfigMap or a Secret that the pod cannot start without, and one for a volume before any other.
    ///
    /// This stands in for the kubelet's watch of each.
    fn lack_of(&self, pod: &Pod) -> Option<Lack>;

    /// Whether the provisioner here stands in for that of every StorageClass.
    fn provisions_any(&self) -> bool;

    /// Notes whether all that keeps this autoscaler from working is that nobody has set a load.
    fn lacks_load(&self, autoscaler: &Object, is_lacking: bool);

    /// Notes what keeps an object of an add-on from doing what it is for, or that nothing does.
    fn note_hindrance(&self, object: &Object, why: Option<String>);

    /// Tells the user of something that is left undone.
    fn remark(&self, text: String);

    /// Ends the process, for this reason. It is started again, as a supervisor would.
    fn exit_process(&self, why: ExitReason);

    /// Reports that an object asks for something that cannot be simulated.
    fn unsupported(&self, object: &Object, why: String);
}

/// What a reflector does with an event.
pub trait Watcher {
    /// Notes that an event is on its way which adds this object, so that the memory for it can be fetched meanwhile.
    /// The host is busy, and must not be called.
    fn prefetch_for(&self, object: &Object);

    /// With `may_inform` the caller runs as the informer, which is spared its turn too if it has nothing else to do.
    fn take(&self, event: &Event, may_inform: bool);
}

/// Something that happened, as the host knows it. A process only carries it from [`Host::cause`] to
/// [`Host::begin_reconcile`], and never looks inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause(pub u64);

/// The latest sync of an item that is to be tried again.
pub struct FailedSync {
    pub key: Key,
    pub status: Status,
    /// At the latest, as an event or an earlier alarm may come first.
    pub next_try: Time,
}

/// What keeps a pod from starting.
pub struct Lack {
    /// If not, it is for a variable.
    pub is_volume: bool,
    pub message: Str,
}

/// Why a process ends of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    /// It was the leader and could not renew its lease in time, so another may be leading already.
    LostLease,
}

impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            ExitReason::LostLease => "it could not renew its lease",
        })
    }
}

/// Why an alarm is set, which tells a host whether the cluster can be at rest before it rings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Something is due then.
    Work,
    /// Something failed and is tried again.
    Retry,
    /// A retry that is far off only because many syncs failed in a moment, while a cache was behind.
    CatchUp,
    /// A look at whether something has changed, which comes round for as long as it has not.
    Poll,
    /// It comes round for ever, but after a fault it may bring a new leader.
    Election,
    /// The next run of a schedule, which comes round for ever and brings work each time.
    Calendar,
    /// It comes round for ever.
    Periodic,
}
