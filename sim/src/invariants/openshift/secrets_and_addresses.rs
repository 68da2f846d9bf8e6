//! What OpenShift gives to Services and ServiceAccounts.

use towtank_apiserver::api::ServiceSpec;
use towtank_apiserver::{Json, Kind, Object, Set, Table};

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
        let mut by_owner = Table::<_, Vec<_>>::default();
        let secrets = rest.server.peek_all(Kind::SECRET, "");
        for secret in secrets.filter(|it| it.body["type"].str() == "kubernetes.io/dockercfg") {
            for uid in Set::from_iter(secret.owner_references.iter().map(|it| &it.uid)) {
                by_owner.entry(secret.key.sibling(uid.clone())).or_default().push(secret);
            }
        }
        judge_each(rest, Kind::SERVICE_ACCOUNT, |account| {
            let own = by_owner.get(&account.key.sibling(account.uid.clone()));
            let listed = account.body["imagePullSecrets"].items();
            match own.map_or(&[][..], Vec::as_slice) {
                [only] if listed.iter().any(|it| it["name"].str() == only.key.name) => None,
                [only] => Some(format!("does not list {only}")),
                all => Some(format!("has {} dockercfg Secrets", all.len())),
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
        let mut holders = Table::<_, Vec<_>>::default();
        for service in rest.server.peek_all(Kind::SERVICE, "").filter(|it| is_ours(it)) {
            holders.entry(address_of(service).cloned()).or_default().push(service);
        }
        judge_each(rest, Kind::SERVICE, |service| match address_of(service) {
            _ if !is_ours(service) => None,
            None => Some("has no ingress IP".into()),
            Some(ip) if !service.body["spec"]["externalIPs"].items().contains(ip) => {
                Some(format!("lacks its ingress IP {ip} among its external IPs"))
            }
            ip => {
                let other = holders[&ip.cloned()].iter().find(|it| it.uid != service.uid)?;
                Some(format!("has the ingress IP of {other}"))
            }
        })
    }
}
