//! When the pods of lost nodes are evicted.

use std::time::Duration;

use towtank_apiserver::api::{Handle, Pod, Taint};
use towtank_apiserver::{Kind, Server, Set, Str, json};

use crate::cluster::Halt;
use crate::driver::Driver;

/// A pod that tolerates the loss of its node for longer is not waited for.
const LONGEST_TOLERATION: Duration = Duration::from_hours(24);
/// With room for the taints of the largest zone. It is reached only if nothing evicts.
const LONGEST_WAIT: Duration = Duration::from_hours(48);
const BETWEEN_LOOKS: Duration = Duration::from_mins(1);

/// Whether it stays on an unreachable node for more than a day.
pub(super) fn outstays_its_node(pod: &Pod) -> bool {
    let unreachable = json! { "effect": "NoExecute", "key": "node.kubernetes.io/unreachable" };
    let toleration = pod.spec().tolerations().find(|it| it.tolerates(Taint(&unreachable)));
    toleration.is_some_and(|it| it.seconds().is_none_or(|seconds| seconds > LONGEST_TOLERATION.as_secs().cast_signed()))
}

/// No fixed time would do: a zone's nodes are tainted one by one, and each pod has a toleration of its own.
pub(super) fn await_evictions(driver: &Driver, lost: &[Str]) -> Result<(), Halt> {
    let lost = Set::from_iter(lost.iter().map(Str::as_str));
    let is_to_go = |pod: &Pod| lost.contains(pod.spec().node_name()) && pod.is_active() && !outstays_its_node(pod);
    let has_more = |server: &Server| server.peek_all(Kind::POD, "").map(Pod::of).any(is_to_go);
    let end = driver.now() + LONGEST_WAIT;
    while driver.now() < end && driver.look(has_more) {
        driver.run_until(driver.now() + BETWEEN_LOOKS)?;
    }
    Ok(())
}
