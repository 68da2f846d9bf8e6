//! Drawing plans: which faults, where, and for how long.

use std::time::Duration;

use towtank_apiserver::{Kind, Rng, Subresource, Verb};
use towtank_controllers::INFORMER;

use super::fault_kinds::{FaultKind, FaultKinds};
use super::plan::{Base, Plan};
use super::profile::{Deed, Phase, Profile};
use crate::cluster::{ApiServer, ProcessId, processes};
use crate::scenario::format::{Action, After, Fail, Feed, Link, Route, Span, Step, WhichServer, Whom};

const MOST_FAULTS: usize = 6;
/// In milliseconds. All are shorter than `settle` waits, and than any expectation lives.
const LAGS: &[u64] = &[20, 200, 2_000, 5_000, 20_000];
/// Too short for a leader to lose its lease.
const BRIEF_LAGS: &[u64] = &[20, 200, 2_000];
const HEAD_STARTS: &[u64] = &[0, 5, 20, 100, 1_000];
/// Longer than an expectation lives.
const STALL: Duration = Duration::from_secs(330);
const LEADER: ProcessId = ProcessId::ControllerManager(0);
const SPARE_SERVER: ApiServer = ApiServer(1);

pub(super) struct Tactics<'a> {
    pub(super) rng: Rng,
    pub(super) base: &'a Base<'a>,
    pub(super) profile: &'a Profile,
    pub(super) kinds: &'a FaultKinds,
}

/// Where a fault is aimed.
struct Target {
    step: usize,
    /// The write that it follows. Without one it strikes as the step begins.
    after: Option<After>,
    process: ProcessId,
    /// What is paused: a controller, a process or its informers.
    party: String,
    /// The cache that lags.
    kind: Kind,
    /// The write that fails.
    victim: Option<Deed>,
}

fn spelling(kind: Kind) -> String {
    if matches!(kind.group, "" | "apps" | "batch") { kind.name.into() } else { format!("{kind}.{}", kind.group) }
}

fn whom(party: impl ToString) -> Whom {
    Whom { process: party.to_string() }
}

fn party_of(deed: Deed) -> String {
    if let ProcessId::Kubelet(_) = deed.actor.process {
        deed.actor.process.to_string()
    } else {
        deed.actor.controller.into()
    }
}

