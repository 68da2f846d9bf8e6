//! What the server fills in. A default belongs to a type, so it applies wherever that type appears.

mod config;
mod extensions;
mod network;
mod pod;
mod workloads;

use crate::{Json, json};

/// Runs after the parts of the value have their own defaults, so what it adds must be complete.
pub(crate) type Defaulter = fn(&mut Json);

const FILE_MODE: i32 = 0o644;

/// A defaulter that sets each field that is absent. A null clears a field whose feature gate is off in 1.34.
macro_rules! fill {
    ($($field:literal: $value:tt),+) => {
        |json| { $(fill!(json, $field, $value);)+ }
    };
    ($json:ident, $field:literal, null) => {
        $json.set($field, Json::Null)
    };
    ($json:ident, $field:literal, $value:expr) => {
        $json.set_default($field, $value)
    };
}

use fill;

/// The defaulter of a type, by its name in the schema. It is looked up once, when the type is first read.
pub(crate) fn of(type_name: &str) -> Option<Defaulter> {
    match type_name.strip_prefix("core.v1.") {
        Some(name) => of_core(name),
        None => of_others(type_name).or_else(|| extensions::of(type_name)),
    }
}

/// The one field that a type's defaulter reads and changes. A write that leaves that as it is stored needs no defaults.
pub(crate) fn only_field_of(type_name: &str) -> Option<&'static str> {
    (type_name == "core.v1.Pod").then_some("spec")
}

