//! A Kubernetes API server as a plain state machine: a [`Request`] goes in, a [`Reply`] and watch events come out.
//!
//! All of `towtank-model` is exported from here too, so that a host needs only this crate.
//!
//! This crate is internal to `towtank` and may change in any release.

pub mod cel;
mod config;
mod crd;
mod formats;
pub mod http;
mod kinds;
mod managed;
mod pattern;
mod pod_security;
mod rbac;
mod server;
mod store;
#[cfg(test)]
mod tests;
mod token_keys;
mod webhook;

pub use config::{Config, Enforcement, Plugin, Plugins};
pub use crd::columns as custom_columns;
pub use crd::{define, define_for_add_on};
pub use kinds::columns;
pub use managed::note_list_keys;
pub use rbac::{Needs, rule_for};
pub use server::{Continuation, Progress, Server};
pub use store::Change;
pub use token_keys::TokenKeys;
pub use towtank_model::*;
pub use webhook::{Answer, CallOut, Destination};
