//! The work that `towtank bench` times. Whoever calls it holds the clock.

mod objects;
mod served;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use towtank_apiserver::api::has_condition;
use towtank_apiserver::{Action, Kind, Object, Request};

use self::objects::{key, name, new_image};
pub use self::served::ServedBench;
use crate::cluster::Settings;
use crate::driver::Driver;
use crate::error::Error;
use crate::plan::{ClusterSpec, MOST_NODES, Plan, check_nodes};
use crate::text::counted;
use crate::trace::Stats;

const PODS_PER_NODE: usize = 110;
const MOST_WORKLOADS: usize = PODS_PER_NODE * MOST_NODES;
const MOST_ITEMS: usize = 1_000_000;
const WRITES_PER_REPORT: u64 = 10_000;
const CHURN_INTERVAL: Duration = Duration::from_secs(10);

/// What is done to so many workloads.
#[derive(Clone, Copy, PartialEq)]
pub enum Exercise {
    /// Deployments are created.
    Rollout,
    /// The same, with a Service each.
    Services,
    /// StatefulSets get a new image.
    StatefulSetUpdate,
    /// DaemonSets get a new image.
    DaemonSetUpdate,
    /// Deployments are deleted, and the garbage collector does the rest.
    Cascade,
    /// For this long, one Deployment after another gets a new image.
    Churn(Duration),
    /// As many CustomResourceDefinitions are installed.
    Definitions,
    /// As many claims are bound to as many volumes.
    Claims,
    /// As many pods are created and changed, whose lists are as long as a workload has replicas.
    Lists,
}

/// How much there is of an exercise.
#[derive(Clone, Copy)]
pub struct Size {
    /// Each holds 110 pods.
    pub nodes: usize,
    /// Or whatever else the exercise is about.
    pub workloads: usize,
    /// Of each workload.
    pub replicas: usize,
}

/// A settled cluster, with all that an exercise needs.
pub struct Bench {
    driver: Rc<Driver>,
    exercise: Exercise,
    size: Size,
}

/// What an exercise took.
pub struct Work {
    /// How many it concerned.
    pub pods: u64,
    /// Of all controllers, the scheduler, the kubelets and the exercise itself.
    pub total: Stats,
    /// Of those that did anything, with the most writes first.
    pub by_controller: Vec<(&'static str, Stats)>,
}

impl Exercise {
    /// Of the objects that it is about.
    fn kind(self) -> Kind {
        match self {
            Exercise::Rollout | Exercise::Services | Exercise::Cascade | Exercise::Churn(_) => Kind::DEPLOYMENT,
            Exercise::StatefulSetUpdate => Kind::STATEFUL_SET,
            Exercise::DaemonSetUpdate => Kind::DAEMON_SET,
            Exercise::Definitions => Kind::CUSTOM_RESOURCE_DEFINITION,
            Exercise::Claims => Kind::PERSISTENT_VOLUME_CLAIM,
            Exercise::Lists => Kind::POD,
        }
    }

    /// How many pods each of those puts on nodes.
    fn pods_of_each(self, size: Size) -> usize {
        match self.kind() {
            Kind::DEPLOYMENT | Kind::STATEFUL_SET => size.replicas,
            Kind::DAEMON_SET => size.nodes,
            _ => 0,
        }
    }

    /// Whether one of those is as it should be in the end.
    fn is_done(self, size: Size, Object { body, .. }: &Object) -> bool {
        let have_all_pods =
            |fields: [&str; 2]| fields.iter().all(|it| body["status"][*it].int() == self.pods_of_each(size) as i64);
        match self.kind() {
            Kind::DEPLOYMENT | Kind::STATEFUL_SET => have_all_pods(["availableReplicas", "updatedReplicas"]),
            Kind::DAEMON_SET => have_all_pods(["numberAvailable", "updatedNumberScheduled"]),
            Kind::CUSTOM_RESOURCE_DEFINITION => has_condition(&body["status"], "Established"),
            Kind::PERSISTENT_VOLUME_CLAIM => body["status"]["phase"].str() == "Bound",
            _ => body["spec"]["activeDeadlineSeconds"].is_set(),
        }
    }
}

impl Size {
    fn check_room(self, pods_of_each: usize) -> Result<(), Error> {
        let Size { nodes, workloads, .. } = self;
        check_nodes(nodes)?;
        if workloads > MOST_WORKLOADS {
            return Err(Error::new(format!("an exercise may be about at most {MOST_WORKLOADS} objects")));
        } else if workloads.saturating_mul(pods_of_each) <= nodes * PODS_PER_NODE {
            return Ok(());
        }
        let wanted = format!("{} of {}", counted(workloads, "workload"), counted(pods_of_each, "pod"));
        Err(Error::new(format!("there is no room for {wanted} on {}", counted(nodes, "node")))
            .help(format!("a node holds {PODS_PER_NODE} pods")))
    }
}

impl Bench {
    /// Fails if the pods would not fit on the nodes.
    pub fn new(exercise: Exercise, size: Size) -> Result<Bench, Error> {
        size.check_room(exercise.pods_of_each(size))?;
        if exercise == Exercise::Lists && size.workloads.saturating_mul(size.replicas) > MOST_ITEMS {
            return Err(Error::new(format!("the lists may have at most {MOST_ITEMS} items in all")));
        }
        let cluster = ClusterSpec { nodes: size.nodes, storage: false.into(), ..ClusterSpec::default() };
        let plan = Plan { cluster, max_events: Some(u64::MAX), ..Plan::default() };
        let bench = Bench { driver: Driver::new(&plan, &Settings::default()), exercise, size };
        bench.settle(&|_| ())?;
        if let Exercise::StatefulSetUpdate | Exercise::DaemonSetUpdate | Exercise::Cascade | Exercise::Churn(_) =
            exercise
        {
            bench.create_workloads()?;
            bench.settle(&|_| ())?;
        }
        Ok(bench)
    }

