//! What a StatefulSet promises: the identity of its pods, their order, its updates, its claims and its status.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use towtank_apiserver::api::{ControllerRevision, Pod, REVISION_HASH, StatefulSet, split_ordinal};
use towtank_apiserver::{Change, Json, Key, Kind, Object, Time, format_str};
use towtank_controllers::named::STATEFUL_SET;

use super::act::Act;
use super::act::Sort::{Create, Delete, Status, Update};
use super::dependents::{is_made_from, members};
use super::pods::{is_available, is_finished, is_ready, phase};
use super::revisions::{has_template_of, newest_for, template_in};
use super::rule::{Broken, Kept, Promise, at_rest, count, counts, on, same};
use super::view::View;

const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "statefulset-identity",
        description: "A StatefulSet's pod has the name, host name, claims and revision of its ordinal.",
        rules: &[
            on(STATEFUL_SET, Create, Kind::POD, has_identity),
            on(STATEFUL_SET, Create, Kind::POD, is_of_right_revision),
            on(STATEFUL_SET, Create, Kind::PERSISTENT_VOLUME_CLAIM, is_of_claim_template),
        ],
    },
    Promise {
        name: "statefulset-order",
        description: "A StatefulSet's pods come in rising order, and go or are updated in falling order, one at a time.",
        rules: &[
            on(STATEFUL_SET, Create, Kind::POD, comes_in_turn),
            on(STATEFUL_SET, Delete, Kind::POD, goes_in_turn),
            at_rest(STATEFUL_SET, Kind::STATEFUL_SET, has_gone_as_far_as_it_may),
        ],
    },
    Promise {
        name: "statefulset-retention",
        description: "A claim is a dependent of its pod or its StatefulSet just when the retention policy says so.",
        rules: &[
            on(STATEFUL_SET, Update, Kind::PERSISTENT_VOLUME_CLAIM, is_owned_by_policy),
            on(STATEFUL_SET, Delete, Kind::POD, takes_claims_along),
        ],
    },
    Promise {
        name: "statefulset-status",
        description: "A StatefulSet's status counts its pods by readiness and revision, and names the right revisions.",
        rules: &[
            on(STATEFUL_SET, Status, Kind::STATEFUL_SET, reports_what_it_saw),
            on(STATEFUL_SET, Status, Kind::STATEFUL_SET, names_its_revisions),
            at_rest(STATEFUL_SET, Kind::STATEFUL_SET, reports_what_is).looking_ahead(),
        ],
    },
];

/// A set with its pods, by ordinal.
struct Members {
    set: StatefulSet,
    pods: BTreeMap<i64, Pod>,
    now: Time,
}

fn ordinal(pod: &Object) -> Option<i64> {
    split_ordinal(&pod.key.name).map(|(_, ordinal)| ordinal)
}

fn revision_of(pod: &Object) -> &str {
    pod.labels.get_str(REVISION_HASH).unwrap_or_default()
}

fn wanted(set: &StatefulSet) -> Range<i64> {
    set.spec().first_ordinal()..set.spec().first_ordinal() + set.spec().replicas()
}

fn claims_of(set: &StatefulSet, pod: &str) -> impl Iterator<Item = (Json, Key)> {
    let templates = set.spec().volume_claim_templates().iter();
    templates.map(move |it| (it.clone(), set.key.sibling(format_str!("{}-{pod}", it["metadata"]["name"].str()))))
}

/// As this reconcile has last written it, or else as the cache showed it.
fn claim_as_known<'a>(act: &Act<'a>, key: &Key) -> Option<&'a Arc<Object>> {
    let cached = act.get_any(Kind::PERSISTENT_VOLUME_CLAIM, key);
    let written = act.earlier_changes().filter_map(Change::current);
    written.filter(|it| it.kind == Kind::PERSISTENT_VOLUME_CLAIM && it.key == *key).last().or(cached)
}

