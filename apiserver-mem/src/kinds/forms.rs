//! Values that several kinds have: addresses, ports, paths, percentages and conditions.
//!
//! A function from text to an optional message is a rule for `Check::follows`. The others report what they find.

use std::net::IpAddr;

use super::check::Check;
use crate::names::unless;
use crate::{Json, names};

pub(super) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

/// Older fields take IPv4 addresses with leading zeros, and read those as decimal.
pub(crate) fn parse_ip(text: &str) -> Option<IpAddr> {
    let byte = |part: &str| part.parse::<u8>().ok().filter(|_| !part.starts_with('+'));
    text.parse().ok().or_else(|| {
        let bytes: Vec<u8> = text.split('.').map(byte).collect::<Option<_>>()?;
        <[u8; 4]>::try_from(bytes).ok().map(IpAddr::from)
    })
}

/// Any address of either family.
pub(super) fn ip(text: &str) -> Option<&'static str> {
    unless(parse_ip(text).is_some(), "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")
}

/// An address that traffic can be sent to from anywhere in the cluster.
pub(super) fn routable_ip(text: &str) -> Option<&'static str> {
    let Some(address) = parse_ip(text) else { return ip(text) };
    // An IPv4 address that is written as IPv6 is judged as what it is.
    let (is_link_local, is_local_multicast) = match address.to_canonical() {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets().starts_with(&[224, 0, 0])),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[0] & 0xff0f == 0xff02),
    };
    let unspecified =
        if address.is_ipv4() { "may not be unspecified (0.0.0.0)" } else { "may not be unspecified (::)" };
    unless(!address.is_unspecified(), unspecified)
        .or(unless(!address.to_canonical().is_loopback(), "may not be in the loopback range (127.0.0.0/8, ::1/128)"))
        .or(unless(!is_link_local, "may not be in the link-local range (169.254.0.0/16, fe80::/10)"))
        .or(unless(!is_local_multicast, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)"))
}

/// A range of addresses, such as `10.0.0.0/8`.
#[derive(Clone, Copy)]
pub(super) struct Cidr {
    address: IpAddr,
    /// How many leading bits its addresses share.
    prefix: u32,
}

impl Cidr {
    pub(super) fn parse(text: &str) -> Option<Cidr> {
        let (address, prefix) = text.split_once('/')?;
        let cidr = Cidr { address: parse_ip(address)?, prefix: prefix.parse().ok()? };
        (cidr.prefix <= if cidr.address.is_ipv4() { 32 } else { 128 }).then_some(cidr)
    }

    /// The address, from the highest bit down.
    fn bits(self) -> u128 {
        match self.address {
            IpAddr::V4(v4) => u128::from(v4.to_bits()) << 96,
            IpAddr::V6(v6) => v6.to_bits(),
        }
    }

    /// Whether its address is the first of the range.
    pub(super) fn is_aligned(self) -> bool {
        self.bits().checked_shl(self.prefix).unwrap_or(0) == 0
    }

    /// Whether `inner` lies within this range and is smaller.
    pub(super) fn strictly_contains(self, inner: Cidr) -> bool {
        self.address.is_ipv4() == inner.address.is_ipv4()
            && self.prefix < inner.prefix
            && (self.bits() ^ inner.bits()).leading_zeros() >= self.prefix
    }
}

pub(super) fn cidr(text: &str) -> Option<&'static str> {
    unless(Cidr::parse(text).is_some(), "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)")
}

/// A list of addresses or ranges, with one of IPv4 and one of IPv6 at most.
pub(super) fn one_per_family(list: &Check, text: fn(&Json) -> &str, noun: &str) {
    let of_v6 = list.items().iter().filter(|item| text(item).contains(':')).count();
    let why = format_args!("may specify no more than one {noun} for each IP family");
    list.invalid_if(of_v6 > 1 || list.items().len() - of_v6 > 1, why);
}

/// A host name, or `*.` and one.
pub(super) fn host_pattern(text: &str) -> Option<&'static str> {
    if !text.contains('*') {
        return names::dns_subdomain(text);
    }
    unless(
        text.strip_prefix("*.").is_some_and(|rest| names::dns_subdomain(rest).is_none()),
        "a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must consist of \
         lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character (e.g. '*.example.com', \
         regex used for validation is '\\*\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')",
    )
}

/// Such as `example.com/ingress-controller`.
pub(super) fn domain_prefixed_path(place: &Check) {
    match place.str().split_once('/') {
        _ if !place.required() => {}
        Some((domain, path)) if !domain.is_empty() && !path.is_empty() => {
            place.showing(&domain.into()).follows(names::dns_subdomain);
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+,;=:".contains(c);
            let why = "Invalid path (regex used for validation is '[A-Za-z0-9/\\-._~%!$&'()*+,;=:]+')";
            place.showing(&path.into()).invalid_if(!path.chars().all(is_allowed), why);
        }
        _ => place.invalid("must be a domain-prefixed path (such as \"acme.io/foo\")"),
    }
}

