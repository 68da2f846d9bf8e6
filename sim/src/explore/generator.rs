//! Drawing variations: which faults, where, and for how long.

use std::time::Duration;

use towtank_apiserver::{Kind, Rng, Subresource, Verb};
use towtank_controllers::INFORMER;

use super::Workload;
use super::effort::BRIEF_LAGS;
use super::fault_kinds::{FaultKind, FaultKinds};
use super::profile::{Activity, Phase, Profile};
use crate::plan::{
    ApiServer, Fail, Fault, FaultChange, FaultStep, KindName, Pattern, ProcessId, StepKind, Target, Trigger, Variation,
};

const MOST_FAULTS: usize = 6;
/// In milliseconds.
pub(super) const HEAD_STARTS: &[u64] = &[0, 5, 20, 100, 1_000];
/// Longer than an expectation lives.
const STALL: Duration = Duration::from_secs(330);
const LEADER: ProcessId = ProcessId::ControllerManager(0);
const SPARE_SERVER: ApiServer = ApiServer(1);

pub(super) struct Generator<'a> {
    pub(super) rng: Rng,
    pub(super) workload: &'a Workload<'a>,
    pub(super) profile: &'a Profile,
    pub(super) kinds: &'a FaultKinds,
}

/// A step, and the request in it to wait for.
type Moment = (usize, Option<Trigger<KindName>>);

/// Where a fault is aimed. Each kind of fault uses a part of it.
struct Aim {
    step: usize,
    /// The write that it follows. Without one it strikes as the step begins.
    after: Option<Trigger<KindName>>,
    process: ProcessId,
    /// Whose cache lags: that process, or a controller in it that has its own.
    watcher: ProcessId,
    /// What is paused: a controller, a process or its informers.
    paused: Target,
    /// The cache that lags.
    kind: Kind,
    /// The request that fails.
    victim: Option<Activity>,
}

fn pattern_of(Activity { actor, request_type }: Activity) -> Pattern<KindName> {
    Pattern {
        sender: Some(Target::of(actor)),
        verb: Some(request_type.verb),
        kind: Some(KindName::Known(request_type.kind)),
        subresource: Some(request_type.subresource).filter(|subresource| *subresource != Subresource::None),
        ..Pattern::default()
    }
}

