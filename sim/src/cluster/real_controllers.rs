//! What can be told of the requests of Kubernetes' own programs: which controller sends one, and for which owner.

use std::sync::Arc;

use towtank_apiserver::http::{HttpRequest, header};
use towtank_apiserver::{Action, Body, Json, Kind, Object, Patch, Request, Str, Subresource, Table, User, Verb};
use towtank_controllers::{REFLECTOR, leader_election, named};

use super::accounts::{account, user_of_process};
use crate::plan::real_names::REAL_NAMES;
use crate::plan::{Actor, ProcessId};
use crate::references::WORKLOADS;

/// One of the clients in such a program.
pub(crate) struct Sender {
    pub(crate) actor: Actor,
    /// Whom it would have a token of.
    pub(crate) user: User,
}

impl Sender {
    /// The name of a client is the last part of its `User-Agent`.
    pub(crate) fn of<B>(process: ProcessId, http: &HttpRequest<B>) -> Sender {
        let agent = http.headers().get(header::USER_AGENT).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let client = agent.rsplit('/').next().unwrap_or_default();
        let (controller, user) = match (client, REAL_NAMES.iter().find(|it| it.account == client)) {
            (_, Some(known)) => (known.controller, account(client).into()),
            ("shared-informers" | "metadata-informers", _) => (REFLECTOR, user_of_process(process)),
            ("resource-claim-controller", _) => (Actor::guest(process).controller, account(client).into()),
            ("leader-election", _) => (leader_election::NAME, user_of_process(process)),
            _ => (Actor::guest(process).controller, user_of_process(process)),
        };
        Sender { actor: Actor { process, controller }, user }
    }
}

/// Tells apart the controllers that share a client.
pub(super) fn actor_behind(request: &Request, sender: Actor) -> Actor {
    let controller = match (sender.controller, &request.action) {
        (named::NODE_LIFECYCLE, Action::Create(Body::Json(event))) => match event["source"]["component"].str() {
            "taint-eviction-controller" => named::TAINT_EVICTION,
            "cidrAllocator" => named::NODE_IPAM,
            _ => named::NODE_LIFECYCLE,
        },
        (_, Action::Create(Body::Json(event))) if event["reason"].str() == "LeaderElection" => leader_election::NAME,
        (named::SCHEDULER, Action::List(_) | Action::Watch(_)) => REFLECTOR,
        (named::NODE_LIFECYCLE, Action::Get | Action::Patch(_) | Action::Delete(_)) if request.kind == Kind::POD => {
            named::TAINT_EVICTION
        }
        (named::NODE_LIFECYCLE, Action::Patch(Patch::Strategic(patch))) if patch["spec"]["podCIDR"].is_set() => {
            named::NODE_IPAM
        }
        (controller, _) => controller,
    };
    Actor { controller, ..sender }
}

/// By UID, the versions of each workload that a sync under way may have begun with, from the oldest on.
#[derive(Default)]
pub(super) struct SeenOwners(Table<Str, Vec<Arc<Object>>>);

impl SeenOwners {
    pub(super) fn receive(&mut self, object: &Arc<Object>) {
        if WORKLOADS.contains(&object.kind) {
            self.0.entry(object.uid.clone()).or_default().push(object.clone());
        }
    }

    /// The workload that a create or a status is for. Of several versions it is the one that allows the most.
    pub(super) fn behind(&mut self, request: &Request) -> Option<Arc<Object>> {
        let (Action::Create(Body::Json(body)) | Action::Update(Body::Json(body))) = &request.action else {
            return None;
        };
        if request.kind == Kind::PERSISTENT_VOLUME_CLAIM && request.verb() == Verb::Create {
            return self.set_behind(&request.key.namespace, body["metadata"]["name"].str());
        }
        let is_status = request.subresource == Subresource::Status;
        let controller = || body["metadata"]["ownerReferences"].items().iter().find(|it| it["controller"].is_true());
        let named =
            if is_status { &body["metadata"] } else { controller().filter(|_| request.verb() == Verb::Create)? };
        let versions = self.0.get_mut(named["uid"].str())?;
        let allowance = |spec: &Json| {
            let surge = &spec["updateStrategy"]["rollingUpdate"]["maxSurge"];
            (spec["replicas"].int(), spec["parallelism"].int(), !surge.is_zero())
        };
        let owner = versions.iter().rev().max_by_key(|it| allowance(&it.body["spec"])).cloned();
        // A sync creates nothing after it has written the status, and the next sees all that has been sent by then.
        if is_status {
            versions.drain(..versions.len() - 1);
        }
        owner
    }

    /// A claim of a StatefulSet is made without an owner. Its name is that of a template, the set's, and an ordinal.
    fn set_behind(&self, namespace: &str, claim: &str) -> Option<Arc<Object>> {
        let (stem, _) = claim.rsplit_once('-')?;
        let is_maker = |set: &&Arc<Object>| {
            let mut templates = set.body["spec"]["volumeClaimTemplates"].items().iter();
            set.key.namespace == namespace
                && templates.any(|it| format!("{}-{}", it["metadata"]["name"].str(), set.key.name) == stem)
        };
        self.0.values().rev().filter_map(|versions| versions.last()).find(is_maker).cloned()
    }
}
