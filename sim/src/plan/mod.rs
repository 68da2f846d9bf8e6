//! What a run is to do, as values: the cluster, the steps and faults, and what must hold.
//!
//! A scenario file, a `Test`, the search and the shrinker all produce these, and the driver takes them. Nothing here
//! knows the syntax of a file, or how a step is carried out.

mod actor;
mod cluster_spec;
mod controller_set;
mod fault;
mod leniency;
mod nodes;
mod operators;
pub(crate) mod real_names;
mod selection;
mod step;
mod variation;
mod wording;

use std::time::Duration;

use towtank_apiserver::{Str, Time};
use towtank_controllers::Bugs;

pub(crate) use self::actor::{Actor, ApiServer, ProcessId, Target};
pub(crate) use self::cluster_spec::{
    ClusterSpec, MOST_NODES, MOST_REPLICAS, RateLimit, SchedulerConfig, Storage, check_nodes,
};
pub(crate) use self::controller_set::{ControllerSet, kinds_of};
pub(crate) use self::fault::{Fail, Fault, FaultChange, FaultStep, KindName, Pattern, Trigger};
pub(crate) use self::leniency::{Doubt, Ignore, Leniency, Signature};
pub(crate) use self::nodes::{NodeId, NodePool, NodePools, ZONE};
pub use self::operators::Command;
pub(crate) use self::operators::{CannedAnswer, Operator, Operators, url_matches};
pub(crate) use self::selection::{Condition, Selection};
pub(crate) use self::step::{Drain, Expect, Manifest, Rollout, Step, StepAction, StepKind, WriteStep};
pub(crate) use self::variation::Variation;

/// 2025-01-01T00:00:00Z, when every run on virtual time begins.
pub(crate) const EPOCH: Time = Time::from_unix_seconds(1_735_689_600);

/// All that decides a run. Equal plans give equal runs.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(crate) seed: u64,
    pub(crate) schedule: Schedule,
    pub(crate) cluster: ClusterSpec,
    pub(crate) operators: Operators,
    /// The guards that are off.
    pub(crate) bugs: Bugs,
    pub(crate) invariants: Vec<OwnInvariant>,
    /// The names of the invariants that a test adds, which are not in the plan.
    pub(crate) test_invariants: Vec<Str>,
    pub(crate) ignore: Vec<Ignore>,
    /// The invariant that this run is meant to violate.
    pub(crate) reproduces: Option<Str>,
    pub(crate) leniency: Leniency,
    /// How many messages and timers one step may take, if not the driver's default.
    pub(crate) max_events: Option<u64>,
    pub(crate) steps: Vec<Step>,
}

/// How long messages take.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Schedule {
    /// As the seed has it.
    #[default]
    Random,
    /// Each the same time.
    Calm,
    /// No time. On the wall clock, the work itself is delay enough.
    Immediate,
}

/// An invariant that a scenario brings along.
#[derive(Clone)]
pub(crate) struct OwnInvariant {
    pub(crate) name: String,
    pub(crate) selection: Selection,
    /// Further variables, each with the objects that it stands for.
    pub(crate) with: Vec<(Str, Selection)>,
    /// Whether it is checked, until a step says otherwise.
    pub(crate) is_enabled: bool,
    /// Must be true after each write to a selected object.
    pub(crate) always: Option<Condition>,
    /// For how long that may be false.
    pub(crate) tolerate: Option<Duration>,
    /// Must be true at the end of the run.
    pub(crate) at_rest: Option<Condition>,
}

impl Plan {
    /// Whether a built-in check is left out altogether, as it is if one of the plan's own has its name.
    pub(crate) fn leaves_out(&self, check: &str) -> bool {
        self.ignore.iter().any(|it| it.check == check && it.objects.is_none())
            || self.own_names().any(|own| own == check)
    }

    pub(crate) fn own_names(&self) -> impl Iterator<Item = &str> {
        self.invariants.iter().map(|own| own.name.as_str()).chain(self.test_invariants.iter().map(Str::as_str))
    }
}
