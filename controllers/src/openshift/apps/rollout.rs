//! The ReplicationController of one version of a DeploymentConfig.

use towtank_model::{Json, Key, Kind, Map, Meta, Object, OwnerReference, Str, format_str, json};

/// A label and an annotation of a rollout, and an annotation of its pods.
pub(super) const CONFIG_NAME: &str = "openshift.io/deployment-config.name";
/// An annotation of its pods and of its deployer.
pub(super) const ROLLOUT_NAME: &str = "openshift.io/deployment.name";
/// The label of its deployer and of its hooks.
pub(super) const DEPLOYER_FOR: &str = "openshift.io/deployer-pod-for.name";
pub(super) const PHASE: &str = "openshift.io/deployment.phase";
pub(super) const REASON: &str = "openshift.io/deployment.status-reason";
pub(super) const CANCELLED: &str = "openshift.io/deployment.cancelled";
pub(super) const DESIRED: &str = "kubectl.kubernetes.io/desired-replicas";
pub(super) const REPLICAS: &str = "openshift.io/deployment.replicas";
const VERSION: &str = "openshift.io/deployment-config.latest-version";
const ENCODED_CONFIG: &str = "openshift.io/encoded-deployment-config";

/// In the order in which a rollout goes through them. It never goes back.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Phase {
    New,
    Pending,
    Running,
    Complete,
    Failed,
}

impl Phase {
    pub(super) fn of(rollout: &Object) -> Phase {
        let all = [Phase::Pending, Phase::Running, Phase::Complete, Phase::Failed];
        all.into_iter().find(|it| rollout.annotations.get_str(PHASE) == Some(it.name())).unwrap_or(Phase::New)
    }

    pub(super) fn name(self) -> &'static str {
        ["New", "Pending", "Running", "Complete", "Failed"][self as usize]
    }

    pub(super) fn is_final(self) -> bool {
        self >= Phase::Complete
    }
}

pub(super) fn version_of(rollout: &Object) -> i64 {
    rollout.annotations.get_str(VERSION).and_then(|it| it.parse().ok()).unwrap_or(-1)
}

pub(super) fn replicas_of(rollout: &Object) -> i64 {
    rollout.body["spec"]["replicas"].int()
}

pub(super) fn is_cancelled(rollout: &Object) -> bool {
    rollout.annotations.get_str(CANCELLED).is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

/// The spec that its DeploymentConfig had when it was made.
pub(super) fn spec_behind(rollout: &Object) -> Option<Json> {
    let config: Json = serde_json::from_str(rollout.annotations.get_str(ENCODED_CONFIG)?).ok()?;
    Some(config["spec"].clone())
}

pub(super) fn key_of(config: &Key, version: i64) -> Key {
    config.sibling(format_str!("{}-{version}", config.name))
}

/// Of its deployer, or of one of its hooks.
pub(super) fn pod_key(rollout: &Key, suffix: &str) -> Key {
    rollout.sibling(format_str!("{}-{suffix}", rollout.name))
}

fn with_entries<const N: usize>(base: &Map, entries: [(&'static str, Str); N]) -> Map {
    let mut all = base.clone();
    entries.into_iter().for_each(|(key, value)| all.insert(key, value));
    all
}

/// That of the latest version. It has no replicas until its deployer gives it some.
pub(super) fn for_latest(config: &Object) -> Object {
    let spec = &config.body["spec"];
    let version = config.body["status"]["latestVersion"].int();
    let key = key_of(&config.key, version);
    let (name, version) = (&config.key.name, format_str!("{version}"));
    let own_labels = || [("deployment", key.name.clone()), ("deploymentconfig", name.clone())];
    let origin = [(CONFIG_NAME, name.clone()), (ROLLOUT_NAME, key.name.clone()), (VERSION, version.clone())];
    let metadata = json! {
        "annotations": with_entries(spec.at("template.metadata.annotations").map(), origin),
        "labels": with_entries(spec.at("template.metadata.labels").map(), own_labels()),
    };
    let body = json! {
        "minReadySeconds": &spec["minReadySeconds"],
        "replicas": 0,
        "selector": with_entries(spec["selector"].map(), own_labels()),
        "template": json! { "metadata": metadata, "spec": &spec["template"]["spec"] },
    };
    let bare = Object { meta: Meta { managed_fields: Json::Null, ..config.meta.clone() }, ..config.clone() };
    let annotations = [
        (CONFIG_NAME, name.clone()),
        (DESIRED, format_str!("{}", spec["replicas"].int())),
        (ENCODED_CONFIG, bare.to_json("apps.openshift.io/v1").to_string().into()),
        (PHASE, Phase::New.name().into()),
        (REASON, config.body.at("status.details.message").to_str()),
        (REPLICAS, "0".into()),
        (VERSION, version),
    ];
    let meta = Meta {
        annotations: with_entries(&Map::new(), annotations),
        labels: with_entries(&config.labels, [(CONFIG_NAME, name.clone())]),
        owner_references: [config.controller_reference()].into(),
        ..Meta::named(key)
    };
    Object::new(Kind::REPLICATION_CONTROLLER, meta, json! { "spec": body })
}

/// A pod that works for the rollout, with the labels and the annotations that its strategy gives such pods.
pub(super) fn helper_pod(rollout: &Object, config_spec: &Json, suffix: &str, container: Json) -> Object {
    let strategy = &config_spec["strategy"];
    let own = rollout.body.at("spec.template.spec");
    let config_name = rollout.annotations.get(CONFIG_NAME).map(Json::to_str).unwrap_or_default();
    let annotations = [(CONFIG_NAME, config_name), (ROLLOUT_NAME, rollout.key.name.clone())];
    // It must not be the controller, or the ReplicationController would count the pod among its own.
    let owner = OwnerReference { controller: None, block_owner_deletion: None, ..rollout.controller_reference() };
    let meta = Meta {
        annotations: with_entries(strategy["annotations"].map(), annotations),
        labels: with_entries(strategy["labels"].map(), [(DEPLOYER_FOR, rollout.key.name.clone())]),
        owner_references: [owner].into(),
        ..Meta::named(pod_key(&rollout.key, suffix))
    };
    let spec = json! {
        "activeDeadlineSeconds": &strategy["activeDeadlineSeconds"],
        "containers": [container],
        "imagePullSecrets": &own["imagePullSecrets"],
        "nodeSelector": &own["nodeSelector"],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 10,
        "tolerations": &own["tolerations"],
    };
    Object::new(Kind::POD, meta, json! { "spec": spec })
}
