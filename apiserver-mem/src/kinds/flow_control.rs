//! FlowSchemas and priority levels. They are judged and stored, but no request is queued by them.

use super::check::Check;
use super::{ALL_METADATA, Generation, PLAIN, Rules, forms};
use crate::{Object, names};

const EXEMPT: &str = "exempt";
const VERBS: [&str; 9] = ["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];
/// Each kind of subject, with the field that names it.
const SUBJECTS: [(&str, &str); 3] = [("Group", "group"), ("ServiceAccount", "serviceAccount"), ("User", "user")];

pub(super) const SCHEMA: Rules = Rules {
    generation: Generation::Content,
    validate: schema,
    validate_status: |status, _, _| {
        status.get("conditions").unique("type");
        status.get("conditions").each().for_each(|it| _ = it.get("type").required());
    },
    status_keeps: ALL_METADATA,
    ..PLAIN
};
pub(super) const LEVEL: Rules = Rules { validate: level, ..SCHEMA };

fn schema(root: &Check, schema: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    spec.get("matchingPrecedence").within(if schema.key.name == EXEMPT { 1 } else { 2 }..=10_000);
    spec.get("distinguisherMethod.type").one_of(&["ByNamespace", "ByUser"]);
    spec.get("priorityLevelConfiguration.name").required_name(names::dns_subdomain);
    for rule in spec.get("rules").each() {
        rule.get("subjects").required_because("subjects must contain at least one value");
        rule.get("subjects").each().for_each(|it| subject(&it));
        let is_empty = rule["resourceRules"].is_null() && rule["nonResourceRules"].is_null();
        rule.missing_if(is_empty, "at least one of resourceRules and nonResourceRules has to be non-empty");
        for it in rule.get("resourceRules").each() {
            verbs(&it.get("verbs"));
            ["apiGroups", "resources"].iter().for_each(|field| _ = is_explicit(&it.get(field)));
            let namespaces = it.get("namespaces");
            if (namespaces.is_set() || !it["clusterScope"].is_true()) && is_explicit(&namespaces) {
                namespaces.all_follow(names::dns_label);
            }
        }
        for it in rule.get("nonResourceRules").each() {
            verbs(&it.get("verbs"));
            if is_explicit(&it.get("nonResourceURLs")) {
                it.get("nonResourceURLs").all_follow(url_pattern);
            }
        }
    }
}

/// Judges a list that must name something, or be `*` alone. Says whether it has names to judge.
fn is_explicit(list: &Check) -> bool {
    list.required() && !forms::is_alone(list, "*")
}

fn verbs(list: &Check) {
    if is_explicit(list) && list.items().iter().any(|verb| !VERBS.contains(&verb.str())) {
        list.unsupported(&VERBS);
    }
}

fn url_pattern(path: &str) -> Option<&'static str> {
    names::unless(path.starts_with('/'), "must start with slash")
        .or(names::unless(!path.contains(' '), "must not contain white-space"))
        .or(names::unless(!path.contains("//"), "must not contain double slash"))
        .or(names::unless(
            !path.strip_suffix("/*").unwrap_or(path).contains('*'),
            "wildcard can only do suffix matching",
        ))
}

fn subject(subject: &Check) {
    let kind = subject.get("kind");
    if SUBJECTS.iter().all(|(known, _)| *known != kind.str()) {
        return kind.unsupported(&SUBJECTS.map(|(kind, _)| kind));
    }
    for (of, field) in SUBJECTS {
        let named = subject.get(field);
        if of != kind.str() {
            named.absent(format_args!("{field} is forbidden when subject kind is not '{of}'"));
        } else if named.is_null() {
            named.missing(format_args!("{field} is required when subject kind is '{of}'"));
        } else if of == "ServiceAccount" {
            named.get("name").required_name(|name| names::dns_subdomain(name).filter(|_| name != "*"));
            named.get("namespace").required_name(names::dns_label);
        } else {
            named.get("name").required();
        }
    }
}

fn level(root: &Check, level: &Object, _: Option<&Object>) {
    let spec = root.get("spec");
    let kind = spec.get("type");
    kind.invalid_if(
        (level.key.name == EXEMPT) != (kind.str() == "Exempt"),
        "must be 'Exempt' if and only if `name` is 'exempt'",
    );
    let (own, other) = match kind.str() {
        "Exempt" => (spec.get("exempt"), spec.get("limited")),
        "Limited" => (spec.get("limited"), spec.get("exempt")),
        _ => return kind.unsupported(&["Exempt", "Limited"]),
    };
    other.absent(format_args!("must be nil if the type is {}", kind.str()));
    own.non_negative(&["nominalConcurrencyShares", "borrowingLimitPercent"]);
    own.get("lendablePercent").within(0..=100);
    if kind.str() == "Limited" && own.required_because("must not be empty when type is Limited") {
        let response = own.get("limitResponse");
        let queues = response.get("queuing");
        match response["type"].str() {
            "Queue" if queues.required_because("must not be empty if the type is Queue") => queuing(&queues),
            "Queue" => {}
            "Reject" => queues.absent("must be nil if the type is Reject"),
            _ => response.get("type").unsupported(&["Queue", "Reject"]),
        }
    }
}

/// Each flow is dealt a hand of the queues by its hash, which has 60 bits to deal with.
fn queuing(queuing: &Check) {
    let (queues, hand) = (queuing.get("queues"), queuing.get("handSize"));
    queuing.get("queueLengthLimit").at_least(1);
    queues.within(1..=10_000_000);
    hand.at_least(1);
    hand.invalid_if(hand.int() > queues.int(), format_args!("should not be greater than queues ({})", queues.int()));
    let hands = u32::try_from(hand.int()).map_or(Some(0), |size| queues.int().checked_pow(size));
    hand.invalid_if(
        hand.int() <= queues.int() && hands.is_none_or(|it| it > 1 << 60),
        "needs more than 60 bits of entropy",
    );
}
