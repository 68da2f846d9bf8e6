//! A Kubernetes API server as a plain state machine: a [`Request`] goes in, a [`Reply`] and watch events come out.
//!
//! All of `towtank-model` is exported from here too, so that a host needs only this crate.
//!
//! This crate is internal to `towtank` and may change in any release.

pub mod cel;
mod crd;
mod formats;
pub mod http;
mod kinds;
mod managed;
mod pattern;
mod server;
mod store;
#[cfg(test)]
mod tests;
mod webhook;

pub use kinds::{columns, inert, update_warnings, warnings};
pub use server::{Continuation, Progress, Server};
pub use store::Change;
pub use towtank_model::*;
pub use webhook::{Answer, CallOut, FailurePolicy, Operation, Phase, Webhook};
