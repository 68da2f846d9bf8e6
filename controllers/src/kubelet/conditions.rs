//! The conditions in a pod's status that are its kubelet's.

use towtank_model::api::{Condition, Pod, condition};
use towtank_model::{Json, Str, Time, format_str, json};

use super::sandbox::ContainerState;
use super::start_up::Wait;

/// All that they follow from.
#[derive(PartialEq)]
pub(super) struct Conditions {
    /// The pod's present ones.
    old: Json,
    generation: i64,
    state: ContainerState,
    /// Why it is not initialized, why its containers are not ready, and why its gates are shut.
    objections: [Option<Str>; 3],
    now: Time,
}

impl Conditions {
    pub(super) fn of(pod: &Pod, state: ContainerState, now: Time) -> Conditions {
        let spec = pod.spec();
        let is_initializing = matches!(state, ContainerState::Waiting(wait) if wait != Wait::Config);
        let incomplete = || Vec::from_iter(spec.init_containers().map(|it| it.name())).join(" ");
        let unready = || Vec::from_iter(spec.containers().map(|it| it.name())).join(" ");
        let objections = [
            (is_initializing && spec.init_containers().next().is_some())
                .then(|| format_str!("containers with incomplete status: [{}]", incomplete())),
            (state != ContainerState::Running { ready: true })
                .then(|| format_str!("containers with unready status: [{}]", unready())),
            shut_gates(pod),
        ];
        Conditions { old: pod.status().0["conditions"].clone(), generation: pod.generation, state, objections, now }
    }

    /// Those that others have set, and then the kubelet's own.
    pub(super) fn build(&self) -> Json {
        let [incomplete, unready, shut] = self.objections.clone();
        let holds = || (true, None, None);
        let fails = |reason, message| (false, Some(reason), message);
        let (has_sandbox, ending) = match self.state {
            ContainerState::Waiting(Wait::Volume | Wait::Creating) => (false, None),
            ContainerState::Exited { code: 0 } => (false, Some("PodCompleted")),
            ContainerState::Exited { .. } | ContainerState::Overdue => (false, Some("PodFailed")),
            _ => (true, None),
        };
        let containers = match (ending, unready) {
            (Some(reason), _) => fails(reason, None),
            (None, None) => holds(),
            (None, message) => fails("ContainersNotReady", message),
        };
        let initialized = match incomplete {
            None => (true, ending.filter(|it| *it == "PodCompleted"), None),
            message => fails("ContainersNotInitialized", message),
        };
        let ready =
            if containers.0 && shut.is_some() { fails("ReadinessGatesNotReady", shut) } else { containers.clone() };
        let own = [
            ("PodReadyToStartContainers", (has_sandbox, None, None)),
            ("Initialized", initialized),
            ("Ready", ready),
            ("ContainersReady", containers),
            ("PodScheduled", holds()),
        ];
        let old = || self.old.items().iter().map(Condition);
        let others = old().filter(|it| own.iter().all(|(kind, _)| it.kind() != *kind));
        let renewed = own.iter().map(|(kind, (holds, reason, message))| {
            let unchanged = old().find(|it| it.kind() == *kind).filter(|it| it.is_true() == *holds);
            json! {
                "lastTransitionTime": unchanged.map_or_else(|| self.now.into(), |it| it.0["lastTransitionTime"].clone()),
                "message": message.clone(),
                "observedGeneration": self.generation,
                "reason": *reason,
                "status": if *holds { "True" } else { "False" },
                "type": *kind,
            }
        });
        others.map(|it| it.0.clone()).chain(renewed).collect()
    }
}

/// Why the pod's readiness gates keep it from being ready, if they do.
pub(super) fn shut_gates(pod: &Pod) -> Option<Str> {
    let gates = Some(pod.spec().readiness_gates()).filter(|gates| !gates.is_empty())?;
    let objection = |gate: &Json| {
        let name = gate["conditionType"].str();
        match condition(pod.status().0, name).map(|it| it.status()) {
            None => Some(format!("corresponding condition of pod readiness gate {name:?} does not exist.")),
            Some("True") => None,
            Some(status) => Some(format!("the status of pod readiness gate {name:?} is not \"True\", but {status}")),
        }
    };
    Some(Vec::from_iter(gates.iter().filter_map(objection)).join(", ").as_str().into())
        .filter(|it: &Str| !it.is_empty())
}