impl Members {
    fn of(view: &View, set: &Arc<Object>) -> Option<Members> {
        let all: Vec<Pod> = members(view, set)?;
        let pods: BTreeMap<_, _> = all.iter().filter_map(|pod| Some((ordinal(pod)?, pod.clone()))).collect();
        // Names such as `db-1` and `db-01` have one ordinal.
        (pods.len() == all.len()).then(|| Members { set: set.clone().into(), pods, now: view.now })
    }

    fn is_ordered(&self) -> bool {
        self.set.spec().pod_management_policy() == "OrderedReady"
    }

    fn is_available(&self, pod: &Pod) -> bool {
        phase(pod) == "Running" && is_available(pod, &self.set, self.now)
    }

    fn are_healthy(&self, mut ordinals: impl Iterator<Item = i64>) -> Kept {
        let is_healthy = |pod: &Pod| !pod.is_deleting() && self.is_available(pod);
        let ordinal = given!(ordinals.find(|it| !self.pods.get(it).is_some_and(is_healthy)));
        Err(Broken(format!("it must wait until {}-{ordinal} is running and available", self.set.key.name)))
    }
}

fn has_identity(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let pod = act.after;
    let ordinal = ordinal(pod).filter(|it| wanted(&set).contains(it));
    require!(
        ordinal.is_some_and(|it| pod.key.name == format!("{}-{it}", set.key.name)),
        "{} has no such ordinal",
        &*set
    );
    let spec = &pod.body["spec"];
    same("its hostname", spec["hostname"].str(), &pod.key.name)?;
    same("its subdomain", spec["subdomain"].str(), set.spec().service_name())?;
    same(NAME_LABEL, pod.labels.get_str(NAME_LABEL).unwrap_or_default(), &pod.key.name)?;
    let index = pod.labels.get_str("apps.kubernetes.io/pod-index").and_then(|it| it.parse().ok());
    require!(index == ordinal, "its label pod-index is not its ordinal");
    for (template, key) in claims_of(&set, &pod.key.name) {
        let mut volumes = spec["volumes"].items().iter().filter(|it| it["name"] == template["metadata"]["name"]);
        require!(
            volumes.any(|it| it["persistentVolumeClaim"]["claimName"].str() == key.name),
            "it does not mount {key}"
        );
        let claim = claim_as_known(act, &key);
        require!(claim.is_some_and(|it| !it.is_deleting()), "its claim {key} is missing, or is being deleted");
        let is_doomed = given!(claim).owner_references.iter().any(|it| it.kind == "Pod" && it.name == pod.key.name);
        require!(!is_doomed || set.spec().when_scaled() != "Delete", "its claim {key} is to go with an earlier pod");
    }
    Ok(())
}

fn is_of_right_revision(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let pod = act.after;
    let history: Vec<ControllerRevision> = given!(members(act, &set));
    let current = history.iter().find(|it| it.key.name == set.status().current_revision());
    let spec = set.spec();
    // Without a partition, the pods that a rolling update has not reached keep the current revision.
    let unreached = if spec.update_strategy() == "RollingUpdate" { set.status().current_replicas() } else { 0 };
    let is_held_back = given!(ordinal(pod)) < spec.first_ordinal() + spec.partition().unwrap_or(unreached);
    let Some(current) = current.filter(|_| is_held_back) else {
        let named = history.iter().find(|it| it.key.name == revision_of(pod));
        require!(named.is_none_or(|it| has_template_of(it, &set)), "its label names an old revision");
        return is_made_from(pod, &set, spec.template().0);
    };
    same("its revision", revision_of(pod), &current.key.name)?;
    is_made_from(pod, &set, &template_in(current))
}

