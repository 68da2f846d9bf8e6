//! The sorts of [guest](crate::cluster::Guest), and the connection over which each speaks HTTP to its cluster.

mod connection;
mod process;
mod remote;
mod service;
mod signals;
#[cfg(test)]
mod tests;
mod tokio;
mod webhook;

pub use self::connection::{Answered, ChunkedBody, Closed, Connection};
pub(crate) use self::process::ProcessGuest;
pub use self::process::{Child, Launch, Launcher, Pace};
pub use self::remote::Call;
pub(crate) use self::remote::{RemoteClients, RemoteConnection};
pub use self::service::{Body, Service};
pub(crate) use self::tokio::{Main, TokioGuest};
pub(crate) use self::webhook::Webhook;
