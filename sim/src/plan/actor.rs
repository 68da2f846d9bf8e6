//! Who does things in a cluster.

use std::collections::BTreeSet;
use std::fmt;

use parking_lot::Mutex;
use towtank_controllers::named;

use super::NodeId;

/// A client chooses its own name, and a name lives for ever. Those beyond so many share one.
const MOST_CLIENTS: usize = 200;
const LONGEST_CLIENT: usize = 100;

/// A program with memory and connections of its own, which can therefore crash or be cut off by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProcessId {
    /// Whoever takes the steps: a scenario, or the body of a test.
    User,
    ControllerManager(usize),
    Scheduler,
    /// The built-in controllers that run beside a real control plane.
    StandIns,
    Kubelet(NodeId),
    /// A user's own.
    Operator(&'static str),
    /// One of those who connect to `towtank serve`, or [all of them](ProcessId::CLIENTS).
    Client(&'static str),
    /// A controller that runs in a controller manager, with informers of its own. Whatever befalls that process befalls
    /// it too, but for the faults on watches.
    OwnCache(u32, &'static str),
}

/// One of the API servers, by its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ApiServer(pub(crate) usize);

/// One controller in one process. A guest counts as one controller, of its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Actor {
    pub(crate) process: ProcessId,
    pub(crate) controller: &'static str,
}

/// Whom a fault is aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Process(ProcessId),
    /// In whichever process it runs.
    Controller(&'static str),
}

impl ProcessId {
    pub(crate) const CLIENTS: ProcessId = ProcessId::Client("client");

    /// The client whose `User-Agent` begins with this product.
    pub(crate) fn client(product: &str) -> ProcessId {
        static NAMES: Mutex<BTreeSet<&str>> = parking_lot::const_mutex(BTreeSet::new());
        let name = format!("client/{}", &product[..product.floor_char_boundary(LONGEST_CLIENT)]);
        let mut names = NAMES.lock();
        if names.len() < MOST_CLIENTS && !names.contains(&*name) {
            names.insert(name.clone().leak());
        }
        ProcessId::Client(names.get(&*name).copied().unwrap_or("client/other"))
    }

    /// Whether a fault that is aimed at this strikes the other.
    #[inline]
    pub(crate) fn includes(self, other: ProcessId) -> bool {
        self.includes_watches_of(other.whole())
    }

    /// The process that can crash, and that this is or is a part of.
    #[inline]
    pub(crate) fn whole(self) -> ProcessId {
        if let ProcessId::OwnCache(replica, _) = self { ProcessId::ControllerManager(replica as usize) } else { self }
    }

    /// As [`ProcessId::includes`], for a fault on a watch.
    #[inline]
    pub(crate) fn includes_watches_of(self, other: ProcessId) -> bool {
        self == other || other.is_client() && self == ProcessId::CLIENTS
    }

    pub(crate) fn is_client(self) -> bool {
        matches!(self, ProcessId::Client(_))
    }

    pub(crate) fn is_operator(self) -> bool {
        matches!(self, ProcessId::Operator(_))
    }

    /// Whether, as a guest, it is watched over and started again, as a pod would be.
    pub(crate) fn is_supervised(self) -> bool {
        self.is_operator() || self.is_of_control_plane()
    }

    pub(crate) fn is_of_control_plane(self) -> bool {
        matches!(self, ProcessId::ControllerManager(_) | ProcessId::Scheduler)
    }

    /// Whether its code is a user's, so that its reconciles and caches cannot be seen.
    pub(crate) fn is_guest(self) -> bool {
        matches!(self, ProcessId::User | ProcessId::Operator(_) | ProcessId::Client(_))
    }
}

impl Actor {
    pub(crate) const USER: Actor = Actor { process: ProcessId::User, controller: "user" };

    pub(crate) fn guest(process: ProcessId) -> Actor {
        match process {
            ProcessId::Operator(name) | ProcessId::Client(name) => Actor { process, controller: name },
            ProcessId::ControllerManager(_) => Actor { process, controller: "controller-manager" },
            ProcessId::Scheduler => Actor { process, controller: named::SCHEDULER },
            _ => Actor::USER,
        }
    }
}

impl Target {
    /// The narrowest that a file can name an actor by. Only a controller manager has several controllers.
    pub(crate) fn of(actor: Actor) -> Target {
        match actor.process.whole() {
            ProcessId::ControllerManager(_) | ProcessId::StandIns => Target::Controller(actor.controller),
            process => Target::Process(process),
        }
    }

    pub(crate) fn includes(self, actor: Actor) -> bool {
        match self {
            Target::Process(process) => process.includes(actor.process),
            Target::Controller(name) => name == actor.controller,
        }
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ProcessId::User => f.write_str(Actor::USER.controller),
            ProcessId::ControllerManager(0) => f.write_str("controller-manager"),
            ProcessId::ControllerManager(replica) => write!(f, "controller-manager-{replica}"),
            ProcessId::OwnCache(_, controller) => write!(f, "{}/{controller}", self.whole()),
            ProcessId::Scheduler => f.write_str("scheduler"),
            ProcessId::StandIns => f.write_str("stand-ins"),
            ProcessId::Kubelet(node) => node.fmt(f),
            ProcessId::Operator(name) | ProcessId::Client(name) => f.write_str(name),
        }
    }
}

impl fmt::Display for ApiServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "apiserver-{}", self.0)
    }
}

/// The process is named only where the controller's name leaves it open.
impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.process.whole() {
            process @ (ProcessId::ControllerManager(1..) | ProcessId::Kubelet(_)) => {
                write!(f, "{} on {process}", self.controller)
            }
            _ => f.write_str(self.controller),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Process(process) => process.fmt(f),
            Target::Controller(name) => f.write_str(name),
        }
    }
}
