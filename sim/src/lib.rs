//! A Kubernetes control plane in one process, on virtual time. A seed gives the same run every time.
//!
//! To test an operator of your own, begin with [`Test`]. To run a scenario file:
//!
//! ```
//! use towtank::{Options, Scenario};
//!
//! let steps = "
//! steps:
//!   - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: web}]}}
//!   - crash: {process: scheduler, for: 10s}
//!   - settle
//!   - expect: {kind: Pod, name: web, match: {status: {phase: Running}}}
//! ";
//! let report = Scenario::parse("web.yaml", steps)?.run(&Options::default().seed(7))?;
//! assert!(report.passed(), "{report}");
//! # Ok::<(), towtank::Error>(())
//! ```

#![warn(missing_docs)]
// What only the binary uses is then unreachable, and so no code is made for it in the build of a user's test.
#![cfg_attr(not(feature = "internal"), allow(dead_code, unreachable_pub, unused_imports))]

// From the bottom up: a module imports only from those above it in this list.
mod text;

mod difference;
mod error;

mod input;

mod plan;
mod references;
mod rollout;

mod containment;
mod trace;

mod invariants;
mod past;

mod cluster;
mod upstream;

mod catalog;

mod driver;
mod guests;

mod programs;

mod comparison;

mod control_plane;
mod supervisor;

mod report;

mod scenario;

mod check;
mod explore;
mod serve;

mod bench;
mod testing;

pub use error::Error;
pub use guests::{Body, Service};
pub use report::Report;
pub use scenario::{Options, Scenario};
#[cfg(feature = "proptest")]
pub use testing::strategies;
pub use testing::{Answer, Cluster, Exit, Objects, OfKind, Outcome, Process, Requests, Test};

/// Their fields are nobody's business, but `unwrap_err` and users' own derives need this.
macro_rules! opaque_debug {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl std::fmt::Debug for $name $(<$life>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque_debug!(Answer, Body, Cluster, Objects<'_>, Requests, Scenario, Service, Test);

/// For the `towtank` binary alone. This is not part of the API, and may change in any release.
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod internal {
    pub use crate::bench::{Bench, Exercise, ServedBench, Size, Work};
    pub use crate::catalog::{Item, bugs, controllers, invariants, races};
    pub use crate::check::{Checked, check};
    pub use crate::cluster::News;
    pub use crate::explore::{
        Counterexample, Explored, FaultKinds, Observer, Search, SearchStats, explore, parse_shard,
    };
    pub use crate::guests::{Answered, Call, Child, ChunkedBody, Closed, Connection, Launch, Launcher, Pace};
    pub use crate::plan::Command;
    pub use crate::programs::{
        ACCOUNT_FOLDER, Exchange, Piece, SERVER_NAMES, Secrets, can_preload, furnish, start_preloaded,
    };
    #[cfg(unix)]
    pub use crate::programs::{GO_PANIC, OsProcess, RUST_PANIC, Signal};
    pub use crate::report::{Accepted, Rendering};
    pub use crate::scenario::{Intake, Loader, STARTER, schema};
    pub use crate::serve::{Lifecycle, ServeSettings, Served};
    pub use crate::supervisor::Launching;
    pub use crate::text::{counted, inert};
    pub use crate::trace::{Stats, Untamed};

    pub fn in_colour(error: &crate::Error) -> String {
        error.render(true)
    }

    pub fn load_all(path: &std::path::Path) -> Result<Vec<crate::Scenario>, crate::Error> {
        Loader::default().load_all(path)
    }

    pub fn pace_of(scenario: &crate::Scenario) -> Option<Pace> {
        scenario.pace()
    }

    pub fn has_operators(scenario: &crate::Scenario) -> bool {
        !scenario.plan.operators.each.is_empty()
    }

    pub fn is_input_of(scenario: &crate::Scenario, path: &std::path::Path) -> bool {
        scenario.was_read_from(path)
    }
}
