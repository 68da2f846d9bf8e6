//! The sorts of [guest](crate::cluster::Guest), and the connection over which each speaks HTTP to its cluster.

mod connection;
mod remote;
mod service;
mod signals;
#[cfg(test)]
mod tests;
mod tokio;
mod webhook;

pub(crate) use self::connection::Connection;
pub use self::connection::{Answered, WatchBody};
pub use self::remote::Call;
pub(crate) use self::remote::{RemoteClients, RemoteConnection};
pub use self::service::{Body, Service};
pub(crate) use self::tokio::{Main, TokioGuest};
pub(crate) use self::webhook::Webhook;
