//! Services, and the kinds that route traffic to them or keep it away.

pub(super) mod addresses;
pub(super) mod endpoints;
pub(crate) mod ingress;
pub(super) mod policy;
pub(crate) mod service;
mod service_validation;

use super::check::Check;
use super::forms;
use crate::names;

/// The addresses that a load balancer reports, for a Service or an Ingress.
fn load_balancer(status: &Check) {
    for entry in status.get("loadBalancer.ingress").each() {
        entry.get("ip").follows(forms::ip);
        entry.get("ipMode").one_of(&["Proxy", "VIP"]);
        if entry["ip"].is_null() {
            entry.get("ipMode").absent("may not be specified when `ip` is not set");
        }
        entry.get("hostname").follows(names::dns_subdomain);
        not_an_address(&entry.get("hostname"));
    }
}

/// An IPv4 address has the form of a DNS name, so the rule for names lets it through.
fn not_an_address(host: &Check) {
    host.invalid_if(forms::parse_ip(host.str()).is_some(), "must be a DNS name, not an IP address");
}
