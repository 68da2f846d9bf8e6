//! Certificates, the requests for them, and signatures. Without the feature `certificates` nothing can be read or signed.

#[cfg(not(feature = "certificates"))]
mod absent;
#[cfg(feature = "certificates")]
mod read;
#[cfg(feature = "certificates")]
mod sign;
#[cfg(all(test, feature = "certificates"))]
mod tests;

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

#[cfg(not(feature = "certificates"))]
pub use self::absent::{Authority, expiry_of, hmac_sha256, key_from, read_request};
#[cfg(feature = "certificates")]
pub use self::{
    read::{expiry_of, read_request},
    sign::{Authority, hmac_sha256, key_from},
};
use crate::{Json, Time};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The feature is off.
    Unavailable,
    Invalid(String),
}

/// Whom a certificate is for.
#[derive(Clone, Debug, Default)]
pub struct Applicant {
    pub common_name: String,
    pub organizations: Vec<String>,
    pub names: Vec<AltName>,
    /// The rest of its subject, such as its country, each by the last number of its OID under 2.5.4.
    pub attributes: Vec<(u64, String)>,
    /// A SubjectPublicKeyInfo, in DER.
    pub public_key: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AltName {
    Dns(String),
    Email(String),
    Ip(Vec<u8>),
    Uri(String),
}

/// What an authority grants.
pub struct Terms<'a> {
    pub serial: u64,
    pub not_before: Time,
    pub not_after: Time,
    /// As a CertificateSigningRequest spells them.
    pub usages: &'a [&'a str],
}

/// A new key.
pub struct Key {
    /// In PEM.
    pub private: String,
    /// As an [`Applicant`] has it.
    pub public: Vec<u8>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Failure::Unavailable => "certificates are read and signed only with towtank's feature `certificates`",
            Failure::Invalid(why) => why,
        })
    }
}

impl std::error::Error for Failure {}

/// What a field of bytes holds. The server has seen to it that it is base64.
pub fn bytes_in(field: &Json) -> Vec<u8> {
    STANDARD.decode(field.str()).unwrap_or_default()
}