impl Tactics<'_> {
    /// A new mix of faults, or a change to a plan that did something new.
    pub(super) fn aimed(&mut self, seed: u64, promising: &[Plan]) -> Plan {
        let parent = self.rng.choice(promising).filter(|it| it.faults.len() < MOST_FAULTS && self.rng.bool());
        let mut plan = Plan { seed, keeps_all_expects: false, ..parent.cloned().unwrap_or_default() };
        if !plan.faults.is_empty() && self.one_in(3) {
            plan.faults.remove(self.rng.usize(..plan.faults.len()));
        }
        for _ in 0..if parent.is_some() { 1 } else { self.rng.usize(..=3) } {
            if let (Some(kind), Some(target)) = (self.rng.choice(&self.kinds.0), self.aim()) {
                self.add(&mut plan, *kind, target);
            }
        }
        if self.one_in(if parent.is_some() { 4 } else { 2 }) {
            self.hurry(&mut plan);
        }
        plan
    }

    /// Faults on any process and any kind, after any write.
    pub(super) fn blind(&mut self, seed: u64) -> Plan {
        let mut plan = Plan { seed, ..Plan::default() };
        let cluster = &self.base.file.cluster;
        let processes: Vec<_> = processes(cluster.controller_managers, cluster.nodes).collect();
        for _ in 0..self.rng.usize(..=3) {
            let Some(phase) = self.rng.choice(&self.profile.phases) else { break };
            let process = self.pick(&processes);
            let kind = self.rng.choice(&phase.kinds).copied().unwrap_or(Kind::POD);
            let after = self.rng.bool().then(|| After { nth: Some(self.rng.u32(1..=20)), ..After::default() });
            if let Some(fault) = self.rng.choice(&self.kinds.0) {
                self.add(
                    &mut plan,
                    *fault,
                    Target { step: phase.step, after, process, party: process.to_string(), kind, victim: None },
                );
            }
        }
        plan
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

    /// Each sort of write is as likely as another, however rare it is.
    fn deed(&mut self, phase: &Phase) -> Option<(Deed, u32)> {
        let mut draw = || self.rng.choice(&phase.deeds).map(|(deed, count)| (*deed, *count));
        // Controllers decide, whereas kubelets mostly obey.
        draw().filter(|(deed, _)| !matches!(deed.actor.process, ProcessId::Kubelet(_))).or_else(draw)
    }

    fn aim(&mut self) -> Option<Target> {
        let phases = &self.profile.phases;
        let phase = self.rng.choice(phases).filter(|it| !it.deeds.is_empty()).or_else(|| self.rng.choice(phases))?;
        let trigger = self.deed(phase).filter(|_| self.rng.bool());
        let victim = self.deed(phase).map(|(deed, _)| deed);
        let after = trigger.map(|(deed, count)| After {
            process: Some(party_of(deed)),
            verb: Some(deed.verb),
            kind: Some(spelling(deed.kind)),
            subresource: Some(deed.subresource).filter(|subresource| *subresource != Subresource::None),
            nth: Some(self.rng.u32(1..=count).min(self.rng.u32(1..=count))).filter(|nth| *nth > 1),
            name: None,
        });
        let own_write = trigger.map(|(deed, _)| (deed.actor.process, deed.kind)).filter(|_| self.rng.bool());
        let unwatched = victim.map(|deed| (deed.actor.process, deed.kind));
        let (process, kind) = own_write.or_else(|| self.feed(phase)).or(unwatched)?;
        let party = match self.rng.choice(&self.profile.actors) {
            _ if process.is_operator() => process.to_string(),
            _ if self.one_in(6) => INFORMER.into(),
            Some(actor) if !matches!(actor.process, ProcessId::Kubelet(_)) => actor.controller.into(),
            _ => process.to_string(),
        };
        Some(Target { step: phase.step, after, process, party, kind, victim })
    }

    /// Mostly a cache that has news in this phase, and mostly a controller's.
    fn feed(&mut self, phase: &Phase) -> Option<(ProcessId, Kind)> {
        let feeds = if phase.feeds.is_empty() || self.one_in(4) { &self.profile.feeds } else { &phase.feeds };
        let wants_manager = !self.one_in(4);
        let is_fit = |(process, kind): &&(ProcessId, Kind)| {
            phase.kinds.contains(kind)
                && (!wants_manager || matches!(process, ProcessId::ControllerManager(_) | ProcessId::Operator(_)))
        };
        self.rng.choice(feeds.iter().filter(is_fit).collect::<Vec<_>>()).copied()
    }

    fn add(&mut self, plan: &mut Plan, kind: FaultKind, target: Target) {
        let process = target.process;
        let lag = Some(self.time(LAGS));
        let feed = Feed { process: process.to_string(), kind: spelling(target.kind) };
        let link =
            |process: ProcessId, kind: Option<Kind>| Link { process: process.to_string(), kind: kind.map(spelling) };
        let has_election = plan.has_standby || self.base.file.cluster.has_election();
        let faults = match kind {
            FaultKind::Hold => vec![(Action::Hold(feed), lag)],
            FaultKind::Disconnect => vec![(Action::Disconnect(feed), lag.filter(|_| self.rng.bool()))],
            // A restart is most telling when one list comes later than the others.
            FaultKind::Crash if self.kinds.0.contains(&FaultKind::Hold) && self.one_in(3) => {
                vec![(Action::Hold(feed), lag), (Action::Restart(whom(process)), None)]
            }
            FaultKind::Crash => vec![(Action::Restart(whom(process)), lag.filter(|_| self.rng.bool()))],
            FaultKind::Pause if has_election => vec![(Action::Pause(whom(&target.party)), Some(self.time(BRIEF_LAGS)))],
            FaultKind::Pause => vec![(Action::Pause(whom(&target.party)), lag)],
            FaultKind::Fail | FaultKind::LostReply => vec![(self.failure(&target, kind == FaultKind::LostReply), None)],
            FaultKind::Partition => vec![(Action::Partition(link(process, None)), Some(self.time(&[2_000, 60_000])))],
            FaultKind::Stall => {
                plan.hurried.extend(self.base.file.steps[target.step].is_settle().then_some((target.step, STALL)));
                vec![(Action::Hold(feed), Some(STALL + Duration::from_secs(60)))]
            }
            FaultKind::StaleServer => self.stale_server(plan, &target, feed),
            FaultKind::SplitLeader => {
                plan.has_standby = true;
                plan.hurried.extend(
                    self.base.file.steps[target.step].is_settle().then_some((target.step, Duration::from_secs(25))),
                );
                let cut = if self.rng.bool() {
                    Action::Pause(whom(LEADER))
                } else {
                    Action::Partition(link(LEADER, Some(Kind::LEASE)))
                };
                vec![(cut, Some(self.time(&[26_000, 40_000])))]
            }
        };
        plan.faults.extend(faults.into_iter().map(|(action, lasting)| {
            (target.step, Step { lasting: lasting.map(Span), after: target.after.clone(), ..action.into() })
        }));
    }

    fn failure(&mut self, target: &Target, committed: bool) -> Action {
        let deed = target.victim;
        let conflicts = deed.is_some_and(|deed| deed.verb == Verb::Update) && !committed && self.rng.bool();
        Action::Fail(Fail {
            process: Some(deed.map_or_else(|| target.process.to_string(), party_of)),
            verb: deed.map(|deed| deed.verb),
            kind: Some(spelling(deed.map_or(target.kind, |deed| deed.kind))),
            name: None,
            subresource: deed.map(|deed| deed.subresource).filter(|subresource| *subresource != Subresource::None),
            code: conflicts.then_some(409),
            nth: None,
            times: self.pick(&[None, None, Some(2), Some(6)]),
            committed,
        })
    }

    /// A spare server has been frozen since some earlier step, and a process turns to it for a list.
    fn stale_server(&mut self, plan: &mut Plan, target: &Target, feed: Feed) -> Vec<(Action, Option<Duration>)> {
        let earlier = self.profile.phases.iter().map(|phase| phase.step).filter(|step| *step <= target.step);
        // Just after a phase is before the writes that lead to the next.
        let starts: Vec<_> = earlier.flat_map(|step| [step, target.step.min(step + 1)]).collect();
        let freeze = Step::from(Action::Freeze(WhichServer { server: SPARE_SERVER.to_string() }));
        plan.faults.push((self.pick(&starts), freeze));
        let route =
            |process: ProcessId| Action::Route(Route { process: process.to_string(), to: SPARE_SERVER.to_string() });
        // An operator must be back by the time that the cluster settles, as its test may then assert on its work.
        let stay = target.process.is_operator().then(|| self.time(LAGS));
        match self.rng.u32(u32::from(stay.is_some())..5) {
            0 => vec![(route(ProcessId::User), None)],
            1 | 2 => vec![(route(target.process), stay), (Action::Disconnect(feed), None)],
            _ => vec![(route(target.process), stay), (Action::Restart(whom(target.process)), None)],
        }
    }

    /// Lets the steps that follow a fault come while it lasts.
    fn hurry(&mut self, plan: &mut Plan) {
        let steps = &self.base.file.steps;
        let first = plan.faults.iter().map(|(step, _)| *step).min().unwrap_or(0);
        let last_write = steps.iter().rposition(Step::is_write).unwrap_or(0);
        for index in (first..last_write).filter(|index| steps[*index].is_settle()) {
            if !self.one_in(3) {
                let time = self.time(HEAD_STARTS);
                plan.hurried.entry(index).or_insert(time);
            }
        }
    }
}
