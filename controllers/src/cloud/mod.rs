//! The controllers of a cloud controller manager, and the cloud that they work on.

mod node;
mod node_lifecycle;
mod provider;
mod route;
mod service;

pub use self::node::{UNINITIALIZED, register};
pub use self::provider::{INSTANCE, LOAD_BALANCER, ROUTE};
use crate::named;
use crate::runtime::{AddOn, managed};

pub(crate) const ADD_ON: AddOn = AddOn::new(
    "cloud",
    "Not in `all`. Stands for the next four, which work on a cloud in memory.",
    &[
        managed(named::CLOUD_NODE, node::start, "Initializes each new node with what the cloud knows of it."),
        managed(
            named::CLOUD_NODE_LIFECYCLE,
            node_lifecycle::start,
            "Deletes an unready node whose machine is gone, and taints one whose machine is stopped.",
        ),
        managed(named::NODE_ROUTE, route::start, "Keeps a route in the cloud for the pod CIDR of each node."),
        managed(named::SERVICE_LB, service::start, "Keeps a load balancer in the cloud for each LoadBalancer Service.")
            .displacing(&[named::LOAD_BALANCER, named::INGRESS_IP]),
    ],
)
.with_kinds(include_str!("kinds.yaml"), |_| None);
