//! What a pod requests of its node, worked out once for all the pods that request the same.

use std::rc::Rc;

use towtank_model::api::PodSpec;
use towtank_model::{Json, Str, Table};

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
    /// The index of those that the last pod had, which the next mostly has too.
    last_used: usize,
    last_serial: u64,
    pub(super) ignored: Vec<Str>,
}

/// Shows `visit` every part of a spec that [`Requests`] depend on. The pods of one template share these parts, though
/// not their containers, each of which mounts a token volume of its own.
fn stated_requests<'a>(spec: PodSpec<'a>, mut visit: impl FnMut(&'a Json)) {
    visit(spec.requests().0);
    visit(spec.overhead().0);
    spec.containers().for_each(|container| visit(container.requests().0));
    for container in spec.init_containers() {
        visit(container.requests().0);
        visit(&container.0["restartPolicy"]);
    }
}

impl RecentRequests {
    pub(super) fn of(&mut self, spec: PodSpec) -> Rc<Requests> {
        let containers = spec.containers().count();
        if let Some(((count, parts), requests)) = self.known.get_index(self.last_used) {
            let mut parts = parts.iter();
            let mut is_alike = *count == containers;
            stated_requests(spec, |part| is_alike &= parts.next() == Some(part));
            if is_alike && parts.next().is_none() {
                return requests.clone();
            }
        }
        if self.known.len() == MOST_RECENT {
            self.known.clear();
        }
        let mut parts = Vec::new();
        stated_requests(spec, |part| parts.push(part.clone()));
        let entry = self.known.entry((containers, parts));
        self.last_used = entry.index();
        let requests = entry.or_insert_with(|| {
            let silent_on = |resource: &str| spec.containers().filter(|it| it.requests().0[resource].is_null()).count();
            self.last_serial += 1;
            Rc::new(Requests {
                serial: self.last_serial,
                amounts: Resources::requested_by(spec).without(&self.ignored),
                presumed: PRESUMED_USE.map(|(resource, amount)| amount * silent_on(resource) as i128),
            })
        });
        requests.clone()
    }
}
