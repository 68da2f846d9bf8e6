//! Reading requests and certificates from PEM.

use std::fmt::Display;

use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::error::X509Error;
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::pem::Pem;
use x509_parser::prelude::FromDer;
use x509_parser::public_key::PublicKey;
use x509_parser::x509::AttributeTypeAndValue;

use super::{AltName, Applicant, Failure, Result};
use crate::Time;

/// Kubernetes takes shorter keys too, but their signatures cannot be checked here.
const SHORTEST_RSA_KEY: usize = 2048;
pub(super) const COMMON_NAME: u64 = 3;
pub(super) const ORGANIZATION: u64 = 10;

pub(super) fn invalid(why: impl Display) -> Failure {
    Failure::Invalid(why.to_string())
}

/// Fails unless it is signed with its own key.
pub fn read_request(pem: &[u8]) -> Result<Applicant> {
    let block = Pem::iter_from_buffer(pem).flatten().next().filter(|it| it.label == "CERTIFICATE REQUEST");
    let block = block.ok_or_else(|| invalid("PEM block type must be CERTIFICATE REQUEST"))?;
    let (_, request) = X509CertificationRequest::from_der(&block.contents).map_err(invalid)?;
    let info = &request.certification_request_info;
    let is_short = matches!(info.subject_pki.parsed(), Ok(PublicKey::RSA(key)) if key.key_size() < SHORTEST_RSA_KEY);
    if request.verify_signature() == Err(X509Error::SignatureVerificationError) && !is_short {
        return Err(invalid("the signature does not match the key"));
    }
    let names = request.requested_extensions().into_iter().flatten().flat_map(|extension| match extension {
        ParsedExtension::SubjectAlternativeName(names) => names.general_names.as_slice(),
        _ => &[],
    });
    Ok(Applicant {
        common_name: info.subject.iter_common_name().flat_map(|it| it.as_str()).last().unwrap_or_default().into(),
        organizations: info.subject.iter_organization().flat_map(|it| it.as_str()).map(String::from).collect(),
        names: names.filter_map(alt_name).collect(),
        attributes: info.subject.iter_attributes().filter_map(attribute).collect(),
        public_key: info.subject_pki.raw.into(),
    })
}

fn attribute(it: &AttributeTypeAndValue) -> Option<(u64, String)> {
    match Vec::from_iter(it.attr_type().iter()?)[..] {
        [2, 5, 4, COMMON_NAME | ORGANIZATION] => None,
        [2, 5, 4, number] => Some((number, it.as_str().ok()?.into())),
        _ => None,
    }
}

/// Kubernetes passes over any other sort.
fn alt_name(name: &GeneralName) -> Option<AltName> {
    match *name {
        GeneralName::DNSName(name) => Some(AltName::Dns(name.into())),
        GeneralName::RFC822Name(address) => Some(AltName::Email(address.into())),
        GeneralName::IPAddress(address) => Some(AltName::Ip(address.into())),
        GeneralName::URI(uri) => Some(AltName::Uri(uri.into())),
        _ => None,
    }
}

/// When the first certificate of a chain expires. Fails unless every block is a certificate.
pub fn expiry_of(pem: &[u8]) -> Result<Time> {
    let expiries = Pem::iter_from_buffer(pem).flatten().map(|block| {
        if block.label != "CERTIFICATE" {
            return Err(invalid(format_args!("only CERTIFICATE PEM blocks are allowed, found {:?}", block.label)));
        }
        Ok(Time::from_unix_seconds(block.parse_x509().map_err(invalid)?.validity().not_after.timestamp()))
    });
    let expiries = expiries.collect::<Result<Vec<_>>>()?;
    expiries.first().copied().ok_or_else(|| invalid("must contain at least one CERTIFICATE PEM block"))
}
