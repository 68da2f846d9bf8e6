//! The rollout that `towtank bench` times. Whoever calls it holds the clock.

use towtank_apiserver::{Json, Key, Kind, Meta, Object, Request, format_str, json};

use crate::cluster::{Cluster, Config, MOST_NODES};
use crate::input::Error;

const PODS_PER_NODE: usize = 110;

/// A settled cluster, ready to roll Deployments out.
pub struct Bench {
    cluster: Cluster,
    deployments: usize,
    replicas: usize,
}

/// What a rollout took.
#[derive(Clone, Copy)]
pub struct Work {
    /// Those that became available.
    pub pods: u64,
    /// By controllers, the scheduler and the kubelets.
    pub reconciles: u64,
    /// Those that changed the store.
    pub writes: u64,
}

impl Bench {
    /// Fails if the pods would not fit on the nodes.
    pub fn new(nodes: usize, deployments: usize, replicas: usize) -> Result<Bench, Error> {
        if nodes > MOST_NODES {
            return Err(Error::new(format!("a cluster may have at most {MOST_NODES} nodes")));
        }
        if deployments.saturating_mul(replicas.max(1)) > nodes * PODS_PER_NODE {
            let message = format!("{deployments} Deployments of {replicas} pods do not fit on {nodes} nodes");
            return Err(Error::new(message).help(format!("a node holds {PODS_PER_NODE} pods")));
        }
        let cluster = Cluster::new(Config { nodes, ..Config::default() });
        cluster.world().checks.add_built_in(|_| true);
        cluster.settle().map_err(failed)?;
        Ok(Bench { cluster, deployments, replicas })
    }

    /// Creates the Deployments, and runs until all their pods are available. Each write is checked against the invariants.
    pub fn roll_out(&self) -> Result<Work, Error> {
        let before = self.cluster.world().trace.stats;
        for index in 0..self.deployments {
            self.cluster.request(Request::create(self.deployment(index))).map_err(failed)?;
        }
        self.cluster.settle().map_err(failed)?;
        let world = self.cluster.world();
        let available =
            world.server.peek_all(Kind::DEPLOYMENT, "").map(|it| it.body["status"]["availableReplicas"].int());
        let (pods, after) = (available.sum::<i64>() as u64, world.trace.stats);
        if pods != (self.deployments * self.replicas) as u64 {
            return Err(Error::new(format!("only {pods} pods became available")));
        }
        Ok(Work { pods, reconciles: after.reconciles - before.reconciles, writes: after.writes - before.writes })
    }

    /// Checks the invariants that hold once the rollout is over.
    pub fn check(&self) -> Result<(), Error> {
        self.cluster.check_at_rest().map_err(failed)
    }

    fn deployment(&self, index: usize) -> Object {
        let name = format_str!("app-{index}");
        let resources = json! { "requests": json! { "cpu": "100m", "memory": "64Mi" } };
        let labels = json! { "app": &name };
        let template = json! {
            "metadata": json! { "labels": &labels },
            "spec": json! { "containers": [json! { "image": "app:1", "name": "app", "resources": resources }] },
        };
        let spec: Json =
            json! { "replicas": self.replicas, "selector": json! { "matchLabels": labels }, "template": template };
        Object::new(Kind::DEPLOYMENT, Meta::named(Key::new("default", name)), json! { "spec": spec })
    }
}

fn failed(cause: impl std::fmt::Debug) -> Error {
    Error::new(format!("the rollout failed: {cause:?}"))
}
