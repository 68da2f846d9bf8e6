//! What the controllers are failing at, which may be why the objects are not as they should be.

use towtank_apiserver::Set;
use towtank_controllers::FailedSync;

use super::story::objects_concerned;
use crate::cluster::World;
use crate::invariants::Violation;
use crate::plan::Actor;
use crate::text::{counted, rounded_up};

const MOST_TOLD: usize = 4;

/// A line for each, with those first that are about the objects of the violation.
pub(super) fn awaited_retries(world: &World, violation: &Violation) -> Vec<String> {
    let mut failures = Vec::from_iter(world.awaiting_retry());
    // A write, or a mistake in the scenario, has a cause of its own.
    if failures.is_empty() || violation.culprit.is_some() || violation.is_mistake {
        return Vec::new();
    }
    let concerned = Set::from_iter(objects_concerned(violation, world.past()).into_iter().map(|(_, key)| key));
    failures.sort_by_cached_key(|(_, it)| (!concerned.contains(&it.key), it.key.clone()));
    let line = |actor: &Actor, FailedSync { key, status, next_try }: &FailedSync| {
        format!(
            "{actor} has failed to sync {key}, and tries again within {}: {status}",
            rounded_up(*next_try - world.now())
        )
    };
    let untold = failures.len().saturating_sub(MOST_TOLD);
    let rest = (untold > 0).then(|| format!("and {}", counted(untold, "more failed sync")));
    failures.iter().take(MOST_TOLD).map(|(actor, failure)| line(actor, failure)).chain(rest).collect()
}
