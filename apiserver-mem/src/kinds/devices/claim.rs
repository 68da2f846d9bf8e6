//! ResourceClaims, and the templates that they are made from.

use super::{COMMON, MOST_ITEMS, configuration, each_of, pool_name, property_name, selectors};
use crate::kinds::check::Check;
use crate::kinds::pod::placement;
use crate::kinds::{ALL_METADATA, Rules, csi, forms, metadata, old_spec};
use crate::{Json, Object, names};

const ADMIN_ACCESS: &str = "resource.kubernetes.io/admin-access";

pub(in crate::kinds) const CLAIM: Rules = Rules {
    validate: |root, _, old| {
        devices(&root.get("spec.devices"));
        old.inspect(|_| root.get("spec").immutable(old_spec(old)));
    },
    validate_status,
    status_keeps: ALL_METADATA,
    ..COMMON
};

pub(in crate::kinds) const TEMPLATE: Rules = Rules {
    validate: |root, _, old| {
        metadata::of_template(&root.get("spec.metadata"));
        devices(&root.get("spec.spec.devices"));
        old.inspect(|_| root.get("spec").immutable(old_spec(old)));
    },
    ..COMMON
};

/// A claim may ask to use devices that others hold only in a namespace that is marked for that.
pub(crate) fn refuse_admin_access(root: &Check, namespace: &Object) {
    let spec = if root["spec"]["spec"].is_set() { &root["spec"]["spec"] } else { &root["spec"] };
    let requests = root.holding("spec.devices.requests", spec.at("devices.requests"));
    if let Some(request) = requests.each().find(|it| it.at("exactly.adminAccess").is_true()) {
        let why = format_args!(
            "admin access to devices requires the `{ADMIN_ACCESS}: true` label on the containing namespace"
        );
        request.get("adminAccess").forbidden_if(namespace.labels.get_str(ADMIN_ACCESS) != Some("true"), why);
    }
}

fn devices(devices: &Check) {
    let requests = devices.get("requests");
    requests.unique("name");
    each_of(&requests, MOST_ITEMS, |request| {
        const ONE: &str = "exactly one of `exactly` or `firstAvailable` is required";
        let (exactly, choices) = (request.get("exactly"), request.get("firstAvailable"));
        request.get("name").follows(names::dns_label);
        request.missing_if(exactly.is_null() && choices.is_null(), ONE);
        request.wrong_if(exactly.is_set() && choices.is_set(), ONE);
        exactly.present().inspect(|it| demand(it));
        choices.unique("name");
        each_of(&choices, 8, |choice| {
            choice.get("name").follows(names::dns_label);
            demand(choice);
        });
    });
    each_of(&devices.get("constraints"), MOST_ITEMS, |constraint| {
        references(&constraint.get("requests"), &requests);
        let attribute = constraint.get("matchAttribute");
        attribute.invalid_if(attribute.required() && !attribute.str().contains('/'), "must include a domain");
        property_name(&attribute);
    });
    each_of(&devices.get("config"), MOST_ITEMS, |config| {
        references(&config.get("requests"), &requests);
        configuration(config);
    });
}

/// Which devices, and how many.
fn demand(demand: &Check) {
    demand.get("deviceClassName").required_name(names::dns_subdomain);
    selectors(&demand.get("selectors"));
    match demand["allocationMode"].str() {
        "All" => demand
            .get("count")
            .invalid_if(demand["count"].is_set(), "must not be specified when allocationMode is 'All'"),
        "ExactCount" => demand.get("count").at_least(1),
        _ => demand.get("allocationMode").unsupported(&["All", "ExactCount"]),
    }
    for toleration in demand.get("tolerations").each() {
        toleration.get("key").follows(names::qualified);
        toleration.get("operator").one_of(&["Equal", "Exists"]);
        let value = toleration.get("value");
        value.follows(names::label_value);
        value.invalid_if(
            value.is_set() && toleration["operator"].str() == "Exists",
            "must be empty for operator `Exists`",
        );
        toleration.get("effect").one_of(&["NoExecute", "NoSchedule"]);
    }
}

fn references(list: &Check, requests: &Json) {
    list.unique_values();
    each_of(list, MOST_ITEMS, |name| reference(name, requests));
}

/// The name of a request, or with a slash that of one of its choices.
fn reference(name: &Check, requests: &Json) {
    let found = name.str().split('/').try_fold(requests, |list, part| {
        list.items().iter().find(|it| it["name"].str() == part).map(|it| &it["firstAvailable"])
    });
    let why = "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'";
    name.invalid_if(found.is_none(), why);
}

/// Judges the three fields that name a device.
fn device(named: &Check) {
    csi::driver_name(&named.get("driver"));
    pool_name(&named.get("pool"));
    named.get("device").follows(names::dns_label);
}

fn validate_status(status: &Check, claim: &Object, old: &Object) {
    let was = &old.body["status"];
    let (allocation, consumers) = (status.get("allocation"), status.get("reservedFor"));
    consumers.unique("uid");
    each_of(&consumers, 256, |it| it.required_fields(&["resource", "name", "uid"]));
    consumers
        .forbidden_if(consumers.is_set() && allocation.is_null(), "may not be specified when `allocated` is not set");
    let has_more = consumers.items().iter().any(|it| !was["reservedFor"].items().contains(it));
    consumers
        .forbidden_if(has_more && claim.is_deleting(), "new entries may not be added while `deletionTimestamp` is set");
    let results = allocation.get("devices.results");
    for state in status.get("devices").each() {
        device(&state);
        let is_it = |result: &Json| ["driver", "pool", "device"].iter().all(|field| result[field] == state[field]);
        state.wrong_if(!results.items().iter().any(is_it), "must be an allocated device in the claim");
        forms::conditions(&state.get("conditions"));
    }
    if allocation.is_set() && was["allocation"].is_set() {
        return allocation.immutable(&was["allocation"]);
    }
    let requests = claim.body.at("spec.devices.requests");
    each_of(&results, MOST_ITEMS, |result| {
        reference(&result.get("request"), requests);
        device(result);
    });
    each_of(&allocation.get("devices.config"), 2 * MOST_ITEMS, |config| {
        config.get("source").required_one_of(&["FromClaim", "FromClass"]);
        references(&config.get("requests"), requests);
        configuration(config);
    });
    allocation.get("nodeSelector").present().inspect(|it| placement::node_selector(it));
}
