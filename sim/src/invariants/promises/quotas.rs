//! What a ResourceQuota promises of its status.

use std::sync::Arc;

use towtank_apiserver::api::ResourceQuota;
use towtank_apiserver::quota::{kind_taking, usage};
use towtank_apiserver::{Kind, Object, Set, Tally};
use towtank_controllers::named::RESOURCE_QUOTA;

use super::act::Act;
use super::act::Sort::Status;
use super::rule::{Kept, Promise, at_rest, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "quota-status",
    description: "A ResourceQuota's status has the limits of its spec, and what the objects of its namespace take.",
    rules: &[
        on(RESOURCE_QUOTA, Status, Kind::RESOURCE_QUOTA, reports_what_it_saw),
        at_rest(RESOURCE_QUOTA, Kind::RESOURCE_QUOTA, is_in_force),
    ],
}];

fn reports_what_it_saw(act: &Act) -> Kept {
    let quota: ResourceQuota = given!(act.owner());
    let status = &act.after.body["status"];
    same("status.hard", &status["hard"], &quota.spec().0["hard"])?;
    let registry = act.server.registry();
    let limited = || quota.spec().hard().keys().filter_map(|name| Some((name, kind_taking(name, registry)?)));
    let kinds: Set<_> = limited().map(|(_, kind)| kind).collect();
    // No view has the Events, and a definition may have come since the count.
    let is_plain = |kind: &Kind| *kind != Kind::EVENT && registry.get(*kind).is_some_and(|it| it.is_built_in());
    given!(kinds.iter().all(is_plain).then_some(()));
    let mut taken = Tally::default();
    for resource in kinds.iter().filter_map(|kind| registry.get(*kind)) {
        let objects = act.select_any(resource.kind, &quota.key.namespace, |_| true);
        objects.iter().for_each(|object| taken.add(&usage(&quota, resource, object, act.now)));
    }
    let used = Tally::read(status["used"].map());
    for (name, _) in limited() {
        require!(used.0.contains_key(name), "it does not say how much of {name} is used");
        require!(
            used.get(name) == taken.get(name),
            "it uses {} of {name}, and should {}",
            used.get(name),
            taken.get(name)
        );
    }
    Ok(())
}

/// What is used may be off until the next count, as admission charges for a write that may then fail.
fn is_in_force(view: &View, quota: &Arc<Object>) -> Kept {
    let [enforced, wanted] = ["status", "spec"].map(|part| &quota.body[part]["hard"]);
    if view.circumstances.was_meddled_with(quota) { Ok(()) } else { same("status.hard", enforced, wanted) }
}
