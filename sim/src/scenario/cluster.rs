//! What a cluster is made of, between a file's syntax and a plan.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use towtank_apiserver::{Config, Enforcement, Json, Set};
use towtank_controllers::leader_election::Lock;
use towtank_controllers::{Home, PodNetwork};

use super::nodes::Pool;
use super::operators::folder_beside;
use super::scheduler;
use crate::error::Error;
use crate::input::Node;
use crate::plan::{ClusterSpec, ControllerSet, MOST_REPLICAS, RateLimit, Storage, check_nodes};

/// What the cluster is made of.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Cluster {
    /// By default 3.
    pub(super) nodes: Option<usize>,
    /// In place of `nodes`.
    pub(super) node_pools: Vec<Pool>,
    pub(super) kubelet: KubeletKind,
    pub(super) api_servers: usize,
    /// More than one elect a leader. `controller-manager` leads first.
    pub(super) controller_managers: usize,
    /// What the controller managers elect on, even if there is only one. By default a Lease.
    leader_election: Option<LockKind>,
    /// `all`, `none`, names, and `-name` to leave one out. `bootstrap`, `cloud` and `openshift` are not in `all`.
    /// See `towtank list controllers`.
    pub(super) controllers: Vec<String>,
    /// Controllers that have caches of their own, which faults on watches name as `controller-manager/NAME`.
    own_caches: Vec<String>,
    /// A KubeSchedulerConfiguration with `extenders`, or the path of one, relative to this file.
    #[schemars(with = "Option<serde_json::Value>", extend("type" = ["object", "string"]))]
    scheduler: Option<Json>,
    /// A folder, relative to this file, with a kube-controller-manager and a kube-scheduler from `towtank go build`.
    /// They run in the place of the built-in controllers.
    pub(super) control_plane: Option<PathBuf>,
    /// Whether the controller managers have their lists streamed, as by default in 1.34. A first list is then never stale.
    /// It is off unless there is a `controlPlane`.
    streaming_lists: Option<bool>,
    /// Has each controller limit its requests, and the scheduler its own to 50 a second.
    rate_limit: Option<Rate>,
    /// Whether there is a default StorageClass, whose claims get volumes. With `any`, so do those of every class.
    #[schemars(with = "serde_json::Value", extend("enum" = [true, false, "any"]))]
    pub(super) storage: Json,
    /// The range of which each node gets a /24. By default 10.128.0.0/9.
    pub(super) pod_network: Option<String>,
    admission: Admission,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Rate {
    /// Requests a second. By default 20.
    qps: NonZero<u32>,
    /// How many may go at once after a pause. By default 30.
    burst: NonZero<u32>,
}

impl Default for Rate {
    fn default() -> Rate {
        RateLimit::OF_CONTROLLERS.into()
    }
}

impl From<RateLimit> for Rate {
    fn from(RateLimit { qps, burst }: RateLimit) -> Rate {
        Rate { qps, burst }
    }
}

/// What admission policies and Pod Security do about a write that they object to.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Admission {
    /// It is stored, and the report has a warning.
    Warn,
    /// It is refused, as in Kubernetes.
    Enforce,
}

