//! What a cluster is made of, and so what the names in a fault can stand for.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use towtank_apiserver::{Config, Json, Object, Time};
use towtank_controllers::leader_election::{self, Lock};
use towtank_controllers::{CONTROLLERS, Extender, INFORMER, PodNetwork, REFLECTOR, cloud, kubelet, named};

use super::real_names::is_stand_in;
use super::{ApiServer, ControllerSet, NodeId, NodePool, NodePools, ProcessId, Target};
use crate::error::Error;

/// Twice as many as Kubernetes supports.
pub(crate) const MOST_NODES: usize = 10_000;
pub(crate) const MOST_REPLICAS: usize = 9;

#[derive(Clone)]
pub(crate) struct ClusterSpec {
    /// How many there are beside those of the pools.
    pub(crate) nodes: usize,
    pub(crate) pools: Arc<NodePools>,
    pub(crate) kubelets: Arc<kubelet::Config>,
    pub(crate) api_servers: usize,
    /// How those are set up.
    pub(crate) server: Arc<Config>,
    pub(crate) controller_managers: usize,
    /// What the controller managers elect on, even if there is only one.
    pub(crate) leader_election: Option<Lock>,
    pub(crate) controllers: ControllerSet,
    /// The controllers that do not share the caches of their controller manager.
    pub(crate) own_caches: Vec<&'static str>,
    pub(crate) scheduler: Option<Arc<SchedulerConfig>>,
    /// The folder of Kubernetes' own programs, if they run in the place of the built-in controllers. It is canonical.
    pub(crate) control_plane: Option<Arc<Path>>,
    /// Whether the controller managers have their lists streamed.
    pub(crate) streams_lists: bool,
    /// That of each controller in a controller manager.
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) storage: Storage,
    /// The range of which each node gets a block, if not the default.
    pub(crate) pod_network: Option<PodNetwork>,
    /// The names of the operators' processes.
    pub(crate) operators: Vec<&'static str>,
    /// Whether other programs connect to it.
    pub(crate) is_served: bool,
}

/// A client's bucket of tokens, of which each request but a watch takes one.
#[derive(Clone, Copy)]
pub(crate) struct RateLimit {
    /// How many it gains in a second.
    pub(crate) qps: NonZero<u32>,
    /// How many it holds.
    pub(crate) burst: NonZero<u32>,
}

impl RateLimit {
    pub(crate) const OF_CONTROLLERS: RateLimit = RateLimit::new(20, 30);
    pub(crate) const OF_SCHEDULER: RateLimit = RateLimit::new(50, 100);

