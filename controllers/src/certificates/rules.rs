//! What each built-in signer is willing to sign. The words of a refusal are Kubernetes'.

use towtank_model::pki::{AltName, Applicant};

pub(super) const KUBELET_CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";

/// It fails with the first objection.
pub(super) type Rule = fn(&Applicant, &[&str]) -> Result<(), String>;

/// `None` for somebody else's signer.
pub(super) fn of_signer(name: &str) -> Option<Rule> {
    match name {
        "kubernetes.io/kube-apiserver-client" => Some(client),
        KUBELET_CLIENT => Some(kubelet_client),
        "kubernetes.io/kubelet-serving" => Some(kubelet_serving),
        _ => None,
    }
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Only a key of RSA has a use for `key encipherment`, so that may always be there or not.
fn goes_with(purpose: &str, usage: &str) -> bool {
    [purpose, "digital signature", "key encipherment"].contains(&usage)
}

fn client(_: &Applicant, usages: &[&str]) -> Result<(), String> {
    match usages.iter().find(|usage| !goes_with("client auth", usage)) {
        Some(usage) => Err(format!("invalid usage for client certificate: {usage}")),
        None => require(usages.contains(&"client auth"), "missing required usage for client certificate: client auth"),
    }
}

pub(super) fn kubelet_client(applicant: &Applicant, usages: &[&str]) -> Result<(), String> {
    in_group_of_nodes(applicant)?;
    without_names(applicant, &["DNS", "Email", "IP", "URI"])?;
    named_as_node(applicant)?;
    only_for("client auth", usages)
}

fn kubelet_serving(applicant: &Applicant, usages: &[&str]) -> Result<(), String> {
    in_group_of_nodes(applicant)?;
    require(has_name(applicant, "DNS") || has_name(applicant, "IP"), "DNS or IP subjectAltName is required")?;
    without_names(applicant, &["Email", "URI"])?;
    only_for("server auth", usages)?;
    named_as_node(applicant)
}

fn in_group_of_nodes(applicant: &Applicant) -> Result<(), String> {
    require(applicant.organizations == ["system:nodes"], "subject organization is not system:nodes")
}

fn named_as_node(applicant: &Applicant) -> Result<(), String> {
    require(applicant.common_name.starts_with("system:node:"), "subject common name does not begin with system:node:")
}

fn has_name(applicant: &Applicant, sort: &str) -> bool {
    applicant.names.iter().any(|name| {
        matches!(
            (name, sort),
            (AltName::Dns(_), "DNS") | (AltName::Email(_), "Email") | (AltName::Ip(_), "IP") | (AltName::Uri(_), "URI")
        )
    })
}

fn without_names(applicant: &Applicant, sorts: &[&str]) -> Result<(), String> {
    sorts.iter().try_for_each(|it| require(!has_name(applicant, it), format!("{it} subjectAltNames are not allowed")))
}

fn only_for(purpose: &str, usages: &[&str]) -> Result<(), String> {
    let has_enough = usages.contains(&purpose) && usages.contains(&"digital signature");
    let mut most = [purpose, "digital signature", "key encipherment"];
    most.sort_unstable();
    require(
        has_enough && usages.iter().all(|usage| goes_with(purpose, usage)),
        format!("usages did not match [{}]", most.join(" ")),
    )
}