    /// Runs until the cluster is at rest, checking each write. `progress` is now and then told how many there have been.
    pub fn run(&self, progress: &dyn Fn(u64)) -> Result<Work, Error> {
        self.driver.cluster.world().record.trace.count_by_controller();
        let kind = self.exercise.kind();
        match self.exercise {
            Exercise::Rollout => self.create_workloads()?,
            Exercise::Services => {
                self.create(|index| objects::service(name(index)))?;
                self.create_workloads()?;
            }
            Exercise::StatefulSetUpdate | Exercise::DaemonSetUpdate => {
                self.for_each(|index| new_image(kind, name(index), 2))?
            }
            Exercise::Cascade => {
                self.for_each(|index| Request::new(kind, key(name(index)), Action::Delete(Box::default())))?;
            }
            Exercise::Churn(time) => self.churn(time, progress)?,
            Exercise::Definitions => self.create(objects::definition)?,
            Exercise::Claims => {
                let mut objects = (0..self.size.workloads).flat_map(objects::volume_and_claim);
                objects.try_for_each(|object| self.send(Request::create(object)))?;
            }
            Exercise::Lists => {
                self.create(|index| objects::pod_with_lists(name(index), self.size.replicas))?;
                self.for_each(|index| objects::new_deadline(name(index)))?;
            }
        }
        self.settle(progress)?;
        let pods = self.size.workloads * self.exercise.pods_of_each(self.size);
        Ok(Work::of(pods as u64, self.driver.cluster.world().trace().by_controller()))
    }

    /// Checks that the work is done, and the invariants that hold at rest.
    pub fn check(&self) -> Result<(), Error> {
        let world = self.driver.cluster.world();
        let kind = self.exercise.kind();
        let done = world.server().peek_all(kind, "").filter(|it| self.exercise.is_done(self.size, it)).count();
        let (left, kind) = match self.exercise {
            Exercise::Cascade => (world.server().count(Kind::POD), Kind::POD),
            _ => (self.size.workloads - done, kind),
        };
        drop(world);
        if left > 0 {
            return Err(failed(format!("it is not done with {}", counted(left, kind.name))));
        }
        self.driver.check_at_end().map_err(failed)
    }

    fn create_workloads(&self) -> Result<(), Error> {
        self.create(|index| objects::workload(self.exercise.kind(), name(index), self.size.replicas))
    }

    fn create(&self, object: impl Fn(usize) -> Object) -> Result<(), Error> {
        self.for_each(|index| Request::create(object(index)))
    }

    fn for_each(&self, request: impl Fn(usize) -> Request) -> Result<(), Error> {
        (0..self.size.workloads).try_for_each(|index| self.send(request(index)))
    }

    fn send(&self, request: Request) -> Result<(), Error> {
        self.driver.write(request).map_err(failed)?.map_err(failed)
    }

    fn writes(&self) -> u64 {
        self.driver.cluster.world().trace().stats().writes
    }

    fn settle(&self, progress: &dyn Fn(u64)) -> Result<(), Error> {
        let before = self.writes();
        let reported = Cell::new(0);
        let report = |writes: u64| {
            if writes - before >= reported.get() + WRITES_PER_REPORT {
                reported.set(writes - before);
                progress(reported.get());
            }
            true
        };
        self.driver.settle_while(|world| report(world.trace().stats().writes)).map_err(failed)
    }

    fn churn(&self, time: Duration, progress: &dyn Fn(u64)) -> Result<(), Error> {
        let before = self.writes();
        let rounds = time.as_secs() / CHURN_INTERVAL.as_secs();
        for (round, index) in (0..rounds).zip((0..self.size.workloads).cycle()) {
            self.send(new_image(Kind::DEPLOYMENT, name(index), round + 2))?;
            self.driver.run_until(self.driver.now() + CHURN_INTERVAL).map_err(failed)?;
            progress(self.writes() - before);
        }
        Ok(())
    }
}

impl Work {
    fn of(pods: u64, mut counts: Vec<(&'static str, Stats)>) -> Work {
        counts.sort_by_key(|(_, stats)| std::cmp::Reverse(stats.writes));
        Work { pods, total: counts.iter().map(|(_, stats)| *stats).sum(), by_controller: counts }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the benchmark failed: {cause}"))
}
