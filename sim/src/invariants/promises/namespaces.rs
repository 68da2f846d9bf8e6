//! What the deletion of a namespace promises.

use std::sync::Arc;

use towtank_apiserver::{Key, Kind, Object};
use towtank_controllers::named::NAMESPACE;

use super::act::Act;
use super::act::Sort::{Delete, Status};
use super::pods::holds;
use super::rule::{Kept, Promise, at_rest, on};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "namespace-deletion",
    description: "A deleted namespace is emptied, its pods first, and goes once it is empty. No other is touched.",
    rules: &[
        on(NAMESPACE, Delete, Kind::POD, goes_with_its_namespace).of_any_kind(),
        on(NAMESPACE, Status, Kind::NAMESPACE, reports_what_remains),
        at_rest(NAMESPACE, Kind::NAMESPACE, is_held_by_something).even_if_deleted(),
    ],
}];

/// The objects of a namespace that have been there throughout this reconcile.
fn lasting<'a>(act: &Act<'a>, kind: Kind, namespace: &str) -> Option<&'a Arc<Object>> {
    let mut stored = act.server.peek_all(kind, namespace).take(10);
    stored.find(|it| act.lately(kind, &it.key).iter().all(Option::is_some))
}

fn goes_with_its_namespace(act: &Act) -> Kept {
    let name = &act.after.key.namespace;
    let namespace = act.lately(Kind::NAMESPACE, &Key::cluster(name.clone()));
    require!(namespace.iter().flatten().any(|it| it.is_deleting()), "its namespace is not being deleted");
    require!(!act.after.has_finalizer("orphan"), "its dependents are orphaned");
    let pod = lasting(act, Kind::POD, name).filter(|_| act.after.kind != Kind::POD);
    require!(pod.is_none(), "the pods go first, and {} is still there", given!(pod));
    Ok(())
}

fn reports_what_remains(act: &Act) -> Kept {
    let name = &act.after.key.name;
    let left = act.server.kinds_in_use().filter(|kind| *kind != Kind::EVENT).find_map(|kind| lasting(act, kind, name));
    require!(
        left.is_none() || holds(act.after, "NamespaceContentRemaining"),
        "it does not say that {} remains",
        given!(left)
    );
    let failures = ["DiscoveryFailure", "GroupVersionParsingFailure", "ContentFailure"];
    require!(!failures.iter().any(|it| holds(act.after, &format!("NamespaceDeletion{it}"))), "nothing has failed");
    Ok(())
}

fn is_held_by_something(view: &View, namespace: &Arc<Object>) -> Kept {
    let is_awaited = namespace.body["spec"]["finalizers"].items().iter().any(|it| it.str() == "kubernetes");
    given!((namespace.is_deleting() && is_awaited).then_some(()));
    let contents = |kind| view.server.peek_all(kind, &namespace.key.name);
    let has_pods = contents(Kind::POD).next().is_some();
    let kinds = view.server.kinds_in_use().filter(|kind| *kind == Kind::POD || !has_pods && *kind != Kind::EVENT);
    let left: Vec<_> = kinds.flat_map(contents).collect();
    require!(!left.is_empty(), "it is empty, and has not gone");
    let live = left.iter().find(|it| !it.is_deleting());
    require!(live.is_none(), "{} has not been deleted", given!(live));
    require!(holds(namespace, "NamespaceContentRemaining"), "it does not say that something remains");
    let has_finalizers = left.iter().any(|it| !it.finalizers.is_empty());
    require!(
        holds(namespace, "NamespaceFinalizersRemaining") == has_finalizers,
        "it is wrong about the finalizers that remain"
    );
    Ok(())
}