    const fn new(qps: u32, burst: u32) -> RateLimit {
        RateLimit { qps: NonZero::new(qps).unwrap(), burst: NonZero::new(burst).unwrap() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    None,
    /// There is a default StorageClass.
    Default,
    /// Its volumes are zonal, and its provisioner stands in for any other.
    Any,
}

impl From<bool> for Storage {
    fn from(has_default: bool) -> Storage {
        if has_default { Storage::Default } else { Storage::None }
    }
}

/// A KubeSchedulerConfiguration.
pub(crate) struct SchedulerConfig {
    /// As the user gave it, to be saved again.
    pub(crate) written: Json,
    pub(crate) extenders: Vec<Extender>,
}

pub(crate) fn check_nodes(nodes: usize) -> Result<(), Error> {
    if nodes > MOST_NODES { Err(Error::new(format!("a cluster may have at most {MOST_NODES} nodes"))) } else { Ok(()) }
}

impl Default for ClusterSpec {
    fn default() -> ClusterSpec {
        ClusterSpec {
            nodes: 3,
            pools: Arc::default(),
            kubelets: Arc::default(),
            api_servers: 1,
            server: Arc::default(),
            controller_managers: 1,
            leader_election: None,
            controllers: ControllerSet::default(),
            own_caches: Vec::new(),
            scheduler: None,
            control_plane: None,
            streams_lists: false,
            rate_limit: None,
            storage: Storage::Default,
            pod_network: None,
            operators: Vec::new(),
            is_served: false,
        }
    }
}

impl ClusterSpec {
    /// Every name under which a built-in task can run, and so be paused or have its requests failed. Those of an
    /// add-on are free for other uses unless they run.
    fn controller_names(&self) -> impl Iterator<Item = &'static str> {
        let shared = [kubelet::NAME, leader_election::NAME, INFORMER, REFLECTOR];
        let added = self.controllers.iter().map(|it| it.name).filter(|name| self.controllers.has_added(name));
        CONTROLLERS.iter().map(|controller| controller.name).chain(added).chain(shared)
    }

    pub(crate) fn extenders(&self) -> &[Extender] {
        self.scheduler.as_ref().map_or(&[], |config| &config.extenders)
    }

    /// Those within one process.
    pub(crate) fn own_caches_of(&self, process: ProcessId) -> impl Iterator<Item = ProcessId> {
        self.own_caches.iter().filter_map(move |name| match process {
            ProcessId::ControllerManager(replica) => Some(ProcessId::OwnCache(replica as u32, name)),
            _ => None,
        })
    }

    /// What the controller managers elect their leader on. Without it, the one that there is leads.
    pub(crate) fn lock(&self) -> Option<Lock> {
        self.leader_election.or((self.controller_managers > 1).then_some(Lock::Lease))
    }

    /// In the order in which they start.
    pub(crate) fn built_in_processes(&self) -> impl Iterator<Item = ProcessId> + use<> {
        self.central_processes().chain(self.node_ids().map(ProcessId::Kubelet))
    }

    /// The built-in ones but for the kubelets.
    fn central_processes(&self) -> impl Iterator<Item = ProcessId> + use<> {
        let managers = (0..self.controller_managers).map(ProcessId::ControllerManager);
        let stand_ins = self.control_plane.as_ref().map(|_| ProcessId::StandIns);
        managers.chain([ProcessId::Scheduler]).chain(stand_ins)
    }

    /// Of every node that has a kubelet, whether or not it has joined yet.
    pub(crate) fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        let named = self.pools.names.values().zip(self.nodes..).map(|(name, index)| NodeId::named(index, name));
        (0..self.nodes).map(NodeId::numbered).chain(named.collect::<Vec<_>>())
    }

    pub(crate) fn kubelet_count(&self) -> usize {
        self.nodes + self.pools.names.len()
    }

    /// The node of this name, if it has a kubelet.
    fn node_named(&self, name: &str) -> Option<NodeId> {
        let numbered = name.strip_prefix("node-").and_then(|index| index.parse().ok());
        let numbered = numbered.filter(|index| *index < self.nodes && kubelet::node_name(*index) == name);
        let of_pool =
            || self.pools.names.get_full(name).map(|(index, _, name)| NodeId::named(self.nodes + index, name));
        numbered.map(NodeId::numbered).or_else(of_pool)
    }

    pub(crate) fn node_index(&self, name: &str) -> Option<usize> {
        self.node_named(name).map(|node| node.index)
    }

    /// Gives each node of a pool a kubelet. `is_first` is whether the cluster starts with them, or a step adds them.
    pub(crate) fn add_pool(&mut self, pool: &NodePool, is_first: bool) -> Result<(), Error> {
        check_nodes(self.kubelet_count().saturating_add(pool.count.unwrap_or(1)))?;
        for name in pool.names() {
            let is_known = self.node_index(&name).is_some();
            let is_process = ["user", "scheduler"].contains(&name.as_str()) || name.starts_with("controller-manager");
            if is_known && is_first || is_process || self.controller_names().any(|taken| name == taken) {
                return Err(Error::new(format!("the name `{name}` is taken")).about(&pool.name));
            } else if !is_known {
                Arc::make_mut(&mut self.pools).add_name(name);
            }
        }
        Arc::make_mut(&mut self.pools).first.extend(is_first.then(|| pool.clone()));
        Ok(())
    }

    /// The Nodes that the cluster starts with.
    pub(crate) fn first_nodes(&self, now: Time) -> Vec<Object> {
        let numbered = (0..self.nodes).map(|index| (index, kubelet::node_name(index)));
        let numbered = kubelet::nodes(numbered, self.kubelet_count(), self.pod_network.unwrap_or_default(), now);
        numbered
            .map(|node| self.registered(node))
            .chain(self.pools.first.iter().flat_map(|pool| self.nodes_of(pool, now)))
            .collect()
    }

