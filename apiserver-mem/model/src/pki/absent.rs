//! What stands in the place of `read` and `sign` without the feature `certificates`.

use std::sync::Arc;

use super::{Applicant, Failure, Key, Result, Terms};
use crate::Time;

pub enum Authority {}

impl Authority {
    pub fn of_runs() -> Result<Arc<Authority>> {
        Err(Failure::Unavailable)
    }

    pub fn certificate(&self) -> &str {
        match *self {}
    }

    pub fn issue(&self, _: &Applicant, _: &Terms) -> Result<String> {
        match *self {}
    }
}

pub fn read_request(_: &[u8]) -> Result<Applicant> {
    Err(Failure::Unavailable)
}

pub fn expiry_of(_: &[u8]) -> Result<Time> {
    Err(Failure::Unavailable)
}

pub fn key_from(_: [u8; 32]) -> Result<Key> {
    Err(Failure::Unavailable)
}

pub fn hmac_sha256(_: &[u8], _: &[u8]) -> Result<Vec<u8>> {
    Err(Failure::Unavailable)
}
