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
    // Cut short, so that the whole is still a DNS label.
    let prefix = &prefix[..prefix.floor_char_boundary(LONGEST_LABEL - SUFFIX)];
    let suffix = [(); SUFFIX].map(|()| ALPHABET[usize::from(rng.u8(..ALPHABET.len() as u8))]);
    Str::concat(&[prefix, str::from_utf8(&suffix).expect("the alphabet is ASCII")])
}

/// A random UUID.
pub fn uid(rng: &mut Rng) -> Str {
    let uuid = uuid::Builder::from_random_bytes(rng.u128(..).to_le_bytes()).into_uuid();
    Str::new(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
}

// Each byte is of one of these classes. A set of classes is a byte too, so one pass tells all that a text is made of.
const LOWERCASE_OR_DIGIT: u8 = 1;
const UPPERCASE: u8 = 2;
const DASH: u8 = 4;
const DOT: u8 = 8;
const UNDERSCORE: u8 = 16;
const SLASH_OR_PERCENT: u8 = 32;
const OTHER: u8 = 64;
const ALPHANUMERIC: u8 = LOWERCASE_OR_DIGIT | UPPERCASE;

static CLASS_OF: [u8; 256] = {
    let mut classes = [OTHER; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'0'..=b'9' => LOWERCASE_OR_DIGIT,
            b'A'..=b'Z' => UPPERCASE,
            b'-' => DASH,
            b'.' => DOT,
            b'_' => UNDERSCORE,
            b'/' | b'%' => SLASH_OR_PERCENT,
            _ => OTHER,
        };
        byte += 1;
    }
    classes
};

fn classes(text: &str) -> u8 {
    text.bytes().fold(0, |classes, byte| classes | CLASS_OF[usize::from(byte)])
}

/// Whether `text` has something in it, and nothing but these classes.
fn is_made_of(text: &str, allowed: u8) -> bool {
    !text.is_empty() && classes(text) & !allowed == 0
}

/// Whether `text` starts and ends with one of these classes.
fn has_ends(text: &str, letters: u8) -> bool {
    let is_letter = |byte: &u8| CLASS_OF[usize::from(*byte)] & letters != 0;
    text.as_bytes().first().is_some_and(is_letter) && text.as_bytes().last().is_some_and(is_letter)
}

/// Whether `text` is made of `letters`, with `inner` characters allowed except at its ends.
fn is_word(text: &str, letters: u8, inner: u8) -> bool {
    has_ends(text, letters) && is_made_of(text, letters | inner)
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, LOWERCASE_OR_DIGIT, DASH)
}

/// Whether `text` is such words with dots between them.
fn are_dns_words(text: &str) -> bool {
    let is_joint = |pair: &[u8]| matches!(pair, [b'.', b'.' | b'-'] | [b'-', b'.']);
    let found = classes(text);
    has_ends(text, LOWERCASE_OR_DIGIT)
        && found & !(LOWERCASE_OR_DIGIT | DASH | DOT) == 0
        && (found & DOT == 0 || !text.as_bytes().windows(2).any(is_joint))
}

/// The name in a label's key, or its value.
fn is_label_word(text: &str) -> bool {
    is_word(text, ALPHANUMERIC, DASH | UNDERSCORE | DOT)
}

/// A problem if a condition does not hold. A rule is a chain of these, and tells the first.
pub fn unless(holds: bool, problem: &'static str) -> Option<&'static str> {
    (!holds).then_some(problem)
}

fn label_length(text: &str) -> Option<&'static str> {
    unless(text.len() <= LONGEST_LABEL, "must be no more than 63 characters")
}

fn subdomain_length(text: &str) -> Option<&'static str> {
    unless(text.len() <= 253, "must be no more than 253 characters")
}

/// One part of a host name, as a namespace or a container is named.
pub fn dns_label(text: &str) -> Option<&'static str> {
    let is_word = is_dns_word(text);
    let has_dots = !is_word && dns_subdomain(text).is_none();
    label_length(text).or(unless(!has_dots, "must not contain dots")).or(unless(
        is_word,
        "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start and \
         end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
         '[a-z0-9]([-a-z0-9]*[a-z0-9])?')",
    ))
}

/// A label that starts with a letter, as a Service is named.
pub fn dns_1035_label(text: &str) -> Option<&'static str> {
    label_length(text).or(unless(
        dns_label(text).is_none() && text.starts_with(|c: char| c.is_ascii_lowercase()),
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
         character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for validation \
         is '[a-z]([-a-z0-9]*[a-z0-9])?')",
    ))
}

/// Labels with dots between them, as most kinds are named.
pub fn dns_subdomain(text: &str) -> Option<&'static str> {
    subdomain_length(text).or(unless(
        are_dns_words(text),
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must \
         start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
         '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')",
    ))
}

/// The loosest rule: anything that can stand in a URL.
pub fn path_segment(text: &str) -> Option<&'static str> {
    unless(text != "." && text != "..", "may not be '.' or '..'")
        .or(unless(classes(text) & SLASH_OR_PERCENT == 0, "may not contain '/' or '%'"))
}

/// The key of a label or annotation: a name, with an optional `domain/` before it.
pub fn qualified(text: &str) -> Option<&'static str> {
    if text.len() <= LONGEST_LABEL && is_label_word(text) {
        return None;
    }
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    let length = unless(!name.is_empty(), "name part must be non-empty")
        .or(unless(name.len() <= LONGEST_LABEL, "name part must be no more than 63 characters"));
    prefix.and_then(dns_subdomain).or(length).or(unless(
        is_label_word(name),
        "name part must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
         alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
         '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')",
    ))
}

pub fn label_value(text: &str) -> Option<&'static str> {
    label_length(text).or(unless(
        text.is_empty() || is_label_word(text),
        "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must \
         start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for \
         validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')",
    ))
}

/// The key of an entry in a ConfigMap or Secret.
pub fn config_key(text: &str) -> Option<&'static str> {
    subdomain_length(text).or(unless(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")).or(
        unless(
            is_made_of(text, ALPHANUMERIC | DASH | UNDERSCORE | DOT),
            "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  or \
             'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')",
        ),
    )
}

/// An IANA service name. It must have a letter, so that it cannot be taken for a number.
pub fn port_name(text: &str) -> Option<&'static str> {
    let is_plain = is_made_of(text, LOWERCASE_OR_DIGIT | DASH);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subdomain_is_words_with_dots_between_them() {
        let mut texts = vec![String::new()];
        for _ in 0..6 {
            texts = texts.iter().flat_map(|text| ["", "a", "-", ".", "A"].map(|more| text.clone() + more)).collect();
        }
        texts.iter().for_each(|text| assert_eq!(are_dns_words(text), text.split('.').all(is_dns_word), "{text}"));
    }
}
