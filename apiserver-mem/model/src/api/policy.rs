//! Views of the kinds that limit, scale or configure workloads.

use super::IntOrPercent;
use super::view::{Items, objects, views};
use crate::{Json, Map, Selector};

objects! {
    ClusterRole = CLUSTER_ROLE { rules: &[Json], }
    ConfigMap = CONFIG_MAP {}
    HorizontalPodAutoscaler = HORIZONTAL_POD_AUTOSCALER { spec: AutoscalerSpec<'_>, }
    PodDisruptionBudget = POD_DISRUPTION_BUDGET { spec: BudgetSpec<'_>, status: BudgetStatus<'_>, }
    ResourceQuota = RESOURCE_QUOTA { spec: QuotaSpec<'_>, status: QuotaStatus<'_>, }
    Secret = SECRET {}
    SigningRequest = SIGNING_REQUEST {}
}

views! {
    AutoscalerSpec = "autoscaling.v2.HorizontalPodAutoscalerSpec" {
        max_replicas: i64 = "maxReplicas",
        metrics: &'a [Json] = "metrics",
        min_replicas: i64 = "minReplicas",
        scale_down: Option<ScalingRules<'a>> = "behavior" / "scaleDown",
        scale_up: Option<ScalingRules<'a>> = "behavior" / "scaleUp",
        target_api_version: &'a str = "scaleTargetRef" / "apiVersion",
        target_kind: &'a str = "scaleTargetRef" / "kind",
        target_name: &'a str = "scaleTargetRef" / "name",
    }
    BudgetSpec = "policy.v1.PodDisruptionBudgetSpec" {
        max_unavailable: Option<IntOrPercent<'a>> = "maxUnavailable",
        min_available: Option<IntOrPercent<'a>> = "minAvailable",
        selector: Selector = "selector",
    }
    BudgetStatus = "policy.v1.PodDisruptionBudgetStatus" {
        current_healthy: i64 = "currentHealthy",
        desired_healthy: i64 = "desiredHealthy",
        disrupted_pods: &'a Map = "disruptedPods",
        disruptions_allowed: i64 = "disruptionsAllowed",
        expected_pods: i64 = "expectedPods",
    }
    QuotaSpec = "core.v1.ResourceQuotaSpec" {
        hard: &'a Map = "hard",
        scope_expressions: &'a [Json] = "scopeSelector" / "matchExpressions",
        scopes: &'a [Json] = "scopes",
    }
    QuotaStatus = "core.v1.ResourceQuotaStatus" {
        hard: &'a Map = "hard",
        used: &'a Map = "used",
    }
    ScalingPolicy = "autoscaling.v2.HPAScalingPolicy" {
        kind: &'a str = "type",
        period_seconds: i64 = "periodSeconds",
        value: i64 = "value",
    }
    ScalingRules = "autoscaling.v2.HPAScalingRules" {
        policies: Items<'a, ScalingPolicy<'a>> = "policies",
        select_policy: &'a str = "selectPolicy",
        window_seconds: Option<i64> = "stabilizationWindowSeconds",
    }
}
