//! Making the runs of a scenario whose operators are programs, and judging each against runs without faults.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use towtank_apiserver::Str;

use crate::cluster::{Halt, LeastRoles, Patience, Program, Settings};
use crate::comparison::{
    BASELINE_RUNS, Baseline, LATER, Reference, SAME_CREATES_AND_DELETES, SAME_END_STATE, WriteLog, add_checks,
};
use crate::control_plane;
use crate::driver::{Driver, Grace, Run, WallClock};
use crate::error::Error;
use crate::guests::{Launcher, Pace, ProcessGuest};
use crate::plan::{Command, Doubt, EPOCH, Leniency, Plan, ProcessId, Schedule, Step, StepAction, StepKind};
use crate::trace::Retention;

/// controller-runtime waits up to 1,000 seconds before it tries again.
const LONGEST_BACK_OFF: Duration = Duration::from_mins(17);
const VIRTUAL_GRACE: Grace =
    Grace { least: Duration::from_mins(20), after_error: Duration::ZERO, interval: Duration::from_mins(1) };
/// Kopf and others try again a minute after an error.
const WALL_CLOCK_GRACE: Grace = Grace {
    least: Duration::from_secs(10),
    after_error: Duration::from_secs(70),
    interval: Duration::from_millis(500),
};
const WALL_CLOCK_BASELINE_RUNS: u32 = 2;
/// Go ranges over a map of two in the same order seven times in eight, so a few runs may not show that it varies.
const BASELINE_RUNS_FOR_ORDER: u32 = 40;

/// What the operators of any number of scenarios are run with.
#[derive(Clone)]
pub struct Launching {
    launcher: Arc<dyn Launcher>,
    roles: Option<Arc<LeastRoles>>,
}

pub(crate) struct Supervisor {
    pub(crate) launching: Launching,
    pub(crate) pace: Pace,
    /// By the numbers of steps and of runs, since the plans of one scenario differ in their faults and in how far they go.
    baselines: Mutex<BTreeMap<(usize, u32), Measure>>,
}

/// A baseline, or what has kept the runs for it from coming to their end.
type Measure = Result<Arc<Baseline>, Str>;

impl Launching {
    /// With `keeps_roles`, it notes what the operators need to be allowed.
    pub fn new(launcher: Arc<dyn Launcher>, keeps_roles: bool) -> Launching {
        Launching { launcher, roles: keeps_roles.then(Arc::default) }
    }

    /// In YAML, the smallest roles for all that the operators have asked so far, if that is noted.
    pub fn roles(&self) -> Option<String> {
        self.roles.as_ref().map(|roles| roles.to_yaml())
    }
}

impl Supervisor {
    /// Fails if a program is not there, or if they do not all go by one clock.
    pub(crate) fn new(plan: &Plan, launching: &Launching) -> Result<Supervisor, Error> {
        let pace_of = |command: &Command| launching.launcher.pace_of(command).map_err(Error::new);
        let mut paces = Vec::new();
        for command in commands_in(plan) {
            paces.push((pace_of(command)?, &command.words[0]));
        }
        let real = control_plane::commands(&plan.cluster);
        for (_, command) in &real {
            if pace_of(command)? != Pace::Lockstep {
                let program = command.folder.join(&command.words[0]);
                return Err(Error::new(format!("{} is not from `towtank go build`", program.display())));
            }
            paces.push((Pace::Lockstep, &command.words[0]));
        }
        let with = |pace| paces.iter().find(|(its, _)| *its == pace).map(|(_, program)| program);
        let pace = match (with(Pace::Lockstep), with(Pace::WallClock)) {
            (Some(one), Some(other)) => {
                return Err(Error::new(format!("{one} is built for lockstep, and {other} runs on the wall clock"))
                    .help("one cluster has one clock, so build all with `towtank go build`, or none; a program in Rust goes by the wall clock if `sh -c` starts it"));
            }
            (Some(_), None) => Pace::Lockstep,
            (None, _) => Pace::WallClock,
        };
        Ok(Supervisor { launching: launching.clone(), pace, baselines: Mutex::default() })
    }

