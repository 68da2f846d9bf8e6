//! The kinds of dynamic resource allocation. They are judged and stored, but the scheduler allocates no device.

mod claim;
mod slice;

pub(crate) use claim::refuse_admin_access;
pub(super) use claim::{CLAIM, TEMPLATE};
pub(super) use slice::SLICE;

use super::check::Check;
use super::{Generation, PLAIN, Rules, csi, policies};
use crate::names;

/// Most lists in these kinds have this limit.
const MOST_ITEMS: usize = 32;
const COMMON: Rules = Rules { returns_deleted: true, ..PLAIN };

pub(super) const CLASS: Rules = Rules {
    generation: Generation::Content,
    validate: |root, _, _| {
        selectors(&root.get("spec.selectors"));
        each_of(&root.get("spec.config"), MOST_ITEMS, configuration);
    },
    ..COMMON
};

fn each_of(list: &Check, most: usize, validate: impl Fn(&Check)) {
    list.at_most_items(most);
    list.each().for_each(|item| validate(&item));
}

fn selectors(list: &Check) {
    each_of(list, MOST_ITEMS, |selector| {
        selector.get("cel").missing_if(selector["cel"].is_null(), "");
        selector.get("cel.expression").present().inspect(|it| policies::compiles(it, &["device"], Some("bool")));
    });
}

/// What is passed to a driver unread.
fn configuration(config: &Check) {
    let opaque = config.get("opaque");
    if opaque.is_null() {
        return opaque.missing("");
    }
    csi::driver_name(&opaque.get("driver"));
    let parameters = opaque.get("parameters");
    parameters.missing_if(parameters.is_null(), "");
    parameters.wrong_if(parameters.is_set() && parameters.type_name() != "object", "must be a valid JSON object");
}

fn pool_name(name: &Check) {
    name.at_most_bytes(253);
    name.required_name(|name| name.split('/').find_map(names::dns_subdomain));
}

/// Of an attribute or a capacity: an identifier, after the domain of whoever has defined it.
fn property_name(name: &Check) {
    let (domain, own) = name.str().split_once('/').map_or((None, name.str()), |(domain, own)| (Some(domain), own));
    domain.inspect(|domain| csi::driver_name(&name.showing(&(*domain).into())));
    let own = own.into();
    let own = name.showing(&own);
    own.at_most_bytes(32);
    own.required_name(super::forms::identifier);
}
