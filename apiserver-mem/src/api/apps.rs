use std::ops::Range;

use super::PodTemplate;
use super::view::{objects, views};
use crate::{Json, Selector};

objects! {
    ControllerRevision = CONTROLLER_REVISION { data: &Json, revision: i64, }
    ReplicaSet = REPLICA_SET { spec: ReplicaSetSpec<'_>, status: ReplicaSetStatus<'_>, }
    StatefulSet = STATEFUL_SET { spec: StatefulSetSpec<'_>, status: StatefulSetStatus<'_>, }
}

views! {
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
        collision_count: i64 = "collisionCount",
        current_replicas: i64 = "currentReplicas",
        current_revision: &'a str = "currentRevision",
        update_revision: &'a str = "updateRevision",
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
