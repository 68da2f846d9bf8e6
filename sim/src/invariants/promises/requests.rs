//! What the controllers promise the API server: that they go by their caches, ask it before what cannot be undone,
//! and do not flood it with what it refuses.

use towtank_apiserver::api::{CronJob, Job, Node, Pod, Typed};
use towtank_apiserver::{Key, Kind, Verb};
use towtank_controllers::named::{
    CRON_JOB, DAEMON_SET, DEPLOYMENT, ENDPOINTS, JOB, NAMESPACE, NODE_IPAM, NODE_LIFECYCLE, POD_COLLECTOR, PROVISIONER,
    REPLICA_SET, REPLICATION_CONTROLLER, ROLE_AGGREGATION, SCHEDULER, STATEFUL_SET, STORAGE_PROTECTION, TOKENS,
    TTL_AFTER_FINISHED, VOLUME_BINDER,
};
use towtank_controllers::{kubelet, root_ca};

use super::act::Act;
use super::act::Sort::{Create, Delete, Read, Repeat, Status, Update};
use super::cron_jobs::lists;
use super::dependents::members;
use super::jobs::expiry;
use super::kubelets::is_edited;
use super::pods::{is_finished, node_of, phase};
use super::rule::{Kept, Promise, count, on};

const CLAIM: Kind = Kind::PERSISTENT_VOLUME_CLAIM;

pub(super) const PROMISES: &[Promise] = &[
    Promise {
        name: "no-idle-writes",
        description: "A controller sends no write that its cache shows to be done already.",
        rules: &[
            on(DAEMON_SET, Repeat, Kind::POD, was_not_known).of_any_kind(),
            on(DEPLOYMENT, Repeat, Kind::REPLICA_SET, was_not_known),
            on(ENDPOINTS, Repeat, Kind::ENDPOINTS, is_news_of_endpoints),
            on(kubelet::NAME, Repeat, Kind::POD, is_first_report),
            on(NODE_LIFECYCLE, Repeat, Kind::NODE, was_not_known),
            on(SCHEDULER, Repeat, Kind::POD, is_news_of_own_pod),
            on(NODE_IPAM, Repeat, Kind::NODE, was_not_known),
            on(PROVISIONER, Repeat, CLAIM, was_not_known),
            on(REPLICA_SET, Repeat, Kind::POD, was_not_known).of_any_kind(),
            on(ROLE_AGGREGATION, Repeat, Kind::CLUSTER_ROLE, was_not_known),
            on(root_ca::NAME, Repeat, Kind::CONFIG_MAP, was_not_known),
            on(STATEFUL_SET, Repeat, Kind::POD, was_not_seen_done),
            on(TOKENS, Repeat, Kind::SECRET, was_not_known),
            on(VOLUME_BINDER, Repeat, CLAIM, was_not_known).of_any_kind(),
        ],
    },
    Promise {
        name: "reads-from-caches",
        description: "A controller reads from the server only after a refusal, or where its cache cannot be trusted.",
        rules: &[
            on(CRON_JOB, Read, Kind::CRON_JOB, has_unlisted_job),
            on(CRON_JOB, Read, Kind::JOB, misses_its_job),
            on(DAEMON_SET, Read, Kind::DAEMON_SET, adopts_or_retries),
            on(DEPLOYMENT, Read, Kind::DEPLOYMENT, adopts_or_retries),
            on(JOB, Read, Kind::JOB, adopts_or_retries),
            on(kubelet::NAME, Read, Kind::POD, follows_conflict),
            on(NAMESPACE, Read, Kind::NAMESPACE, is_of_deleted_namespace),
            on(POD_COLLECTOR, Read, Kind::NODE, misses_the_node),
            on(REPLICA_SET, Read, Kind::REPLICA_SET, adopts_or_retries),
            on(REPLICATION_CONTROLLER, Read, Kind::REPLICATION_CONTROLLER, adopts_or_retries),
            on(SCHEDULER, Read, Kind::POD, follows_conflict),
            on(STATEFUL_SET, Read, Kind::STATEFUL_SET, adopts_or_retries),
            on(STORAGE_PROTECTION, Read, Kind::POD, sees_no_user),
            on(TTL_AFTER_FINISHED, Read, Kind::JOB, looks_expired),
            on(VOLUME_BINDER, Read, CLAIM, has_yet_to_release),
        ],
    },
    Promise {
        name: "confirms-before-acting",
        description: "A controller asks the server before it adopts, and before it removes what a stale cache would condemn.",
        rules: &[
            on(DAEMON_SET, Update, Kind::POD, has_confirmed_owner).of_any_kind(),
            on(DEPLOYMENT, Update, Kind::REPLICA_SET, has_confirmed_owner),
            on(JOB, Update, Kind::POD, has_confirmed_owner),
            on(POD_COLLECTOR, Delete, Kind::POD, has_confirmed_node),
            on(REPLICA_SET, Update, Kind::POD, has_confirmed_owner),
            on(REPLICATION_CONTROLLER, Update, Kind::POD, has_confirmed_owner),
            on(STATEFUL_SET, Update, Kind::POD, has_confirmed_owner),
            on(STORAGE_PROTECTION, Update, CLAIM, has_listed_pods),
            on(TTL_AFTER_FINISHED, Delete, Kind::JOB, has_confirmed_job),
        ],
    },
    Promise {
        name: "slow-start",
        description: "Pods are created in batches of 1, 2, 4 and so on, and no batch follows one with a failure.",
        rules: &[
            on(REPLICA_SET, Status, Kind::REPLICA_SET, has_stopped_after_batch),
            on(JOB, Status, Kind::JOB, has_stopped_after_batch),
            on(DAEMON_SET, Create, Kind::POD, has_stopped_after_batch),
        ],
    },
];

