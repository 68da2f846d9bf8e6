use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use towtank::internal::{
    Counterexample, FaultKinds, Observer, Rendering, Search, SearchStats, counted, explore, inert,
};
use towtank::{Report, Scenario};

use crate::failure::{Failure, print, print_json};
use crate::junit;
use crate::progress;
use crate::recordings::Recordings;
use crate::run::Format;

const DEFAULT_RUNS: u64 = 10_000;

#[derive(Args)]
#[command(after_help = "Examples:
  towtank explore web.yaml --time 30s
  towtank explore web.yaml --faults lost-reply --out found.yaml
  towtank explore web.yaml --runs 100000 --shard 1/4")]
pub(crate) struct Explore {
    /// A scenario file, or a file or folder of plain manifests
    path: PathBuf,
    /// Override the seed of the file, from which all others are drawn
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=u64::MAX >> 1))]
    seed: Option<u64>,
    /// Switch one guard off; repeatable
    #[arg(long = "bug", value_name = "NAME")]
    bugs: Vec<String>,
    /// Stop after so many runs [default: 10000, unless --time is given]
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<u64>>,
    /// Stop after so long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    time: Option<Duration>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// This machine's share of the seeds; I may count from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "0/1")]
    shard: (u64, NonZero<u64>),
    /// Add harsher faults: partition, lost-reply, stale-server, stall, split-leader, or all.
    /// Or use only some of the default ones: hold, disconnect, crash, pause, fail, or none
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    faults: Vec<String>,
    /// Draw faults blindly, to see what aiming them gains
    #[arg(long)]
    unaimed: bool,
    /// Where the counterexample goes [default: a new file, NAME.counterexample.yaml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    recordings: Recordings,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    towtank_apiserver::parse_duration(text)
        .filter(|time| !time.is_zero())
        .ok_or("expected a duration such as 30s or 5m")
}

fn shard(text: &str) -> Result<(u64, NonZero<u64>), &'static str> {
    let numbers = text.split_once('/').and_then(|(share, shares)| Some((share.parse().ok()?, shares.parse().ok()?)));
    numbers
        .filter(|(share, shares): &(u64, NonZero<u64>)| *share <= shares.get())
        .ok_or("expected I/N with I at most N, such as 2/4")
}

/// Holds the wall clock and the terminal, which the search knows nothing of.
struct Clock {
    start: Instant,
    limit: Option<Duration>,
    is_interrupted: Arc<AtomicBool>,
}

impl Clock {
    fn start(limit: Option<Duration>) -> io::Result<Clock> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second one ends the program at once.
            signal_hook::flag::register_conditional_default(signal, is_interrupted.clone())?;
            signal_hook::flag::register(signal, is_interrupted.clone())?;
        }
        #[expect(clippy::disallowed_methods, reason = "this times the search from outside")]
        Ok(Clock { start: Instant::now(), limit, is_interrupted })
    }
}

impl Observer for Clock {
    fn wants_more(&self) -> bool {
        !self.was_interrupted() && self.limit.is_none_or(|limit| self.start.elapsed() < limit)
    }

    fn was_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    fn progress(&self, stats: &SearchStats) {
        progress::show(&format!(
            "{} runs, {} write orders, {} s",
            stats.runs,
            stats.write_orders,
            self.start.elapsed().as_secs()
        ));
    }
}

struct Found {
    counterexample: Counterexample,
    file: PathBuf,
    report: Report,
}

impl Explore {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let scenario = Scenario::load(&self.path)?;
        self.recordings.check(self.out.as_deref(), std::slice::from_ref(&scenario))?;
        let search = Search {
            seed: self.seed,
            bugs: self.bugs.clone(),
            runs: self.runs.map_or(if self.time.is_some() { u64::MAX } else { DEFAULT_RUNS }, NonZero::get),
            jobs: self.jobs.or(std::thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN),
            shard: self.shard,
            faults: FaultKinds::named(&self.faults)?,
            is_aimed: !self.unaimed,
        };
        let clock = Clock::start(self.time).map_err(|error| Failure::Usage(format!("cannot catch Ctrl-C: {error}")))?;
        let outcome = explore(&scenario, &search, &clock);
        progress::show("");
        let (stats, counterexample) = outcome?;
        let found = counterexample.map(|counterexample| self.save(counterexample)).transpose()?;
        self.tell(&stats, found.as_ref(), &clock)?;
        let Some(found) = found else { return Ok(()) };
        self.recordings.write(std::slice::from_ref(&found.report)).and(Err(Failure::Check))
    }

    fn save(&self, counterexample: Counterexample) -> Result<Found, Failure> {
        let file = match &self.out {
            Some(out) => out.clone(),
            None => self.claim_new_file().map_err(Failure::writing(Path::new("the counterexample")))?,
        };
        fs::write(&file, &counterexample.text).map_err(Failure::writing(&file))?;
        Ok(Found { report: counterexample.replay(&file)?, counterexample, file })
    }

    fn claim_new_file(&self) -> io::Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or("scenario".as_ref()).to_string_lossy();
        for number in 1_u64.. {
            let suffix = if number == 1 { String::new() } else { format!("-{number}") };
            let path = PathBuf::from(format!("{stem}.counterexample{suffix}.yaml"));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return created.map(|_| path),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    fn tell(&self, stats: &SearchStats, found: Option<&Found>, clock: &Clock) -> Result<(), Failure> {
        let summary = summary(stats, found, clock);
        match (self.format, found) {
            (Format::Text, _) => print(found.map(|it| Rendering(&it.report).text(true)).unwrap_or_default() + &summary),
            (Format::Junit, Some(found)) => print(junit::xml([junit::case(&found.report)])?),
            (Format::Junit, None) => print(junit::xml([junit::passed(&self.path.to_string_lossy(), summary)])?),
            (Format::Json, _) => {
                let mut report = json!(stats);
                report["passed"] = found.is_none().into();
                report["interrupted"] = clock.was_interrupted().into();
                report["counterexample"] = json!(found.map(|Found { counterexample, file, report }| json!({
                    "invariant": counterexample.invariant,
                    "message": Rendering(report).json()["violations"][0]["message"],
                    "faults": counterexample.faults,
                    "file": file.to_string_lossy(),
                    "upstream": counterexample.upstream,
                })));
                print_json(&report)
            }
        }
    }
}

fn summary(stats: &SearchStats, found: Option<&Found>, clock: &Clock) -> String {
    let runs = format!("{} ({:.1} s)", counted(stats.runs, "run"), clock.start.elapsed().as_secs_f64());
    let mut text = match found {
        Some(Found { counterexample, file, .. }) => {
            let faults = counted(counterexample.faults, "fault");
            let file = inert(&file.to_string_lossy());
            format!("Found in {runs}, shrunk to {faults}, and written to {file}\n")
        }
        None if clock.was_interrupted() => format!("Interrupted. No violation in {runs}\n"),
        None => format!("No violation in {runs}\n"),
    };
    text += &format!("  distinct write orders: {}\n", stats.write_orders);
    text += &format!("  faults: {}\n", stats.listed_faults());
    if stats.expects_checked_once > 0 {
        text += &format!(
            "  checked in the first run alone, as timing matters: {}\n",
            counted(stats.expects_checked_once, "expect")
        );
    }
    for (scenario, count) in &stats.upstream {
        text += &format!("  {} ended in what Kubernetes does too: see towtank's {scenario}\n", counted(*count, "run"));
    }
    text
}
