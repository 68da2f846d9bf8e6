//! Between the rules of a role and single permissions.

use std::collections::BTreeSet;

use crate::{Json, Permission, Str, Table, json};

/// A permission may have wildcards itself, as when it is to be granted, and then only a wildcard allows it.
pub(super) fn allows(rule: &Json, permission: &Permission) -> bool {
    let Permission { path, group, resource, name, verb, .. } = permission;
    let has =
        |list: &str, fits: &dyn Fn(&str) -> bool| rule[list].items().iter().any(|it| it.str() == "*" || fits(it.str()));
    if !has("verbs", &|it| verb == it) {
        return false;
    } else if !path.is_empty() {
        return has("nonResourceURLs", &|url| {
            path == url || url.ends_with('*') && path.starts_with(url.trim_end_matches('*'))
        });
    }
    let part = resource.split_once('/').map(|(_, part)| part);
    let names = rule["resourceNames"].items();
    has("apiGroups", &|it| group == it)
        && has("resources", &|it| resource == it || part.is_some() && it.strip_prefix("*/") == part)
        && (names.is_empty() || names.iter().any(|it| name == it.str()))
}

/// Each thing that a rule allows.
pub(crate) fn permissions_of<'a>(rule: &'a Json, namespace: &'a Str) -> impl Iterator<Item = Permission> + 'a {
    let each = move |list: &str| rule[list].items().iter().map(Json::to_str);
    let names = move || each("resourceNames").chain(rule["resourceNames"].is_zero().then(Str::default));
    let resources =
        each("apiGroups").flat_map(move |group| each("resources").map(move |resource| (group.clone(), resource)));
    let objects = resources.flat_map(move |(group, resource)| {
        let all = Permission { namespace: namespace.clone(), group, resource, ..Permission::default() };
        names().map(move |name| Permission { name, ..all.clone() })
    });
    let paths = each("nonResourceURLs").map(|path| Permission { path, ..Permission::default() });
    objects.chain(paths).flat_map(move |what| each("verbs").map(move |verb| Permission { verb, ..what.clone() }))
}

/// The rule that allows a permission and nothing else.
pub fn rule_for(Permission { path, group, resource, name, verb, .. }: &Permission) -> Json {
    if !path.is_empty() {
        return json! { "nonResourceURLs": [path], "verbs": [verb] };
    }
    let names = (!name.is_empty()).then_some([name]);
    json! { "apiGroups": [group], "resourceNames": names, "resources": [resource], "verbs": [verb] }
}

/// One rule for all the permissions that differ only in their verbs.
pub(super) fn rules_for<'a>(permissions: impl IntoIterator<Item = &'a Permission>) -> Vec<Json> {
    let mut verbs = Table::<Json, crate::Set<&Str>>::default();
    for permission in permissions {
        verbs.entry(rule_for(permission).with("verbs", Json::Null)).or_default().insert(&permission.verb);
    }
    verbs.into_iter().map(|(rule, verbs)| rule.with("verbs", Json::from_iter(verbs))).collect()
}

/// A line for each rule that they would take, as Kubernetes writes it.
pub(crate) fn in_words(permissions: &[Permission]) -> String {
    let fields = [
        ("APIGroups", "apiGroups"),
        ("Resources", "resources"),
        ("NonResourceURLs", "nonResourceURLs"),
        ("ResourceNames", "resourceNames"),
        ("Verbs", "verbs"),
    ];
    let line = |rule: &Json| {
        let list = |field: &str| rule[field].items().iter().map(Json::to_string).collect::<Vec<_>>().join(" ");
        let set = fields.iter().filter(|(_, field)| rule[field].is_set());
        format!("{{{}}}", set.map(|(name, field)| format!("{name}:[{}]", list(field))).collect::<Vec<_>>().join(", "))
    };
    Vec::from_iter(rules_for(permissions).iter().map(line).collect::<BTreeSet<_>>()).join("\n")
}