impl Default for Cluster {
    fn default() -> Cluster {
        Cluster {
            nodes: None,
            node_pools: Vec::new(),
            kubelet: KubeletKind::Instant,
            api_servers: 1,
            controller_managers: 1,
            leader_election: None,
            controllers: vec!["all".into()],
            own_caches: Vec::new(),
            scheduler: None,
            control_plane: None,
            streaming_lists: None,
            rate_limit: None,
            storage: true.into(),
            pod_network: None,
            admission: Admission::Warn,
        }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
enum LockKind {
    #[serde(alias = "lease")]
    Lease,
    #[serde(alias = "configmap")]
    ConfigMap,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum KubeletKind {
    /// A pod is ready at once, and stops at once.
    Instant,
    /// It takes the time that its spec implies, and waits for its ConfigMaps and Secrets.
    Realistic,
}

/// Without its pools and what its pods do.
pub(super) fn to_plan(written: &Cluster, node: &Node) -> Result<ClusterSpec, Error> {
    if written.nodes.is_some() && !written.node_pools.is_empty() {
        return Err(node.nearest("nodes").error("a cluster has either `nodes`, or `nodePools` and Node objects"));
    }
    let nodes = written.nodes.unwrap_or(if written.node_pools.is_empty() { ClusterSpec::default().nodes } else { 0 });
    let storage = match &written.storage {
        Json::Bool(has_default) => (*has_default).into(),
        any if any.str() == "any" => Storage::Any,
        _ => return Err(node.nearest("storage").error("`storage` takes true, false or `any`")),
    };
    check_nodes(nodes).map_err(|error| error.at(node.nearest("nodes")))?;
    let pod_network = written.pod_network.as_deref().map(str::parse::<PodNetwork>).transpose();
    let pod_network = pod_network.map_err(|why| node.nearest("podNetwork").error(why))?;
    for (key, count) in [("apiServers", written.api_servers), ("controllerManagers", written.controller_managers)] {
        if !(1..=MOST_REPLICAS).contains(&count) {
            return Err(node.nearest(key).error(format!("`{key}` must be from 1 to {MOST_REPLICAS}")));
        }
    }
    let admission = if written.admission == Admission::Enforce { Enforcement::Enforce } else { Enforcement::Warn };
    let controllers = ControllerSet::named(&written.controllers).map_err(|error| error.within(node))?;
    let own_caches = written.own_caches.iter().map(|name| with_own_cache(name, &controllers));
    Ok(ClusterSpec {
        own_caches: own_caches
            .collect::<Result<Set<_>, _>>()
            .map_err(|it| it.within(node.nearest("ownCaches")))?
            .into_iter()
            .collect(),
        scheduler: written.scheduler.as_ref().map(|_| scheduler::to_plan(node.nearest("scheduler"))).transpose()?,
        server: Config { admission, ..Config::default() }.into(),
        nodes,
        api_servers: written.api_servers,
        controller_managers: written.controller_managers,
        leader_election: written.leader_election.map(|lock| match lock {
            LockKind::Lease => Lock::Lease,
            LockKind::ConfigMap => Lock::ConfigMap,
        }),
        controllers,
        control_plane: written.control_plane.as_ref().map(|it| control_plane(written, it, node)).transpose()?,
        streams_lists: written.streaming_lists.unwrap_or(written.control_plane.is_some()),
        rate_limit: written.rate_limit.as_ref().map(|&Rate { qps, burst }| RateLimit { qps, burst }),
        storage,
        pod_network,
        ..ClusterSpec::default()
    })
}

fn with_own_cache(name: &str, controllers: &ControllerSet) -> Result<&'static str, Error> {
    let running = || controllers.iter().filter(|it| it.home == Home::ControllerManager).map(|it| it.name);
    running()
        .find(|it| *it == name)
        .ok_or_else(|| Error::unknown("running controller of the controller manager", name, running()))
}

fn control_plane(written: &Cluster, folder: &Path, node: &Node) -> Result<Arc<Path>, Error> {
    let mut built_in_only =
        [("ownCaches", !written.own_caches.is_empty()), ("scheduler", written.scheduler.is_some())].into_iter();
    if let Some((key, _)) = built_in_only.find(|(_, is_given)| *is_given) {
        return Err(node.nearest(key).error(format!("`{key}` is not supported with a real control plane")));
    }
    if matches!(written.leader_election, Some(LockKind::ConfigMap)) {
        return Err(node.nearest("leaderElection").error("a real controller manager elects only on a Lease"));
    }
    Ok(folder_beside(node, folder).map_err(|error| error.at(node.nearest("controlPlane")))?.into())
}

impl From<&ClusterSpec> for Cluster {
    fn from(spec: &ClusterSpec) -> Cluster {
        Cluster {
            nodes: Some(spec.nodes)
                .filter(|nodes| *nodes != ClusterSpec::default().nodes && spec.pools.first.is_empty()),
            node_pools: spec.pools.first.iter().map(Pool::from).collect(),
            kubelet: if spec.kubelets.is_realistic { KubeletKind::Realistic } else { KubeletKind::Instant },
            api_servers: spec.api_servers,
            controller_managers: spec.controller_managers,
            leader_election: spec.leader_election.map(|lock| match lock {
                Lock::Lease => LockKind::Lease,
                Lock::ConfigMap => LockKind::ConfigMap,
            }),
            controllers: spec.controllers.words(),
            own_caches: spec.own_caches.iter().map(ToString::to_string).collect(),
            scheduler: spec.scheduler.as_ref().map(|config| config.written.clone()),
            control_plane: spec.control_plane.as_deref().map(PathBuf::from),
            streaming_lists: (spec.streams_lists != spec.control_plane.is_some()).then_some(spec.streams_lists),
            rate_limit: spec.rate_limit.map(Rate::from),
            storage: if spec.storage == Storage::Any {
                "any".into()
            } else {
                (spec.storage == Storage::Default).into()
            },
            pod_network: spec.pod_network.map(|network| network.to_string()),
            admission: if spec.server.admission == Enforcement::Enforce { Admission::Enforce } else { Admission::Warn },
        }
    }
}