/// To delete once more is how several controllers make sure.
fn was_not_known(act: &Act) -> Kept {
    if act.deed.request_type.verb == Verb::Delete { Ok(()) } else { was_not_seen_done(act) }
}

fn was_not_seen_done(act: &Act) -> Kept {
    let seen = given!(act.get_any(act.after.kind, &act.after.key));
    // The server leaves some of what a user has written as it is, whatever it is then sent.
    given!((!act.circumstances.was_meddled_with(seen) && act.failures().is_empty()).then_some(()));
    require!(seen.resource_version != act.after.resource_version, "its cache had this very version");
    Ok(())
}

/// Its victims it marks again with each try.
fn is_news_of_own_pod(act: &Act) -> Kept {
    if *act.key == act.after.key { was_not_known(act) } else { Ok(()) }
}

/// The server may put several addresses or ports in another order.
fn is_news_of_endpoints(act: &Act) -> Kept {
    let lists = act.after.body["subsets"].items().iter().flat_map(|subset| subset.map().iter());
    if lists.map(|(_, list)| list.items().len()).sum::<usize>() <= 2 { was_not_known(act) } else { Ok(()) }
}

/// A kubelet reports each pod once as it starts, and again when the spec has changed.
fn is_first_report(act: &Act) -> Kept {
    let has_restarted = act.circumstances.first_silent(node_of(act.after)).is_some();
    if is_edited(act.after) || has_restarted || act.circumstances.had_amnesia { Ok(()) } else { was_not_known(act) }
}

fn follows_conflict(act: &Act) -> Kept {
    require!(act.failures().iter().any(|(_, code)| *code == 409), "no write of its has met a conflict");
    Ok(())
}

fn adopts_or_retries(act: &Act) -> Kept {
    let owner = given!(act.get_any(act.after.kind, act.key).filter(|_| act.failures().is_empty()));
    let has_orphans = |kind| !act.select_any(kind, &owner.key.namespace, |it| it.controller().is_none()).is_empty();
    let may_adopt = match owner.kind {
        Kind::DEPLOYMENT => has_orphans(Kind::REPLICA_SET),
        Kind::DAEMON_SET | Kind::STATEFUL_SET if has_orphans(Kind::CONTROLLER_REVISION) => true,
        _ => members::<Pod>(act, owner).is_none(),
    };
    require!(may_adopt && !owner.is_deleting(), "it has nothing to adopt, and none of its requests has failed");
    let is_once =
        matches!(owner.kind, Kind::DAEMON_SET | Kind::STATEFUL_SET) || !act.has_read(owner.kind, &owner.key.name);
    require!(is_once, "it has asked already");
    Ok(())
}