    /// Makes a run, and if it has faults, compares it with runs that have none.
    pub(crate) fn play(&self, plan: &Plan, settings: &Settings, is_reported: bool) -> Result<Run, Error> {
        let is_hurried = plan.steps.iter().any(|step| matches!(step.action, StepAction::Hurry(_)));
        let has_faults = is_hurried || plan.steps.iter().any(|step| step.kind() == StepKind::Fault);
        let compares = (has_faults || plan.operators.always_compares)
            && !plan.operators.each.is_empty()
            && !(plan.leaves_out(SAME_END_STATE) && plan.leaves_out(SAME_CREATES_AND_DELETES));
        let runs = if self.pace == Pace::Lockstep { BASELINE_RUNS } else { WALL_CLOCK_BASELINE_RUNS };
        let measure = if compares { self.measure_for(plan, settings, runs)? } else { None };
        let baseline = measure.as_ref().and_then(|measure| measure.as_ref().ok());
        let (mut run, write_log) = self.take_steps(plan, settings, baseline, is_reported)?;
        if let (Some(Err(check)), true) = (&measure, run.is_complete) {
            return Err(Error::new(format!("there is nothing to compare with, as runs without faults fail {check}"))
                .help("take the faults out to see how, or `ignore` same-end-state and same-creates-and-deletes"));
        }
        run.failure.iter_mut().for_each(|failure| write_log.borrow().widen(&mut failure.violation));
        let Some(baseline) = baseline else { return Ok(run) };
        if run.is_complete && !plan.leaves_out(SAME_END_STATE) {
            run.go_on(|driver| driver.wait_until(|| baseline.is_reached(driver, &write_log.borrow(), is_hurried)))?;
            if run.is_complete {
                let write_log = write_log.borrow();
                let is_in_doubt = self.pace == Pace::Lockstep && baseline.is_reordered(&run.driver, &write_log);
                let wider = if is_in_doubt { self.measure_for(plan, settings, BASELINE_RUNS_FOR_ORDER)? } else { None };
                match wider {
                    None if is_in_doubt => run.go_on(|_| Err(Halt::Stopped))?,
                    Some(Ok(wider)) => wider.compare_end(&mut run, &write_log, is_hurried),
                    _ => baseline.compare_end(&mut run, &write_log, is_hurried),
                }
            }
        }
        // Even a whole `settle` may end while an operator backs off, so that the next step finds something else.
        if baseline.is_incomparable(&run, &write_log.borrow()) {
            run.doubt(if is_hurried { Doubt::Shortened } else { Doubt::Timing });
        }
        Ok(run)
    }

    /// In words, what the comparisons so far have had to leave out.
    pub(crate) fn unsteady_fields(&self) -> Option<String> {
        Baseline::unsteady_fields(self.baselines.lock().values().flatten())
    }

    /// There is none if the runs for it were stopped. Other threads wait for it, as they would need the same.
    fn measure_for(&self, plan: &Plan, settings: &Settings, wanted: u32) -> Result<Option<Measure>, Error> {
        let mut plan = without_faults(plan);
        let mut baselines = self.baselines.lock();
        if let Some(known) = baselines.get(&(plan.steps.len(), wanted)) {
            return Ok(Some(known.clone()));
        }
        let mut runs = Vec::new();
        let mut obstacle = Str::default();
        // The seeds are fixed, so that a counterexample is held to the same measure as the run that it was.
        for number in 0..wanted {
            plan.seed = number.into();
            let settings =
                Settings { start: EPOCH + LATER * number, stop: settings.stop.clone(), ..Settings::default() };
            let (mut run, write_log) = self.take_steps(&plan, &settings, None, false)?;
            if run.is_complete {
                run.go_on(|driver| driver.wait_until(|| false))?;
            }
            if run.was_stopped {
                return Ok(None);
            } else if run.is_complete {
                let write_log = write_log.take();
                let state = run.driver.look(|server| Reference::of(server, &write_log));
                runs.push((write_log, state));
            } else if let Some((_, failure)) = run.driver.set_aside().pop() {
                obstacle = failure.signature.check;
            }
        }
        let checks_counts = !plan.leaves_out(SAME_CREATES_AND_DELETES);
        // One run alone would not show what varies.
        let measure = match runs.len() {
            0 | 1 => Err(obstacle),
            _ => Ok(Baseline::of(runs, plan.operators.ignored_fields.clone(), checks_counts).into()),
        };
        Ok(Some(baselines.entry((plan.steps.len(), wanted)).or_insert(measure).clone()))
    }

