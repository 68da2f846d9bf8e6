//! What a kubelet knows of one pod that it runs, and how that changes as time passes.

use std::time::Duration;

use towtank_model::Time;
use towtank_model::api::Pod;

use super::addresses::PodIp;
use super::behaviour::Behaviour;
use super::images::{Replacement, replace_outdated, replacements_in};
use super::restarts::Attempt;
use super::start_up::{StartUp, Wait};
use crate::runtime::{Purpose, Queue};

/// What a container that crashes exits with.
pub(super) const CRASHED: i32 = 1;
/// What a process exits with after SIGTERM.
pub(super) const TERMINATED: i32 = 143;

/// A wait is cut into pieces of this length, each of which a cluster that is settling waits for.
const NEAR: Duration = Duration::from_mins(1);
/// Unless it is longer than this.
const LONGEST_AWAITED: Duration = Duration::from_hours(2);

pub(super) struct Sandbox {
    /// The newest version known, which after a write is newer than the cache's.
    pub(super) pod: Pod,
    pub(super) ip: PodIp,
    /// When the first attempt began.
    pub(super) started: Time,
    pub(super) attempt: Attempt,
    pub(super) replacements: Vec<Replacement>,
    /// Until its containers have started.
    pub(super) start_up: Option<Box<StartUp>>,
    /// When the kubelet first saw that the pod is being deleted.
    stopping_since: Option<Time>,
    /// What its status was last written for.
    pub(super) reported: Option<Report>,
}

/// What all the containers of a pod are doing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ContainerState {
    Waiting(Wait),
    Running {
        ready: bool,
    },
    /// They are started again once `wait` has passed.
    BackingOff {
        crashed: Time,
        wait: Duration,
    },
    Exited {
        code: i32,
    },
    /// Killed at the pod's `activeDeadlineSeconds`.
    Overdue,
}

/// The kubelet writes a pod's status only when one of these changes, so that a scenario can set the status and have
/// it stay.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Report {
    pub(super) state: ContainerState,
    pub(super) restarts: u32,
    /// Of the pod's spec.
    pub(super) generation: i64,
    pub(super) are_gates_open: bool,
}

/// The present time, and a way to have a pod synced again at a later one.
#[derive(Clone, Copy)]
pub(super) struct Clock<'a> {
    pub(super) now: Time,
    pub(super) queue: &'a Queue,
}

impl Clock<'_> {
    /// Whether it is that time yet. If it is still to come, the pod is synced again then.
    pub(super) fn has_come(self, pod: &Pod, due: Option<Time>) -> bool {
        due.filter(|due| *due > self.now).inspect(|due| self.queue.add_at(&pod.key, *due, Purpose::Work));
        due.is_some_and(|due| due <= self.now)
    }

    /// The same for a time that a spec implies. Nobody has chosen it to be beyond what `settle` waits for.
    pub(super) fn has_come_however_late(self, pod: &Pod, due: Option<Time>) -> bool {
        let next = |due: Time| if due > self.now + LONGEST_AWAITED { due } else { due.min(self.now + NEAR) };
        self.has_come(pod, due.map(next))
    }

    fn has_come_for(self, behaviour: &Behaviour, pod: &Pod, due: Option<Time>) -> bool {
        if behaviour.is_realistic { self.has_come_however_late(pod, due) } else { self.has_come(pod, due) }
    }
}

impl Sandbox {
    /// Containers outlive their kubelet, so after a restart it carries on from the start time in the status.
    pub(super) fn new(pod: Pod, ip: PodIp, is_realistic: bool, now: Time) -> Sandbox {
        let started = pod.status().start_time().unwrap_or(now);
        let attempt = Attempt { restarts: 0, started, previous: None };
        let start_up = (is_realistic && pod.status().phase() == "Pending").then(Box::default);
        let replacements = replacements_in(&pod);
        Sandbox { pod, ip, started, attempt, replacements, start_up, stopping_since: None, reported: None }
    }

