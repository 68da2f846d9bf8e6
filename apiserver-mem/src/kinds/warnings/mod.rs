//! What a client is told about an object that was stored all the same.
//!
//! They are Kubernetes' own, about what is deprecated or probably a mistake.

mod pod;

use pod::{pod_spec, whole_bytes};

use super::check::{Check, findings};
use super::network::ingress::CLASS_ANNOTATION;
use crate::api::ServiceSpec;
use crate::{Json, Kind, Object, names};

/// The warnings for an object that was just created.
pub(crate) fn warnings(object: &Object) -> Vec<String> {
    let mut all = about_content(object);
    let is_host_name = matches!(
        object.kind,
        Kind::CRON_JOB | Kind::DEPLOYMENT | Kind::JOB | Kind::POD | Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER
    );
    if let Some(problem) = names::dns_label(&object.key.name).filter(|_| is_host_name) {
        let names = if object.kind == Kind::POD { "the Pod's hostname" } else { "Pod names and hostnames" };
        let advice = "which can result in surprising behavior; a DNS label is recommended";
        all.insert(0, format!("metadata.name: this is used in {names}, {advice}: [{problem}]"));
    }
    if object.kind == Kind::INGRESS
        && object.annotations.contains_key(CLASS_ANNOTATION)
        && object.body.at("spec.ingressClassName").is_null()
    {
        all.push(format!("annotation {CLASS_ANNOTATION:?} is deprecated, please use 'spec.ingressClassName' instead"));
    }
    all
}

/// The warnings for an object that was just changed from `old`.
pub(crate) fn update_warnings(object: &Object, old: &Object) -> Vec<String> {
    // A client is warned again only if it changed the spec, and never for a pod, whose spec is mostly fixed.
    let is_news = object.kind != Kind::POD && (object.generation == 0 || object.generation != old.generation);
    if is_news { about_content(object) } else { Vec::new() }
}

/// The warnings about the body, which a create and an update share.
fn about_content(object: &Object) -> Vec<String> {
    let found = findings(&object.body, |root| match object.kind {
        Kind::CRON_JOB => pod_spec(&root.get("spec.jobTemplate.spec.template.spec")),
        Kind::DAEMON_SET | Kind::DEPLOYMENT | Kind::JOB | Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER => {
            pod_spec(&root.get("spec.template.spec"))
        }
        Kind::STATEFUL_SET => stateful_set(&root.get("spec")),
        Kind::PERSISTENT_VOLUME => root.get("spec.persistentVolumeReclaimPolicy").warn_if(
            root.at("spec.persistentVolumeReclaimPolicy").str() == "Recycle",
            "The Recycle reclaim policy is deprecated. Instead, the recommended approach is to use dynamic \
             provisioning.",
        ),
        Kind::PERSISTENT_VOLUME_CLAIM => whole_bytes(&root.get("spec.resources"), &["storage"]),
        Kind::ENDPOINT_SLICE => {
            root.get("spec.addressType").warn_if(root["addressType"].str() == "FQDN", "FQDN endpoints are deprecated")
        }
        Kind::POD => pod_spec(&root.get("spec")),
        Kind::POD_TEMPLATE => pod_spec(&root.get("template.spec")),
        _ => {}
    });
    let found = found.iter().map(ToString::to_string);
    found.chain((object.kind == Kind::SERVICE).then(|| service(&object.body["spec"])).into_iter().flatten()).collect()
}

impl Check<'_> {
    /// A warning is gathered as a cause with no reason, so that it gets its path as a cause does.
    fn warn_if(&self, is_odd: bool, why: impl std::fmt::Display) {
        if is_odd {
            self.report("", why, "");
        }
    }
}

/// The fields that the Service's type gives no meaning to.
fn service(spec: &Json) -> impl Iterator<Item = String> {
    let is_headless = ServiceSpec(spec).is_headless();
    let is_alias = ServiceSpec(spec).is("ExternalName");
    let ignored = [
        (is_headless && spec["loadBalancerIP"].is_set(), "spec.loadBalancerIP is ignored for headless services"),
        (is_headless && spec["externalIPs"].is_set(), "spec.externalIPs is ignored for headless services"),
        (
            is_headless && spec["sessionAffinity"].str() != "None",
            "spec.SessionAffinity is ignored for headless services",
        ),
        (is_alias && spec["externalIPs"].is_set(), "spec.externalIPs is ignored when spec.type is \"ExternalName\""),
        (
            !is_alias && spec["externalName"].is_set(),
            "spec.externalName is ignored when spec.type is not \"ExternalName\"",
        ),
    ];
    ignored.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into())
}

fn stateful_set(spec: &Check) {
    pod_spec(&spec.get("template.spec"));
    for claim in spec.get("volumeClaimTemplates").each() {
        whole_bytes(&claim.holding("resources", claim.at("spec.resources")), &["storage"]);
    }
    let limit = spec.get("revisionHistoryLimit");
    limit.warn_if(limit.is_below(0), "a negative value retains all historical revisions; a value >= 0 is recommended");
}
