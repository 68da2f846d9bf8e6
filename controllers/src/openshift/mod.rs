//! OpenShift's controllers, and what its API server does for their kinds. Nothing outside this folder uses any of it.

mod annotation_trigger;
mod apps;
mod builds;
mod dockercfg;
mod image_trigger;
mod images;
mod ingress_ip;
mod serving_cert;

use std::sync::Arc;

use towtank_model::{Cause, FieldSelector, Json, Kind, Object, Result, Status};

use crate::runtime::{AddOn, Cache, Setup, managed};
use crate::{named, service_account};

pub(crate) const ADD_ON: AddOn = AddOn::new(
    "openshift",
    "Not in `all`. Stands for the rest, which bring OpenShift's kinds with them.",
    &[
        managed(named::BUILD, builds::build::start, "Runs the pod of each Build, as its run policy allows."),
        managed(
            named::BUILD_CONFIG,
            builds::config::start,
            "Starts the first Build of a BuildConfig, and prunes old ones.",
        ),
        managed(named::DEPLOYER, apps::deployer::start, "Runs a deployer pod for each rollout of a DeploymentConfig."),
        managed(named::DEPLOYER_POD, apps::deployer_pod::start, "Does what the program in a deployer pod would."),
        managed(
            named::DEPLOYMENT_CONFIG,
            apps::config::start,
            "Gives each version of a DeploymentConfig a ReplicationController.",
        ),
        managed(named::DOCKERCFG, dockercfg::start, "Gives each ServiceAccount a Secret for the cluster's registry."),
        managed(named::IMAGE_IMPORT, images::import::start, "Fills in the tags of each ImageStream."),
        managed(named::IMAGE_TRIGGER, image_trigger::start, "Starts a rollout or a Build when an image changes."),
        managed(named::INGRESS_IP, ingress_ip::start, "Gives each LoadBalancer Service an external IP.")
            .displacing(&[named::LOAD_BALANCER]),
        managed(
            named::OPENSHIFT_ACCOUNTS,
            |setup| service_account::start_for(setup, &["builder", "deployer"]),
            "Gives each namespace the accounts builder and deployer.",
        ),
        managed(named::SERVING_CERT, serving_cert::start, "Issues a certificate to each Service that asks for one."),
    ],
)
.with_kinds(include_str!("kinds.yaml"), |kind| match kind {
    "Build" => Some(&builds::api::OF_BUILD),
    "BuildConfig" => Some(&builds::api::OF_CONFIG),
    "DeploymentConfig" => Some(&apps::api::STRATEGY),
    "ImageStream" => Some(&images::STRATEGY),
    _ => None,
});

/// These kinds have no views.
type Objects = Cache<Arc<Object>>;

fn cache_of(setup: &Setup, kind: Kind) -> Objects {
    setup.cache_of(kind, FieldSelector::default())
}

/// The triggers of one type, of a DeploymentConfig or of a BuildConfig.
fn triggers<'a>(config: &'a Object, kind: &'a str) -> impl Iterator<Item = &'a Json> {
    config.body["spec"]["triggers"].items().iter().filter(move |it| it["type"].str() == kind)
}

fn has_trigger(config: &Object, kind: &str) -> bool {
    triggers(config, kind).next().is_some()
}

/// Refuses an object for what is in one of its fields, unless the condition holds.
fn require(holds: bool, object: &Object, field: &str, why: &str) -> Result<()> {
    let cause = || Cause { reason: "FieldValueInvalid", field: field.into(), message: format!("Invalid value: {why}") };
    if holds { Ok(()) } else { Err(Status::invalid(object.kind, &object.key.name, vec![cause()])) }
}
