//! What a cluster holds before its first step.

use std::cell::RefCell;
use std::sync::Arc;

use towtank_apiserver::{Kind, Object, Request, Server, Str, Time};
use towtank_controllers::{PodNetwork, default_storage_class, named, root_ca};

use super::Settings;
use crate::plan::{ClusterSpec, NodePools, Storage};

/// All that those objects depend on.
#[derive(PartialEq)]
struct Recipe {
    nodes: usize,
    pools: Arc<NodePools>,
    pod_network: PodNetwork,
    storage: Storage,
    has_cloud_nodes: bool,
    /// Unless its publisher is switched off.
    root_certificate: Option<Str>,
    start: Time,
}

thread_local! {
    /// The runs of a search send the very same objects, so the server defaults and checks their parts only once.
    static LAST: RefCell<Option<(Recipe, Vec<Object>)>> = const { RefCell::new(None) };
}

/// Creates the nodes, the default StorageClass, and the root certificate in each system namespace.
pub(super) fn create(server: &mut Server, spec: &ClusterSpec, settings: &Settings) {
    let recipe = Recipe {
        nodes: spec.nodes,
        pools: spec.pools.clone(),
        pod_network: spec.pod_network.unwrap_or_default(),
        storage: spec.storage,
        has_cloud_nodes: spec.controllers.has_added(named::CLOUD_NODE),
        root_certificate: spec.controllers.contains(root_ca::NAME).then(|| settings.root_certificate.clone()),
        start: settings.start,
    };
    let objects =
        LAST.take().filter(|(last, _)| *last == recipe).map_or_else(|| recipe.objects(spec, server), |(_, it)| it);
    for object in &objects {
        server.handle(Request::create(object.clone()), settings.start).expect("what a cluster starts with is valid");
    }
    LAST.set(Some((recipe, objects)));
}

impl Recipe {
    fn objects(&self, spec: &ClusterSpec, server: &Server) -> Vec<Object> {
        let namespaces = server.peek_all(Kind::NAMESPACE, "");
        let maps = namespaces.filter_map(|it| Some(root_ca::config_map(&it.key.name, self.root_certificate.as_ref()?)));
        let class = (self.storage != Storage::None).then(|| default_storage_class(self.storage == Storage::Any));
        spec.first_nodes(self.start).into_iter().chain(class).chain(maps).collect()
    }
}
