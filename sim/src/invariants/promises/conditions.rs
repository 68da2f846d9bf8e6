//! What every status promises of its conditions.

use towtank_apiserver::Kind;
use towtank_apiserver::api::{Condition, condition};
use towtank_controllers::{kubelet, named};

use super::act::Act;
use super::act::Sort::Status;
use super::rule::{Kept, Promise, on};

pub(super) const PROMISES: &[Promise] = &[Promise {
    name: "transition-times",
    description: "A condition's `lastTransitionTime` moves when its status changes, and only then.",
    rules: &[
        on(named::DEPLOYMENT, Status, Kind::DEPLOYMENT, times_follow_status),
        on(named::JOB, Status, Kind::JOB, times_follow_status),
        on(named::DISRUPTION, Status, Kind::POD_DISRUPTION_BUDGET, times_follow_status),
        on(named::NAMESPACE, Status, Kind::NAMESPACE, times_follow_status),
        on(named::NODE_LIFECYCLE, Status, Kind::NODE, times_follow_status),
        on(named::NODE_LIFECYCLE, Status, Kind::POD, times_follow_status),
        on(kubelet::NAME, Status, Kind::POD, times_follow_status),
    ],
}];

fn times_follow_status(act: &Act) -> Kept {
    let [before, after] = act.statuses();
    for new in after["conditions"].items().iter().map(Condition) {
        let kind = new.kind();
        if let Some(old) = condition(before, kind).filter(|old| old.status() == new.status()) {
            let [is, was] = [new, old].map(|it| &it.0["lastTransitionTime"]);
            require!(is == was || was.is_null(), "the time of {kind} has moved, and its status has not");
        } else {
            require!(act.is_now(new.last_transition_time()), "{kind} has changed, and does not say that it was now");
        }
    }
    Ok(())
}
