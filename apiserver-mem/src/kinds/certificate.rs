//! CertificateSigningRequests. What is asked never changes; the verdict and the certificate are each given once.

use super::check::Check;
use super::{PLAIN, Rules, old_spec};
use crate::{Json, Object, Subresource, Time, UserInfo, names, pki};

/// A condition of one of these types is true, and stays.
const VERDICTS: [&str; 3] = ["Approved", "Denied", "Failed"];
const USAGES: &str = "any,cert sign,client auth,code signing,content commitment,crl sign,data encipherment,decipher only,\
    digital signature,email protection,encipher only,ipsec end system,ipsec tunnel,ipsec user,key agreement,\
    key encipherment,microsoft sgc,netscape sgc,ocsp signing,s/mime,server auth,signing,timestamping";

pub(super) const RULES: Rules = Rules {
    name: names::path_segment,
    prepare: |request, old| _ = old.map(|_| request.body.set("spec", old_spec(old))),
    validate,
    validate_status,
    selectable: &["spec.signerName"],
    has_owned_spec: false,
    ..PLAIN
};

/// A request is on the record as that of whoever sends it, whatever it says.
pub(crate) fn sign_as(request: &mut Object, user: &UserInfo) {
    let user = user.to_json();
    ["extra", "groups", "uid", "username"].into_iter().for_each(|field| request.body["spec"].set(field, &user[field]));
}

/// Reports what is wrong with a field of PEM. Without the feature `certificates` it is taken as it is.
fn check_pem<T>(field: &Check, read: fn(&[u8]) -> pki::Result<T>) {
    if let Err(pki::Failure::Invalid(why)) = read(&pki::bytes_in(field)) {
        field.wrong_if(true, &why);
    }
}

fn validate(root: &Check, _: &Object, old: Option<&Object>) {
    if old.is_some() {
        return;
    }
    let spec = root.get("spec");
    check_pem(&spec.get("request"), pki::read_request);
    let usages = spec.get("usages");
    usages.required();
    usages.unique_values();
    usages.each().for_each(|usage| usage.one_of(&Vec::from_iter(USAGES.split(','))));
    spec.get("signerName").required_name(signer_name);
    let seconds = spec.get("expirationSeconds");
    seconds.invalid_if(seconds.is_below(600), "may not specify a duration less than 600 seconds (10 minutes)");
}

fn signer_name(name: &str) -> Option<&'static str> {
    let Some((domain, path)) = name.split_once('/').filter(|(_, path)| !path.contains('/')) else {
        return Some("must be a fully qualified domain and path of the form 'example.com/signer-name'");
    };
    names::unless(name != "kubernetes.io/legacy-unknown", "the legacy signerName is not allowed via this API version")
        .or(domain.split('.').find_map(names::dns_label))
        .or(names::unless(domain.contains('.'), "should be a domain with at least two segments separated by dots"))
        .or(path.split('.').find_map(names::dns_subdomain))
}

fn of_type<'a>(status: &'a Json, kind: &'a str) -> impl Iterator<Item = &'a Json> {
    status["conditions"].items().iter().filter(move |it| it["type"].str() == kind)
}

/// The status after a write. An approver gives only conditions, and a signer cannot edit those of an approver.
pub(crate) fn status_after(subresource: Subresource, given: &Json, stored: &Json, now: Time) -> Json {
    let stamped = |condition: &Json| {
        let kind = condition["type"].str();
        let is_approvers = subresource == Subresource::Status && matches!(kind, "Approved" | "Denied");
        if let Some(kept) = of_type(stored, kind).next().filter(|_| is_approvers) {
            return kept.clone();
        }
        let unchanged = of_type(stored, kind).find(|it| it["status"] == condition["status"]);
        let mut condition = condition.clone();
        condition
            .set_default("lastTransitionTime", unchanged.map_or(now.into(), |it| it["lastTransitionTime"].clone()));
        condition.set_default("lastUpdateTime", now);
        condition
    };
    let conditions = Json::unless_zero(Json::from_iter(given["conditions"].items().iter().map(stamped)));
    if subresource == Subresource::Approval { stored } else { given }.clone().with("conditions", conditions)
}

/// Only an approver may add a verdict.
pub(crate) fn refuse_new_verdicts(status: &Check, old: &Object) {
    for verdict in ["Approved", "Denied"] {
        let is_added = of_type(status, verdict).count() > of_type(&old.body["status"], verdict).count();
        status
            .get("conditions")
            .forbidden_if(is_added, format_args!("updates may not add a condition of type {verdict:?}"));
    }
}

fn validate_status(status: &Check, _: &Object, old: &Object) {
    let was = &old.body["status"];
    let conditions = status.get("conditions");
    let has = |status: &Json, verdict: &str| of_type(status, verdict).next().is_some();
    for verdict in VERDICTS.into_iter().filter(|verdict| has(was, verdict) && !has(status, verdict)) {
        conditions.forbidden(format_args!("updates may not remove a condition of type {verdict:?}"));
    }
    conditions.unique("type");
    conditions.wrong_if(
        has(status, "Approved") && has(status, "Denied"),
        "Approved and Denied conditions are mutually exclusive",
    );
    for condition in conditions.each() {
        let kind = condition.get("type");
        kind.required();
        let is_verdict = VERDICTS.contains(&kind.str());
        condition.get("status").required_one_of(if is_verdict { &["True"] } else { &["False", "True", "Unknown"] });
    }
    let certificate = status.get("certificate");
    if *certificate != was["certificate"] {
        certificate.forbidden_if(was["certificate"].is_set(), "updates may not modify existing certificate content");
        certificate.present().inspect(|it| check_pem(it, pki::expiry_of));
    }
}
