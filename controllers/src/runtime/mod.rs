//! What every controller is built from, which in Kubernetes is client-go and the controller utilities.
//!
//! A [`reflector`] lists and watches one kind. Its [`informer`] applies that to a [`cache`] and calls the handlers, which
//! put keys in a [`queue`]. Workers take the keys and sync them: they read caches and write through a [`client`]. All of it
//! runs in a [`process`], which reaches the world only through its [`host`].

mod batch;
mod cache;
mod claim;
mod client;
mod context;
mod controller;
mod disrupt;
mod events;
mod expectations;
mod extender;
#[cfg(test)]
mod fake_host;
pub(crate) mod history;
mod host;
mod index;
mod informer;
mod label_index;
mod owner_client;
mod owners;
mod pod_control;
mod process;
mod queue;
mod reflector;
mod retries;
mod selector_cache;
mod wakeup;

pub(crate) use batch::{all, slow_start, slow_start_among};
pub(crate) use cache::Cache;
pub(crate) use client::{Client, Tolerate, unless_terminating};
pub(crate) use context::Context;
pub use controller::{AddOn, Controller, Home};
pub(crate) use controller::{managed, on_demand, scheduling};
pub(crate) use events::{Recorder, Severity};
pub use extender::Extender;
pub use host::{Cause, ExitReason, FailedSync, Host, Lack, Posting, Purpose, Task, Watcher};
pub(crate) use index::Index;
pub(crate) use informer::Delta;
pub use informer::INFORMER;
pub(crate) use owner_client::OwnerClient;
pub(crate) use owners::{Owners, Workload, new_pod};
pub(crate) use pod_control::PodControl;
pub use process::Process;
pub(crate) use process::Setup;
pub(crate) use queue::Queue;
pub use reflector::REFLECTOR;
pub(crate) use retries::Retries;
pub(crate) use selector_cache::SelectorCache;
pub(crate) use wakeup::Sleeper;
pub use wakeup::{Giver, Taker, handover};
