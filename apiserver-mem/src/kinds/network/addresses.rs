//! The ranges that Services get their addresses from, and the addresses that are taken.

use std::net::IpAddr;

use crate::kinds::check::Check;
use crate::kinds::forms::{self, Cidr};
use crate::kinds::{ALL_METADATA, PLAIN, Rules, StatusWrites, old_spec};
use crate::{Object, names};

pub(in crate::kinds) const ADDRESS: Rules = Rules { name: canonical, validate: address, ..PLAIN };
pub(in crate::kinds) const RANGE: Rules =
    Rules { validate: range, status_writes: StatusWrites::Always, status_keeps: ALL_METADATA, ..PLAIN };

/// An address has one name, or two objects could each claim it.
fn canonical(name: &str) -> Option<&'static str> {
    forms::ip(name)
        .or(names::unless(name.parse::<IpAddr>().is_ok_and(|it| it.to_string() == name), "must be in canonical form"))
}

fn address(root: &Check, _: &Object, old: Option<&Object>) {
    let parent = root.get("spec.parentRef");
    parent.missing_if(parent.is_null(), "");
    if parent.is_set() {
        parent.get("group").follows(names::dns_subdomain);
        parent.get("resource").required_name(names::path_segment);
        parent.get("name").required_name(names::path_segment);
        parent.get("namespace").follows(names::path_segment);
    }
    old.inspect(|_| parent.immutable(&old_spec(old)["parentRef"]));
}

fn range(root: &Check, _: &Object, old: Option<&Object>) {
    let ranges = root.get("spec.cidrs");
    ranges.required_because("at least one CIDR required");
    ranges.all_follow(|text| {
        let is_aligned = Cidr::parse(text).is_none_or(Cidr::is_aligned);
        forms::cidr(text).or(names::unless(is_aligned, "must not have bits set beyond the prefix length"))
    });
    if ranges.items().len() > 2 || ranges.items().iter().all(|it| Cidr::parse(it.str()).is_some()) {
        forms::one_per_family(&ranges, |it| it.str(), "IP");
    }
    // A second family may be added, and that is all.
    let former = old_spec(old)["cidrs"].items();
    if ranges.items().len() < former.len() {
        return ranges.invalid("field is immutable");
    }
    ranges.each().zip(former).for_each(|(range, former)| range.immutable(former));
}
