//! Views of the `apps` group, with the arithmetic that its controllers and the invariants must agree on.

use std::ops::Range;

use super::view::{objects, views};
use super::{IntOrPercent, PodTemplate};
use crate::{Json, Map, Selector, Str};

objects! {
    ControllerRevision = CONTROLLER_REVISION { data: &Json, revision: i64, }
    DaemonSet = DAEMON_SET { spec: DaemonSetSpec<'_>, status: DaemonSetStatus<'_>, }
    Deployment = DEPLOYMENT { spec: DeploymentSpec<'_>, status: DeploymentStatus<'_>, }
    ReplicaSet = REPLICA_SET { spec: ReplicaSetSpec<'_>, status: ReplicaSetStatus<'_>, }
    StatefulSet = STATEFUL_SET { spec: StatefulSetSpec<'_>, status: StatefulSetStatus<'_>, }
}

/// The label by which a Deployment keeps the pods of its ReplicaSets apart.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// The label by which a pod of a StatefulSet or a DaemonSet names its revision.
pub const REVISION_HASH: &str = "controller-revision-hash";

views! {
    DaemonSetSpec = "apps.v1.DaemonSetSpec" {
        max_surge: IntOrPercent<'a> = "updateStrategy" / "rollingUpdate" / "maxSurge",
        max_unavailable: IntOrPercent<'a> = "updateStrategy" / "rollingUpdate" / "maxUnavailable",
        min_ready_seconds: i64 = "minReadySeconds",
        revision_history_limit: i64 = "revisionHistoryLimit",
        selector: Selector = "selector",
        template: PodTemplate<'a> = "template",
        update_strategy: &'a str = "updateStrategy" / "type",
    }
    DaemonSetStatus = "apps.v1.DaemonSetStatus" {
        collision_count: i64 = "collisionCount",
    }
    DeploymentSpec = "apps.v1.DeploymentSpec" {
        max_surge: IntOrPercent<'a> = "strategy" / "rollingUpdate" / "maxSurge",
        max_unavailable: IntOrPercent<'a> = "strategy" / "rollingUpdate" / "maxUnavailable",
        min_ready_seconds: i64 = "minReadySeconds",
        paused: bool = "paused",
        progress_deadline_seconds: i64 = "progressDeadlineSeconds",
        replicas: i64 = "replicas",
        revision_history_limit: i64 = "revisionHistoryLimit",
        selector: Selector = "selector",
        strategy: &'a str = "strategy" / "type",
        template: PodTemplate<'a> = "template",
    }
    DeploymentStatus = "apps.v1.DeploymentStatus" {
        available_replicas: i64 = "availableReplicas",
        collision_count: i64 = "collisionCount",
        observed_generation: i64 = "observedGeneration",
        ready_replicas: i64 = "readyReplicas",
        replicas: i64 = "replicas",
        updated_replicas: i64 = "updatedReplicas",
    }
    ReplicaSetSpec = "apps.v1.ReplicaSetSpec" {
        min_ready_seconds: i64 = "minReadySeconds",
        replicas: i64 = "replicas",
        selector: Selector = "selector",
        template: PodTemplate<'a> = "template",
    }
    ReplicaSetStatus = "apps.v1.ReplicaSetStatus" {
        available_replicas: i64 = "availableReplicas",
        observed_generation: i64 = "observedGeneration",
        ready_replicas: i64 = "readyReplicas",
        replicas: i64 = "replicas",
    }
    StatefulSetSpec = "apps.v1.StatefulSetSpec" {
        first_ordinal: i64 = "ordinals" / "start",
        min_ready_seconds: i64 = "minReadySeconds",
        partition: Option<i64> = "updateStrategy" / "rollingUpdate" / "partition",
        pod_management_policy: &'a str = "podManagementPolicy",
        replicas: i64 = "replicas",
        revision_history_limit: i64 = "revisionHistoryLimit",
        selector: Selector = "selector",
        service_name: &'a str = "serviceName",
        template: PodTemplate<'a> = "template",
        update_strategy: &'a str = "updateStrategy" / "type",
        volume_claim_templates: &'a [Json] = "volumeClaimTemplates",
        when_deleted: &'a str = "persistentVolumeClaimRetentionPolicy" / "whenDeleted",
        when_scaled: &'a str = "persistentVolumeClaimRetentionPolicy" / "whenScaled",
    }
    StatefulSetStatus = "apps.v1.StatefulSetStatus" {
        available_replicas: i64 = "availableReplicas",
        replicas: i64 = "replicas",
        collision_count: i64 = "collisionCount",
        current_replicas: i64 = "currentReplicas",
        current_revision: &'a str = "currentRevision",
        update_revision: &'a str = "updateRevision",
    }
}

impl DaemonSetSpec<'_> {
    /// Whether an update starts a node's new pod before it stops the old one.
    pub fn surges(self) -> bool {
        self.update_strategy() == "RollingUpdate" && self.max_surge().rounded_up(1) > 0
    }
}

impl DeploymentSpec<'_> {
    pub fn is_rolling(self) -> bool {
        self.strategy() == "RollingUpdate"
    }

    /// How many pods there may be during an update.
    pub fn most_pods(self) -> i64 {
        self.replicas() + self.max_surge().rounded_up(self.replicas())
    }

    /// How many pods must stay available during an update.
    pub fn fewest_available(self) -> i64 {
        // If rounding leaves no room either way, one pod may go, or the update could never start.
        let replicas = self.replicas();
        let spare = match self.max_unavailable().rounded_down(replicas) {
            ..=0 => (self.is_rolling() && self.max_surge().rounded_up(replicas) == 0).into(),
            spare => spare,
        };
        (replicas - spare).max(0)
    }
}

impl PodTemplate<'_> {
    /// Whether the two differ at most in the label that a Deployment adds.
    pub fn equals_but_for_hash(self, other: PodTemplate) -> bool {
        fn without<'a>(map: &'a Map, left_out: &'a str) -> impl Iterator<Item = (&'a Str, &'a Json)> {
            map.iter().filter(move |(key, _)| *key != left_out)
        }
        self.spec().0 == other.spec().0
            && without(self.labels(), TEMPLATE_HASH).eq(without(other.labels(), TEMPLATE_HASH))
            && without(self.0["metadata"].map(), "labels").eq(without(other.0["metadata"].map(), "labels"))
    }
}

impl StatefulSetSpec<'_> {
    /// The ordinals that should have a pod.
    pub fn ordinals(self) -> Range<i64> {
        self.first_ordinal()..self.first_ordinal() + self.replicas()
    }
}

/// The set and the ordinal in a pod name such as `db-0`.
pub fn split_ordinal(pod_name: &str) -> Option<(&str, i64)> {
    let (set, digits) = pod_name.rsplit_once('-')?;
    Some((set, digits.parse::<i32>().ok()?.into()))
}
