//! What a Deployment promises of its ReplicaSets: its strategy, its pause, its scale and its history.

use std::sync::Arc;

use towtank_apiserver::api::{Deployment, Pod, ReplicaSet, TEMPLATE_HASH, Typed};
use towtank_apiserver::{Json, Kind, Object};
use towtank_controllers::named::DEPLOYMENT;

use super::act::Act;
use super::act::Sort::{Create, Delete, Update};
use super::dependents::members;
use super::pods::is_finished;
use super::rule::{Kept, Promise, at_rest, count, on, same, share};
use super::view::View;

const REVISION: &str = "deployment.kubernetes.io/revision";
/// What the Deployment asked for when it last sized a set, without and with its surge.
const DESIRED: &str = "deployment.kubernetes.io/desired-replicas";
const MOST: &str = "deployment.kubernetes.io/max-replicas";

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "deployment-strategy",
        description: "A rollout keeps to `maxSurge` and `maxUnavailable` and uses them, or recreates, and stands while paused.",
        rules: &[
            on(DEPLOYMENT, Create, Kind::REPLICA_SET, starts_within_strategy),
            on(DEPLOYMENT, Update, Kind::REPLICA_SET, resizes_within_strategy),
            at_rest(DEPLOYMENT, Kind::DEPLOYMENT, has_gone_as_far_as_it_may),
        ],
    },
    Promise {
        name: "deployment-revisions",
        description: "The ReplicaSet of a Deployment's template has its highest revision, and only empty old ones go.",
        rules: &[
            on(DEPLOYMENT, Create, Kind::REPLICA_SET, is_next_revision),
            on(DEPLOYMENT, Update, Kind::REPLICA_SET, is_renumbered_rightly),
            on(DEPLOYMENT, Delete, Kind::REPLICA_SET, is_beyond_limit),
            at_rest(DEPLOYMENT, Kind::DEPLOYMENT, has_tidy_history),
        ],
    },
];

/// A Deployment with its sets.
pub(super) struct Rollout {
    pub(super) deployment: Deployment,
    pub(super) new: Option<ReplicaSet>,
    pub(super) old: Vec<ReplicaSet>,
    /// How many pods there may be, and how many must be available.
    most: i64,
    pub(super) fewest: i64,
    /// Whether it is only to follow `replicas`, as it is paused or that has changed.
    pub(super) is_scaling: bool,
}

fn size(set: &ReplicaSet) -> i64 {
    set.spec().replicas()
}

fn available(set: &ReplicaSet) -> i64 {
    set.status().available_replicas()
}

fn noted(object: &Object, annotation: &str) -> Option<i64> {
    object.annotations.get_str(annotation)?.parse().ok()
}

fn revision(object: &Object) -> i64 {
    noted(object, REVISION).unwrap_or(0)
}

pub(super) fn has_template_of(set: &Object, deployment: &Object) -> bool {
    let [its, wanted] = [set, deployment].map(|it| &it.body["spec"]["template"]);
    let [its_meta, wanted_meta] = [its, wanted].map(|it| &it["metadata"]);
    agree_but_for("metadata", its, wanted)
        && agree_but_for("labels", its_meta, wanted_meta)
        && agree_but_for(TEMPLATE_HASH, &its_meta["labels"], &wanted_meta["labels"])
}

fn agree_but_for(field: &str, left: &Json, right: &Json) -> bool {
    let [left, right] = [left, right].map(|it| it.map().iter().filter(|(name, _)| **name != field));
    left.eq(right)
}

impl Rollout {
    /// With its sets as the writes of this reconcile have left them.
    pub(super) fn of(act: &Act) -> Option<Rollout> {
        Rollout::new(act, act.deed.owner?, |sets| act.with_own_writes(sets))
    }

    /// With its sets as the view has them.
    pub(super) fn seen(view: &View, deployment: &Arc<Object>) -> Option<Rollout> {
        Rollout::new(view, deployment, |sets| sets)
    }

