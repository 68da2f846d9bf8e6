//! Who does things in a cluster.

use std::fmt;

use towtank_controllers::kubelet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProcessId {
    /// Whoever drives the cluster from outside, such as the steps of a scenario.
    User,
    ControllerManager(usize),
    Scheduler,
    Kubelet(usize),
    /// A user's own.
    Operator(&'static str),
}

/// One of the API servers, by its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ApiServer(pub(crate) usize);

/// One controller in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Actor {
    pub(crate) process: ProcessId,
    pub(crate) controller: &'static str,
}

/// The actor behind a request, and the trace entry at which its reconcile began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) actor: Actor,
    pub(crate) reconcile: Option<u64>,
}

/// Whom a fault is aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Party {
    Process(ProcessId),
    /// In whichever process it runs.
    Controller(&'static str),
}

impl ProcessId {
    pub(crate) fn is_operator(self) -> bool {
        matches!(self, ProcessId::Operator(_))
    }
}

impl Origin {
    pub(crate) const USER: Origin =
        Origin { actor: Actor { process: ProcessId::User, controller: "user" }, reconcile: None };
}

impl Party {
    pub(crate) fn includes(self, actor: Actor) -> bool {
        self == Party::Process(actor.process) || self == Party::Controller(actor.controller)
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ProcessId::User => f.write_str("user"),
            ProcessId::ControllerManager(0) => f.write_str("controller-manager"),
            ProcessId::ControllerManager(replica) => write!(f, "controller-manager-{replica}"),
            ProcessId::Scheduler => f.write_str("scheduler"),
            ProcessId::Kubelet(index) => f.write_str(&kubelet::node_name(*index)),
            ProcessId::Operator(name) => f.write_str(name),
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
        match self.process {
            ProcessId::User | ProcessId::ControllerManager(0) | ProcessId::Scheduler | ProcessId::Operator(_) => {
                f.write_str(self.controller)
            }
            process => write!(f, "{} on {process}", self.controller),
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Party::Process(process) => process.fmt(f),
            Party::Controller(name) => f.write_str(name),
        }
    }
}