/// A port by number or by name.
pub(super) fn port(place: &Check) {
    // Each of these passes a value of the other type.
    place.within(1..=65535);
    place.follows(names::port_name);
}

/// A path that never goes up a folder.
pub(super) fn no_backsteps(path: &str) -> Option<&'static str> {
    unless(!path.split('/').any(|part| part == ".."), "must not contain '..'")
}

/// A path that stays inside the folder that it starts from.
pub(super) fn descending_path(path: &str) -> Option<&'static str> {
    unless(!path.starts_with('/'), "must be a relative path").or(no_backsteps(path))
}

/// The number in a value such as `25%`.
fn percentage(value: &Json) -> Option<i64> {
    let digits = value.str().strip_suffix('%').filter(|digits| !digits.is_empty())?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().unwrap_or(i64::MAX))
}

/// Checks a count or a percentage, and gives its number.
pub(super) fn count_or_percentage(place: &Check) -> i64 {
    place.at_least(0);
    let why = "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or '93%', regex \
               used for validation is '[0-9]+%')";
    place.invalid_if(place.as_str().is_some() && percentage(place).is_none(), why);
    percentage(place).or(place.str().parse().ok()).unwrap_or(place.int())
}

/// As [`count_or_percentage`], for a part of a whole.
pub(super) fn share(place: &Check) -> i64 {
    let number = count_or_percentage(place);
    place.invalid_if(percentage(place) > Some(100), "must not be greater than 100%");
    number
}

/// A list of the standard `Condition` type.
pub(super) fn conditions(conditions: &Check) {
    conditions.unique("type");
    for condition in conditions.each() {
        condition.get("type").follows(names::qualified);
        condition.get("status").one_of(&["False", "True", "Unknown"]);
        condition
            .get("observedGeneration")
            .invalid_if(condition["observedGeneration"].int() < 0, "must be greater than or equal to zero");
        condition.required_fields(&["lastTransitionTime", "reason"]);
        if !condition["reason"].is_zero() {
            condition.get("reason").follows(condition_reason);
        }
        condition.get("message").at_most_bytes(32 << 10);
    }
}

/// A reason is an identifier for programs to match, and not a sentence.
fn condition_reason(reason: &str) -> Option<&'static str> {
    unless(
        reason.starts_with(|c: char| c.is_ascii_alphabetic())
            && !reason.ends_with([',', ':'])
            && reason.chars().all(|c| c.is_ascii_alphanumeric() || "_,:".contains(c)),
        "a condition reason must start with alphabetic character, optionally followed by a string of alphanumeric \
         characters or '_,:', and must end with an alphanumeric character or '_' (e.g. 'my_name',  or 'MY_NAME',  or \
         'MyName',  or 'ReasonA,ReasonB',  or 'ReasonA:ReasonB', regex used for validation is \
         '[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?')",
    )
}

/// A domain name of at least this many parts.
pub(super) fn domain(place: &Check, least_parts: usize) {
    // The domain of an endpoint, which needs two parts, may end in a dot. The name of a webhook may not.
    let name = place.str().strip_suffix('.').filter(|_| least_parts == 2).unwrap_or(place.str());
    match names::dns_subdomain(name) {
        _ if !place.required() => {}
        Some(problem) => place.invalid(problem),
        None => place.invalid_if(
            name.split('.').count() < least_parts,
            format_args!(
                "should be a domain with at least {} segments separated by dots",
                ["two", "three"][least_parts - 2]
            ),
        ),
    }
}

/// Whether a list has this wildcard, beside which it may have nothing.
pub(super) fn is_alone(list: &Check, wildcard: &str) -> bool {
    let has_it = list.items().iter().any(|item| item.str() == wildcard);
    list.invalid_if(
        has_it && list.items().len() > 1,
        format_args!("if '{wildcard}' is present, must not specify other values"),
    );
    has_it
}

/// A name that a program could use for a variable.
pub(super) fn identifier(text: &str) -> Option<&'static str> {
    let is_fit = !text.starts_with(|it: char| it.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    unless(
        is_fit,
        "a valid C identifier must start with alphabetic character or '_', followed by a string of alphanumeric characters or '_'",
    )
}

/// The seconds for which the token of a ServiceAccount is asked.
pub(crate) fn token_lifetime(seconds: &Check) {
    seconds.invalid_if(seconds.is_below(600), "may not specify a duration less than 10 minutes");
    seconds.invalid_if(seconds.int() > 1 << 32, "may not specify a duration larger than 2^32 seconds");
}

/// A reference to an object of any kind.
pub(super) fn typed_reference(reference: &Check) {
    reference.get("apiGroup").follows(names::dns_subdomain);
    for field in ["kind", "name"] {
        reference.get(field).required_name(names::path_segment);
    }
}
