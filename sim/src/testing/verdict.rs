//! Running a test, and telling the test harness how it went.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::calm::Calm;
use super::handle::or_panic;
use super::ledger::{
    Bookkeeper, Ledger, NO_STUCK_FINALIZER, NoStuckFinalizer, SAME_CREATES_AND_DELETES, SAME_END_STATE,
};
use super::replay::confirmed;
use super::stage::{Stage, TEST};
use super::{Cluster, Outcome, Test};
use crate::catalog::controllers_named;
use crate::cluster::{self, Main, Operator, check_nodes, processes};
use crate::containment::{Voice, contain};
use crate::explore::Plan;
use crate::input::Error;
use crate::invariants::{BUILT_IN, NO_ENDLESS_REJECTION, NO_HOT_LOOP, NoEndlessRejection};
use crate::report::{Goal, OfTest, Rendering, Report, Run};
use crate::scenario::format::File;
use crate::scenario::{Halt, Manner, Options, Played, Scenario, cluster_for, controller_names, play_on};

const SEED_VARIABLE: &str = "TOWTANK_SEED";

pub(super) type Body = dyn Fn(Cluster) -> Main + Sync;

/// A run of a test's body that is over.
pub(super) struct Performed {
    pub(super) played: Played,
    pub(super) stage: Rc<Stage>,
    pub(super) ledger: Ledger,
}

pub(super) fn boxed<O: Outcome>(body: impl AsyncFn(Cluster) -> O + Send + Sync + 'static) -> Box<Body> {
    let body = Arc::new(body);
    Box::new(move |cluster| {
        let body = body.clone();
        Box::pin(async move { body(cluster).await.into_verdict() })
    })
}

/// # Running
///
/// Each of these makes its runs on threads of their own, so it needs no `#[tokio::test]`, and tests do not affect each
/// other. It panics with the report if a check fails, and with the cause if the test cannot be run.
impl Test {
    /// Runs the body once. Then it undoes every fault, lets the cluster settle, and checks what must hold at rest.
    /// A failure is run again, to see that it repeats.
    #[track_caller]
    pub fn run<O: Outcome>(&self, body: impl AsyncFn(Cluster) -> O + Send + Sync + 'static) -> Report {
        self.conclude(self.run_once(&boxed(body)))
    }

    /// Runs a scenario file with the operators in its cluster. Its faults may name them.
    #[track_caller]
    pub fn run_scenario(&self, path: impl AsRef<Path>) -> Report {
        self.conclude(self.play_scenario(path.as_ref()))
    }

    fn run_once(&self, body: &Body) -> Result<Report, Error> {
        let file = self.file()?;
        let run = |voice, keeps_trace| {
            contain(file.seed, voice, || {
                self.perform(&file, body, Plan::with_seed(file.seed), None, keeps_trace).map(|it| Run::of(it.played))
            })
        };
        let first = run(Voice::Loud, self.keeps_trace)?;
        let run = if first.failure.is_some() { confirmed(first, |voice| run(voice, true))? } else { first };
        Ok(report(file.seed, run, Vec::new()))
    }

    fn play_scenario(&self, path: &Path) -> Result<Report, Error> {
        let names: Vec<_> = self.operators.iter().map(|operator| operator.name).collect();
        let mut scenario = Scenario::load_for(path, &names)?;
        self.configure(&mut scenario.file)?;
        let file = &scenario.file;
        let run = |manner: &Manner, voice| {
            contain(manner.seed, voice, || {
                let cluster = cluster_for(file, manner)?;
                self.move_in(&cluster, None);
                play_on(cluster, file, manner).map(Run::of)
            })
        };
        let mut report = scenario.run_by(&Options::default(), |manner| {
            let first = run(&Manner { keeps_trace: self.keeps_trace, ..*manner }, Voice::Loud)?;
            let replay = |voice| run(&Manner { keeps_trace: true, ..*manner }, voice);
            if first.failure.is_some() { confirmed(first, replay) } else { Ok(first) }
        })?;
        report.of_test = Some(OfTest { repeat: command(file.seed), search: Vec::new() });
        Ok(report)
    }

    /// The cluster and its checks, with no steps.
    pub(super) fn file(&self) -> Result<File, Error> {
        let mut file = File::default();
        file.cluster.api_servers = 2;
        file.cluster.operators = self.operators.iter().map(|operator| operator.name).collect();
        self.configure(&mut file)?;
        Ok(file)
    }

