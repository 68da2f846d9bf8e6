//! ResourceSlices, in which a driver lists its devices.

use super::{COMMON, MOST_ITEMS, each_of, pool_name, property_name};
use crate::kinds::check::Check;
use crate::kinds::pod::placement;
use crate::kinds::{Generation, Rules, csi, old_spec};
use crate::{Object, names};

pub(in crate::kinds) const SLICE: Rules =
    Rules { generation: Generation::Content, validate, selectable: &["spec.driver", "spec.nodeName"], ..COMMON };

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    let spec = root.get("spec");
    csi::driver_name(&spec.get("driver"));
    pool_name(&spec.get("pool.name"));
    spec.get("pool.resourceSliceCount").at_least(1);
    spec.get("pool.generation").at_least(0);
    for path in ["driver", "nodeName", "pool.name"] {
        old.inspect(|_| spec.get(path).immutable(old_spec(old).at(path)));
    }
    reach(&spec);
    spec.get("devices").unique("name");
    each_of(&spec.get("devices"), 128, device);
}

/// From which nodes the devices can be used.
fn reach(spec: &Check) {
    const ONE: &str = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
    let [name, selector, all] = ["nodeName", "nodeSelector", "allNodes"].map(|field| spec.get(field));
    name.follows(names::dns_subdomain);
    all.invalid_if(all.is_set() && !all.is_true(), "must be either unset or set to true");
    if selector.is_set() {
        placement::node_selector(&selector);
        let terms = selector.get("nodeSelectorTerms");
        terms.invalid_if(terms.items().len() != 1, "must have exactly one node selector term");
    }
    let ways = [!name.is_zero(), selector.is_set(), all.is_true()].into_iter().filter(|it| *it).count();
    spec.missing_if(ways == 0, ONE);
    spec.wrong_if(ways > 1, ONE);
}

fn device(device: &Check) {
    const ONE: &str = "exactly one value must be specified";
    device.get("name").follows(names::dns_label);
    let lists = ["attributes", "capacity"].map(|list| device.get(list));
    let why = format_args!("the total number of attributes and capacities must not exceed {MOST_ITEMS}");
    device.wrong_if(lists.iter().map(|list| list.map().len()).sum::<usize>() > MOST_ITEMS, why);
    lists.iter().flat_map(Check::entries).for_each(|(name, entry)| property_name(&entry.showing(&name.into())));
    for (_, attribute) in lists[0].entries() {
        attribute.missing_if(attribute.is_zero(), ONE);
        attribute.invalid_if(attribute.map().len() > 1, ONE);
        attribute.fields().for_each(|(_, value)| value.at_most_bytes(64));
        let why = "must be a string compatible with semver.org spec 2.0.0";
        attribute
            .get("version")
            .invalid_if(attribute["version"].as_str().is_some_and(|it| semver::Version::parse(it).is_err()), why);
    }
}
