//! What must hold of OpenShift's kinds. It is written from their documentation, and shares no code with their
//! controllers.

mod builds;
mod rollouts;
mod secrets_and_addresses;

use std::sync::Arc;

use towtank_apiserver::{Kind, Object};
use towtank_controllers::named;

use super::{AtRest, BuiltIn, Finding, Violation, Violations, built_in};

pub(super) const INVARIANTS: &[BuiltIn] = &[
    built_in::<rollouts::OneDeployer>(
        "one-deployer",
        "A DeploymentConfig never has two deployer pods that have not ended.",
    )
    .only_with(&[named::DEPLOYER]),
    built_in::<rollouts::RolledOut>(
        "deploymentconfig-rolled-out",
        "At rest, a DeploymentConfig has followed its triggers, and only its last complete rollout has replicas.",
    )
    .only_with(&[named::DEPLOYMENT_CONFIG]),
    built_in::<builds::SerialBuilds>("serial-builds", "No serial Build starts while another of its BuildConfig runs.")
        .only_with(&[named::BUILD]),
    built_in::<builds::BuildsEnd>(
        "builds-end",
        "At rest, each Build has ended or visibly waits, and a BuildConfig keeps no more than its limits.",
    )
    .only_with(&[named::BUILD]),
    built_in::<secrets_and_addresses::ServingCerts>(
        "serving-certs-issued",
        "At rest, a Service that asks for a certificate has its own, or says why not.",
    )
    .only_with(&[named::SERVING_CERT]),
    built_in::<secrets_and_addresses::OnePullSecret>(
        "one-pull-secret",
        "At rest, each ServiceAccount has just one dockercfg Secret, and lists it.",
    )
    .only_with(&[named::DOCKERCFG]),
    built_in::<secrets_and_addresses::DistinctIngressIps>(
        "distinct-ingress-ips",
        "At rest, each LoadBalancer Service has an ingress IP of its own, which is among its external IPs.",
    )
    .only_with(&[named::INGRESS_IP]),
];

/// What is wrong with an object, as a clause.
#[derive(Debug, thiserror::Error)]
#[error("at rest, {0} {1}")]
struct Amiss(Arc<Object>, String);

impl Finding for Amiss {}

/// Judges each object of a kind that is meant to stay, and that the server has refused nothing for.
fn judge_each(rest: &AtRest, kind: Kind, judge: impl Fn(&Arc<Object>) -> Option<String>) -> Violations {
    let stays = |it: &Object| !it.is_deleting() && rest.has_live_namespace(it) && !rest.is_refused(it);
    let objects = rest.server.peek_all(kind, "").filter(|it| stays(it));
    objects.filter_map(|it| Some(Violation::new(Amiss(it.clone(), judge(it)?)).about([it]))).collect()
}

fn has_ended(pod: &Object) -> bool {
    matches!(pod.body["status"]["phase"].str(), "Succeeded" | "Failed")
}
