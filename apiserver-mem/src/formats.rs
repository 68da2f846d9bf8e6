//! The values of `format` that Kubernetes checks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine;

use crate::{Time, names, pattern};

/// The address and the prefix length of a range such as `10.0.0.0/8`.
pub(crate) fn parse_cidr(text: &str) -> Option<(IpAddr, u32)> {
    let (address, length) = text.split_once('/')?;
    let address: IpAddr = address.parse().ok()?;
    let length: u32 = length.parse().ok()?;
    (length <= if address.is_ipv4() { 32 } else { 128 }).then_some((address, length))
}

fn matches(source: &str, text: &str) -> bool {
    pattern::compile(source).is_ok_and(|regex| regex.is_match(text))
}

/// An absolute URL or an absolute path.
pub(crate) fn is_uri(text: &str) -> bool {
    matches(r"^([a-zA-Z][a-zA-Z0-9+.-]*:(//[^/ ]*(/.*)?|/?([^/].*)?)|/.*)$", text)
}

/// A single label may have a dash only in second place. Of several, the last is two or more letters.
fn is_hostname(text: &str) -> bool {
    let is_fit = match text.rsplit_once('.') {
        Some((_, last)) => last.len() > 1 && last.bytes().all(|it| it.is_ascii_alphabetic()),
        None => text.rfind('-').is_none_or(|dash| dash == 1),
    };
    is_fit && text.split('.').all(|label| names::dns_label(&label.to_ascii_lowercase()).is_none())
}

/// Any text fits a format that is not checked.
pub(crate) fn fits(format: &str, text: &str) -> bool {
    // Kubernetes ignores the dashes in the name of a format: `date-time` is `datetime`.
    match format.replace('-', "").as_str() {
        "byte" => !text.is_empty() && base64::engine::general_purpose::STANDARD.decode(text).is_ok(),
        "cidr" => parse_cidr(text).is_some(),
        "date" => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
        "datetime" => matches(r"^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d", text) && Time::parse(text).is_some(),
        "duration" => text == "0" || matches(r"\d\s*([nuµm]?s|[mhdw])", text),
        "email" => matches(r"^([^@<>]*<[^@\s]+@[^@\s]+>|[^@\s]+@[^@\s]+)$", text),
        "hostname" => is_hostname(text),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "k8slongname" => names::dns_subdomain(text).is_none(),
        "k8sshortname" => names::dns_label(text).is_none(),
        "mac" => matches(r"(?i)^([0-9a-f]{2}([:-][0-9a-f]{2}){5,19}|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9})$", text),
        "uri" => is_uri(text),
        "uuid" | "uuid3" | "uuid4" | "uuid5" => matches(r"(?i)^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$", text),
        _ => true,
    }
}