fn is_of_claim_template(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let claim = act.after;
    let pod = format!("{}-{}", set.key.name, given!(ordinal(claim).filter(|it| wanted(&set).contains(it))));
    let template = claims_of(&set, &pod).find(|(_, key)| *key == claim.key);
    require!(template.is_some(), "it is named after no claim template");
    let (template, _) = given!(template);
    require!(
        claim.labels.contains_all(set.spec().0["selector"]["matchLabels"].map()),
        "it lacks the selector's labels"
    );
    same("its access modes", &claim.body["spec"]["accessModes"], &template["spec"]["accessModes"])
}

fn comes_in_turn(act: &Act) -> Kept {
    let members = given!(Members::of(act, given!(act.deed.owner)));
    let ordinal = given!(ordinal(act.after));
    require!(!members.pods.contains_key(&ordinal), "this ordinal had a pod already");
    if members.is_ordered() { members.are_healthy(wanted(&members.set).start..ordinal) } else { Ok(()) }
}

fn goes_in_turn(act: &Act) -> Kept {
    let members = given!(Members::of(act, given!(act.deed.owner)));
    let Members { set, pods, .. } = &members;
    let wanted = wanted(set);
    let ordinal = given!(ordinal(act.after));
    require!(!set.is_deleting(), "{} is being deleted", &**set);
    require!(pods.get(&ordinal).is_some_and(|pod| !pod.is_deleting()), "it was no live pod of {}", &**set);
    if wanted.contains(&ordinal) && is_finished(&pods[&ordinal]) {
        return Ok(());
    }
    if members.is_ordered() {
        members.are_healthy(wanted.clone())?;
        let surplus = pods.keys().rfind(|it| !wanted.contains(*it));
        require!(surplus.is_none_or(|it| *it == ordinal), "{}-{} must go first", set.key.name, given!(surplus));
    }
    if !wanted.contains(&ordinal) {
        let lower = pods.range(..ordinal).map(|(lower, _)| *lower).filter(|it| !wanted.contains(it));
        let must_wait = members.is_ordered() && !members.is_available(&pods[&ordinal]);
        return if must_wait { members.are_healthy(lower) } else { Ok(()) };
    }
    require!(set.spec().update_strategy() == "RollingUpdate", "under OnDelete no pod is replaced");
    require!(ordinal >= wanted.start + set.spec().partition().unwrap_or(0), "the partition keeps it as it is");
    let history: Vec<ControllerRevision> = given!(self::members(act, set));
    let update = newest_for(&history, set);
    let is_updated = |pod: &Pod| update.is_some_and(|it| it.key.name == revision_of(pod));
    let is_outdated = |pod: &Pod| !is_updated(pod) && history.iter().any(|it| it.key.name == revision_of(pod));
    require!(!is_updated(&pods[&ordinal]), "it is up to date");
    members.are_healthy(ordinal + 1..wanted.end)?;
    let higher = pods.range(ordinal + 1..wanted.end).find(|(_, pod)| is_outdated(pod));
    require!(higher.is_none(), "{} must be updated first", &**given!(higher).1);
    Ok(())
}

fn has_gone_as_far_as_it_may(view: &View, set: &Arc<Object>) -> Kept {
    let members = given!(Members::of(view, set));
    let wanted = wanted(&members.set);
    let mut surplus = members.pods.iter().filter(|(ordinal, _)| !wanted.contains(*ordinal));
    if !members.is_ordered() {
        let left = surplus.find(|(_, pod)| !pod.is_deleting());
        require!(left.is_none(), "it has no use for {}, and waits for nothing", &**given!(left).1);
        return Ok(());
    }
    let (_, last) = given!(surplus.next_back().filter(|_| members.are_healthy(wanted.clone()).is_ok()));
    let must_wait = !members.is_available(last) && members.are_healthy(surplus.map(|(lower, _)| *lower)).is_err();
    require!(last.is_deleting() || must_wait, "it is the turn of {} to go", &**last);
    Ok(())
}

