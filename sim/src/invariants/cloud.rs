//! Nothing in the cloud is leaked, and nothing is removed while it is needed.

use std::sync::Arc;

use towtank_apiserver::api::{NodeSpec, ServiceSpec, has_condition};
use towtank_apiserver::{Key, Kind, Object, Server, Set, Str, Table};
use towtank_controllers::cloud::{INSTANCE, LOAD_BALANCER, ROUTE, UNINITIALIZED};
use towtank_controllers::named;

use super::{AtRest, Finding, Invariant, Verdict, Violation, Violations, Write};

#[derive(Debug, thiserror::Error)]
enum Mistake {
    #[error("at rest, the cloud still has {0}, although {1} {2} no longer needs it")]
    Leaked(Arc<Object>, Kind, Key),
    #[error("{0} removed {1}, which {2} needs")]
    Removed(&'static str, Arc<Object>, Arc<Object>),
    #[error("at rest, {0} has no load balancer, or does not show its address")]
    NoBalancer(Arc<Object>),
    #[error("at rest, {0} does not have just the ports of {1} and the nodes that may take traffic")]
    Outdated(Arc<Object>, Arc<Object>),
    #[error("at rest, {0} is still held, although it needs no load balancer")]
    Held(Arc<Object>),
    #[error("at rest, the cloud has no route to {1} on {0}")]
    NoRoute(Arc<Object>, Str),
    #[error("at rest, {0} is not initialized, although it has a machine")]
    Uninitialized(Arc<Object>),
    #[error("at rest, {0} is not ready, and does not show that its machine is {1}")]
    Unheeded(Arc<Object>, Str),
    #[error("cloud-node-lifecycle deleted {0}, whose machine has never been terminated")]
    NodeDeleted(Arc<Object>),
}

impl Finding for Mistake {}

fn wants_balancer(service: &Object) -> bool {
    let spec = ServiceSpec(&service.body["spec"]);
    spec.is("LoadBalancer") && spec.load_balancer_class().is_none() && !service.is_deleting()
}

fn service_key(balancer: &Object) -> Key {
    let service = &balancer.body["spec"]["service"];
    Key::new(service["namespace"].to_str(), service["name"].to_str())
}

/// The Service that needs this load balancer.
fn user_of<'a>(balancer: &Object, server: &'a Server) -> Option<&'a Arc<Object>> {
    let service = server.peek(Kind::SERVICE, &service_key(balancer));
    service.filter(|it| it.uid == balancer.body["spec"]["service"]["uid"].str() && wants_balancer(it))
}

fn has_taint(node: &Object, key: &str) -> bool {
    NodeSpec(&node.body["spec"]).taints().any(|taint| taint.key() == key)
}

#[derive(Default)]
pub(super) struct NoLeakedBalancer;

impl Invariant for NoLeakedBalancer {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        // One that names no Service is somebody else's.
        let balancers = rest.server.peek_all(*LOAD_BALANCER, "").filter(|it| it.body["spec"]["service"].is_set());
        let leaked = balancers.filter(|it| user_of(it, rest.server).is_none() && !it.is_deleting()).map(|it| {
            let finding = Mistake::Leaked(it.clone(), Kind::SERVICE, service_key(it));
            Violation::new(finding).about([it]).about_keys([(Kind::SERVICE, service_key(it))])
        });
        let held = rest.server.peek_all(Kind::SERVICE, "").filter(|it| {
            let has_let_go = it.is_deleting() || !ServiceSpec(&it.body["spec"]).is("LoadBalancer");
            has_let_go && it.has_finalizer("service.kubernetes.io/load-balancer-cleanup") && !rest.is_refused(it)
        });
        leaked.chain(held.map(|it| Violation::new(Mistake::Held(it.clone())).about([it]))).collect()
    }
}

