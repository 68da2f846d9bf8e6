//! What every namespace is given, and what is promised of tokens and aggregated roles.

use std::sync::Arc;

use towtank_apiserver::{Json, Key, Kind, Object, Selector, Set};
use towtank_controllers::named::{ROLE_AGGREGATION, SERVICE_ACCOUNT, TOKENS};
use towtank_controllers::root_ca;

use super::act::Act;
use super::act::Sort::{Delete, Update};
use super::rule::{Kept, Promise, at_rest, on};
use super::view::View;

const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "namespace-defaults",
        description: "At rest, every namespace has its default ServiceAccount, and the root certificate in a ConfigMap.",
        rules: &[
            at_rest(SERVICE_ACCOUNT, Kind::NAMESPACE, has_account),
            at_rest(root_ca::NAME, Kind::NAMESPACE, has_root_ca),
        ],
    },
    Promise {
        name: "account-tokens",
        description: "A Secret that asks for an account's token gets one and keeps it, and goes when the account does.",
        rules: &[
            on(TOKENS, Update, Kind::SECRET, keeps_its_token),
            on(TOKENS, Delete, Kind::SECRET, has_lost_its_account),
            at_rest(TOKENS, Kind::SECRET, has_its_token),
        ],
    },
    Promise {
        name: "aggregated-roles",
        description: "At rest, an aggregated ClusterRole has just the rules of those that it selects, each once.",
        rules: &[at_rest(ROLE_AGGREGATION, Kind::CLUSTER_ROLE, has_selected_rules)],
    },
];

/// What is created and deleted within a gap in the watch is never seen to be missing.
fn may_be_unseen(view: &View) -> bool {
    view.circumstances.had_gap
}

fn has_account(view: &View, namespace: &Arc<Object>) -> Kept {
    let account = view.get_any(Kind::SERVICE_ACCOUNT, &Key::new(namespace.key.name.clone(), "default"));
    require!(account.is_some() || may_be_unseen(view), "it has no default ServiceAccount");
    Ok(())
}

fn has_root_ca(view: &View, namespace: &Arc<Object>) -> Kept {
    let map = view.get_any(Kind::CONFIG_MAP, &Key::new(namespace.key.name.clone(), "kube-root-ca.crt"));
    let is_intact =
        |map: &Arc<Object>| map.body["data"].map().len() == 1 && !map.body["data"]["ca.crt"].str().is_empty();
    require!(map.map_or(may_be_unseen(view), is_intact), "it lacks the root certificate, or has more than that");
    Ok(())
}

fn account_key(secret: &Object) -> Option<Key> {
    let name = secret.annotations.get_str("kubernetes.io/service-account.name")?;
    (secret.body["type"].str() == "kubernetes.io/service-account-token").then(|| secret.key.sibling(name))
}

fn is_account_of(account: &Object, secret: &Object) -> bool {
    secret.annotations.get_str(ACCOUNT_UID).is_none_or(|uid| uid == account.uid)
}

fn keeps_its_token(act: &Act) -> Kept {
    let [before, after] = [act.before, act.after].map(|secret| secret.body["data"]["token"].str());
    require!(account_key(act.after).is_some(), "it asks for no token");
    require!(before.is_empty() || before == after, "its token may be in use, and has changed");
    Ok(())
}

fn has_lost_its_account(act: &Act) -> Kept {
    let secret = given!(act.get_any(Kind::SECRET, act.key));
    let accounts = account_key(secret).map(|key| act.lately(Kind::SERVICE_ACCOUNT, &key)).unwrap_or_default();
    require!(accounts.iter().any(|it| it.is_none_or(|it| !is_account_of(it, secret))), "its account is still there");
    Ok(())
}

fn has_its_token(view: &View, secret: &Arc<Object>) -> Kept {
    let account = view.get_any(Kind::SERVICE_ACCOUNT, &given!(account_key(secret)));
    require!(account.is_some_and(|it| is_account_of(it, secret)) || may_be_unseen(view), "its account is gone");
    let lacking =
        ["ca.crt", "namespace", "token"].into_iter().find(|field| secret.body["data"][*field].str().is_empty());
    require!(lacking.is_none() && secret.annotations.contains_key(ACCOUNT_UID), "it has not been filled in");
    Ok(())
}

fn has_selected_rules(view: &View, role: &Arc<Object>) -> Kept {
    let selectors: Vec<_> =
        role.body["aggregationRule"]["clusterRoleSelectors"].items().iter().map(Selector::from_json).collect();
    given!(selectors.first());
    let is_part = |other: &Object| other.key != role.key && selectors.iter().any(|it| it.matches(&other.labels));
    let parts = view.select_any(Kind::CLUSTER_ROLE, "", is_part);
    let wanted: Set<&Json> = parts.iter().flat_map(|part| part.body["rules"].items()).collect();
    let rules = role.body["rules"].items();
    require!(
        rules.len() == wanted.len() && rules.iter().all(|it| wanted.contains(it)),
        "its rules are not those that it selects"
    );
    Ok(())
}