/// Whose dependent a claim should be, of its pod and its set.
fn policy_for(set: &StatefulSet, claim: &Object) -> Option<[bool; 2]> {
    let is_with_pod = set.spec().when_scaled() == "Delete" && !wanted(set).contains(&ordinal(claim)?);
    let is_foreign = claim.controller().is_some_and(|it| it.kind != "Pod" && it.uid != set.uid);
    (!is_foreign).then(|| [is_with_pod, !is_with_pod && set.spec().when_deleted() == "Delete"])
}

fn is_owned_by_policy(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let [with_pod, with_set] = given!(policy_for(&set, act.before));
    let pod = format!("{}-{}", set.key.name, given!(ordinal(act.after)));
    given!(act.before.controller().is_none_or(|it| it.name == pod || it.uid == set.uid).then_some(()));
    let cites =
        |kind: Kind, name: &str| act.after.owner_references.iter().any(|it| it.kind == kind.name && it.name == name);
    same("whether it goes with its pod", cites(Kind::POD, &pod), with_pod)?;
    same("whether it goes with its set", cites(Kind::STATEFUL_SET, &set.key.name), with_set)
}

fn takes_claims_along(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let pod: &Pod = given!(act.seen());
    for (_, key) in claims_of(&set, &pod.key.name) {
        let claim = given!(claim_as_known(act, &key));
        // A reference to anything else is the garbage collector's to resolve.
        let is_plain = claim.owner_references.iter().all(|it| it.uid == set.uid || it.uid == pod.uid);
        let [with_pod, _] = given!(policy_for(&set, claim).filter(|_| is_plain));
        require!(!with_pod || claim.is_controlled_by(pod), "its claim {key} will outlive it, against `whenScaled`");
    }
    Ok(())
}

fn reports_what_it_saw(act: &Act) -> Kept {
    let members = given!(Members::of(act, given!(act.deed.owner)));
    // The pod that it has just deleted to update it is at no revision.
    let deleted = act.asked_to_delete(Kind::POD);
    let is_replaced = |pod: &Pod| {
        deleted.contains(&&pod.key)
            && !is_finished(pod)
            && ordinal(pod).is_some_and(|it| wanted(&members.set).contains(&it))
    };
    is_true_of(&members, &act.after.body["status"], is_replaced)
}

fn reports_what_is(view: &View, set: &Arc<Object>) -> Kept {
    is_true_of(&given!(Members::of(view, set)), &set.body["status"], |_| false)
}

fn is_true_of(members: &Members, status: &Json, is_replaced: impl Fn(&Pod) -> bool) -> Kept {
    let pods: Vec<_> = members.pods.values().collect();
    let at = |field: &str| {
        count(&pods, |pod| !pod.is_deleting() && !is_replaced(pod) && revision_of(pod) == status[field].str())
    };
    counts(
        status,
        &[
            ("observedGeneration", members.set.generation),
            ("replicas", pods.len() as i64),
            ("readyReplicas", count(&pods, |pod| phase(pod) == "Running" && is_ready(pod))),
            ("availableReplicas", count(&pods, |pod| members.is_available(pod))),
            ("currentReplicas", at("currentRevision")),
            ("updatedReplicas", at("updateRevision")),
        ],
    )
}

fn names_its_revisions(act: &Act) -> Kept {
    let set: StatefulSet = given!(act.owner());
    let history: Vec<ControllerRevision> = given!(members(act, &set));
    let status = &act.after.body["status"];
    let update = status["updateRevision"].str();
    let named = act.with_own_writes(history.clone()).into_iter().find(|it| it.key.name == update);
    require!(!update.is_empty() && named.is_none_or(|it| has_template_of(&it, &set)), "{update:?} is not its template");
    let is_complete = set.spec().update_strategy() == "RollingUpdate"
        && status["updatedReplicas"].int().min(status["readyReplicas"].int()) >= set.spec().replicas();
    let former = history.iter().find(|it| it.key.name == set.status().current_revision());
    same(
        "currentRevision",
        status["currentRevision"].str(),
        former.filter(|_| !is_complete).map_or(update, |it| &it.key.name),
    )
}