    fn new(view: &View, object: &Arc<Object>, update: impl Fn(Vec<ReplicaSet>) -> Vec<ReplicaSet>) -> Option<Rollout> {
        // Old clients asked for a rollback in this way, which takes the place of all else.
        let deployment = Deployment::from(object.clone());
        (!deployment.annotations.contains_key("deprecated.deployment.rollback.to")).then_some(())?;
        let spec = deployment.spec();
        let replicas = spec.replicas();
        let seen: Vec<ReplicaSet> = members(view, &deployment)?;
        let is_scaled = |set: &ReplicaSet| size(set) > 0 && noted(set, DESIRED).is_some_and(|it| it != replicas);
        let is_scaling = spec.paused() || seen.iter().any(is_scaled);
        let mut old = update(seen);
        old.sort_by_key(|set| (set.creation_timestamp, set.key.clone()));
        let new = old.iter().position(|set| has_template_of(set, &deployment)).map(|index| old.remove(index));
        let rolling = &spec.0["strategy"]["rollingUpdate"];
        let [_, surge] = share(&rolling["maxSurge"], replicas);
        let [unavailable, _] = share(&rolling["maxUnavailable"], replicas);
        let is_stuck = spec.strategy() == "RollingUpdate" && surge == 0 && unavailable == 0;
        let fewest = (replicas - unavailable - i64::from(is_stuck)).max(0);
        Some(Rollout { new, old, most: replicas + surge, fewest, is_scaling, deployment })
    }

    pub(super) fn total(&self, count: impl Fn(&ReplicaSet) -> i64) -> i64 {
        self.new.iter().chain(&self.old).map(count).sum()
    }

    fn replicas(&self) -> i64 {
        self.deployment.spec().replicas()
    }

    fn is_rolling(&self) -> bool {
        self.deployment.spec().strategy() == "RollingUpdate"
    }

    fn next_revision(&self) -> i64 {
        self.old.iter().map(|set| revision(set)).max().unwrap_or(0).saturating_add(1)
    }

    /// How large the new set may be at once.
    fn room_for_new(&self) -> i64 {
        let room = (self.most - self.total(size)).max(0);
        if self.is_rolling() { self.replicas().min(self.new.as_ref().map_or(0, size) + room) } else { self.replicas() }
    }

    /// How many pods of the old sets may go before the rest could no longer be enough, were they all available.
    fn spare(&self) -> i64 {
        self.total(size) - self.fewest - self.new.as_ref().map_or(0, |new| size(new) - available(new))
    }

    fn old_may_run(&self, view: &View) -> bool {
        let runs = |set: &ReplicaSet| view.controlled_by::<Pod>(set).iter().any(|pod| !is_finished(pod));
        self.old.iter().any(|set| size(set) > 0 || set.status().replicas() > 0 || runs(set))
    }

    fn grows_new_set(&self, view: &View, set: &ReplicaSet) -> Kept {
        let deployment = &*self.deployment;
        require!(self.is_rolling() || !self.old_may_run(view), "{deployment} recreates, and old pods may still run");
        let room = self.room_for_new();
        let others = self.total(size) - self.new.as_ref().map_or(0, size);
        require!(size(set) == room, "it asks for {} pods, and beside {others} old ones should for {room}", size(set));
        Ok(())
    }

    fn notes_scale(&self, set: &Object) -> Kept {
        same(DESIRED, noted(set, DESIRED).unwrap_or(-1), self.replicas())?;
        same(MOST, noted(set, MOST).unwrap_or(-1), self.most)
    }
}

fn starts_within_strategy(act: &Act) -> Kept {
    let rollout = given!(Rollout::of(act));
    let deployment = &*rollout.deployment;
    require!(!deployment.is_deleting(), "{deployment} is being deleted");
    require!(!rollout.is_scaling, "{deployment} is paused, or has yet to follow a change of `replicas`");
    rollout.notes_scale(act.after)?;
    rollout.grows_new_set(act, &act.written())
}

fn resizes_within_strategy(act: &Act) -> Kept {
    let [before, after] = [act.before, act.after].map(|it| ReplicaSet::from(it.clone()));
    let rollout = given!(Rollout::of(act).filter(|_| size(&before) != size(&after)));
    let deployment = &*rollout.deployment;
    require!(!deployment.is_deleting(), "{deployment} is being deleted");
    rollout.notes_scale(&after)?;
    if rollout.is_scaling {
        return follows_scale(act, &after);
    } else if rollout.new.as_ref().is_some_and(|new| new.key == after.key) {
        return rollout.grows_new_set(act, &after);
    }
    require!(size(&after) < size(&before), "an old set may only shrink");
    if !rollout.is_rolling() {
        return same("its size", size(&after), 0);
    }
    // The statuses are from before this reconcile, so all that it has taken so far counts.
    let seen = given!(Rollout::seen(act, rollout.deployment.shared()));
    let left = |set: &ReplicaSet| match rollout.old.iter().find(|it| it.key == set.key) {
        _ if set.key == after.key => size(&after),
        now => now.map_or(0, size),
    };
    let is_behind = seen.old.iter().find(|set| size(set) > 0).is_some_and(|set| available(set) > size(set));
    require!(!is_behind, "the oldest set still counts pods as available that it has been told to delete");
    let lost: i64 = seen.old.iter().map(|set| (available(set).min(size(set)) - left(set)).max(0)).sum();
    let remaining = seen.total(available) - lost;
    let fewest = rollout.fewest;
    require!(
        lost == 0 || remaining >= fewest,
        "that leaves {remaining} pods available, and {deployment} needs {fewest}"
    );
    let is_settled = rollout.new.iter().chain(&seen.old).all(|set| available(set) <= size(set));
    let taken = size(&before) - size(&after);
    require!(!is_settled || taken <= rollout.spare(), "too few pods are left to give {deployment} {fewest} available");
    Ok(())
}

