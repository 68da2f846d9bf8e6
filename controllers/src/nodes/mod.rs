//! The controllers that look after nodes, and the labels that tell where a node is.
//!
//! When a node fails, [`lifecycle`] taints it and [`eviction`] deletes its pods. The two meet only in the taint.

pub(crate) mod eviction;
pub(crate) mod ipam;
mod labels;
pub(crate) mod lifecycle;
mod taints;
pub(crate) mod ttl;
mod zones;

use towtank_model::Key;

use crate::runtime::Index;

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const REGION: &str = "topology.kubernetes.io/region";

/// Pods, under the key of their node.
pub(crate) const BY_NODE: Index =
    Index { name: "node", group_of: |pod| Key::cluster(pod.body["spec"]["nodeName"].to_str()) };
