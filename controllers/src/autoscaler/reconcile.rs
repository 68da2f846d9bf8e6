//! One sync of one autoscaler: read the target's Scale, decide, write it, and report in conditions and Events.

use std::sync::Arc;

use towtank_model::api::{HorizontalPodAutoscaler, Typed, set_condition};
use towtank_model::{
    Action, Body, Json, Key, Object, Reason, Request, Result, Selector, Status, Subresource, Time, json,
};

use super::behavior::History;
use super::replica_calculator::{Proposal, ReplicaCalculator, Unreadable};
use super::{Autoscalers, Load, PERIOD};
use crate::runtime::{Client, Purpose, Severity};

/// Whether the Scale can be read and written.
const ABLE: &str = "AbleToScale";
/// Whether the metrics give a number of replicas.
const ACTIVE: &str = "ScalingActive";
/// Whether that number was cut to a limit.
const LIMITED: &str = "ScalingLimited";

/// One sync of one autoscaler.
pub(super) struct AutoscalerSync<'a> {
    controller: &'a Autoscalers,
    autoscaler: &'a HorizontalPodAutoscaler,
    client: Client,
    /// The time of the tick.
    time: Time,
    /// The status that is to be written.
    status: Json,
}

impl<'a> AutoscalerSync<'a> {
    pub(super) fn new(
        controller: &'a Autoscalers,
        autoscaler: &'a HorizontalPodAutoscaler,
        time: Time,
    ) -> AutoscalerSync<'a> {
        AutoscalerSync {
            controller,
            autoscaler,
            client: controller.setup.client(),
            time,
            status: autoscaler.body["status"].clone(),
        }
    }

    /// Scales the target, and writes the status whether that worked or not. Fails only if the next tick might do better
    /// with nothing changed.
    pub(super) async fn reconcile(mut self, history: &mut History) -> Result<()> {
        let outcome = self.scale(history).await;
        if let Some(changed) = self.autoscaler.with_new_status(self.status) {
            let client = self.controller.setup.client_for(self.autoscaler.shared());
            history.written = client.update_status(changed).await?.resource_version;
        } else if self.autoscaler.resource_version < history.written {
            // An old status may look right by chance, and the event of the new one brings no further sync.
            return Err(Status::new(Reason::Conflict, "the cache does not show the last write yet"));
        }
        outcome
    }

    fn report(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let condition = json! { "message": message, "reason": reason, "status": status, "type": kind };
        set_condition(&mut self.status, condition, self.controller.setup.now());
    }

    fn warn(&self, reason: &str, message: &str) {
        self.controller.events.record(self.autoscaler, Severity::Warning, reason, message);
    }

    async fn scale(&mut self, history: &mut History) -> Result<()> {
        let (request, scale) = match self.read_scale().await {
            Ok(found) => found,
            Err(failure) => {
                let message =
                    format!("the HPA controller was unable to get the target's current scale: {}", failure.message);
                self.report(ABLE, false, "FailedGetScale", &message);
                self.warn("FailedGetScale", &failure.message);
                // A missing target needs no retry, since its creation wakes the autoscaler.
                return if failure.is(Reason::NotFound) { Ok(()) } else { Err(failure) };
            }
        };
        self.report(ABLE, true, "SucceededGetScale", "the HPA controller was able to get the target's current scale");
        let current = scale.body["spec"]["replicas"].int();
        history.resume(current, self.time.plus_seconds(-(PERIOD.as_secs() as i64)), self.time);
        self.status.set("currentReplicas", current);
        self.status.set("currentMetrics", Json::Null);
        let Some((desired, why)) = self.decide(&scale.body, current, history) else { return Ok(()) };
        if desired != current {
            // The update names the version that was read, so it fails if the target has changed since.
            let body = scale.body.clone().with("spec", json! { "replicas": desired });
            let action = Action::Update(Body::Object(Box::new(Object { body, ..Object::clone(&scale) })));
            if let Err(failure) = self.client.call(Request { action, ..request }).await {
                let message = format!("the HPA controller was unable to update the target scale: {}", failure.message);
                self.report(ABLE, false, "FailedUpdateScale", &message);
                self.warn("FailedRescale", &format!("New size: {desired}; reason: {why}; error: {}", failure.message));
                return Err(failure);
            }
            history.note_change(desired - current, self.time);
            let message = format!("the HPA controller was able to update the target scale to {desired}");
            self.report(ABLE, true, "SucceededRescale", &message);
            let message = format!("New size: {desired}; reason: {why}");
            self.controller.events.record(self.autoscaler, Severity::Normal, "SuccessfulRescale", message);
            self.status.set("lastScaleTime", self.controller.setup.now());
        }
        self.status.set("desiredReplicas", desired);
        Ok(())
    }

    /// The request that reads the target's Scale, and its answer.
    async fn read_scale(&self) -> Result<(Request, Arc<Object>)> {
        let spec = self.autoscaler.spec();
        let registry = self.controller.setup.host.registry();
        let Some(resource) = registry.of_type(spec.target_api_version(), spec.target_kind()) else {
            // No informer can tell when the kind comes to be defined.
            self.controller.queue_after(&self.autoscaler.key, self.time, Purpose::Periodic);
            let group = spec.target_api_version().rsplit_once('/').map_or("", |(group, _)| group);
            return Err(Status::new(
                Reason::NotFound,
                format!("no matches for kind {:?} in group {group:?}", spec.target_kind()),
            ));
        };
        self.controller.follow_targets(resource.kind);
        let request = Request::new(resource.kind, self.autoscaler.key.sibling(spec.target_name()), Action::Get)
            .on(Subresource::Scale);
        Ok((request.clone(), self.client.call(request).await?))
    }

    /// The number of replicas and the reason for a change, or `None` if the metrics do not tell.
    fn decide(&mut self, scale: &Json, current: i64, history: &mut History) -> Option<(i64, String)> {
        let spec = self.autoscaler.spec();
        // To scale a target to zero is how a user switches its autoscaler off. A size that is out of bounds is put
        // right without a look at the metrics.
        if current == 0 {
            let message = "scaling is disabled since the replica count of the target is zero";
            self.report(ACTIVE, false, "ScalingDisabled", message);
            self.controller.setup.host.lacks_load(self.autoscaler, false);
            return Some((0, String::new()));
        } else if current > spec.max_replicas() {
            return Some((spec.max_replicas(), "Current number of replicas above Spec.MaxReplicas".into()));
        } else if current < spec.min_replicas() {
            return Some((spec.min_replicas(), "Current number of replicas below Spec.MinReplicas".into()));
        }
        let proposal = self.calculator(scale).and_then(|calculator| self.highest_proposal(&calculator, current));
        let lacks_load = proposal.as_ref().is_err_and(|(_, why)| why.lacks_load);
        self.controller.setup.host.lacks_load(self.autoscaler, lacks_load);
        let Proposal { replicas, name, .. } = match proposal {
            Ok(proposal) => proposal,
            Err((reason, Unreadable { message, .. })) => {
                self.report(ACTIVE, false, &reason, &message);
                self.warn(&reason, &message);
                return None;
            }
        };
        let message = format!("the HPA was able to successfully calculate a replica count from {name}");
        self.report(ACTIVE, true, "ValidMetricFound", &message);
        let normalized = history.normalize(spec, current, replicas, self.time);
        let (reason, message) =
            normalized.stabilised.unwrap_or(("ReadyForNewScale", "recommended size matches current size"));
        self.report(ABLE, true, reason, message);
        let (reason, message) =
            normalized.limited.unwrap_or(("DesiredWithinRange", "the desired count is within the acceptable range"));
        self.report(LIMITED, normalized.limited.is_some(), reason, message);
        Some((
            normalized.replicas,
            if replicas > current { format!("{name} above target") } else { "All metrics below target".into() },
        ))
    }

    /// Gathers the target's pods and the load. An error has the reason of a condition.
    fn calculator<'s>(&self, scale: &'s Json) -> Result<ReplicaCalculator<'s>, (String, Unreadable)>
    where
        'a: 's,
    {
        let AutoscalerSync { controller, autoscaler, .. } = *self;
        let selector = scale["status"]["selector"].str().parse().ok().filter(|it: &Selector| !it.is_empty());
        controller.selectors.set(&autoscaler.key, selector.clone());
        let selector =
            selector.ok_or(("InvalidSelector".into(), "the HPA target's scale is missing a selector".into()))?;
        let pods = controller.pods.matching(&autoscaler.key.namespace, &selector);
        let mut autoscalers: Vec<_> = pods.iter().flat_map(|pod| controller.selectors.selecting(pod)).collect();
        autoscalers.sort();
        autoscalers.dedup();
        // Two autoscalers of the same pods would undo each other's work, so neither acts.
        if autoscalers.len() > 1 {
            // Nothing tells one of them when another goes.
            controller.queue_after(&autoscaler.key, self.time, Purpose::Periodic);
            let autoscalers: Vec<_> = autoscalers.iter().map(|key| format!("{}/{}", key.namespace, key.name)).collect();
            let message =
                format!("pods by selector {selector} are controlled by multiple HPAs: [{}]", autoscalers.join(" "));
            return Err(("AmbiguousSelector".into(), message.into()));
        }
        Ok(ReplicaCalculator {
            autoscaler,
            scale,
            pods,
            all_pods: &controller.pods,
            loads: self.loads(),
            now: self.time,
        })
    }

    /// A malformed annotation is reported to the host, so that a mistake in it is not taken for a lack of load.
    fn loads(&self) -> Vec<Load> {
        let namespace = self.controller.namespaces.get(&Key::cluster(self.autoscaler.key.namespace.clone()));
        let Some(namespace) = namespace else { return Vec::new() };
        Load::listed_in(&namespace).and_then(|items| items.iter().map(Load::read).collect()).unwrap_or_else(|why| {
            self.controller.setup.host.unsupported(&namespace, why);
            Vec::new()
        })
    }

    /// The metric that asks for the most replicas wins. One that cannot be read might have asked for more, so then the
    /// others may not scale down.
    fn highest_proposal(
        &mut self,
        calculator: &ReplicaCalculator,
        current: i64,
    ) -> Result<Proposal, (String, Unreadable)> {
        let metrics = self.autoscaler.spec().metrics();
        let outcomes: Vec<_> = metrics.iter().map(|metric| calculator.propose(metric)).collect();
        // A metric that cannot be read leaves an empty entry, so that the others keep the places that they have in the
        // spec.
        let statuses = outcomes.iter().map(|it| it.as_ref().map_or(json! { "type": "" }, |it| it.status.clone()));
        self.status.set("currentMetrics", Json::from_iter(statuses));
        let failure = metrics.iter().zip(&outcomes).find_map(|(metric, outcome)| {
            let why = outcome.as_ref().err()?;
            let message = format!("the HPA was unable to compute the replica count: {}", why.message);
            Some((format!("FailedGet{}Metric", metric["type"].str()), Unreadable { message, ..*why }))
        });
        let highest = outcomes.into_iter().flatten().min_by_key(|proposal| -proposal.replicas);
        let proposal = highest.filter(|it| failure.is_none() || it.replicas >= current);
        proposal.ok_or_else(|| failure.unwrap_or_else(|| (String::new(), "".into())))
    }
}
