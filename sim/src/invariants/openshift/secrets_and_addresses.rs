//! What OpenShift gives to Services and ServiceAccounts.

use towtank_apiserver::api::ServiceSpec;
use towtank_apiserver::{Json, Kind, Object};

use super::judge_each;
use crate::invariants::{AtRest, Invariant, Violations};

fn is_owned_by(object: &Object, owner: &Object) -> bool {
    object.owner_references.iter().any(|it| it.uid == owner.uid)
}

#[derive(Default)]
pub(super) struct ServingCerts;

impl Invariant for ServingCerts {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        judge_each(rest, Kind::SERVICE, |service| {
            let note = |name: &str| {
                let mut stages = ["beta", "alpha"].into_iter();
                stages.find_map(|it| {
                    service.annotations.get_str(&format!("service.{it}.openshift.io/serving-cert-{name}"))
                })
            };
            let name = note("secret-name").filter(|it| !it.is_empty())?;
            match rest.server.peek(Kind::SECRET, &service.key.sibling(name)) {
                None => Some(format!("lacks its Secret {name}")),
                Some(secret) if is_owned_by(secret, service) != note("generation-error").is_none() => {
                    Some(format!("does not say whether {secret} is its own"))
                }
                Some(_) => None,
            }
        })
    }
}

#[derive(Default)]
pub(super) struct OnePullSecret;

impl Invariant for OnePullSecret {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        judge_each(rest, Kind::SERVICE_ACCOUNT, |account| {
            let secrets = rest.server.peek_all(Kind::SECRET, &account.key.namespace);
            let own =
                secrets.filter(|it| it.body["type"].str() == "kubernetes.io/dockercfg" && is_owned_by(it, account));
            let listed = account.body["imagePullSecrets"].items();
            match Vec::from_iter(own)[..] {
                [only] if listed.iter().any(|it| it["name"].str() == only.key.name) => None,
                [only] => Some(format!("does not list {only}")),
                ref all => Some(format!("has {} dockercfg Secrets", all.len())),
            }
        })
    }
}

#[derive(Default)]
pub(super) struct DistinctIngressIps;

fn address_of(service: &Object) -> Option<&Json> {
    service.body.at("status.loadBalancer.ingress").items().first().map(|it| &it["ip"])
}

impl Invariant for DistinctIngressIps {
    fn at_rest(&self, rest: &AtRest) -> Violations {
        let is_ours = |it: &Object| {
            let spec = ServiceSpec(&it.body["spec"]);
            spec.is("LoadBalancer") && spec.load_balancer_class().is_none()
        };
        judge_each(rest, Kind::SERVICE, |service| {
            let others = rest.server.peek_all(Kind::SERVICE, "").filter(|it| it.uid != service.uid && is_ours(it));
            match address_of(service) {
                _ if !is_ours(service) => None,
                None => Some("has no ingress IP".into()),
                Some(ip) if !service.body["spec"]["externalIPs"].items().contains(ip) => {
                    Some(format!("lacks its ingress IP {ip} among its external IPs"))
                }
                ip => others.filter(|it| address_of(it) == ip).map(|it| format!("has the ingress IP of {it}")).next(),
            }
        })
    }
}
