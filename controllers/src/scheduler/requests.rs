//! What a pod requests of its node, worked out once for all the pods that request the same.

use std::rc::Rc;

use towtank_model::api::PodSpec;
use towtank_model::{Json, Table};

use super::resources::Resources;

/// In scores, a container that requests no CPU or no memory counts as using this much, in thousandths. Otherwise all
/// such pods would pile up on the node that looks emptiest.
const PRESUMED_USE: [(&str, i128); 2] = [("cpu", 100), ("memory", (200 << 20) * 1000)];
/// How many different requests are remembered.
const MOST_RECENT: usize = 256;

pub(super) struct Requests {
    /// No other `Requests` of this scheduler has this number, so a node can remember what it answered to these.
    pub(super) serial: u64,
    pub(super) amounts: Resources,
    /// The CPU and the memory that the pod is presumed to use without requesting them.
    pub(super) presumed: [i128; 2],
}

/// The requests of the latest pods. It forgets them all when it is full, which costs only time.
#[derive(Default)]
pub(super) struct RecentRequests {
    /// By the number of containers, and the [`stated_requests`].
    known: Table<(usize, Vec<Json>), Rc<Requests>>,
    last_serial: u64,
}

/// Every part of a spec that [`Requests`] depend on. The pods of one template share these parts, though not their
/// containers, each of which mounts a token volume of its own.
fn stated_requests(spec: PodSpec) -> Vec<Json> {
    let mut parts = vec![spec.requests().0.clone(), spec.overhead().0.clone()];
    parts.extend(spec.containers().map(|container| container.requests().0.clone()));
    for container in spec.init_containers() {
        parts.extend([container.requests().0.clone(), container.0["restartPolicy"].clone()]);
    }
    parts
}

impl RecentRequests {
    pub(super) fn of(&mut self, spec: PodSpec) -> Rc<Requests> {
        if self.known.len() == MOST_RECENT {
            self.known.clear();
        }
        let requests = self.known.entry((spec.containers().count(), stated_requests(spec))).or_insert_with(|| {
            let silent_on = |resource: &str| spec.containers().filter(|it| it.requests().0[resource].is_null()).count();
            self.last_serial += 1;
            Rc::new(Requests {
                serial: self.last_serial,
                amounts: Resources::requested_by(spec),
                presumed: PRESUMED_USE.map(|(resource, amount)| amount * silent_on(resource) as i128),
            })
        });
        requests.clone()
    }
}
