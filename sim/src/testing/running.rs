//! Running a test, and telling the test harness how it went.

use std::cell::RefCell;
use std::io::Write;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use towtank_apiserver::Str;

use super::edits::{Edit, Editor, Edits};
use super::handle::or_panic;
use super::replay::confirmed;
use super::{Cluster, Outcome, Test};
use crate::cluster::{Patience, Program, Settings};
use crate::comparison::{Baseline, OPERATOR_CHECKS, WriteLog, add_checks};
use crate::containment::{Printing, contain};
use crate::driver::{Driver, Run, TEST, TestBody, play};
use crate::error::Error;
use crate::guests::{Main, TokioGuest};
use crate::invariants::{NO_DENIED_REQUEST, built_in_checks};
use crate::plan::{Actor, ClusterSpec, Plan, Variation, check_nodes};
use crate::report::{Glimpse, OfTest, Rendering, Report, RunReport};
use crate::scenario::{Loader, Options};
use crate::text::{inert, quoted};
use crate::upstream::RACES;

const SEED_VARIABLE: &str = "TOWTANK_SEED";

/// The body of a test, which a search runs many times and on several threads.
pub(super) type BodyFn = Arc<dyn Fn(Cluster) -> Main + Send + Sync>;

/// A run of a test's body that is over.
pub(super) struct TestRun {
    pub(super) run: Run,
    pub(super) body: Rc<TestBody>,
    pub(super) write_log: WriteLog,
    pub(super) edits: Vec<Edit>,
}

/// What a run shares with those that it is compared with.
#[derive(Clone)]
pub(super) struct Case {
    pub(super) edits: Edits,
    pub(super) patience: Duration,
    /// From the step with this index on, so that all before it happens just as it did.
    pub(super) later_patience: Option<(usize, Duration)>,
}

impl Case {
    pub(super) fn new(edits: Edits, patience: Duration) -> Case {
        Case { edits, patience, later_patience: None }
    }
}