fn follows_scale(act: &Act, resized: &ReplicaSet) -> Kept {
    let seen = given!(Rollout::seen(act, given!(act.deed.owner)));
    let replicas = seen.replicas();
    let active: Vec<_> = seen.new.iter().chain(&seen.old).filter(|set| size(set) > 0).collect();
    let is_saturated =
        |new: &ReplicaSet| [Some(size(new)), Some(available(new)), noted(new, DESIRED)] == [Some(replicas); 3];
    if active.len() <= 1 {
        let only = active.first().copied().or(seen.new.as_ref()).or(seen.old.last());
        require!(only.is_some_and(|it| it.key == resized.key), "another set is the one to follow `replicas`");
        return same("its size", size(resized), replicas);
    } else if replicas == 0 || seen.new.as_ref().is_some_and(is_saturated) {
        return same("its size", size(resized), 0);
    }
    require!(seen.is_rolling(), "only a rolling update is scaled in proportion");
    let fair = |set: &ReplicaSet| Some((size(set) * seen.most * 2 / noted(set, MOST).filter(|it| *it > 0)? + 1) / 2);
    let shares: Vec<_> = given!(active.iter().map(|set| fair(set)).collect());
    let index = given!(active.iter().position(|set| set.key == resized.key));
    // What rounding leaves over goes to the largest, or is kept from the smallest.
    let slack = (shares.iter().sum::<i64>() - seen.most).abs();
    let is_mixed = active.iter().any(|set| noted(set, MOST) != noted(active[0], MOST));
    let share = shares[index];
    require!(is_mixed || (size(resized) - share).abs() <= slack, "its share of {} pods is {share}", seen.most);
    let mut sizes = act.with_own_writes(Vec::<ReplicaSet>::new());
    sizes.retain(|set| set.key != resized.key && noted(set, DESIRED) == Some(replicas));
    sizes.push(resized.clone());
    let is_last = active.iter().all(|set| sizes.iter().any(|it| it.key == set.key && size(it) > 0));
    sizes.retain(|it| active.iter().any(|set| set.key == it.key));
    if is_last { same("the size of all its sets", sizes.iter().map(size).sum(), seen.most) } else { Ok(()) }
}

fn has_gone_as_far_as_it_may(view: &View, deployment: &Arc<Object>) -> Kept {
    let rollout = given!(Rollout::seen(view, deployment));
    let active = || rollout.new.iter().chain(&rollout.old).filter(|set| size(set) > 0);
    if rollout.is_scaling {
        let has_sets = rollout.new.is_some() || !rollout.old.is_empty();
        let is_simple = has_sets && active().count() <= 1;
        return if is_simple {
            same("the size of its one set", rollout.total(size), rollout.replicas())
        } else {
            Ok(())
        };
    }
    if !rollout.is_rolling() && rollout.old_may_run(view) {
        require!(rollout.old.iter().all(|set| size(set) == 0), "it recreates, and an old set still asks for pods");
        return Ok(());
    }
    // A pod that finishes and stays wakes no Deployment that waits to recreate.
    let has_old_pods = || rollout.old.iter().any(|set| !view.controlled_by::<Pod>(set).is_empty());
    given!((rollout.is_rolling() || !has_old_pods()).then_some(()));
    require!(rollout.new.is_some(), "it has no ReplicaSet of its template");
    same("the size of its new set", rollout.new.as_ref().map_or(0, size), rollout.room_for_new())?;
    let is_settled = rollout.new.iter().chain(&rollout.old).all(|set| available(set) <= size(set));
    let old: i64 = rollout.old.iter().map(size).sum();
    require!(!is_settled || old == 0 || rollout.spare() <= 0, "it keeps {old} old pods, and could do with fewer");
    Ok(())
}

