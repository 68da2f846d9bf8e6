//! DeploymentConfigs. Each version is a ReplicationController, here called a rollout, whose annotations hold its state.
//!
//! | File | Does |
//! |---|---|
//! | [`config`] | Decides that there is a new version, creates its rollout, and scales between rollouts |
//! | [`deployer`] | Runs a pod for a rollout, and takes the rollout's phase from that pod's |
//! | [`deployer_pod`] | What that pod does: it moves the replicas over |

pub(super) mod api;
pub(super) mod config;
pub(super) mod deployer;
pub(super) mod deployer_pod;
mod hooks;
mod rollout;
mod status;
mod strategies;

use std::sync::LazyLock;

use towtank_model::api::{CONTAINER_LISTS, Field, IntOrPercent};
use towtank_model::{Json, Kind, Str};

pub(super) static CONFIG: LazyLock<Kind> = LazyLock::new(|| Kind::new("apps.openshift.io", "DeploymentConfig"));

/// Gives an image to the containers of the trigger at this index of a spec.
pub(super) fn set_image(spec: &mut Json, trigger: usize, image: &Str) {
    let params = &mut spec["triggers"].items_mut()[trigger]["imageChangeParams"];
    params.set("lastTriggeredImage", image);
    let names = params["containerNames"].clone();
    let pod = spec.at_mut("template.spec");
    for list in CONTAINER_LISTS {
        let updated = pod[list].items().iter().map(|it| match names.items().contains(&it["name"]) {
            true => it.clone().with("image", image),
            false => it.clone(),
        });
        pod.set(list, Json::unless_zero(Json::from_iter(updated)));
    }
}

/// The `rollingParams` or the `recreateParams` of a spec.
fn params_of(spec: &Json) -> &Json {
    let strategy = &spec["strategy"];
    &strategy[if strategy["type"].str() == "Rolling" { "rollingParams" } else { "recreateParams" }]
}

/// How many pods a rolling update may have beyond the replicas, and how many of those may be unavailable.
fn leeway(spec: &Json, replicas: i64) -> (i64, i64) {
    let share = |field: &str| IntOrPercent::read(&params_of(spec)[field]);
    match (share("maxSurge").rounded_up(replicas), share("maxUnavailable").rounded_down(replicas)) {
        (0, 0) if spec["strategy"]["type"].str() == "Rolling" => (0, 1),
        both => both,
    }
}
