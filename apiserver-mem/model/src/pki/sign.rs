//! Issuing certificates.
//!
//! The DER is written here, as rcgen keeps only one organization of a subject, and each is a group of the user.

use std::sync::{Arc, LazyLock};

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_UTCTIME};
use yasna::{DERWriter, Tag, construct_der};

use super::read::{COMMON_NAME, ORGANIZATION, invalid};
use super::{AltName, Applicant, Key, Result, Terms};
use crate::Time;

const ED25519: &[u64] = &[1, 3, 101, 112];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
/// What Kubernetes keeps of a subject, in its order: country, province, locality, street, postal code, organization,
/// unit, common name and serial number.
const ATTRIBUTES: [u64; 9] = [6, 8, 7, 9, 17, ORGANIZATION, 11, COMMON_NAME, 5];
const KEY_USAGE: &[u64] = &[2, 5, 29, 15];
const ALT_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
const EXTENDED_KEY_USAGE: &[u64] = &[2, 5, 29, 37];

/// The spellings of each key usage, in the order of their bits.
const KEY_USAGES: [&[&str]; 9] = [
    &["digital signature", "signing"],
    &["content commitment"],
    &["key encipherment"],
    &["data encipherment"],
    &["key agreement"],
    &["cert sign"],
    &["crl sign"],
    &["encipher only"],
    &["decipher only"],
];
const EXTENDED_USAGES: [(&[&str], &[u64]); 12] = [
    (&["any"], &[2, 5, 29, 37, 0]),
    (&["server auth"], &[1, 3, 6, 1, 5, 5, 7, 3, 1]),
    (&["client auth"], &[1, 3, 6, 1, 5, 5, 7, 3, 2]),
    (&["code signing"], &[1, 3, 6, 1, 5, 5, 7, 3, 3]),
    (&["email protection", "s/mime"], &[1, 3, 6, 1, 5, 5, 7, 3, 4]),
    (&["ipsec end system"], &[1, 3, 6, 1, 5, 5, 7, 3, 5]),
    (&["ipsec tunnel"], &[1, 3, 6, 1, 5, 5, 7, 3, 6]),
    (&["ipsec user"], &[1, 3, 6, 1, 5, 5, 7, 3, 7]),
    (&["timestamping"], &[1, 3, 6, 1, 5, 5, 7, 3, 8]),
    (&["ocsp signing"], &[1, 3, 6, 1, 5, 5, 7, 3, 9]),
    (&["microsoft sgc"], &[1, 3, 6, 1, 4, 1, 311, 10, 3, 3]),
    (&["netscape sgc"], &[2, 16, 840, 1, 113_730, 4, 1]),
];

/// Anybody can have its key, so nothing outside a run may trust it.
static OF_RUNS: LazyLock<Result<Arc<Authority>>> = LazyLock::new(|| {
    const SEED: [u8; 32] = *b"the authority of a towtank run..";
    let itself = Applicant { common_name: "towtank run".into(), public_key: key_from(SEED)?.public, ..<_>::default() };
    let key = Signer::Ed25519(Ed25519KeyPair::from_seed_unchecked(&SEED).map_err(invalid)?);
    let unsigned = Authority { certificate: String::new(), subject: subject_of(&itself), key };
    let terms = Terms {
        serial: 1,
        not_before: Time::default(),
        not_after: Time::from_unix_seconds(1 << 37),
        usages: &["cert sign"],
    };
    Ok(Arc::new(Authority { certificate: unsigned.sign(&itself, &terms, true)?, ..unsigned }))
});

pub struct Authority {
    certificate: String,
    subject: Vec<u8>,
    key: Signer,
}

enum Signer {
    /// Its signatures draw no randomness, so a run repeats.
    Ed25519(Ed25519KeyPair),
    /// Only for a served cluster, whose clients may not know the other.
    P256(EcdsaKeyPair),
}

impl Authority {
    pub fn of_runs() -> Result<Arc<Authority>> {
        OF_RUNS.clone()
    }

    /// From a certificate in DER, and its key on P-256 in PKCS #8.
    pub fn new(certificate: &[u8], key: &[u8]) -> Result<Authority> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(invalid)?;
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, key, &SystemRandom::new());
        Ok(Authority {
            certificate: as_pem("CERTIFICATE", certificate.into()),
            subject: parsed.subject().as_raw().into(),
            key: Signer::P256(key.map_err(invalid)?),
        })
    }

    /// Its own, in PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// A certificate in PEM, which can never sign others.
    pub fn issue(&self, applicant: &Applicant, terms: &Terms) -> Result<String> {
        self.sign(applicant, terms, false)
    }

    fn sign(&self, applicant: &Applicant, terms: &Terms, is_authority: bool) -> Result<String> {
        let algorithm = if matches!(self.key, Signer::P256(_)) { ECDSA_WITH_SHA256 } else { ED25519 };
        let content = sequence(&[
            construct_der(|it| it.write_tagged(Tag::context(0), |version| version.write_u8(2))),
            construct_der(|it| it.write_u64(terms.serial.max(1))),
            sequence(&[oid(algorithm)]),
            self.subject.clone(),
            sequence(&[time(terms.not_before), time(terms.not_after)]),
            subject_of(applicant),
            applicant.public_key.clone(),
            construct_der(|it| {
                it.write_tagged(Tag::context(3), |it| it.write_der(&extensions(applicant, terms, is_authority)))
            }),
        ]);
        let signature = match &self.key {
            Signer::Ed25519(key) => key.sign(&content),
            Signer::P256(key) => key.sign(&SystemRandom::new(), &content).map_err(invalid)?,
        };
        Ok(as_pem("CERTIFICATE", sequence(&[content, sequence(&[oid(algorithm)]), bits(signature.as_ref())])))
    }
}

