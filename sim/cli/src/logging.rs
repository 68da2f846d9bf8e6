//! What `RUST_LOG` asks to see, on standard error.

use std::io;

use towtank::internal::inert;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

pub(crate) fn start() {
    let Ok(wanted) = std::env::var("RUST_LOG") else { return };
    let targets = match wanted.parse::<Targets>() {
        Ok(targets) => targets,
        // It may be meant for another program, and so is no reason to stop.
        Err(error) => return anstream::eprintln!("warning: RUST_LOG is ignored: {}", inert(&error.to_string())),
    };
    // A name or an error may hold a user's text.
    let fields = debug_fn(|line, field, value| write!(line, "{field}={}", inert(&format!("{value:?}")))).delimited(" ");
    // Each line has the cluster's time as a field. The wall's would differ from run to run.
    let lines = tracing_subscriber::fmt::layer().without_time().fmt_fields(fields).with_writer(io::stderr);
    tracing_subscriber::registry().with(lines).with(targets).init();
}
