//! APIServices, each of which says who serves one version of one group.

use super::check::Check;
use super::{PLAIN, Rules, metadata};
use crate::{Object, names};

pub(super) const RULES: Rules = Rules { name: names::path_segment, validate, unconditional_update: false, ..PLAIN };

fn validate(root: &Check, object: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    let (group, version) = (spec.get("group"), spec.get("version").or_empty());
    let wanted = format!("{}.{}", version.str(), group.str());
    metadata::named_as(root, object, &wanted, &format!("must be `spec.version+\".\"+spec.group`: {wanted:?}"));
    group.missing_if(group.is_null() && version.str() != "v1", "only v1 may have an empty group");
    group.follows(names::dns_subdomain);
    version.follows(names::dns_1035_label);
    for (field, most) in [("groupPriorityMinimum", 20_000), ("versionPriority", 1_000)] {
        let priority = spec.get(field).or_zero();
        priority.invalid_if(priority.is_outside(1..=most), format_args!("must be positive and less than {most}"));
    }
    let (bundle, skips) = (spec.get("caBundle"), spec.get("insecureSkipTLSVerify"));
    let Some(service) = spec.get("service").present() else {
        bundle.wrong_if(bundle.is_set(), "local APIServices may not have a caBundle");
        return skips.invalid_if(skips.is_true(), "local APIServices may not have insecureSkipTLSVerify");
    };
    service.required_fields(&["namespace", "name"]);
    service.get("port").within(1..=65535);
    skips.invalid_if(skips.is_true() && bundle.is_set(), "may not be true if caBundle is present");
}
