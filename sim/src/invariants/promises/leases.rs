//! What an election promises of its Lease. An election is no reconcile, so these go by the stored Lease alone.

use std::sync::Arc;

use towtank_apiserver::{Kind, Object};
use towtank_controllers::leader_election::NAME as ELECTION;

use super::pods::time;
use super::rule::{Kept, Promise, at_rest};
use super::view::View;

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "lease-renewal",
    description: "At rest, the controller managers have a leader, whose Lease has not run out.",
    rules: &[at_rest(ELECTION, Kind::LEASE, is_held)],
}];

fn is_held(view: &View, lease: &Arc<Object>) -> Kept {
    let is_lock = lease.key.namespace == "kube-system" && lease.key.name == "kube-controller-manager";
    given!((is_lock && view.cluster.lock().is_some() && !view.circumstances.was_meddled_with(lease)).then_some(()));
    let spec = &lease.body["spec"];
    let [acquired, renewed] = ["acquireTime", "renewTime"].map(|field| time(&spec[field]));
    require!(
        !spec["holderIdentity"].str().is_empty() && acquired.is_some() && acquired <= renewed,
        "nobody has acquired it"
    );
    let end = renewed.map(|renewed| renewed.plus_seconds(spec["leaseDurationSeconds"].int()));
    require!(end > Some(view.now), "it has run out");
    Ok(())
}
