//! What a cluster holds before its first step.

use std::cell::RefCell;

use towtank_apiserver::{Kind, Object, Request, Server, Str, Time};
use towtank_controllers::{PodNetwork, default_storage_class, kubelet, root_ca};

use super::Settings;
use crate::plan::ClusterSpec;

/// All that those objects depend on.
#[derive(PartialEq)]
struct Recipe {
    nodes: usize,
    pod_network: PodNetwork,
    has_storage: bool,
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
        pod_network: spec.pod_network.unwrap_or_default(),
        has_storage: spec.storage,
        root_certificate: spec.controllers.contains(root_ca::NAME).then(|| settings.root_certificate.clone()),
        start: settings.start,
    };
    let objects = LAST.take().filter(|(last, _)| *last == recipe).map_or_else(|| recipe.objects(server), |(_, it)| it);
    for object in &objects {
        server.handle(Request::create(object.clone()), settings.start).expect("what a cluster starts with is valid");
    }
    LAST.set(Some((recipe, objects)));
}

impl Recipe {
    fn objects(&self, server: &Server) -> Vec<Object> {
        let namespaces = server.peek_all(Kind::NAMESPACE, "");
        let maps = namespaces.filter_map(|it| Some(root_ca::config_map(&it.key.name, self.root_certificate.as_ref()?)));
        let nodes = kubelet::nodes(self.nodes, self.pod_network, self.start);
        nodes.chain(self.has_storage.then(default_storage_class)).chain(maps).collect()
    }
}