fn of_core(name: &str) -> Option<Defaulter> {
    Some(match name {
        "AzureDiskVolumeSource" => fill! { "readOnly": false },
        "ConfigMapVolumeSource" | "DownwardAPIVolumeSource" | "ProjectedVolumeSource" | "SecretVolumeSource" => {
            fill! { "defaultMode": FILE_MODE }
        }
        "Container" | "EphemeralContainer" => pod::container,
        "ContainerStatus" => fill! { "allocatedResourcesStatus": null },
        "EndpointPort" => fill! { "protocol": "TCP" },
        "EnvVarSource" => fill! { "fileKeyRef": null },
        "GRPCAction" => fill! { "service": "" },
        "HTTPGetAction" => fill! { "path": "/", "scheme": "HTTP" },
        "HostPathVolumeSource" => fill! { "type": "" },
        "LimitRangeItem" => config::limit_range_item,
        "NamespaceStatus" => fill! { "phase": "Active" },
        "NodeSpec" => |spec| {
            first_of(spec, "podCIDR", "podCIDRs", None);
            spec.set("configSource", Json::Null);
        },
        "NodeStatus" => |status| {
            status.set_default("allocatable", status["capacity"].clone());
            status.set("config", Json::Null);
        },
        "ObjectFieldSelector" => fill! { "apiVersion": "v1" },
        "PersistentVolumeClaimSpec" => fill! { "volumeMode": "Filesystem" },
        "PersistentVolumeClaimStatus" | "PersistentVolumeStatus" => fill! { "phase": "Pending" },
        "PersistentVolumeSpec" => fill! { "persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem" },
        "Pod" => pod::pod,
        "PodSpec" => pod::spec,
        "PodStatus" => |status| {
            first_of(status, "podIP", "podIPs", Some("ip"));
            status.set("extendedResourceClaimStatus", Json::Null);
        },
        "Probe" => fill! { "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1 },
        "ReplicationControllerSpec" => workloads::replication_controller_spec,
        "Secret" => config::secret,
        "Service" => network::service,
        "ServiceAccount" => |account| {
            // Kubernetes keeps nothing of a reference to a Secret here but its name.
            let names = account["secrets"].items().iter().map(|secret| json! { "name": &secret["name"] });
            account.set("secrets", Some(Json::from_iter(names)).filter(|names| !names.is_zero()));
        },
        "ServiceAccountTokenProjection" => fill! { "expirationSeconds": 3600 },
        "ServicePort" => |port| {
            if port["targetPort"].is_zero() {
                port.set("targetPort", port["port"].clone());
            }
        },
        "Volume" => |volume| {
            // A volume that names no source is an empty folder.
            if volume.map().keys().all(|key| key == "name") {
                volume.set("emptyDir", json! {});
            }
        },
        "VolumeProjection" => fill! { "clusterTrustBundle": null, "podCertificate": null },
        _ => return None,
    })
}

fn of_others(name: &str) -> Option<Defaulter> {
    Some(match name {
        "admissionregistration.v1.MatchResources" => config::match_resources,
        "admissionregistration.v1.MutatingWebhook" => |webhook| {
            config::webhook(webhook);
            webhook.set_default("reinvocationPolicy", "Never");
        },
        "admissionregistration.v1.NamedRuleWithOperations" | "admissionregistration.v1.RuleWithOperations" => {
            fill! { "scope": "*" }
        }
        "admissionregistration.v1.ServiceReference"
        | "apiextensions.v1.ServiceReference"
        | "apiregistration.v1.ServiceReference" => fill! { "port": 443 },
        "admissionregistration.v1.ValidatingAdmissionPolicySpec" => fill! { "failurePolicy": "Fail" },
        "admissionregistration.v1.ValidatingWebhook" => config::webhook,
        "apiextensions.v1.CustomResourceDefinitionSpec" => config::definition_spec,
        "apps.v1.DaemonSetSpec" => workloads::daemon_set_spec,
        "apps.v1.DeploymentSpec" => workloads::deployment_spec,
        "apps.v1.DeploymentStatus" | "apps.v1.ReplicaSetStatus" => fill! { "terminatingReplicas": null },
        "apps.v1.ReplicaSetSpec" => fill! { "replicas": 1 },
        "apps.v1.RollingUpdateStatefulSetStrategy" => fill! { "maxUnavailable": null },
        "apps.v1.StatefulSetSpec" => workloads::stateful_set_spec,
        "autoscaling.v2.HPAScalingRules" => fill! { "tolerance": null },
        "autoscaling.v2.HorizontalPodAutoscalerSpec" => workloads::autoscaler_spec,
        "batch.v1.CronJobSpec" => workloads::cron_job_spec,
        "batch.v1.Job" => workloads::job,
        "batch.v1.PodFailurePolicyOnPodConditionsPattern" => |pattern| {
            if pattern["status"].is_zero() {
                pattern.set("status", "True");
            }
        },
        "coordination.v1.LeaseSpec" => fill! { "preferredHolder": null, "strategy": null },
        "discovery.v1.Endpoint" => fill! { "deprecatedTopology": null },
        "discovery.v1.EndpointPort" => fill! { "name": "", "protocol": "TCP" },
        "networking.v1.IngressClassParametersReference" => fill! { "scope": "Cluster" },
        "networking.v1.NetworkPolicyPort" => fill! { "protocol": "TCP" },
        "networking.v1.NetworkPolicySpec" => network::policy_spec,
        "rbac.v1.RoleRef" => config::rbac_group,
        "rbac.v1.Subject" => config::subject,
        "scheduling.v1.PriorityClass" => fill! { "preemptionPolicy": "PreemptLowerPriority" },
        "storage.v1.CSIDriverSpec" => fill! {
            "attachRequired": true, "fsGroupPolicy": "ReadWriteOnceWithFSType", "podInfoOnMount": false,
            "requiresRepublish": false, "seLinuxMount": false, "storageCapacity": false, "nodeAllocatableUpdatePeriodSeconds": null,
            "volumeLifecycleModes": ["Persistent"]
        },
        "storage.v1.StorageClass" => fill! { "reclaimPolicy": "Delete", "volumeBindingMode": "Immediate" },
        _ => return None,
    })
}

/// Keeps a field equal to the first item of the list that succeeded it, or to that item's `inner` field.
/// If they disagree the older field wins, as only an older client would have changed it alone.
fn first_of(json: &mut Json, single: &'static str, list: &'static str, inner: Option<&'static str>) {
    let first = json[list].items().first().map_or(Json::null(), |item| inner.map_or(item, |field| &item[field]));
    if json[single].is_null() {
        json.set(single, first.clone());
    } else if json[single] != *first {
        let value = json[single].clone();
        json.set(list, [inner.map_or(value.clone(), |field| Json::Null.with(field, value))]);
    }
}