fn is_next_revision(act: &Act) -> Kept {
    let rollout = given!(Rollout::of(act));
    let deployment = &*rollout.deployment;
    let set: ReplicaSet = act.written();
    require!(rollout.new.is_none(), "a set has this template already");
    require!(has_template_of(&set, deployment) && set.is_controlled_by(deployment), "it is not made of {deployment}");
    let hash = set.labels.get_str(TEMPLATE_HASH).unwrap_or_default();
    let labels = [&set.spec().0["selector"]["matchLabels"], &set.spec().0["template"]["metadata"]["labels"]];
    let has_hash = !hash.is_empty() && labels.iter().all(|labels| labels[TEMPLATE_HASH].str() == hash);
    require!(has_hash, "its labels, selector and template do not share one {TEMPLATE_HASH}");
    let name = format!("{}-{hash}", deployment.key.name);
    require!(set.key.name == name || name.len() > 253, "it should be named {name}");
    same("its revision", revision(&set), rollout.next_revision())?;
    is_in_step(&set, deployment)
}

/// The newest set has the Deployment's `minReadySeconds` and its annotations.
fn is_in_step(set: &Object, deployment: &Object) -> Kept {
    let [own, wanted] = [set, deployment].map(|it| it.body["spec"]["minReadySeconds"].int());
    same("minReadySeconds", own, wanted)?;
    let is_bookkeeping =
        |key: &str| key.starts_with("deployment.kubernetes.io/") || key.starts_with("kubectl.kubernetes.io/last-");
    let mut shared = deployment.annotations.iter().filter(|(key, _)| !is_bookkeeping(key));
    shared.try_for_each(|(key, value)| same(key, set.annotations.get(key).unwrap_or(Json::null()), value))
}

fn is_renumbered_rightly(act: &Act) -> Kept {
    let rollout = given!(Rollout::of(act).filter(|_| revision(act.before) != revision(act.after)));
    require!(rollout.new.as_ref().is_some_and(|new| new.key == act.after.key), "an old set keeps its revision");
    require!(revision(act.before) < rollout.next_revision(), "it had the highest revision already");
    let history = act.after.annotations.get_str("deployment.kubernetes.io/revision-history").unwrap_or_default();
    let former = act.before.annotations.get_str(REVISION);
    require!(
        former.is_none_or(|it| history.rsplit(',').next() == Some(it)),
        "its former revision is not in its history"
    );
    let earlier = act.before.annotations.get_str("deployment.kubernetes.io/revision-history").unwrap_or_default();
    require!(history.starts_with(earlier) || earlier.len() > 1_000, "its history has lost {earlier}");
    same("its revision", revision(act.after), rollout.next_revision())
}

pub(super) fn is_complete(deployment: &Object, status: &Json) -> bool {
    let wanted = deployment.body["spec"]["replicas"].int();
    ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|field| status[*field].int() == wanted)
}

fn is_empty(set: &ReplicaSet) -> bool {
    size(set) == 0 && set.status().replicas() == 0 && set.status().observed_generation() >= set.generation
}

fn is_beyond_limit(act: &Act) -> Kept {
    let rollout = given!(Rollout::of(act));
    let doomed = rollout.old.iter().find(|set| set.key == act.after.key);
    require!(doomed.is_some_and(is_empty), "it is no old set that is known to be empty");
    let doomed = given!(doomed);
    // By the status that it had, or one that it has just written.
    let versions = [vec![rollout.deployment.clone()], act.with_own_writes(Vec::new())].concat();
    let is_idle = |it: &Deployment| it.spec().paused() || is_complete(it, it.status().0);
    require!(versions.iter().any(is_idle), "a rollout that is under way may still need it");
    let newer = count(&rollout.old, |set| !set.is_deleting() && revision(set) >= revision(doomed));
    let limit = rollout.deployment.spec().revision_history_limit();
    require!(newer > limit, "it is among the {limit} old sets that {} keeps", &*rollout.deployment);
    Ok(())
}

fn has_tidy_history(view: &View, deployment: &Arc<Object>) -> Kept {
    let rollout = given!(Rollout::seen(view, deployment));
    let new = given!(rollout.new.as_ref());
    require!(revision(new) >= rollout.next_revision(), "{} has its template, but not its highest revision", &**new);
    same("its revision", revision(deployment), revision(new))?;
    is_in_step(new, deployment)?;
    let is_rolled_out = [size(new), available(new), new.status().replicas()] == [rollout.replicas(); 3];
    let limit = rollout.deployment.spec().revision_history_limit();
    let kept = count(&rollout.old, |set| !set.is_deleting());
    let may_tidy = (is_rolled_out && !rollout.is_scaling || rollout.deployment.spec().paused())
        && rollout.old.iter().all(is_empty);
    require!(!may_tidy || kept <= limit, "it keeps {kept} old sets, and its limit is {limit}");
    Ok(())
}
