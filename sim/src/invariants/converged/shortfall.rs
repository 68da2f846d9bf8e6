//! The ways in which a workload can fall short of its spec.

use std::sync::Arc;

use towtank_apiserver::{Object, Str, Time};

use crate::invariants::Finding;

#[derive(Debug, thiserror::Error)]
#[error("at rest, {workload} {shortfall}")]
pub(crate) struct Unconverged {
    pub(crate) workload: Arc<Object>,
    pub(crate) shortfall: Shortfall,
}

impl Finding for Unconverged {}

/// Pods, nodes and Jobs are given by name. The words follow the name of the workload.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Shortfall {
    #[error("reports {field} {reported}, and should report {actual}")]
    Status { field: &'static str, reported: i64, actual: usize },
    #[error("has {active} active pods, and asks for {wanted}")]
    Replicas { active: usize, wanted: i64 },
    #[error("has no ReplicaSet of its template")]
    NoReplicaSet,
    #[error("has {size} pods, {updated} of them updated, and asks for {wanted}")]
    Rollout { size: i64, updated: i64, wanted: i64 },
    #[error("has not updated {0}")]
    NotUpdated(Str),
    #[error("lacks its pod {0}")]
    MissingPod(Str),
    #[error("keeps {0}, which it does not ask for")]
    UnwantedPod(Str),
    #[error("leaves {pod} pending without its claim {claim}")]
    MissingClaim { pod: Str, claim: Str },
    #[error("has no pod for {0}")]
    NoPodOnNode(Str),
    #[error("keeps a pod on {0}, which it is not meant for")]
    PodOnWrongNode(Str),
    #[error("has more than one pod on {0}")]
    SeveralPodsOnNode(Str),
    #[error("has not counted {0}")]
    NotCounted(Str),
    #[error("has {active} active pods, and should have {wanted}")]
    Parallelism { active: usize, wanted: i64 },
    #[error("has all the successes that it needs, and is not complete")]
    NotComplete,
    #[error("lists {0} as active, which is over")]
    EndedJobActive(Str),
    #[error("has no record of its run at {}", .0.to_rfc3339())]
    MissedRun(Time),
}
