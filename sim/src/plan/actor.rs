//! Who does things in a cluster.

use std::fmt;

use towtank_controllers::kubelet;

/// A program with memory and connections of its own, which can therefore crash or be cut off by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ProcessId {
    /// Whoever takes the steps: a scenario, or the body of a test.
    User,
    ControllerManager(usize),
    Scheduler,
    Kubelet(usize),
    /// A user's own.
    Operator(&'static str),
    /// Those who connect to `towtank serve`.
    Client,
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
    pub(crate) fn is_operator(self) -> bool {
        matches!(self, ProcessId::Operator(_))
    }

    /// Whether its code is not towtank's, so that its reconciles and caches cannot be seen.
    pub(crate) fn is_guest(self) -> bool {
        matches!(self, ProcessId::User | ProcessId::Operator(_) | ProcessId::Client)
    }
}

impl Actor {
    pub(crate) const USER: Actor = Actor { process: ProcessId::User, controller: "user" };
    pub(crate) const CLIENT: Actor = Actor { process: ProcessId::Client, controller: "client" };

    pub(crate) fn operator(name: &'static str) -> Actor {
        Actor { process: ProcessId::Operator(name), controller: name }
    }
}

impl Target {
    /// The narrowest that a file can name an actor by. Only a controller manager has several controllers.
    pub(crate) fn of(actor: Actor) -> Target {
        match actor.process {
            ProcessId::ControllerManager(_) => Target::Controller(actor.controller),
            process => Target::Process(process),
        }
    }

    pub(crate) fn includes(self, actor: Actor) -> bool {
        self == Target::Process(actor.process) || self == Target::Controller(actor.controller)
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ProcessId::User => f.write_str(Actor::USER.controller),
            ProcessId::ControllerManager(0) => f.write_str("controller-manager"),
            ProcessId::ControllerManager(replica) => write!(f, "controller-manager-{replica}"),
            ProcessId::Scheduler => f.write_str("scheduler"),
            ProcessId::Kubelet(index) => f.write_str(&kubelet::node_name(*index)),
            ProcessId::Operator(name) => f.write_str(name),
            ProcessId::Client => f.write_str(Actor::CLIENT.controller),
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