    fn take_steps(
        &self,
        plan: &Plan,
        settings: &Settings,
        baseline: Option<&Arc<Baseline>>,
        is_reported: bool,
    ) -> Result<(Run, Rc<RefCell<WriteLog>>), Error> {
        // Such a run is short beside what it costs, and one on the wall clock cannot be made again for its causes.
        let retention = if settings.retention == Retention::Whole { Retention::Whole } else { Retention::Causes };
        let settings = control_plane::settings_for(plan, Settings { retention, ..settings.clone() })?;
        let (driver, patience, grace) = match self.pace {
            Pace::Lockstep if plan.operators.each.is_empty() => {
                let driver = Driver::new(plan, &settings);
                driver.timetable.borrow_mut().least = control_plane::timetable(plan)?;
                (driver, control_plane::PATIENCE, control_plane::GRACE)
            }
            Pace::Lockstep => (Driver::new(plan, &settings), Patience::VIRTUAL, VIRTUAL_GRACE),
            Pace::WallClock => {
                let settings = Settings { start: WallClock::now(), ..settings };
                (Driver::with_clock(plan, &settings, WallClock), Patience::WALL_CLOCK, WALL_CLOCK_GRACE)
            }
        };
        driver.cluster.set_patience(Patience { quiet: plan.operators.patience.unwrap_or(patience.quiet), ..patience });
        driver.grace.set(Some(grace));
        let back_off = if self.pace == Pace::Lockstep { LONGEST_BACK_OFF } else { grace.after_error };
        let write_log = add_checks(&driver, |check| !plan.leaves_out(check), baseline, back_off);
        if let Err(halt) = control_plane::warm_up(&driver, &self.launching.launcher, plan, is_reported) {
            return Ok((driver.conclude(Err(halt))?, write_log));
        }
        self.programs(plan, is_reported).for_each(|program| drop(driver.cluster.add_guest(program)));
        Ok((driver.play(&plan.steps)?, write_log))
    }

    fn programs(&self, plan: &Plan, is_reported: bool) -> impl Iterator<Item = Program> {
        let replicas = plan.operators.each.iter().flat_map(|it| it.processes.iter().map(move |name| (it, *name)));
        replicas.map(move |(operator, name)| {
            let mut program = ProcessGuest::program(
                self.launching.launcher.clone(),
                operator,
                (ProcessId::Operator(name), name),
                plan.seed,
                is_reported,
            );
            program.http.clone_from(&plan.operators.http);
            program.roles.clone_from(&self.launching.roles);
            program
        })
    }
}

fn commands_in(plan: &Plan) -> impl Iterator<Item = &Command> {
    let upgrades = plan.steps.iter().filter_map(|step| match &step.action {
        StepAction::Upgrade { command, .. } => Some(command),
        _ => None,
    });
    plan.operators.each.iter().map(|operator| &operator.command).chain(upgrades)
}

/// What a user does in a plan, with all the time that it needs, and with nothing going wrong.
fn without_faults(plan: &Plan) -> Plan {
    let steps = plan.steps.iter().filter_map(|step| match step.action {
        StepAction::Fault(_) | StepAction::Expect(_) => None,
        StepAction::Hurry(_) => Some(Step::from(StepAction::Settle)),
        _ => Some(step.clone()),
    });
    let leniency = Leniency { everything: true, ..Leniency::default() };
    Plan { steps: steps.collect(), schedule: Schedule::Random, leniency, ..plan.clone() }
}
