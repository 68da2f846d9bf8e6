//! The forms that names and labels must have, and the random ones that Kubernetes makes up.

use crate::{Rng, Str};

/// Without vowels and look-alike digits, so that no word can appear.
pub const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX: usize = 5;
const LONGEST_LABEL: usize = 63;

/// What is wrong with a name, if anything.
pub type Rule = fn(&str) -> Option<&'static str>;

/// The name that `generateName: prefix` gives.
pub fn generate(prefix: &str, rng: &mut Rng) -> Str {
    let prefix = &prefix[..prefix.floor_char_boundary(LONGEST_LABEL - SUFFIX)];
    let suffix = (0..SUFFIX).map(|_| char::from(ALPHABET[usize::from(rng.u8(..ALPHABET.len() as u8))]));
    prefix.chars().chain(suffix).collect()
}

pub fn uid(rng: &mut Rng) -> Str {
    let uuid = uuid::Builder::from_random_bytes(rng.u128(..).to_le_bytes()).into_uuid();
    Str::new(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
}

fn is_lowercase_alphanumeric(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether `text` is made of `letters`, with `inner` characters allowed except at its ends.
fn is_word(text: &str, letters: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(letters)
        && bytes.last().is_some_and(letters)
        && bytes.iter().all(|byte| letters(byte) || inner.contains(byte))
}

pub fn unless(holds: bool, problem: &'static str) -> Option<&'static str> {
    (!holds).then_some(problem)
}

fn label_length(text: &str) -> Option<&'static str> {
    unless(text.len() <= LONGEST_LABEL, "must be no more than 63 characters")
}

fn subdomain_length(text: &str) -> Option<&'static str> {
    unless(text.len() <= 253, "must be no more than 253 characters")
}

pub fn dns_label(text: &str) -> Option<&'static str> {
    let has_dots = text.contains('.') && dns_subdomain(text).is_none();
    label_length(text).or(unless(!has_dots, "must not contain dots")).or(unless(
        is_word(text, is_lowercase_alphanumeric, b"-"),
        "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start and \
         end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
         '[a-z0-9]([-a-z0-9]*[a-z0-9])?')",
    ))
}

pub fn dns_1035_label(text: &str) -> Option<&'static str> {
    label_length(text).or(unless(
        dns_label(text).is_none() && text.starts_with(|c: char| c.is_ascii_lowercase()),
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
         character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for validation \
         is '[a-z]([-a-z0-9]*[a-z0-9])?')",
    ))
}

pub fn dns_subdomain(text: &str) -> Option<&'static str> {
    subdomain_length(text).or(unless(
        text.split('.').all(|label| is_word(label, is_lowercase_alphanumeric, b"-")),
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must \
         start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
         '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')",
    ))
}

/// The loosest rule: anything that can stand in a URL.
pub fn path_segment(text: &str) -> Option<&'static str> {
    unless(text != "." && text != "..", "may not be '.' or '..'")
        .or(unless(!text.contains(['/', '%']), "may not contain '/' or '%'"))
}

/// The key of a label or annotation: a name, with an optional `domain/` before it.
pub fn qualified(text: &str) -> Option<&'static str> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    let length = unless(!name.is_empty(), "name part must be non-empty")
        .or(unless(name.len() <= LONGEST_LABEL, "name part must be no more than 63 characters"));
    prefix.and_then(dns_subdomain).or(length).or(unless(
        is_word(name, u8::is_ascii_alphanumeric, b"-_."),
        "name part must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
         alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
         '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')",
    ))
}

pub fn label_value(text: &str) -> Option<&'static str> {
    label_length(text).or(unless(
        text.is_empty() || is_word(text, u8::is_ascii_alphanumeric, b"-_."),
        "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must \
         start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for \
         validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')",
    ))
}

/// The key of an entry in a ConfigMap or Secret.
pub fn config_key(text: &str) -> Option<&'static str> {
    subdomain_length(text).or(unless(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")).or(
        unless(
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)),
            "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  or \
             'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')",
        ),
    )
}

pub fn port_name(text: &str) -> Option<&'static str> {
    let is_plain = !text.is_empty() && text.bytes().all(|byte| is_lowercase_alphanumeric(&byte) || byte == b'-');
    unless(text.len() <= 15, "must be no more than 15 characters")
        .or(unless(is_plain, "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)"))
        .or(unless(text.contains(|c: char| c.is_ascii_lowercase()), "must contain at least one letter (a-z)"))
        .or(unless(!text.contains("--"), "must not contain consecutive hyphens"))
        .or(unless(!text.starts_with('-') && !text.ends_with('-'), "must not begin or end with a hyphen"))
}

/// A resource such as `hugepages-2Mi`.
pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// A resource that Kubernetes does not define, such as `example.com/gpu`.
pub fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}
