//! The route controller. Every ten seconds it compares the cloud's routes with the pod CIDRs of the nodes.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::Node;
use towtank_model::{Key, Object, Patch, Reason, Result, Set, Subresource, Time, json};

use super::provider::Cloud;
use crate::runtime::{Cache, Context, Delta, Purpose, Queue, Recorder, Retries, Setup, Severity, Tolerate, all};

const PERIOD: Duration = Duration::from_secs(10);
const UNAVAILABLE: &str = "NetworkUnavailable";

struct Routes {
    cx: Context,
    cloud: Cloud,
    nodes: Cache<Node>,
    queue: Queue,
    events: Recorder,
    next_round: Cell<Time>,
}

fn all_routes() -> Key {
    Key::cluster("routes")
}

pub(super) fn start(setup: &Setup) {
    let this = Rc::new(Routes {
        cx: setup.context(),
        cloud: Cloud(setup.context()),
        nodes: setup.cache(),
        queue: Queue::retrying(setup, Retries::without_bucket(PERIOD, PERIOD)),
        events: Recorder::new(setup, "route_controller"),
        next_round: Cell::default(),
    });
    // It goes by the clock alone. This only tells a cluster that is settling that the next round has work to do.
    setup.on(&this, |this, _: Delta<Node>| this.plan_round(Purpose::Work));
    this.queue.add(&all_routes());
    setup.run(&this, &this.queue, 1, Routes::sync);
}

/// Its node and its destination.
fn ends_of(route: &Object) -> (&str, &str) {
    (route.body["spec"]["node"].str(), route.body["spec"]["destination"].str())
}

fn needs_of(node: &Node) -> impl Iterator<Item = (&str, &str)> {
    node.spec().0["podCIDRs"].items().iter().map(|range| (node.key.name.as_str(), range.str()))
}

impl Routes {
    fn plan_round(&self, purpose: Purpose) {
        self.queue.cancel_timer(&all_routes());
        self.queue.add_at(&all_routes(), self.next_round.get(), purpose);
    }

    async fn sync(&self, key: &Key) -> Result<()> {
        self.next_round.set(self.cx.now() + PERIOD);
        self.plan_round(Purpose::Poll);
        self.reconcile().await.inspect_err(|_| self.queue.cancel_timer(key))
    }

    async fn reconcile(&self) -> Result<()> {
        let routes = self.cloud.routes().await?;
        let nodes = self.nodes.all();
        let needed: Set<_> = nodes.iter().flat_map(needs_of).collect();
        let network = self.cx.host.pod_network();
        // A route to anywhere else is somebody else's.
        let is_stale = |ends: (&str, &str)| !needed.contains(&ends) && !network.blocks_of(ends.1).is_empty();
        // These go first, as a new node may have the range of one that is gone.
        let stale = routes.iter().filter(|it| is_stale(ends_of(it)));
        let deleted = all(stale, async |route| self.cloud.delete(route).await).await;
        let present: Set<_> = routes.iter().map(|it| ends_of(it)).collect();
        let ranged = nodes.iter().filter(|node| node.spec().pod_cidr().is_some());
        all(ranged, async |node| self.route_to(node, &present).await).await.and(deleted)
    }

    async fn route_to(&self, node: &Node, present: &Set<(&str, &str)>) -> Result<()> {
        let missing = needs_of(node).filter(|ends| !present.contains(ends));
        let created = all(missing, async |(_, range)| {
            self.cloud.create_route(&node.key.name, range).await.inspect_err(|why| {
                let message = format!("Could not create route {range} for node {}: {}", node.key.name, why.message);
                self.events.record(node, Severity::Warning, "FailedToCreateRoute", message);
            })
        });
        let created = created.await;
        self.report(node, created.is_ok()).await.and(created)
    }

    async fn report(&self, node: &Node, is_routed: bool) -> Result<()> {
        let (status, reason, message) = match is_routed {
            true => ("False", "RouteCreated", "RouteController created a route"),
            false => ("True", "NoRouteCreated", "RouteController failed to create a route"),
        };
        if node.reports(UNAVAILABLE) == status {
            return Ok(());
        }
        let now = self.cx.now();
        let condition = json! {
            "lastHeartbeatTime": now, "lastTransitionTime": now, "message": message, "reason": reason, "status": status,
            "type": UNAVAILABLE,
        };
        let patch = Patch::Strategic(json! { "status": json! { "conditions": [condition] } });
        self.cx.client().patch(node, Subresource::Status, patch).await.tolerate(Reason::NotFound).map(drop)
    }
}