    /// Whether the pod has been deleted with no grace period, so that the server does not wait for the kubelet.
    pub(super) fn is_forced(&self) -> bool {
        self.pod.deletion_grace_period_seconds == Some(0)
    }

    /// Whether the pod is being deleted and its containers have stopped.
    pub(super) fn has_stopped(&mut self, behaviour: &Behaviour, clock: Clock) -> bool {
        if !self.pod.is_deleting() {
            return false;
        }
        self.is_forced() || self.start_up.is_some() || {
            let due = behaviour.stop_after.map(|after| *self.stopping_since.get_or_insert(clock.now) + after);
            clock.has_come_for(behaviour, &self.pod, due)
        }
    }

    /// What the containers of a pod that has not finished are doing. It is synced again when that next changes.
    pub(super) fn observe(&mut self, behaviour: &Behaviour, has_stopped: bool, clock: Clock) -> ContainerState {
        if let Some(state) = self.before_start(behaviour, has_stopped, clock) {
            return state;
        }
        let pod = &self.pod;
        if pod.generation > 1 && !pod.is_deleting() {
            replace_outdated(&mut self.replacements, pod, clock.now);
        }
        let policy = || pod.spec().restart_policy();
        let may_restart = || policy() != "Never" && !pod.is_deleting();
        // A kubelet that has been paused or restarted may have missed any number of crashes.
        if let Some(crashes) = behaviour.crashes.filter(|_| may_restart()) {
            self.attempt = crashes.catch_up(self.attempt, clock.now);
        }
        let attempt = self.attempt;
        let has_come = |due| clock.has_come(pod, due);
        let crash = behaviour.crashes.and_then(|it| Some((it.end_of(attempt)?, it.back_off(attempt.restarts))));
        // An attempt that is to crash does not get as far as to exit.
        if crash.is_none() && has_come(behaviour.exit_after.map(|after| attempt.started + after)) {
            return ContainerState::Exited { code: behaviour.exit_code };
        }
        if has_come(self.deadline()) {
            return ContainerState::Overdue;
        }
        match crash.filter(|(crashed, _)| has_come(Some(*crashed))) {
            Some(_) if !may_restart() => ContainerState::Exited { code: CRASHED },
            Some((crashed, wait)) => {
                // A cluster with a pod that crashes for ever must still be able to come to rest.
                let is_routine = behaviour.crashes.is_some_and(|it| it.is_routine(attempt));
                clock.queue.add_at(
                    &pod.key,
                    crashed + wait,
                    if is_routine { Purpose::Calendar } else { Purpose::Work },
                );
                ContainerState::BackingOff { crashed, wait }
            }
            // A server shuts down cleanly when it is told to, whereas a batch task is cut short.
            None if has_stopped => ContainerState::Exited { code: if policy() == "Always" { 0 } else { TERMINATED } },
            None => {
                let last_start = self.replacements.iter().map(|it| it.at).fold(attempt.started, Time::max);
                let due = behaviour.ready_after.map(|after| last_start + after);
                ContainerState::Running { ready: clock.has_come_for(behaviour, pod, due) }
            }
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.pod.spec().active_deadline_seconds().map(|seconds| self.started.plus_seconds(seconds))
    }

    /// The state of containers that have not started, and do not now.
    fn before_start(&mut self, behaviour: &Behaviour, has_stopped: bool, clock: Clock) -> Option<ContainerState> {
        let Some(wait) = self.start_up.as_mut()?.wait(&self.pod, behaviour, clock) else {
            self.attempt.started = clock.now;
            self.start_up = None;
            return None;
        };
        Some(match wait {
            _ if has_stopped => ContainerState::Exited { code: TERMINATED },
            _ if clock.has_come(&self.pod, self.deadline()) => ContainerState::Overdue,
            wait => ContainerState::Waiting(wait),
        })
    }
}