    fn configure(&self, file: &mut File) -> Result<(), Error> {
        let given = std::env::var(SEED_VARIABLE).ok().filter(|text| !text.is_empty());
        let malformed = |_| Error::new(format!("{SEED_VARIABLE} must be a whole number"));
        file.seed = given.map(|text| text.parse().map_err(malformed)).transpose()?.or(self.seed).unwrap_or(file.seed);
        file.cluster.nodes = self.nodes.unwrap_or(file.cluster.nodes);
        check_nodes(file.cluster.nodes).map_err(Error::new)?;
        file.cluster.controllers.extend(self.without.iter().map(|name| format!("-{name}")));
        controllers_named(&file.cluster.controllers)?;
        let own = [NO_HOT_LOOP, NO_ENDLESS_REJECTION, NO_STUCK_FINALIZER, SAME_END_STATE, SAME_CREATES_AND_DELETES];
        let checks = || own.into_iter().chain(BUILT_IN.iter().map(|it| it.name));
        if let Some(unknown) = self.ignored.iter().find(|name| checks().all(|check| check != *name)) {
            return Err(Error::unknown("check", unknown, checks()));
        }
        if let Some(own) = self.invariants.iter().find(|own| checks().chain([TEST]).any(|check| check == own.name)) {
            return Err(Error::new(format!("an invariant cannot be named `{}`, as a built-in check is", own.name)));
        }
        file.ignore.extend(self.ignored.clone());
        let built_in = processes(file.cluster.controller_managers, file.cluster.nodes).map(|it| it.to_string());
        let mut taken: Vec<_> = built_in.chain(controller_names().chain([TEST, "user"]).map(String::from)).collect();
        for Operator { name, .. } in &self.operators {
            if name.is_empty() || taken.iter().any(|it| it == name) {
                return Err(Error::new(format!("an operator cannot be named `{name}`"))
                    .help("each process and controller needs a name of its own"));
            }
            taken.push((*name).into());
        }
        Ok(())
    }

    pub(super) fn checks(&self, name: &str) -> bool {
        self.ignored.iter().all(|ignored| ignored != name)
    }

    /// Adds the operators and the test's checks to a fresh cluster.
    fn move_in(&self, cluster: &cluster::Cluster, calm: Option<&Arc<Calm>>) -> Rc<RefCell<Ledger>> {
        for operator in &self.operators {
            cluster
                .add_operator(Operator { may_loop_hot: !self.checks(NO_HOT_LOOP), ..operator.clone() }, self.patience);
        }
        let ledger = Rc::<RefCell<Ledger>>::default();
        let checks = &mut cluster.world().checks;
        self.invariants.iter().for_each(|invariant| checks.add(&invariant.name, invariant.clone()));
        checks.add(SAME_CREATES_AND_DELETES, Bookkeeper { ledger: ledger.clone(), calm: calm.cloned() });
        if self.checks(NO_ENDLESS_REJECTION) {
            checks.add(NO_ENDLESS_REJECTION, NoEndlessRejection);
        }
        if self.checks(NO_STUCK_FINALIZER) {
            checks.add(NO_STUCK_FINALIZER, NoStuckFinalizer(ledger.clone()));
        }
        ledger
    }

    /// Only on a contained thread.
    pub(super) fn perform(
        &self,
        file: &File,
        body: &Body,
        plan: Plan,
        calm: Option<&Arc<Calm>>,
        keeps_trace: bool,
    ) -> Result<Performed, Error> {
        let mut file = file.clone();
        plan.set_up(&mut file);
        let cluster = cluster_for(
            &file,
            &Manner { seed: file.seed, bugs: Default::default(), keeps_trace, bears_surprises: false },
        )?;
        let start = cluster.world().now + plan.delay;
        cluster.world().now = start;
        let ledger = self.move_in(&cluster, calm);
        let stage = Stage::new(cluster.clone(), file.cluster, plan);
        let result = stage.play(body(Cluster::on(stage.clone())));
        let ledger = ledger.take();
        let played = match result {
            Ok(()) => Played::new(cluster, None, None),
            Err((Halt::BadInput(error), _)) => return Err(error),
            Err((Halt::Failed(mut violation), place)) => {
                ledger.widen(&mut violation);
                Played::new(cluster, Some(*violation), place)
            }
        };
        Ok(Performed { played, stage, ledger })
    }

    #[track_caller]
    pub(super) fn conclude(&self, report: Result<Report, Error>) -> Report {
        let mut report = or_panic(report);
        if let (Some(path), false, Some(test)) = (&self.timeline, report.passed(), &report.of_test) {
            let mut lines = test.search.clone();
            let written = std::fs::File::create(path).and_then(|file| Rendering(&report).write_html(file));
            lines.push(match written {
                Ok(()) => format!("Timeline: {}", path.display()),
                Err(error) => format!("The timeline cannot be written to {}: {error}", path.display()),
            });
            report.of_test.iter_mut().for_each(|test| test.search.clone_from(&lines));
        }
        match &self.expected_failure {
            Some(check) => assert!(report.violated() == Some(check), "`{check}` was expected to fail\n{report}"),
            None => assert!(report.passed(), "\n{report}"),
        }
        print!("{report}");
        report
    }
}

/// The test harness names a thread after its test.
fn test_name() -> Option<String> {
    std::thread::current().name().filter(|name| *name != "main").map(String::from)
}

fn command(seed: u64) -> String {
    let name = test_name().unwrap_or_default();
    let name = if name.contains("::") { shlex::try_quote(&name).unwrap_or_default().into() } else { name };
    format!("{SEED_VARIABLE}={seed} cargo test {name}").trim_end().into()
}

pub(super) fn report(seed: u64, run: Run, search: Vec<String>) -> Report {
    Report {
        name: test_name().unwrap_or_else(|| TEST.into()),
        description: String::new(),
        path: Default::default(),
        seed,
        shows_objects: false,
        runs: vec![(Goal::Pass, run)],
        of_test: Some(OfTest { repeat: command(seed), search }),
    }
}
