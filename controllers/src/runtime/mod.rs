//! What every controller is built from.

mod batch;
mod cache;
mod claim;
mod client;
mod context;
mod expectations;
pub(crate) mod history;
mod host;
mod informer;
mod owners;
mod process;
mod queue;
mod reflector;

pub(crate) use batch::{all, slow_start};
pub(crate) use cache::Cache;
pub(crate) use claim::claim;
pub(crate) use client::{Client, Tolerate};
pub(crate) use context::Context;
pub(crate) use expectations::Expectations;
pub use host::{Host, Purpose, Task};
pub(crate) use informer::Delta;
pub use informer::INFORMER;
pub(crate) use owners::{Owners, Workload, new_pod};
pub use process::Process;
pub(crate) use process::Setup;
pub(crate) use queue::Queue;
pub use reflector::REFLECTOR;
