//! What StatefulSets and DaemonSets promise of their ControllerRevisions.

use std::sync::Arc;

use towtank_apiserver::api::{ControllerRevision, Pod, REVISION_HASH};
use towtank_apiserver::{Json, Kind, Object};
use towtank_controllers::named::{DAEMON_SET, STATEFUL_SET};

use super::act::Act;
use super::act::Sort::{Create, Delete, Status, Update};
use super::dependents::members;
use super::rule::{Kept, Promise, at_rest, count, on, same};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "revision-history",
    description: "The newest ControllerRevision has the template, and only the oldest unused ones beyond the limit go.",
    rules: &[
        on(STATEFUL_SET, Create, Kind::CONTROLLER_REVISION, becomes_newest),
        on(STATEFUL_SET, Update, Kind::CONTROLLER_REVISION, becomes_newest),
        on(STATEFUL_SET, Delete, Kind::CONTROLLER_REVISION, is_beyond_limit),
        on(STATEFUL_SET, Status, Kind::STATEFUL_SET, has_made_newest),
        on(DAEMON_SET, Status, Kind::DAEMON_SET, has_made_newest),
        at_rest(STATEFUL_SET, Kind::STATEFUL_SET, has_tidy_history),
        at_rest(DAEMON_SET, Kind::DAEMON_SET, has_tidy_history),
        on(DAEMON_SET, Create, Kind::CONTROLLER_REVISION, becomes_newest),
        on(DAEMON_SET, Update, Kind::CONTROLLER_REVISION, becomes_newest),
        on(DAEMON_SET, Delete, Kind::CONTROLLER_REVISION, is_beyond_limit),
    ],
}];

pub(super) fn template_in(revision: &Object) -> Json {
    revision.body["data"]["spec"]["template"].clone().with("$patch", Json::Null)
}

pub(super) fn has_template_of(revision: &Object, owner: &Object) -> bool {
    template_in(revision) == owner.body["spec"]["template"]
}

/// What the pods of a revision have in their label.
pub(super) fn label_for<'a>(revision: &'a Object, owner: &Object) -> &'a str {
    let hash = revision.labels.get_str(REVISION_HASH).filter(|_| owner.kind == Kind::DAEMON_SET);
    hash.unwrap_or(&revision.key.name)
}

/// By number, and then by age.
fn order(revision: &ControllerRevision) -> impl Ord + use<> {
    (revision.revision(), revision.creation_timestamp, revision.key.name.clone())
}

/// The newest revision that holds the owner's template.
pub(super) fn newest_for<'a>(history: &'a [ControllerRevision], owner: &Object) -> Option<&'a ControllerRevision> {
    history.iter().filter(|it| has_template_of(it, owner)).max_by_key(|it| order(it))
}

fn has_pod(revision: &Object, owner: &Object, pods: &[Pod]) -> bool {
    pods.iter().any(|pod| pod.labels.get_str(REVISION_HASH) == Some(label_for(revision, owner)))
}

fn becomes_newest(act: &Act) -> Kept {
    let owner = given!(act.deed.owner);
    let is_new = act.deed.change.previous.is_none();
    let revision: ControllerRevision = act.written();
    given!((is_new || act.before.body["revision"] != act.after.body["revision"]).then_some(()));
    let history: Vec<ControllerRevision> = given!(members(act, owner));
    require!(has_template_of(&revision, owner), "it does not hold the template of {owner}");
    require!(revision.is_controlled_by(owner), "it does not name {owner} as its controller");
    let newest = history.iter().max_by_key(|it| order(it));
    if is_new {
        require!(!history.iter().any(|it| has_template_of(it, owner)), "a revision has this template already");
        require!(revision.key.name.starts_with(&owner.key.name[..owner.key.name.len().min(200)]), "it is misnamed");
    } else {
        require!(newest.is_none_or(|it| it.uid != revision.uid), "it was the newest already");
    }
    same("its number", revision.revision(), newest.map_or(0, |it| it.revision()).saturating_add(1))
}

fn has_made_newest(act: &Act) -> Kept {
    let owner = given!(act.deed.owner.filter(|_| act.failures().is_empty()));
    let history = act.with_own_writes(given!(members::<ControllerRevision>(act, owner)));
    let newest = given!(history.iter().max_by_key(|it| order(it)));
    require!(has_template_of(newest, owner), "its newest revision, {}, does not hold its template", newest.key.name);
    Ok(())
}

fn is_beyond_limit(act: &Act) -> Kept {
    let owner = given!(act.deed.owner);
    let history: Vec<ControllerRevision> = given!(members(act, owner));
    let pods: Vec<Pod> = given!(members(act, owner));
    let doomed = given!(history.iter().find(|it| it.key == act.after.key));
    let current = newest_for(&history, owner);
    let is_current = |it: &ControllerRevision| {
        current.is_some_and(|current| current.uid == it.uid)
            || owner.body["status"]["currentRevision"].str() == it.key.name
    };
    let is_used = |it: &ControllerRevision| has_pod(it, owner, &pods);
    require!(!is_current(doomed) && !is_used(doomed), "it is in use");
    // A DaemonSet's limit counts the old revisions that are in use too, and a StatefulSet's does not.
    let is_kept = |it: &ControllerRevision| match is_used(it) {
        true => owner.kind == Kind::DAEMON_SET && !is_current(it),
        false => !is_current(it) && order(it) > order(doomed),
    };
    let limit = owner.body["spec"]["revisionHistoryLimit"].int();
    require!(count(&history, is_kept) >= limit, "it is among the {limit} that {owner} keeps");
    Ok(())
}

fn has_tidy_history(view: &View, owner: &Arc<Object>) -> Kept {
    // A revision that reaches the cache late wakes no StatefulSet.
    let history: Vec<ControllerRevision> = given!(members(view, owner).filter(|_| !view.circumstances.had_fault));
    let pods: Vec<Pod> = given!(members(view, owner));
    let newest = given!(newest_for(&history, owner));
    let is_old = |it: &&ControllerRevision| {
        it.uid != newest.uid && !it.is_deleting() && owner.body["status"]["currentRevision"].str() != it.key.name
    };
    let (used, unused): (Vec<_>, Vec<_>) = history.iter().filter(is_old).partition(|it| has_pod(it, owner, &pods));
    let kept = unused.len() + if owner.kind == Kind::DAEMON_SET { used.len() } else { 0 };
    let limit = owner.body["spec"]["revisionHistoryLimit"].int();
    require!(
        unused.is_empty() || limit < 0 || kept as i64 <= limit,
        "it keeps {kept} old revisions, and its limit is {limit}"
    );
    Ok(())
}
