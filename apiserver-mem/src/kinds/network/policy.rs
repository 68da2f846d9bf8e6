//! NetworkPolicies.
//!
//! They are validated and stored. There is no traffic for them to act on.

use crate::kinds::check::Check;
use crate::kinds::forms::{self, Cidr};
use crate::kinds::{Generation, PLAIN, Rules, metadata};
use crate::{Json, Object};

pub(in crate::kinds) const RULES: Rules = Rules { generation: Generation::Content, validate, ..PLAIN };

fn validate(root: &Check, _: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    metadata::label_selector(&spec.get("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.get(direction).each() {
            rule.get("ports").each().for_each(|each| ports(&each));
            rule.get(peers).each().for_each(|each| peer(&each));
        }
    }
    let types = spec.get("policyTypes");
    if types.items().len() > 2 {
        return types.invalid("may not specify more than two policyTypes");
    }
    types.each().for_each(|kind| kind.one_of(&["Ingress", "Egress"]));
}

/// One port, or with `endPort` a range of them.
fn ports(range: &Check) {
    let port = range.get("port");
    let end = range.get("endPort");
    range.get("protocol").one_of(&["TCP", "UDP", "SCTP"]);
    forms::port(&port);
    match port.value() {
        _ if end.is_null() => {}
        Json::Null => end.invalid("may not be specified when `port` is not specified"),
        Json::Str(_) => end.invalid("may not be specified when `port` is non-numeric"),
        _ => {
            end.showing(&port).invalid_if(end.int() < port.int(), "must be greater than or equal to `port`");
            forms::port(&end);
        }
    }
}

/// The other end of the traffic: pods chosen by selectors, or else a block of addresses.
fn peer(peer: &Check) {
    metadata::label_selector(&peer.get("podSelector"));
    metadata::label_selector(&peer.get("namespaceSelector"));
    peer.missing_if(peer.is_zero(), "must specify a peer");
    let Some(block) = peer.get("ipBlock").present() else { return };
    block.get("cidr").required_name(forms::cidr);
    if let Some(whole) = Cidr::parse(block["cidr"].str()) {
        for hole in block.get("except").each() {
            hole.follows(forms::cidr);
            let is_outside = Cidr::parse(hole.str()).is_some_and(|hole| !whole.strictly_contains(hole));
            hole.invalid_if(is_outside, "must be a strict subset of `cidr`");
        }
    }
    peer.forbidden_if(peer.map().len() > 1, "may not specify both ipBlock and another peer");
}