/// The Ed25519 key that follows from these bytes.
pub fn key_from(seed: [u8; 32]) -> Result<Key> {
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(invalid)?;
    let algorithm = sequence(&[oid(ED25519)]);
    let private = sequence(&[construct_der(|it| it.write_u8(0)), algorithm.clone(), octets(&octets(&seed))]);
    Ok(Key {
        private: as_pem("PRIVATE KEY", private),
        public: sequence(&[algorithm, bits(pair.public_key().as_ref())]),
    })
}

pub fn hmac_sha256(key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    Ok(ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key), message).as_ref().into())
}

/// The values of one attribute make one set.
fn subject_of(applicant: &Applicant) -> Vec<u8> {
    let organizations = applicant.organizations.iter().map(|it| (ORGANIZATION, it));
    let others = applicant.attributes.iter().map(|(number, it)| (*number, it));
    let all = organizations.chain(others).chain([(COMMON_NAME, &applicant.common_name)]).filter(|it| !it.1.is_empty());
    let set_of = |number: u64| {
        let pair =
            |value: &String| sequence(&[oid(&[2, 5, 4, number]), construct_der(|it| it.write_utf8_string(value))]);
        let pairs = Vec::from_iter(all.clone().filter(|it| it.0 == number).map(|it| pair(it.1)));
        let write = |der: DERWriter| der.write_set_of(|set| pairs.iter().for_each(|it| set.next().write_der(it)));
        (!pairs.is_empty()).then(|| construct_der(write))
    };
    sequence(&Vec::from_iter(ATTRIBUTES.into_iter().filter_map(set_of)))
}

fn extensions(applicant: &Applicant, terms: &Terms, is_authority: bool) -> Vec<u8> {
    let is_granted = |spellings: &[&str]| spellings.iter().any(|it| terms.usages.contains(it));
    let flag = || construct_der(|it| it.write_bool(true));
    let extension = |id, is_critical: bool, value: Vec<u8>| {
        sequence(&Vec::from_iter([Some(oid(id)), is_critical.then(flag), Some(octets(&value))].into_iter().flatten()))
    };
    let granted = KEY_USAGES.iter().enumerate().filter(|(_, spellings)| is_granted(spellings));
    let mask = granted.fold(0_u16, |mask, (bit, _)| mask | 0x8000 >> bit);
    let length = (u16::BITS - mask.trailing_zeros()) as usize;
    let usage = construct_der(|it| it.write_bitvec_bytes(&mask.to_be_bytes()[..length.div_ceil(8)], length));
    let purposes = Vec::from_iter(EXTENDED_USAGES.iter().filter(|it| is_granted(it.0)).map(|it| oid(it.1)));
    let names = Vec::from_iter(applicant.names.iter().map(|name| construct_der(|it| write_name(it, name))));
    let all = [
        (mask != 0).then(|| extension(KEY_USAGE, true, usage)),
        (!purposes.is_empty()).then(|| extension(EXTENDED_KEY_USAGE, false, sequence(&purposes))),
        Some(extension(BASIC_CONSTRAINTS, true, sequence(is_authority.then(flag).as_slice()))),
        (!names.is_empty()).then(|| extension(ALT_NAMES, false, sequence(&names))),
    ];
    sequence(&Vec::from_iter(all.into_iter().flatten()))
}

fn write_name(writer: DERWriter, name: &AltName) {
    let (tag, bytes) = match name {
        AltName::Email(text) => (1, text.as_bytes()),
        AltName::Dns(text) => (2, text.as_bytes()),
        AltName::Uri(text) => (6, text.as_bytes()),
        AltName::Ip(bytes) => (7, bytes.as_slice()),
    };
    writer.write_tagged_implicit(Tag::context(tag), |it| it.write_bytes(bytes));
}

/// RFC 5280 has two digits for a year before 2050.
fn time(time: Time) -> Vec<u8> {
    let text = time.timestamp().strftime("%Y%m%d%H%M%SZ").to_string();
    let (tag, text) = if text.as_str() < "2050" { (TAG_UTCTIME, &text[2..]) } else { (TAG_GENERALIZEDTIME, &*text) };
    construct_der(|it| it.write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, text.into())))
}

fn sequence(parts: &[Vec<u8>]) -> Vec<u8> {
    construct_der(|it| it.write_sequence(|all| parts.iter().for_each(|part| all.next().write_der(part))))
}

fn oid(arcs: &[u64]) -> Vec<u8> {
    construct_der(|it| it.write_oid(&ObjectIdentifier::from_slice(arcs)))
}

fn octets(bytes: &[u8]) -> Vec<u8> {
    construct_der(|it| it.write_bytes(bytes))
}

fn bits(bytes: &[u8]) -> Vec<u8> {
    construct_der(|it| it.write_bitvec_bytes(bytes, 8 * bytes.len()))
}

fn as_pem(label: &str, der: Vec<u8>) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