fn has_unlisted_job(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let jobs: Vec<Job> = act.controlled_by(&cron);
    require!(
        jobs.iter().any(|job| job.status().end().is_none() && !lists(cron.status(), job)),
        "it lists each Job that runs"
    );
    Ok(())
}

fn misses_its_job(act: &Act) -> Kept {
    let cron: CronJob = given!(act.owner());
    let seen = act.seen::<Job>().filter(|job| job.is_controlled_by(&cron) && lists(cron.status(), job));
    require!(seen.is_none() || cron.spec().concurrency_policy() == "Replace", "its cache has that");
    Ok(())
}

fn is_of_deleted_namespace(act: &Act) -> Kept {
    require!(act.circumstances.deleted_namespaces.contains(&act.key.name), "nobody has deleted that");
    Ok(())
}

fn misses_the_node(act: &Act) -> Kept {
    require!(act.seen::<Node>().is_none() && !act.after.key.name.is_empty(), "no node is missing from its cache");
    Ok(())
}

fn sees_no_user(act: &Act) -> Kept {
    let is_placed = |pod: &Pod| !node_of(pod).is_empty() && !pod.is_deleting() && !is_finished(pod);
    let uses_it = |pod: &Pod| pod.claims().any(|(key, volume)| key == *act.key && volume.claim_name().is_some());
    let pods: Vec<Pod> = act.select(&act.key.namespace, |_| true);
    require!(!pods.iter().any(|pod| is_placed(pod) && uses_it(pod)), "its cache shows that {} is in use", act.key);
    Ok(())
}

fn has_yet_to_release(act: &Act) -> Kept {
    let volume = given!(act.get_any(Kind::PERSISTENT_VOLUME, act.key));
    require!(!matches!(phase(volume), "Released" | "Failed"), "{volume} is released already");
    Ok(())
}

fn looks_expired(act: &Act) -> Kept {
    let expiry = act.seen::<Job>().and_then(|job| expiry(job.shared()));
    require!(expiry.is_some_and(|time| time <= act.at), "its cache does not show that as expired");
    Ok(())
}

fn has_confirmed_owner(act: &Act) -> Kept {
    let owner = given!(act.deed.owner.filter(|it| act.after.is_controlled_by(it) && !act.before.is_controlled_by(it)));
    require!(act.has_read(owner.kind, &owner.key.name), "it has not asked whether {owner} is still there");
    let mut states = act.lately(owner.kind, &owner.key).into_iter().flatten();
    require!(states.any(|it| it.uid == owner.uid && !it.is_deleting()), "it was told that {owner} has been deleted");
    Ok(())
}

fn has_confirmed_node(act: &Act) -> Kept {
    let node = given!(Some(node_of(act.after)).filter(|name| !name.is_empty() && !act.key.name.is_empty()));
    let is_seen = act.get::<Node>(&Key::cluster(node)).is_some();
    require!(is_seen || act.has_read(Kind::NODE, node), "it has not asked whether {node} is really gone");
    Ok(())
}

fn has_listed_pods(act: &Act) -> Kept {
    require!(act.has_read(Kind::POD, ""), "it has not asked whether a pod uses it");
    Ok(())
}

fn has_confirmed_job(act: &Act) -> Kept {
    require!(act.has_read(Kind::JOB, &act.after.key.name), "it has not asked whether its time to live still stands");
    Ok(())
}

fn has_stopped_after_batch(act: &Act) -> Kept {
    let failed = count(&act.failures(), |(request, _)| {
        request.request_type.verb == Verb::Create && request.request_type.kind == Kind::POD
    });
    given!((failed > 0 && !act.circumstances.had_amnesia).then_some(()));
    let created = act.earlier_writes(Verb::Create, Kind::POD).len() as u64;
    let most = (created + 2).next_power_of_two() - 1;
    require!(created + failed as u64 <= most, "{failed} creates failed after only {created} had succeeded");
    Ok(())
}
