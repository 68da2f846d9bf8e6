//! Charges a write to the ResourceQuotas of its namespace. Only the controller gives anything back.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{PodSpec, ResourceQuota};
use crate::quota::{kind_taking, usage};
use crate::server::Handler;
use crate::{Kind, Object, Plugin, Quantity, Result, Str, Tally};

impl Handler<'_> {
    /// What is charged stays so even if the write then fails, until the controller next counts.
    pub(in crate::server) fn charge_quotas(&mut self, object: &Object, stored: Option<&Object>) -> Result<()> {
        // An update can take more only of these kinds. Any other counts as one object for life.
        let can_grow = matches!(object.kind, Kind::PERSISTENT_VOLUME_CLAIM | Kind::POD | Kind::SERVICE);
        if !self.resource.namespaced || stored.is_some() && !can_grow || !self.is_on(Plugin::ResourceQuota) {
            return Ok(());
        }
        let quotas = self.server.store.in_name_order(Kind::RESOURCE_QUOTA, &object.key.namespace);
        if quotas.is_empty() {
            return Ok(());
        }
        let quotas: Vec<_> = quotas.into_iter().map(ResourceQuota::from).collect();
        // Every quota must agree before any is charged.
        let charged: Result<Vec<_>, _> = quotas.iter().map(|quota| self.charged(quota, object, stored)).collect();
        for quota in charged.map_err(|why| self.refuse(object, &why))?.into_iter().flatten() {
            self.commit_aside(quota);
        }
        Ok(())
    }

    /// The quota with the write charged to it, `None` if that costs nothing, or why it cannot be.
    fn charged(&self, quota: &ResourceQuota, new: &Object, old: Option<&Object>) -> Result<Option<Object>, String> {
        let name = &quota.key.name;
        let status = quota.status();
        let mut wanted = usage(quota, self.resource, new, self.now);
        if wanted.0.is_empty() {
            return Ok(None);
        }
        if let Some(old) = old {
            wanted.subtract(&usage(quota, self.resource, old, self.now));
        } else if let Some(unstated) = unstated(new, status.hard().keys()) {
            return Err(format!("failed quota: {name}: must specify {unstated}"));
        }
        // A write that takes no more is let through, even if the quota is exceeded already.
        wanted.0.retain(|resource, amount| status.hard().contains_key(resource) && *amount > Quantity::default());
        if wanted.0.is_empty() {
            return Ok(None);
        }
        let limited = status.hard().keys().filter(|it| kind_taking(it, &self.server.registry) == Some(new.kind));
        let limited: Vec<_> = limited.map(Str::as_str).collect();
        // Until the controller has counted, nobody can say whether there is room.
        if limited.iter().any(|resource| !status.used().contains_key(resource)) {
            return Err(format!("status unknown for quota: {name}, resources: {}", limited.join(",")));
        }
        let hard = Tally::read(status.hard());
        let mut used = Tally::read(status.used());
        let exceeded: Vec<_> = wanted.0.keys().filter(|it| used.get(it).plus(wanted.get(it)) > hard.get(it)).collect();
        if !exceeded.is_empty() {
            let [wanted, used, hard] = [&wanted, &used, &hard]
                .map(|list| exceeded.iter().map(|it| format!("{it}={}", list.get(it))).collect::<Vec<_>>().join(","));
            return Err(format!("exceeded quota: {name}, requested: {wanted}, used: {used}, limited: {hard}"));
        }
        used.add(&wanted);
        Ok(quota.with_new_status(status.0.clone().with("used", used.to_map())))
    }
}

/// Where a quota limits CPU or memory, every container must state it. Such as `limits.cpu for: app,proxy`.
fn unstated<'a>(pod: &Object, limited: impl Iterator<Item = &'a Str>) -> Option<String> {
    let spec = PodSpec(&pod.body["spec"]);
    // A pod that states resources for itself as a whole need not for each container.
    if pod.kind != Kind::POD || !spec.0["resources"].is_zero() {
        return None;
    }
    let mut lacking: BTreeMap<&Str, BTreeSet<&str>> = BTreeMap::new();
    for name in limited {
        if let (side, resource @ ("cpu" | "memory")) = name.split_once('.').unwrap_or(("requests", name)) {
            let containers = spec.containers().chain(spec.init_containers());
            for container in containers.filter(|it| it.0["resources"][side][resource].is_null()) {
                lacking.entry(name).or_default().insert(container.name());
            }
        }
    }
    let each =
        lacking.into_iter().map(|(name, containers)| format!("{name} for: {}", Vec::from_iter(containers).join(",")));
    Some(each.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}
