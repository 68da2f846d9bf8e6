//! The names of the controllers that checks single out. A check that spelled one itself would go silent if it changed.

pub const CRON_JOB: &str = "cronjob";
pub const DAEMON_SET: &str = "daemonset";
pub const DEPLOYMENT: &str = "deployment";
pub const ENDPOINTS: &str = "endpoints";
pub const ENDPOINT_SLICE: &str = "endpointslice";
pub const GARBAGE_COLLECTOR: &str = "garbage-collector";
pub const JOB: &str = "job";
pub const NODE_IPAM: &str = "node-ipam";
pub const NODE_LIFECYCLE: &str = "node-lifecycle";
pub const REPLICA_SET: &str = "replicaset";
pub const REPLICATION_CONTROLLER: &str = "replicationcontroller";
pub const RESOURCE_QUOTA: &str = "resourcequota";
pub const STATEFUL_SET: &str = "statefulset";
pub const STORAGE_PROTECTION: &str = "storage-protection";
