//! What every controller is built from.

mod agent;
mod audience;
mod batch;
mod cache;
mod claim;
mod client;
mod context;
mod events;
mod expectations;
pub(crate) mod history;
mod host;
mod informer;
mod label_index;
mod owners;
mod pod_control;
mod process;
mod queue;
mod reflector;

pub(crate) use agent::Agent;
pub(crate) use audience::Audience;
pub(crate) use batch::{all, slow_start};
pub(crate) use cache::Cache;
pub(crate) use client::{Client, Tolerate};
pub(crate) use context::Context;
pub(crate) use events::{Recorder, Severity};
pub use host::{Host, Purpose, Task};
pub(crate) use informer::Delta;
pub use informer::INFORMER;
pub(crate) use owners::{Owners, Workload, new_pod};
pub(crate) use pod_control::PodControl;
pub use process::Process;
pub(crate) use process::Setup;
pub(crate) use queue::Queue;
pub use reflector::REFLECTOR;
