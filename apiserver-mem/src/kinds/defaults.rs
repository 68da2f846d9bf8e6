//! What the server fills in. A default belongs to a type, so it applies wherever that type appears.

use super::{config, pod};
use crate::{Json, json};

/// Runs after the parts of the value have their own defaults, so what it adds must be complete.
pub(crate) type Defaulter = fn(&mut Json);

const FILE_MODE: i32 = 0o644;

pub(crate) fn of(type_name: &str) -> Option<Defaulter> {
    Some(match type_name {
        "apps.v1.ReplicaSetSpec" => |spec| spec.set_default("replicas", 1),
        "apps.v1.StatefulSetSpec" => stateful_set,
        "core.v1.ConfigMapVolumeSource"
        | "core.v1.DownwardAPIVolumeSource"
        | "core.v1.ProjectedVolumeSource"
        | "core.v1.SecretVolumeSource" => |source| source.set_default("defaultMode", FILE_MODE),
        "core.v1.Container" | "core.v1.EphemeralContainer" => container,
        "core.v1.GRPCAction" => |action| action.set_default("service", ""),
        "core.v1.HTTPGetAction" => |action| {
            action.set_default("path", "/");
            action.set_default("scheme", "HTTP");
        },
        "core.v1.HostPathVolumeSource" => |source| source.set_default("type", ""),
        "core.v1.NamespaceStatus" => |status| status.set_default("phase", "Active"),
        "core.v1.NodeStatus" => |status| status.set_default("allocatable", status["capacity"].clone()),
        "core.v1.ObjectFieldSelector" => |selector| selector.set_default("apiVersion", "v1"),
        "core.v1.PersistentVolumeClaimSpec" => |spec| spec.set_default("volumeMode", "Filesystem"),
        "core.v1.PersistentVolumeClaimStatus" => |status| status.set_default("phase", "Pending"),
        "core.v1.Pod" => pod::defaults,
        "core.v1.PodSpec" => pod_spec,
        "core.v1.Probe" => probe,
        "core.v1.Secret" => config::secret_defaults,
        "core.v1.ServiceAccountTokenProjection" => |token| token.set_default("expirationSeconds", 3600),
        "core.v1.Volume" => |volume| {
            if volume.map().keys().all(|key| key == "name") {
                volume.set("emptyDir", json! {});
            }
        },
        _ => return None,
    })
}

fn pod_spec(spec: &mut Json) {
    spec.set_default("dnsPolicy", "ClusterFirst");
    spec.set_default("restartPolicy", "Always");
    spec.set_default("schedulerName", "default-scheduler");
    spec.set_default("securityContext", json! {});
    spec.set_default("terminationGracePeriodSeconds", 30);
    // `serviceAccount` is an old name for the same field.
    spec.set_default("serviceAccountName", spec["serviceAccount"].clone());
    spec.set("serviceAccount", spec["serviceAccountName"].clone());
}

fn container(container: &mut Json) {
    if container["imagePullPolicy"].is_null() {
        container.set("imagePullPolicy", if is_latest(container["image"].str()) { "Always" } else { "IfNotPresent" });
    }
    container.set_default("terminationMessagePath", "/dev/termination-log");
    container.set_default("terminationMessagePolicy", "File");
}

fn is_latest(image: &str) -> bool {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, tag)) => tag == "latest",
        None => digest.is_empty() && !name.is_empty(),
    }
}

fn probe(probe: &mut Json) {
    probe.set_default("failureThreshold", 3);
    probe.set_default("periodSeconds", 10);
    probe.set_default("successThreshold", 1);
    probe.set_default("timeoutSeconds", 1);
}

fn stateful_set(spec: &mut Json) {
    spec.set_default("podManagementPolicy", "OrderedReady");
    spec.set_default("replicas", 1);
    spec.set_default("revisionHistoryLimit", 10);
    let strategy = &mut spec["updateStrategy"];
    if strategy["type"].is_null() {
        strategy.set("type", "RollingUpdate");
        strategy.set_default("rollingUpdate", json! {});
    }
    if strategy["type"].str() == "RollingUpdate" && strategy["rollingUpdate"].is_set() {
        strategy["rollingUpdate"].set_default("partition", 0);
        // Its feature gate is off in 1.34.
        strategy["rollingUpdate"].set("maxUnavailable", Json::Null);
    }
    for when in ["whenDeleted", "whenScaled"] {
        spec["persistentVolumeClaimRetentionPolicy"].set_default(when, "Retain");
    }
    if spec["volumeClaimTemplates"].is_set() {
        for claim in spec["volumeClaimTemplates"].items_mut() {
            claim.set("apiVersion", "v1");
            claim.set("kind", "PersistentVolumeClaim");
        }
    }
}