pub(super) fn boxed<O: Outcome>(body: impl AsyncFn(Cluster) -> O + Send + Sync + 'static) -> BodyFn {
    let body = Arc::new(body);
    Arc::new(move |cluster| {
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
        self.conclude(|test| test.run_once(&boxed(body)))
    }

    /// Runs a scenario file with the operators in its cluster. Its faults may name them.
    #[track_caller]
    pub fn run_scenario(&self, path: impl AsRef<Path>) -> Report {
        self.conclude(|test| test.play_scenario(path.as_ref()))
    }

    fn run_once(&self, body: &BodyFn) -> Result<Report, Error> {
        let plan = self.plan()?;
        let case = self.first_case(plan.seed);
        let run = |variation, settings: &Settings| {
            self.run_body(&plan, body, &case, variation, None, settings).map(|it| it.run)
        };
        let mut made = self.run_confirmed(plan.seed, |settings| run(Variation::with_seed(plan.seed), settings))?;
        made.clear_bystanders(false, |left_out, seed| {
            let variation = Variation { dropped: left_out.iter().copied().collect(), ..Variation::with_seed(seed) };
            contain(seed, Printing::Off, || Ok(Glimpse::of(&run(variation, &Settings::default())?)))
        });
        Ok(report(plan.seed, vec![made], Vec::new()))
    }

    fn play_scenario(&self, path: &Path) -> Result<Report, Error> {
        let mut scenario = Loader::default().load_for(&[path], &|cluster| self.adapt(cluster))?;
        self.configure(&mut scenario.plan)?;
        let options = self.given_seed()?.into_iter().fold(Options::default(), Options::seed);
        let patience = self.first_case(0).patience;
        let play = |plan: &Plan, settings: &Settings| {
            play(plan, settings, |driver| drop(self.move_in(driver, plan.seed, patience, None)))
        };
        let mut report = scenario.run_by(
            &options,
            |plan| self.run_confirmed(plan.seed, |settings| play(plan, settings)),
            |plan| contain(plan.seed, Printing::Off, || Ok(Glimpse::of(&play(plan, &Settings::default())?))),
        )?;
        report.of_test = Some(OfTest { repeat: command(report.seed), search: Vec::new(), is_inconclusive: false });
        Ok(report)
    }

    /// Makes a run on a thread of its own, and if it fails, again.
    fn run_confirmed(
        &self,
        seed: u64,
        run: impl Fn(&Settings) -> Result<Run, Error> + Sync,
    ) -> Result<RunReport, Error> {
        let run = |printing, keeps_trace| {
            contain(seed, printing, || run(&Settings::for_report(keeps_trace)).map(RunReport::of))
        };
        let first = run(Printing::On, self.keeps_trace)?;
        if first.failure.is_some() { confirmed(first, |printing| run(printing, true)) } else { Ok(first) }
    }

    /// The cluster and its checks, with no steps.
    pub(super) fn plan(&self) -> Result<Plan, Error> {
        let mut plan = Plan::default();
        plan.cluster.api_servers = 2;
        self.adapt(&mut plan.cluster)?;
        self.configure(&mut plan)?;
        Ok(plan)
    }

    /// Gives a cluster the test's nodes, controllers and operators.
    fn adapt(&self, cluster: &mut ClusterSpec) -> Result<(), Error> {
        cluster.nodes = self.nodes.unwrap_or(cluster.nodes);
        check_nodes(cluster.kubelet_count())?;
        self.without.iter().try_for_each(|name| cluster.controllers.leave_out(name))?;
        self.operators.iter().try_for_each(|operator| cluster.add_operator(operator.name))?;
        self.set_up_server(cluster)
    }

    fn given_seed(&self) -> Result<Option<u64>, Error> {
        Ok(from_environment(SEED_VARIABLE, "a whole number", |text| text.parse().ok())?.or(self.seed))
    }

    pub(super) fn first_case(&self, seed: u64) -> Case {
        Case::new(Edits::Drawn(seed), self.patience.unwrap_or(Patience::VIRTUAL.quiet))
    }

    /// Gives a plan the test's seed, and what it ignores.
    fn configure(&self, plan: &mut Plan) -> Result<(), Error> {
        plan.seed = self.given_seed()?.unwrap_or(plan.seed);
        let own = || self.invariants.iter().map(|own| own.name.as_str());
        let built_in = built_in_checks().map(|(name, _)| name).chain(RACES.iter().map(|race| race.name));
        let known: Vec<&str> =
            OPERATOR_CHECKS.into_iter().chain(built_in).map(|name| name as &str).chain(own()).collect();
        if let Some(unknown) = self.ignored.iter().find(|it| !known.contains(&it.check.as_str())) {
            return Err(Error::unknown("check", &unknown.check, known));
        }
        // The name of a check that is newer than a test may be that of its own invariant.
        if let Some(name) =
            own().find(|name| OPERATOR_CHECKS.contains(name) && *name != NO_DENIED_REQUEST || *name == TEST)
        {
            return Err(Error::new(format!("an invariant cannot be named `{name}`, as a check of every test is")));
        }
        plan.ignore.extend(self.ignored.clone());
        plan.test_invariants.extend(own().map(Str::from));
        Ok(())
    }

    pub(super) fn checks(&self, name: &str) -> bool {
        self.ignored.iter().all(|ignored| ignored.check != name || ignored.objects.is_some())
    }

    /// Adds the operators and the test's checks to a fresh cluster.
    fn move_in(
        &self,
        driver: &Driver,
        seed: u64,
        patience: Duration,
        baseline: Option<&Arc<Baseline>>,
    ) -> Rc<RefCell<WriteLog>> {
        for operator in &self.operators {
            driver.cluster.set_patience(Patience { quiet: patience, ..Patience::VIRTUAL });
            driver.cluster.add_guest(self.program_of(operator.clone(), seed));
        }
        for invariant in &self.invariants {
            driver.cluster.world().record.checks.add(&invariant.name, invariant.accepting(&self.ignored));
        }
        add_checks(driver, |name| self.checks(name), baseline, Patience::VIRTUAL.retry)
    }

    /// Only on a contained thread.
    pub(super) fn run_body(
        &self,
        plan: &Plan,
        body_fn: &BodyFn,
        case: &Case,
        variation: Variation,
        baseline: Option<&Arc<Baseline>>,
        settings: &Settings,
    ) -> Result<TestRun, Error> {
        let mut plan = plan.clone();
        variation.set_up(&mut plan);
        let driver = Driver::new(&plan, settings);
        let start = driver.now() + variation.delay;
        driver.cluster.world().agenda.move_to(start);
        let write_log = self.move_in(&driver, plan.seed, case.patience, baseline);
        let body = TestBody::new(driver, variation, case.later_patience);
        // The cluster holds the program, and the body holds the cluster.
        let weak = Rc::downgrade(&body);
        let editor = Rc::new(Editor::new(case.edits.clone()));
        let (body_fn, own_editor) = (body_fn.clone(), editor.clone());
        let mut run = body.play(Program::new(Actor::USER, move |endpoint| {
            let body = weak.upgrade().expect("a body outlives its start");
            let (body_fn, editor) = (body_fn.clone(), own_editor.clone());
            TokioGuest::start(Actor::USER, endpoint, &[], move |service| body_fn(Cluster::on(body, service, editor)))
        }))?;
        let write_log = write_log.take();
        run.failure.iter_mut().for_each(|failure| write_log.widen(&mut failure.violation));
        Ok(TestRun { run, body, write_log, edits: editor.made.take() })
    }

    #[track_caller]
    pub(super) fn conclude(&self, run: impl FnOnce(&Test) -> Result<Report, Error>) -> Report {
        let test = Test { roles: self.rbac_file.is_some().then(Arc::default), ..self.clone() };
        let mut report = or_panic(run(&test));
        let timeline = self.timeline.as_ref().filter(|_| !report.passed()).map(|path| {
            match std::fs::File::create(path).and_then(|file| Rendering(&report).write_html(file)) {
                Ok(()) => format!("Timeline: {}", path.display()),
                Err(error) => format!("The timeline cannot be written to {}: {error}", path.display()),
            }
        });
        let roles = or_panic(test.save_roles(report.passed()));
        if let Some(of_test) = &mut report.of_test {
            of_test.search.extend(timeline.into_iter().chain(roles));
        }
        match &self.expected_failure {
            Some(check) => assert!(report.violated() == Some(check), "`{check}` was expected to fail\n{report}"),
            None => assert!(report.passed(), "\n{report}"),
        }
        if report.passed() {
            report.runs().take(1).for_each(|run| tell(&run.out_of_reach));
        }
        print!("{report}");
        report
    }
}

/// An empty variable is as good as none. `form` is what `parse` takes.
pub(super) fn from_environment<T>(
    name: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let given = std::env::var(name).ok().filter(|text| !text.is_empty());
    given.map(|text| parse(&text).ok_or_else(|| Error::new(format!("{name} must be {form}")))).transpose()
}

/// The harness hides what a passing test prints, but not what it writes to the stream itself.
pub(super) fn tell(lines: &[String]) {
    if !lines.is_empty() {
        let lines: Vec<_> = lines.iter().map(|line| inert(line)).collect();
        _ = writeln!(std::io::stderr(), "{}: {}", test_title(), lines.join("\n"));
    }
}

pub(super) fn test_title() -> String {
    test_name().unwrap_or_else(|| TEST.into())
}

/// The test harness names a thread after its test.
fn test_name() -> Option<String> {
    std::thread::current().name().filter(|name| *name != "main").map(String::from)
}

fn command(seed: u64) -> String {
    let name = test_name().unwrap_or_default();
    let name = if name.contains("::") { quoted([&name]) } else { name };
    format!("{SEED_VARIABLE}={seed} cargo test {name}").trim_end().into()
}

pub(super) fn report(seed: u64, runs: Vec<RunReport>, search: Vec<String>) -> Report {
    let of_test = OfTest { repeat: command(seed), search, is_inconclusive: false };
    Report::of_code(test_title(), seed, runs, of_test)
}
