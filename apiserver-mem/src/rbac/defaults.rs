//! The roles and bindings that every cluster has, from a table that `tools/generate_defaults.py` writes.

use std::sync::{Arc, LazyLock};

use crate::{Json, Key, Kind, Map, Meta, Object, json};

pub(crate) static DEFAULTS: LazyLock<Vec<Arc<Object>>> = LazyLock::new(|| {
    let mut objects = Vec::new();
    for line in include_str!("defaults.txt").lines().skip(1) {
        let words: Vec<_> = line.split_whitespace().collect();
        match objects.last_mut().filter(|_| line.starts_with(' ')) {
            Some(object) => add_part(object, &words),
            None => objects.push(bare(&words)),
        }
    }
    objects.into_iter().map(Arc::new).collect()
});

/// From its kind, its name and any namespace.
fn bare(words: &[&str]) -> Object {
    let mut meta = Meta::named(Key::new(words.get(2).copied().unwrap_or_default(), words[1]));
    meta.labels.insert("kubernetes.io/bootstrapping", "rbac-defaults");
    meta.annotations.insert("rbac.authorization.kubernetes.io/autoupdate", "true");
    Object::new(Kind::new(Kind::ROLE.group, words[0]), meta, json! {})
}

fn add_part(Object { meta, body, .. }: &mut Object, words: &[&str]) {
    // The core group is written as a dash.
    let list = |word: &&str| Json::from_iter(word.split(',').map(|item| if item == "-" { "" } else { item }));
    let group = Kind::ROLE.group;
    match words {
        ["label", key] => meta.labels.insert(*key, "true"),
        ["aggregates", key] => {
            let selector = json! { "matchLabels": Map::from_iter([(*key, "true")]) };
            body["aggregationRule"].push("clusterRoleSelectors", selector);
        }
        ["rule", verbs, groups, resources, names @ ..] => {
            let rule = json! { "apiGroups": list(groups), "resources": list(resources), "verbs": list(verbs) };
            body.push("rules", rule.with("resourceNames", names.first().map(list)));
        }
        ["url", verbs, paths] => body.push("rules", json! { "nonResourceURLs": list(paths), "verbs": list(verbs) }),
        ["role", kind, name] => body.set("roleRef", json! { "apiGroup": group, "kind": *kind, "name": *name }),
        ["subject", kind, name] => body.push("subjects", json! { "apiGroup": group, "kind": *kind, "name": *name }),
        ["subject", kind, name, namespace] => {
            body.push("subjects", json! { "kind": *kind, "name": *name, "namespace": *namespace });
        }
        _ => unreachable!("the table has no such line"),
    }
}
