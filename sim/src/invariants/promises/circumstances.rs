//! What has been done to the cluster from outside, as far as it decides what a controller can be held to.

use towtank_apiserver::api::SERVICE_NAME;
use towtank_apiserver::{Change, Key, Kind, Object, Set, Str, Subresource, Table, Time, Verb};
use towtank_controllers::{kubelet, named};

use crate::plan::{Actor, Fail, Fault, ProcessId, Target};
use crate::trace::RequestType;

#[derive(Default)]
pub(super) struct Circumstances {
    /// Whether a fault may have given an answer that a controller must take at its word, such as 404 for what exists.
    pub(super) was_lied_to: bool,
    /// Whether a watch may have had a gap, after which an owner may wait for a pod that it will never see.
    pub(super) had_gap: bool,
    /// Whether a process may be unaware of its own writes: by a lost reply, or a restart on a stale list.
    pub(super) had_amnesia: bool,
    pub(super) had_fault: bool,
    /// Whether the garbage collector may have been kept from following a kind that has come into use.
    pub(super) collector_was_paused: bool,
    pub(super) has_adopted: bool,
    pub(super) has_preempted: bool,
    /// The controllers that the server has refused something since the last step or fault.
    pub(super) refused: Set<&'static str>,
    /// The UIDs of the objects of which somebody has written a part that is a controller's.
    meddled_with: Set<Str>,
    /// The Services of which somebody else has written or deleted an EndpointSlice.
    pub(super) with_foreign_slices: Set<Key>,
    pub(super) deleted_namespaces: Set<Str>,
    /// By node, when it first had a `NoExecute` taint.
    pub(super) first_tainted: Table<Str, Time>,
    /// Each time that the node lifecycle controller began to empty a node.
    pub(super) emptied: Vec<(Str, Time)>,
    /// When a fault first stopped one kubelet, or all.
    silenced: Vec<(Option<Str>, Time)>,
}

impl Circumstances {
    pub(super) fn note_fault(&mut self, fault: &Fault, now: Time) {
        self.had_fault = true;
        self.collector_was_paused |= matches!(
            fault,
            Fault::Pause(
                Target::Controller(named::GARBAGE_COLLECTOR) | Target::Process(ProcessId::ControllerManager(_))
            )
        );
        match fault {
            Fault::Fail(Fail { from, code, committed, .. }) => {
                let is_conflict = *code == 409 && from.pattern.verb == Some(Verb::Update);
                self.was_lied_to |= !(is_conflict || [401, 408, 429].contains(code) || *code >= 500);
                self.had_amnesia |= committed;
            }
            Fault::Disconnect(..) => self.had_gap = true,
            Fault::Freeze(_) | Fault::Route(..) | Fault::Partition(..) => {
                self.had_gap = true;
                self.had_amnesia = true;
            }
            Fault::Hold(..) | Fault::Interrupt(..) | Fault::Crash(_) | Fault::Pause(_) => {}
        }
        match *fault {
            Fault::Crash(node @ ProcessId::Kubelet(_))
            | Fault::Partition(node @ ProcessId::Kubelet(_), None)
            | Fault::Pause(Target::Process(node @ ProcessId::Kubelet(_))) => {
                self.silenced.push((Some(node.to_string().as_str().into()), now));
            }
            Fault::Pause(Target::Controller(kubelet::NAME)) => self.silenced.push((None, now)),
            _ => {}
        }
    }

    pub(super) fn note_change(&mut self, actor: Actor, request: RequestType, change: &Change, now: Time) {
        let object = &change.object;
        let is_controllers_part = matches!(request.subresource, Subresource::Status | Subresource::Binding)
            || matches!(object.kind, Kind::ENDPOINTS | Kind::ENDPOINT_SLICE | Kind::LEASE);
        let meddles = actor.process.is_guest() && is_controllers_part && object.kind == request.kind;
        self.meddled_with.extend(meddles.then(|| object.uid.clone()));
        // The controller tracks slices by the name of their Service, so those of an earlier namesake count too.
        if meddles || object.kind == Kind::ENDPOINT_SLICE && actor.controller == named::GARBAGE_COLLECTOR {
            self.with_foreign_slices.extend(object.labels.get_str(SERVICE_NAME).map(|name| object.key.sibling(name)));
        }
        self.deleted_namespaces
            .extend((object.kind == Kind::NAMESPACE && object.is_deleting()).then(|| object.key.name.clone()));
        self.has_adopted |= change.previous.as_ref().is_some_and(|old| !object.has_owners_of(old));
        self.has_preempted |= request.verb == Verb::Delete && actor.controller == named::SCHEDULER;
        let evicts =
            |node: &Object| node.body["spec"]["taints"].items().iter().any(|it| it["effect"].str() == "NoExecute");
        if object.kind == Kind::NODE && evicts(object) && !change.previous.as_deref().is_some_and(evicts) {
            self.first_tainted.entry(object.key.name.clone()).or_insert(now);
            self.emptied.extend((actor.controller == named::NODE_LIFECYCLE).then(|| (object.key.name.clone(), now)));
        }
    }

    pub(super) fn was_meddled_with(&self, object: &Object) -> bool {
        !self.meddled_with.is_empty() && self.meddled_with.contains(&object.uid)
    }

    /// The earliest time from which a node's kubelet can have been silent.
    pub(super) fn first_silent(&self, node: &str) -> Option<Time> {
        self.silenced.iter().find(|(name, _)| name.as_ref().is_none_or(|name| *name == node)).map(|(_, at)| *at)
    }
}
