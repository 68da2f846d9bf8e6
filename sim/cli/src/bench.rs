use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use serde_json::{Map, json};
use towtank::internal::{self, Exercise, ServedBench, Size, Stats, Work, counted};

use crate::Format;
use crate::failure::{Failure, print, print_json};
use crate::progress;
use crate::serve::runtime;

#[derive(Args)]
#[command(after_help = "Examples:
  towtank bench --nodes 5000 --deployments 3000
  towtank bench --exercise statefulset-update --deployments 1 --replicas 1000")]
pub(crate) struct Bench {
    /// What to time
    #[arg(long, default_value = "rollout")]
    exercise: Choice,
    /// How many nodes, of 110 pods each
    #[arg(long, default_value_t = 100, value_name = "N")]
    nodes: usize,
    /// How many Deployments, or whatever else the exercise is about
    #[arg(long, visible_alias = "count", default_value_t = 100, value_name = "N")]
    deployments: usize,
    /// How many pods each has, or how long its lists are [default: 50]
    #[arg(long, visible_alias = "length", value_name = "N")]
    replicas: Option<usize>,
    /// How long the churn lasts, in virtual time [default: 60]
    #[arg(long, value_name = "N")]
    minutes: Option<u32>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Create the Deployments, until all their pods are available
    Rollout,
    /// The same, with a Service for each
    Services,
    /// Give StatefulSets a new image, until all their pods run it
    #[value(name = "statefulset-update")]
    StatefulSetUpdate,
    /// The same for DaemonSets, one node at a time
    #[value(name = "daemonset-update")]
    DaemonSetUpdate,
    /// Delete the Deployments, until their pods are gone
    Cascade,
    /// Give one Deployment after another a new image, every ten seconds
    Churn,
    /// Install CustomResourceDefinitions
    Definitions,
    /// Bind claims to as many volumes
    Claims,
    /// Create and change pods that have long lists
    Lists,
    /// The rollout through `serve`, without its sockets
    Served,
    /// After that, twenty clients ask for all pods and stop reading
    SlowReaders,
}

/// What `work` gives, and how many seconds it has taken. It is told when it began.
fn timed<T>(work: impl FnOnce(Instant) -> Result<T, towtank::Error>) -> Result<(T, f64), Failure> {
    #[expect(clippy::disallowed_methods, reason = "this times the run from outside")]
    let start = Instant::now();
    let done = work(start).map(|done| (done, start.elapsed().as_secs_f64()));
    progress::show("");
    Ok(done?)
}

impl Bench {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let exercise = match (self.exercise, self.minutes) {
            (Choice::Churn, minutes) => Exercise::Churn(Duration::from_mins(minutes.unwrap_or(60).into())),
            (_, Some(_)) => return Err(Failure::Usage("--minutes goes with --exercise churn".into())),
            (Choice::DaemonSetUpdate | Choice::Definitions | Choice::Claims, _) if self.replicas.is_some() => {
                return Err(Failure::Usage("this exercise takes no --replicas".into()));
            }
            (Choice::Rollout, _) => Exercise::Rollout,
            (Choice::Services, _) => Exercise::Services,
            (Choice::StatefulSetUpdate, _) => Exercise::StatefulSetUpdate,
            (Choice::DaemonSetUpdate, _) => Exercise::DaemonSetUpdate,
            (Choice::Cascade, _) => Exercise::Cascade,
            (Choice::Definitions, _) => Exercise::Definitions,
            (Choice::Claims, _) => Exercise::Claims,
            (Choice::Lists, _) => Exercise::Lists,
            (Choice::Served | Choice::SlowReaders, _) => return self.served(),
        };
        progress::show("setting up");
        let bench = internal::Bench::new(exercise, self.size())?;
        let (work, seconds) = timed(|start| {
            bench.run(&|writes| progress::show(&format!("{writes} writes, {} s", start.elapsed().as_secs())))
        })?;
        bench.check()?;
        // To free a large cluster takes seconds, and the program is about to end.
        std::mem::forget(bench);
        match self.format {
            Format::Text => print(self.table(&work, seconds)),
            Format::Json => {
                let counts = |stats: &Stats| json!({"reconciles": stats.reconciles, "writes": stats.writes});
                let controllers: Map<_, _> =
                    work.by_controller.iter().map(|(name, it)| ((*name).into(), counts(it))).collect();
                print_json(&json!({
                    "pods": work.pods, "reconciles": work.total.reconciles, "writes": work.total.writes,
                    "seconds": seconds, "peakBytes": peak_bytes(), "controllers": controllers,
                }))
            }
        }
    }

    fn size(&self) -> Size {
        Size { nodes: self.nodes, workloads: self.deployments, replicas: self.replicas.unwrap_or(50) }
    }

    /// A served cluster keeps no trace, and so has no counts.
    fn served(&self) -> Result<(), Failure> {
        let runtime = runtime()?;
        let bench = runtime.block_on(ServedBench::new(self.size()))?;
        let ((), mut seconds) = timed(|_| runtime.block_on(bench.roll_out()))?;
        if let Choice::SlowReaders = self.exercise {
            (_, seconds) = timed(|_| runtime.block_on(bench.stall_readers()))?;
        }
        let pods = (self.deployments * self.size().replicas) as u64;
        match self.format {
            Format::Text => print(self.headline(pods, seconds)),
            Format::Json => print_json(&json!({"pods": pods, "seconds": seconds, "peakBytes": peak_bytes()})),
        }
    }

    fn headline(&self, pods: u64, seconds: f64) -> String {
        let work = match self.exercise {
            Choice::Definitions => counted(self.deployments, "definition"),
            Choice::Claims => counted(self.deployments, "claim"),
            Choice::Lists => format!("{} with lists of {}", counted(self.deployments, "pod"), self.size().replicas),
            _ => format!("{} on {}", counted(pods, "pod"), counted(self.nodes, "node")),
        };
        let memory = peak_bytes().map(|bytes| format!(", and at most {} MiB", bytes >> 20)).unwrap_or_default();
        format!("{work} in {seconds:.3} s{memory}\n")
    }

    fn table(&self, work: &Work, seconds: f64) -> String {
        let head = self.headline(work.pods, seconds) + "\n";
        let row = |name: &str, [a, b, c, d]: [String; 4]| format!("{name:<26}{a:>11}{b:>10}{c:>11}{d:>10}\n");
        let rate = |count: u64| format!("{:.0}", count as f64 / seconds);
        let rows = work.by_controller.iter().copied().chain([("total", work.total)]).map(|(name, it)| {
            row(name, [it.reconciles.to_string(), rate(it.reconciles), it.writes.to_string(), rate(it.writes)])
        });
        [head, row("", ["reconciles", "a second", "writes", "a second"].map(String::from))]
            .into_iter()
            .chain(rows)
            .collect()
    }
}

/// Only Linux tells it.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