#[derive(Default)]
pub(super) struct NeededBalancersStay {
    /// The UIDs of the Services that have at some time stopped wanting one, which a cache may still show.
    have_wavered: Set<Str>,
    /// Whether somebody else has written to the cloud. The controller does not look there unless it has work.
    was_meddled_with: bool,
}

impl Invariant for NeededBalancersStay {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::SERVICE || kind == *LOAD_BALANCER
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let object = &change.object;
        if object.kind == Kind::SERVICE {
            let has_stopped = change.previous.as_deref().is_some_and(wants_balancer) && !wants_balancer(object);
            self.have_wavered.extend(has_stopped.then(|| object.uid.clone()));
            return Ok(());
        }
        self.was_meddled_with |= actor.controller != named::SERVICE_LB;
        let is_removal = actor.controller == named::SERVICE_LB && change.current().is_none();
        match user_of(object, server).filter(|it| is_removal && !self.have_wavered.contains(&it.uid)) {
            Some(service) => {
                let finding = Mistake::Removed(actor.controller, object.clone(), service.clone());
                Err(Violation::new(finding).about([object, service]))
            }
            None => Ok(()),
        }
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let balancers = rest.server.peek_all(*LOAD_BALANCER, "");
        let by_service: Table<_, _> = balancers.map(|it| (it.body["spec"]["service"]["uid"].str(), it)).collect();
        // The label may be false, and so a node that has it may be in or out.
        let nodes = || rest.server.peek_all(Kind::NODE, "").filter(|it| !it.is_deleting());
        let is_plain = |it: &Object| {
            !it.labels.contains_key("node.kubernetes.io/exclude-from-external-load-balancers")
                && !has_taint(it, "ToBeDeletedByClusterAutoscaler")
        };
        let [most, least] = [false, true].map(|is_strict| {
            Set::from_iter(nodes().filter(|it| !is_strict || is_plain(it)).map(|it| it.key.name.as_str()))
        });
        let ports =
            |it: &Object| Vec::from_iter(it.body["spec"]["ports"].items().iter().map(|port| port["port"].int()));
        let judge = |service: &Arc<Object>| {
            let shown = service.body.at("status.loadBalancer.ingress").items().first().map(|it| &it["ip"]);
            let Some(&balancer) =
                by_service.get(service.uid.as_str()).filter(|it| Some(&it.body["spec"]["ip"]) == shown)
            else {
                return Some(Violation::new(Mistake::NoBalancer(service.clone())).about([service]));
            };
            let members = Set::from_iter(balancer.body["spec"]["nodes"].items().iter().map(|it| it.str()));
            let is_current = least.is_subset(&members) && members.is_subset(&most) && ports(balancer) == ports(service);
            (!is_current).then(|| {
                Violation::new(Mistake::Outdated(balancer.clone(), service.clone())).about([balancer, service])
            })
        };
        let services = rest.server.peek_all(Kind::SERVICE, "");
        services
            .filter(|it| wants_balancer(it) && !rest.is_refused(it) && !self.was_meddled_with)
            .filter_map(judge)
            .collect()
    }
}

fn ranges_of(node: &Object) -> impl Iterator<Item = &str> {
    node.body["spec"]["podCIDRs"].items().iter().map(|it| it.str())
}

fn target_of(route: &Object) -> Key {
    Key::cluster(route.body["spec"]["node"].to_str())
}

/// The node that needs this route.
fn node_behind<'a>(route: &Object, server: &'a Server) -> Option<&'a Arc<Object>> {
    let node = server.peek(Kind::NODE, &target_of(route));
    node.filter(|it| ranges_of(it).any(|range| range == route.body["spec"]["destination"].str()))
}

#[derive(Default)]
pub(super) struct NoLeakedRoute;

