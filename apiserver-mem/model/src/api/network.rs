//! Views of Services and their endpoints, and what each type of Service is given.

use super::view::{Items, objects, views};
use super::{Pod, PodSpec};
use crate::{Json, Map, Selector};

objects! {
    EndpointSlice = ENDPOINT_SLICE { endpoints: &[Json], ports: &[Json], }
    Endpoints = ENDPOINTS { subsets: &[Json], }
    Service = SERVICE { spec: ServiceSpec<'_>, }
}

/// The label by which an EndpointSlice names its Service.
pub const SERVICE_NAME: &str = "kubernetes.io/service-name";

views! {
    ServicePort = "core.v1.ServicePort" {
        app_protocol: &'a Json = "appProtocol",
        name: &'a str = "name",
        protocol: &'a str = "protocol",
        target_port: &'a Json = "targetPort",
    }
    ServiceSpec = "core.v1.ServiceSpec" {
        cluster_ip: &'a str = "clusterIP",
        kind: &'a str = "type",
        labels: &'a Map = "selector",
        load_balancer_class: Option<&'a str> = "loadBalancerClass",
        load_balancer_ip: Option<&'a str> = "loadBalancerIP",
        ports: Items<'a, ServicePort<'a>> = "ports",
        publishes_unready: bool = "publishNotReadyAddresses",
        traffic_distribution: &'a str = "trafficDistribution",
    }
}

impl ServiceSpec<'_> {
    /// `None` if its endpoints are not pods.
    pub fn selector(self) -> Option<Selector> {
        (!self.labels().is_empty() && self.kind() != "ExternalName").then(|| Selector::from_labels(self.labels()))
    }

    /// Such a Service has no address of its own, and its name resolves to those of its pods.
    pub fn is_headless(self) -> bool {
        self.cluster_ip() == "None"
    }

    /// Whether the Service has this `type`.
    pub fn is(self, kind: &str) -> bool {
        self.kind() == kind
    }

    /// Whether the field `clusterIP` has a meaning. It has for a headless Service, where it is `None`.
    pub fn has_cluster_ip(self) -> bool {
        !self.is("ExternalName")
    }

    pub fn may_have_node_ports(self) -> bool {
        self.is("NodePort") || self.is("LoadBalancer")
    }

    /// A balancer that may use only nodes with a local endpoint needs a port on which to ask them.
    pub fn has_health_check(self) -> bool {
        self.is("LoadBalancer") && self.0["externalTrafficPolicy"].str() == "Local"
    }

    /// Whether traffic from outside the cluster can reach it, so that it has an `externalTrafficPolicy`.
    pub fn is_external(self) -> bool {
        self.may_have_node_ports() || (self.is("ClusterIP") && self.0["externalIPs"].is_set())
    }
}

impl ServicePort<'_> {
    /// The number that the target port has in this pod, if it has one.
    pub fn number_in(self, pod: PodSpec) -> Option<i64> {
        self.target_port().as_int().or_else(|| {
            // A named port may be a sidecar's, as that runs for as long as the pod does.
            let sidecars = pod.init_containers().filter(|it| it.restart_policy() == "Always");
            let mut ports = pod.containers().chain(sidecars).flat_map(|container| container.ports());
            let port = ports.find(|it| it.0["name"] == *self.target_port() && it.protocol() == self.protocol())?;
            port.0["containerPort"].as_int()
        })
    }
}

impl Pod {
    /// Whether it has an address at which it may yet answer.
    pub fn is_addressable(&self) -> bool {
        !self.status().is_terminal() && !self.status().pod_ip().is_empty()
    }
}
