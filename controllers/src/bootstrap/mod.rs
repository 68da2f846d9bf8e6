//! The controllers of bootstrap tokens, which Kubernetes too runs only if they are named.

mod cleaner;
mod signer;

use crate::named;
use crate::runtime::{AddOn, managed};

pub(crate) const ADD_ON: AddOn = AddOn::new(
    "bootstrap",
    "Not in `all`. Stands for the next two, the controllers of bootstrap tokens.",
    &[
        managed(named::BOOTSTRAP_SIGNER, signer::start, "Keeps cluster-info signed with each bootstrap token."),
        managed(named::TOKEN_CLEANER, cleaner::start, "Deletes the bootstrap tokens that have expired."),
    ],
);