impl Invariant for NoLeakedRoute {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let network = rest.cluster.pod_network.unwrap_or_default();
        let is_ours = |route: &Object| !network.blocks_of(route.body["spec"]["destination"].str()).is_empty();
        let routes = rest.server.peek_all(*ROUTE, "").filter(|it| is_ours(it) && !it.is_deleting());
        let leaked = routes.filter(|it| node_behind(it, rest.server).is_none()).map(|it| {
            let finding = Mistake::Leaked(it.clone(), Kind::NODE, target_of(it));
            Violation::new(finding).about([it]).about_keys([(Kind::NODE, target_of(it))])
        });
        leaked.collect()
    }
}

#[derive(Default)]
pub(super) struct NeededRoutesStay {
    /// The names of the nodes that have at some time been deleted, which a cache may still show.
    were_gone: Set<Str>,
}

impl Invariant for NeededRoutesStay {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::NODE || kind == *ROUTE
    }

    fn on_write(&mut self, Write { actor, change, server, .. }: &Write) -> Verdict {
        let object = &change.object;
        if change.current().is_some() {
            return Ok(());
        } else if object.kind == Kind::NODE {
            self.were_gone.insert(object.key.name.clone());
            return Ok(());
        }
        let node = node_behind(object, server).filter(|it| !self.were_gone.contains(&it.key.name));
        match node.filter(|_| actor.controller == named::NODE_ROUTE) {
            Some(node) => {
                Err(Violation::new(Mistake::Removed(actor.controller, object.clone(), node.clone()))
                    .about([object, node]))
            }
            None => Ok(()),
        }
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        // Of two nodes that somebody has given one range, only one can have the route.
        let routes = rest.server.peek_all(*ROUTE, "").filter(|it| node_behind(it, rest.server).is_some());
        let routed = Set::from_iter(routes.map(|it| it.body["spec"]["destination"].str()));
        let missing = rest.server.peek_all(Kind::NODE, "").filter_map(|node| {
            let range = ranges_of(node).find(|range| !routed.contains(range))?;
            Some(Violation::new(Mistake::NoRoute(node.clone(), range.into())).about([node]))
        });
        missing.collect()
    }
}

#[derive(Default)]
pub(super) struct NodesFollowMachines {
    /// The names of the machines that have at some time been terminated.
    terminated: Set<Str>,
}

impl Invariant for NodesFollowMachines {
    fn follows(&self, kind: Kind) -> bool {
        kind == Kind::NODE || kind == *INSTANCE
    }

    fn on_write(&mut self, Write { actor, change, .. }: &Write) -> Verdict {
        let object = &change.object;
        let is_deletion = change.current().is_none_or(|it| it.is_deleting());
        if object.kind != Kind::NODE && object.body["spec"]["state"].str() == "Terminated" {
            self.terminated.insert(object.key.name.clone());
        } else if actor.controller == named::CLOUD_NODE_LIFECYCLE
            && is_deletion
            && !self.terminated.contains(&object.key.name)
        {
            return Err(Violation::new(Mistake::NodeDeleted(object.clone())).about([object]));
        }
        Ok(())
    }

    fn at_rest(&self, rest: &AtRest) -> Violations {
        let runs = |controller| rest.cluster.controllers.has_added(controller);
        let judge = |node: &Arc<Object>| {
            let state = rest.server.peek(*INSTANCE, &node.key).map_or("", |it| it.body["spec"]["state"].str());
            let is_watched = runs(named::CLOUD_NODE_LIFECYCLE) && !has_condition(&node.body["status"], "Ready");
            let is_heeded = match state {
                "Stopped" => has_taint(node, "node.cloudprovider.kubernetes.io/shutdown"),
                state => state != "Terminated",
            };
            let mistake = if is_watched && !is_heeded {
                Mistake::Unheeded(node.clone(), state.to_lowercase().into())
            } else if runs(named::CLOUD_NODE) && has_taint(node, UNINITIALIZED) && state != "Terminated" {
                Mistake::Uninitialized(node.clone())
            } else {
                return None;
            };
            Some(Violation::new(mistake).about([node]))
        };
        rest.server.peek_all(Kind::NODE, "").filter(|it| !it.is_deleting()).filter_map(judge).collect()
    }
}