    pub(crate) fn nodes_of(&self, pool: &NodePool, now: Time) -> Vec<Object> {
        let names = pool.names().filter_map(|name| Some((self.node_index(&name)?, name)));
        let nodes = kubelet::nodes(names, self.kubelet_count(), self.pod_network.unwrap_or_default(), now);
        nodes.enumerate().map(|(position, node)| self.registered(pool.shape(node, position))).collect()
    }

    fn registered(&self, mut node: Object) -> Object {
        if self.controllers.has_added(named::CLOUD_NODE) {
            cloud::register(&mut node);
        }
        node
    }

    pub(crate) fn add_operator(&mut self, name: &'static str) -> Result<(), Error> {
        let is_taken = self.controller_names().chain(["", "test", "user"]).any(|taken| taken == name)
            || self.find_process(name).is_some();
        if is_taken {
            let error = Error::new(format!("an operator cannot be named `{name}`")).about(name);
            return Err(error.help("each process and controller needs a name of its own"));
        }
        self.operators.push(name);
        Ok(())
    }

    fn processes(&self) -> impl Iterator<Item = ProcessId> {
        self.all_but_kubelets().chain(self.node_ids().map(ProcessId::Kubelet))
    }

    fn all_but_kubelets(&self) -> impl Iterator<Item = ProcessId> {
        let operators = self.operators.iter().copied().map(ProcessId::Operator);
        operators.chain(self.is_served.then_some(ProcessId::CLIENTS)).chain(self.central_processes())
    }

    fn find_process(&self, name: &str) -> Option<ProcessId> {
        let kubelet = || self.node_named(name).map(ProcessId::Kubelet);
        self.all_but_kubelets().find(|process| process.to_string() == name).or_else(kubelet)
    }

    pub(crate) fn process_named(&self, name: &str) -> Result<ProcessId, Error> {
        let client = || {
            name.strip_prefix("client/").filter(|it| self.is_served && !it.contains(['/', ' '])).map(ProcessId::client)
        };
        self.find_process(name).or_else(client).ok_or_else(|| {
            if self.controller_names().any(|controller| controller == name) {
                let advice = "only `pause`, `fail` and `after` take a controller's name";
                return Error::new(format!("`{name}` is a controller, not a process")).about(name).help(advice);
            }
            Error::unknown("process", name, self.processes())
        })
    }

    /// A process, or the caches of a controller that has its own.
    pub(crate) fn watcher_named(&self, name: &str) -> Result<ProcessId, Error> {
        let mut own = self.central_processes().flat_map(|process| self.own_caches_of(process));
        own.find(|it| it.to_string() == name).map_or_else(|| self.process_named(name), Ok)
    }

    /// A process, or `user`: the steps' own requests can be routed, though nothing else befalls them.
    pub(crate) fn sender_named(&self, name: &str) -> Result<ProcessId, Error> {
        if name == ProcessId::User.to_string() { Ok(ProcessId::User) } else { self.process_named(name) }
    }

    /// A process, or else a controller.
    pub(crate) fn target_named(&self, name: &str) -> Result<Target, Error> {
        let controller = || self.controller_names().find(|controller| *controller == name).map(Target::Controller);
        self.process_named(name).map(Target::Process).ok().or_else(controller).ok_or_else(|| {
            let targets = self.processes().map(Target::Process).chain(self.controller_names().map(Target::Controller));
            Error::unknown("process or controller", name, targets)
        })
    }

    /// A real process can stand still only as a whole.
    pub(crate) fn pausable_named(&self, name: &str) -> Result<Target, Error> {
        match self.target_named(name)? {
            Target::Controller(part) if self.control_plane.is_some() && part != kubelet::NAME && !is_stand_in(part) => {
                Err(Error::new(format!("`{part}` is a part of a real process, and cannot be paused by itself"))
                    .about(name)
                    .help("pause `controller-manager`, or `hold` what it watches"))
            }
            target => Ok(target),
        }
    }

    pub(crate) fn server_named(&self, name: &str) -> Result<ApiServer, Error> {
        let all = || (0..self.api_servers).map(ApiServer);
        all().find(|server| server.to_string() == name).ok_or_else(|| Error::unknown("API server", name, all()))
    }
}