impl Generator<'_> {
    /// A new mix of faults, or a change to a variation that did something new.
    pub(super) fn aimed(&mut self, seed: u64, promising: &[Variation]) -> Variation {
        let parent = self.rng.choice(promising).filter(|it| it.faults.len() < MOST_FAULTS && self.rng.bool());
        let mut variation = Variation { seed, ..parent.cloned().unwrap_or_default() };
        if !variation.faults.is_empty() && self.one_in(3) {
            variation.faults.remove(self.rng.usize(..variation.faults.len()));
        }
        let can_crash = self.kinds.0.contains(&FaultKind::Crash) && self.profile.is_of_operators();
        if parent.is_none() && can_crash && self.one_in(self.workload.effort.crash_odds) {
            variation.faults.extend(self.crash_between_writes());
            self.choose_ending(&mut variation);
            return variation;
        }
        for _ in 0..if parent.is_some() { 1 } else { self.rng.usize(..=3) } {
            if let (Some(kind), Some(aim)) = (self.rng.choice(&self.kinds.0), self.aim()) {
                self.add(&mut variation, *kind, &aim);
            }
        }
        self.choose_ending(&mut variation);
        if self.one_in(if parent.is_some() { 4 } else { 2 }) {
            self.hurry(&mut variation);
        }
        variation
    }

    /// Faults on any process and any kind, after any write.
    pub(super) fn blind(&mut self, seed: u64) -> Variation {
        let mut variation = Variation::with_seed(seed);
        let cluster = self.workload.cluster;
        let operators = cluster.operators.iter().map(|name| ProcessId::Operator(name));
        let processes: Vec<_> = cluster.built_in_processes().chain(operators).collect();
        for _ in 0..self.rng.usize(..=3) {
            let Some(phase) = self.rng.choice(&self.profile.phases) else { break };
            let process = self.pick(&processes);
            let kind = self.rng.choice(&phase.kinds).copied().unwrap_or(Kind::POD);
            let after = self.rng.bool().then(|| Trigger { pattern: Pattern::default(), nth: self.rng.u32(1..=20) });
            let paused = Target::Process(process);
            let aim = Aim { step: phase.step, after, process, watcher: process, paused, kind, victim: None };
            if let Some(fault) = self.rng.choice(&self.kinds.0) {
                self.add(&mut variation, *fault, &aim);
            }
        }
        self.choose_ending(&mut variation);
        variation
    }

    /// It goes at least as far as its faults do, and mostly no further, as a later step may cover up their harm.
    fn choose_ending(&mut self, variation: &mut Variation) {
        let ends = &self.workload.ends;
        if ends.len() > 1 {
            let last = variation.faults.iter().map(|(step, _)| *step).max().unwrap_or(0);
            let least = ends.partition_point(|end| *end <= last);
            variation.endings = if self.rng.bool() { least } else { self.rng.usize(least..ends.len()) };
            variation.hurried.retain(|step, _| *step < ends[variation.endings]);
        }
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn time(&mut self, millis: &[u64]) -> Duration {
        Duration::from_millis(self.pick(millis))
    }

    /// Each sort of write is as likely as another, however rare it is. It comes with how often it was done.
    fn activity(&mut self, phase: &Phase) -> Option<(Activity, u32)> {
        let mut draw = || self.rng.choice(&phase.activities).map(|(activity, count)| (*activity, *count));
        // Controllers decide, whereas kubelets mostly obey.
        draw().filter(|(it, _)| !matches!(it.actor.process, ProcessId::Kubelet(_))).or_else(draw)
    }

    fn aim(&mut self) -> Option<Aim> {
        let phases = &self.profile.phases;
        let phase =
            self.rng.choice(phases).filter(|it| !it.activities.is_empty()).or_else(|| self.rng.choice(phases))?;
        let trigger = self.activity(phase).filter(|_| self.rng.bool());
        let victim = self.activity(phase).map(|(activity, _)| activity);
        // The lesser of two draws, as an early write leaves more of the phase for the fault to spoil.
        let after = trigger.map(|(activity, count)| Trigger {
            pattern: pattern_of(activity),
            nth: self.rng.u32(1..=count).min(self.rng.u32(1..=count)),
        });
        let cache_of = |activity: Activity| (activity.actor.process, activity.request_type.kind);
        // Not to see one's own write is the commonest way to act twice.
        let own_write = trigger.map(|(activity, _)| cache_of(activity)).filter(|_| self.rng.bool());
        let (watcher, kind) = own_write.or_else(|| self.cache(phase)).or(victim.map(cache_of))?;
        let process = watcher.whole();
        let paused = match self.rng.choice(&self.profile.actors) {
            _ if process.is_operator() || self.workload.cluster.control_plane.is_some() => Target::Process(process),
            _ if self.one_in(6) => Target::Controller(INFORMER),
            Some(actor) if !matches!(actor.process, ProcessId::Kubelet(_)) => Target::of(*actor),
            _ => Target::Process(process),
        };
        Some(Aim { step: phase.step, after, process, watcher, paused, kind, victim })
    }

    /// Mostly a cache that has news in this phase, and mostly a controller's.
    fn cache(&mut self, phase: &Phase) -> Option<(ProcessId, Kind)> {
        let caches = if phase.caches.is_empty() || self.one_in(4) { &self.profile.caches } else { &phase.caches };
        let wants_manager = !self.one_in(4);
        let is_fit = |(process, kind): &&(ProcessId, Kind)| {
            phase.kinds.contains(kind)
                && (!wants_manager
                    || matches!(process.whole(), ProcessId::ControllerManager(_) | ProcessId::Operator(_)))
        };
        self.rng.choice(caches.iter().filter(is_fit).collect::<Vec<_>>()).copied()
    }

    fn add(&mut self, variation: &mut Variation, kind: FaultKind, aim: &Aim) {
        let process = aim.process;
        let lag = Some(self.time(self.workload.effort.lags));
        let hold = |lasting| FaultChange::Inject(Fault::Hold(aim.watcher, KindName::Known(aim.kind)), lasting);
        let has_election = variation.has_standby || self.workload.cluster.lock().is_some();
        let changes = match kind {
            FaultKind::Hold => vec![hold(lag)],
            FaultKind::Disconnect if self.kinds.0.contains(&FaultKind::Pause) && self.one_in(6) => {
                self.gap_behind_backlog(variation, aim)
            }
            FaultKind::Disconnect => vec![FaultChange::Inject(disconnect(aim), lag.filter(|_| self.rng.bool()))],
            FaultKind::Interrupt => {
                let fault = Fault::Interrupt(aim.watcher, KindName::Known(aim.kind));
                vec![FaultChange::Inject(fault, lag.filter(|_| self.rng.bool()))]
            }
            // A restart is most telling when one list comes later than the others.
            FaultKind::Crash if self.kinds.0.contains(&FaultKind::Hold) && self.one_in(3) => {
                vec![hold(lag), FaultChange::restart(process, None)]
            }
            FaultKind::Crash => vec![FaultChange::restart(process, lag.filter(|_| self.rng.bool()))],
            FaultKind::Pause if has_election => {
                vec![FaultChange::Inject(Fault::Pause(aim.paused), Some(self.time(BRIEF_LAGS)))]
            }
            FaultKind::Pause => vec![FaultChange::Inject(Fault::Pause(aim.paused), lag)],
            FaultKind::Fail | FaultKind::LostReply => vec![self.failure(aim, kind == FaultKind::LostReply)],
            FaultKind::Partition => {
                vec![FaultChange::Inject(Fault::Partition(process, None), Some(self.time(&[2_000, 60_000])))]
            }
            FaultKind::Stall => {
                self.cut_short(variation, aim.step, STALL);
                vec![hold(Some(STALL + Duration::from_secs(60)))]
            }
            FaultKind::StaleServer => self.stale_server(variation, aim),
            FaultKind::SplitLeader => {
                variation.has_standby = true;
                // The next step comes once the standby has taken over, and before the old leader is back.
                self.cut_short(variation, aim.step, Duration::from_secs(25));
                let cut = match self.rng.bool() {
                    true => Fault::Pause(Target::Process(LEADER)),
                    false => Fault::Partition(LEADER, Some(KindName::Known(Kind::LEASE))),
                };
                vec![FaultChange::Inject(cut, Some(self.time(&[26_000, 40_000])))]
            }
        };
        variation
            .faults
            .extend(changes.into_iter().map(|change| (aim.step, FaultStep { change, after: aim.after.clone() })));
    }

    /// The commonest mistake of operators needs just this. After a delete, even the proof of what was to do may be gone.
    fn crash_between_writes(&mut self) -> Option<(usize, FaultStep<KindName>)> {
        let activities =
            self.profile.phases.iter().flat_map(|phase| phase.activities.iter().map(|it| (phase.step, it)));
        let mut writes = Vec::from_iter(activities.filter(|(_, (activity, _))| activity.request_type.verb.is_write()));
        if writes.iter().any(|(_, (activity, _))| activity.is_delete()) && self.one_in(3) {
            writes.retain(|(_, (activity, _))| activity.is_delete());
        }
        let (step, (activity, count)) = self.rng.choice(writes)?;
        let after = Some(Trigger { pattern: pattern_of(*activity), nth: self.rng.u32(1..=*count) });
        Some((step, FaultStep { change: FaultChange::restart(activity.actor.process, None), after }))
    }

    /// A gap is most telling while the informer has yet to apply what came before it, and the next step falls into it.
    fn gap_behind_backlog(&mut self, variation: &mut Variation, aim: &Aim) -> Vec<FaultChange<KindName>> {
        let gap = FaultChange::Inject(disconnect(aim), None);
        let next = self.profile.phases.iter().find(|phase| phase.step > aim.step);
        let Some(next) = next.filter(|_| aim.process == LEADER && self.workload.cluster.control_plane.is_none()) else {
            return vec![gap];
        };
        self.cut_short(variation, aim.step, Duration::from_millis(100));
        variation.faults.push((next.step, FaultStep { change: gap, after: None }));
        vec![FaultChange::Inject(Fault::Pause(Target::Controller(INFORMER)), Some(Duration::from_secs(5)))]
    }

    /// Has a `settle` last just so long. Any other step is left as it is.
    fn cut_short(&self, variation: &mut Variation, step: usize, time: Duration) {
        variation.hurried.extend((self.workload.steps[step] == StepKind::Settle).then_some((step, time)));
    }

    fn failure(&mut self, aim: &Aim, committed: bool) -> FaultChange<KindName> {
        let is_update = aim.victim.is_some_and(|victim| victim.request_type.verb == Verb::Update);
        let code = if is_update && !committed && self.rng.bool() { 409 } else { Fail::DEFAULT_CODE };
        let any_of_kind = || Pattern {
            sender: Some(Target::Process(aim.process)),
            kind: Some(KindName::Known(aim.kind)),
            ..Pattern::default()
        };
        let phase = self.profile.phases.iter().find(|phase| phase.step == aim.step && !phase.fetches.is_empty());
        let (pattern, code) = match phase.and_then(|phase| self.rng.choice(&phase.fetches).filter(|_| self.rng.bool()))
        {
            Some((process, url)) => (
                Pattern { sender: Some(Target::Process(*process)), url: Some(url.clone()), ..Pattern::default() },
                Fail::DEFAULT_CODE,
            ),
            None => (aim.victim.map_or_else(any_of_kind, pattern_of), code),
        };
        let from = Trigger { pattern, nth: 1 };
        FaultChange::Inject(Fault::Fail(Fail { from, times: self.pick(&[1, 1, 2, 6]), code, committed }), None)
    }

    /// A spare server has been frozen since some earlier step, and a process turns to it for a list.
    fn stale_server(&mut self, variation: &mut Variation, aim: &Aim) -> Vec<FaultChange<KindName>> {
        let (step, after) =
            if aim.process.is_operator() { self.passing_state(aim.step) } else { self.start_by(aim.step) };
        variation
            .faults
            .push((step, FaultStep { change: FaultChange::Inject(Fault::Freeze(SPARE_SERVER), None), after }));
        // An operator must be back by the time that the cluster settles, as its test may then assert on its work.
        let lags = self.workload.effort.lags;
        let mut stay = aim.process.is_operator().then(|| self.time(lags));
        // After a restart it lists nothing until its old lease has run out.
        if self.profile.electors.contains(&aim.process) {
            stay = lags.last().map(|longest| Duration::from_millis(5 * longest));
        }
        let route = |process| FaultChange::Inject(Fault::Route(process, SPARE_SERVER), stay);
        match self.rng.u32(u32::from(stay.is_some())..5) {
            0 => vec![route(ProcessId::User)],
            1 | 2 => vec![route(aim.process), FaultChange::Inject(disconnect(aim), None)],
            _ => vec![route(aim.process), FaultChange::restart(aim.process, None)],
        }
    }

    /// The start of a phase up to this step, or the end of one, which is before the writes that lead to the next.
    fn start_by(&mut self, last: usize) -> Moment {
        let earlier = self.profile.phases.iter().map(|phase| phase.step).filter(|step| *step <= last);
        let starts: Vec<_> = earlier.flat_map(|step| [step, last.min(step + 1)]).collect();
        (self.pick(&starts), None)
    }

    /// An old view misleads an operator most if it shows work to do, and so is from a phase in which there was some.
    /// The work that does most harm when it is done again is to delete.
    fn passing_state(&mut self, last: usize) -> Moment {
        let earlier = self.profile.phases.iter().filter(|phase| phase.step < last);
        let mut busy = Vec::from_iter(earlier.filter(|phase| !phase.activities.is_empty()));
        if busy.iter().any(|phase| phase.deletes()) && !self.one_in(4) {
            busy.retain(|phase| phase.deletes());
        }
        let Some(phase) = self.rng.choice(busy).filter(|_| !self.one_in(4)) else {
            return self.start_by(last);
        };
        let midway = self.activity(phase).filter(|_| self.one_in(3));
        (
            phase.step,
            midway.map(|(activity, count)| Trigger { pattern: pattern_of(activity), nth: self.rng.u32(1..=count) }),
        )
    }

    /// Lets the steps that follow a fault come while it lasts.
    fn hurry(&mut self, variation: &mut Variation) {
        let steps = &self.workload.steps[..self.workload.ends[variation.endings]];
        let first = variation.faults.iter().map(|(step, _)| *step).min().unwrap_or(0);
        let last_write = steps.iter().rposition(|step| step.writes()).unwrap_or(0);
        for index in (first..last_write).filter(|index| steps[*index] == StepKind::Settle) {
            if !self.one_in(3) {
                let time = self.time(HEAD_STARTS);
                variation.hurried.entry(index).or_insert(time);
            }
        }
    }
}

fn disconnect(aim: &Aim) -> Fault<KindName> {
    Fault::Disconnect(aim.watcher, KindName::Known(aim.kind))
}
