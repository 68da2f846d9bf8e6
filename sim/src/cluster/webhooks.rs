//! The way from the server to the guest that serves a webhook, and what may stand in it.

use std::rc::Rc;

use futures_channel::oneshot;
use towtank_apiserver::api::{PodTemplate, has_condition};
use towtank_apiserver::{CallOut, Key, Kind, Selector, Server};

use super::network::{DEADLINE_EXCEEDED, RequestId};
use super::{Called, Cluster, GuestProcess};
use crate::plan::{Actor, Fault, ProcessId};
use crate::trace::EntryId;

enum Way {
    Open(Rc<GuestProcess>),
    /// The call fails at once, in these words.
    Shut(String),
    /// The call hangs until the server gives up.
    Cut,
}

impl Cluster {
    /// Hands the server's call to the guest that serves the webhook, if it can be reached.
    pub(super) fn call_webhook(&self, id: RequestId, call_out: CallOut) {
        let host = self.host_of(&call_out);
        let (way, fault) = self.way_to(host, &call_out);
        self.world().note_call_arrived(id, host.process, fault);
        match way {
            Way::Cut => {}
            Way::Shut(why) => self.world().answer_call_out(id, Err(why)),
            Way::Open(process) => process.clone().spawn(async move {
                let (answer_to, answer) = oneshot::channel();
                process.guest.call(call_out, answer_to);
                process.run();
                let answer = answer.await.unwrap_or_else(|_| Err("EOF".into()));
                process.world().answer_call_out(id, answer);
            }),
        }
    }

    /// For a step that cannot wait. `None` if the webhook needs time.
    pub(crate) fn call_at_once(&self, call_out: CallOut) -> Option<Called> {
        let (answer, fault) = match self.way_to(self.host_of(&call_out), &call_out) {
            (Way::Open(process), None) => (process.guest.call_at_once(call_out)?, None),
            (Way::Shut(why), fault) => (Err(why), fault),
            (_, fault) => (Err(DEADLINE_EXCEEDED.into()), fault),
        };
        Some(Called { answer, fault })
    }

    /// The server calls only what some guest serves, and any client of a served cluster may.
    fn host_of(&self, CallOut { webhook, destination, .. }: &CallOut) -> Actor {
        let programs = self.programs.borrow();
        // Of several replicas, a Service leads to one that is up.
        let host = destination.targets(webhook).find_map(|target| {
            let replicas = programs.iter().filter(|own| own.webhooks.contains(&target));
            replicas.min_by_key(|replica| self.guest(replica.actor.process).is_none())
        });
        host.map_or(Actor::guest(ProcessId::CLIENTS), |program| program.actor)
    }

    fn way_to(&self, host: Actor, call_out: &CallOut) -> (Way, Option<EntryId>) {
        let world = self.world();
        let partition = world.faults.cutting_off(host.process, call_out.kind);
        let crash = world.faults.find(|fault| *fault == Fault::Crash(host.process));
        let fault = partition.or(crash).or(world.faults.pausing(host));
        fault.inspect(|fault| world.record.note_struck(*fault));
        let service = call_out.destination.service.as_ref().filter(|_| host.process.is_operator());
        let way = match (self.guest(host.process), service.filter(|it| lacks_pods(world.server(), it))) {
            (_, Some(service)) => Way::Shut(format!("no endpoints available for service {:?}", service.name)),
            _ if partition.is_some() => Way::Cut,
            (Some(process), _) => Way::Open(process),
            (None, _) => Way::Shut("connection refused".into()),
        };
        (way, fault)
    }
}

/// Whether the manifests have pods stand for the operator behind a Service, and none of them is ready. That is how a
/// webhook comes to keep its own pods out.
fn lacks_pods(server: &Server, service: &Key) -> bool {
    let Some(labels) = server.peek(Kind::SERVICE, service).map(|it| &it.body["spec"]["selector"]) else { return false };
    let selector = Selector::from_labels(labels.map());
    let all = |kind| server.peek_all(kind, &service.namespace);
    let mut workloads = [Kind::DAEMON_SET, Kind::DEPLOYMENT, Kind::STATEFUL_SET].into_iter().flat_map(all);
    let mut pods = all(Kind::POD).filter(|pod| selector.matches(&pod.labels) && !pod.is_deleting());
    !labels.is_zero()
        && workloads.any(|it| selector.matches(PodTemplate(&it.body["spec"]["template"]).labels()))
        && !pods.any(|pod| has_condition(&pod.body["status"], "Ready"))
}
