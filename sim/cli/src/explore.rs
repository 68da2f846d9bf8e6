use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};
use towtank::internal::{
    Counterexample, Explored, FaultKinds, Observer, Pace, Rendering, Search, SearchStats, counted, explore,
    has_operators, inert, pace_of,
};
use towtank::{Report, Scenario};

use crate::failure::{Failure, print, print_json};
use crate::intake::InputFlags;
use crate::junit;
use crate::operators::OperatorFlags;
use crate::progress;
use crate::recordings::Recordings;
use crate::run::Format;
use crate::stopwatch::Stopwatch;

const DEFAULT_RUNS: u64 = 10_000;
const LOCKSTEP_RUNS: u64 = 1_000;
const WALL_CLOCK_RUNS: u64 = 30;

#[derive(Args)]
#[command(after_help = "Examples:
  towtank explore web.yaml --time 30s
  towtank explore web.yaml --faults lost-reply --out found.yaml
  towtank explore web.yaml --runs 100000 --shard 1/4
  towtank explore config/crd/bases sample.yaml --operator manager=bin/manager --time 1m")]
pub(crate) struct Explore {
    /// A scenario file, or the files and folders of one application's manifests
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Override the seed of the file, from which all others are drawn
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=u64::MAX >> 1))]
    seed: Option<u64>,
    /// Switch one guard off; repeatable
    #[arg(long = "bug", value_name = "NAME")]
    bugs: Vec<String>,
    /// Stop after so many runs [default: 10000, 1000 in lockstep and 30 on the wall clock, unless --time is given]
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<u64>>,
    /// Stop after so long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    time: Option<Duration>,
    /// How many threads [default: one for each core, or 1 for operators on the wall clock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// This machine's share of the seeds; I may count from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "0/1")]
    shard: (u64, NonZero<u64>),
    /// Add harsher faults: partition, lost-reply, stale-server, stall, split-leader, or all.
    /// Or use only some of the default ones: hold, disconnect, interrupt, crash, pause, fail, or none
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    faults: Vec<String>,
    /// Draw faults blindly, to see what aiming them gains
    #[arg(long)]
    unaimed: bool,
    /// Go on past a failure, and report each distinct one
    #[arg(long)]
    keep_going: bool,
    /// Report a failure as it was found, which is quicker
    #[arg(long)]
    no_shrink: bool,
    /// Write each run that a race of Kubernetes' own excuses to this folder, as a scenario
    #[arg(long, value_name = "DIR")]
    excused: Option<PathBuf>,
    /// Hash the writes of all the runs, to tell whether two searches did the same
    #[arg(long)]
    digest: bool,
    /// Where the counterexample goes [default: a new file, NAME.counterexample.yaml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    recordings: Recordings,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    operators: OperatorFlags,
    /// Do not go on to delete the custom resources, create them again and delete their namespace
    #[arg(long)]
    no_endings: bool,
}

fn shard(text: &str) -> Result<(u64, NonZero<u64>), &'static str> {
    towtank::internal::parse_shard(text).ok_or("expected I/N with I at most N, such as 2/4")
}

struct Found {
    counterexample: Counterexample,
    file: PathBuf,
    report: Report,
}

impl Explore {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let operators = self.operators.set_up(None, self.input.intake(None))?;
        let scenario = operators.loader.load(&self.paths)?;
        let [rbac, cover] = self.operators.outputs();
        self.recordings.check(&[self.out.as_deref(), rbac, cover], std::slice::from_ref(&scenario))?;
        operators.check()?;
        let search = self.search(pace_of(&scenario), has_operators(&scenario))?;
        let clock =
            Stopwatch::start(self.time).map_err(|error| Failure::Usage(format!("cannot catch Ctrl-C: {error}")))?;
        let show = |stats: &SearchStats| {
            progress::show(&format!(
                "{} runs, {} write orders, {:.0} s",
                stats.runs,
                stats.write_orders,
                clock.seconds()
            ));
        };
        let observer = clock.observer(&show);
        let outcome = explore(&scenario, &search, &observer);
        progress::show("");
        let Explored { mut stats, counterexamples } = outcome?;
        let saved = counterexamples
            .into_iter()
            .enumerate()
            .map(|(index, counterexample)| self.save(counterexample, index, &observer));
        let found = saved.collect::<Result<Vec<_>, _>>()?;
        self.save_excused(&stats, &scenario, &search)?;
        stats.notes.extend(operators.conclude(found.is_empty() && !stats.proves_nothing())?);
        self.tell(&stats, &found, &clock)?;
        match found.first() {
            Some(first) => self.recordings.write(std::slice::from_ref(&first.report)).and(Err(Failure::Check)),
            None if stats.proves_nothing() => Err(Failure::Check),
            None => Ok(()),
        }
    }

    fn search(&self, pace: Option<Pace>, has_operators: bool) -> Result<Search, Failure> {
        // On the wall clock, two runs of an operator would fight over its ports.
        let cores = std::thread::available_parallelism().ok().filter(|_| pace != Some(Pace::WallClock));
        let runs = match pace {
            _ if self.time.is_some() => u64::MAX,
            None => DEFAULT_RUNS,
            Some(Pace::Lockstep) => LOCKSTEP_RUNS,
            Some(Pace::WallClock) => WALL_CLOCK_RUNS,
        };
        let faults =
            if has_operators && self.faults.is_empty() { FaultKinds::for_operators() } else { self.faults.clone() };
        let folder = Path::new(".").join(self.out.as_deref().unwrap_or("NAME".as_ref())).with_file_name("");
        Ok(Search {
            seed: self.seed,
            bugs: self.bugs.clone(),
            runs: self.runs.map_or(runs, NonZero::get),
            jobs: self.jobs.or(cores).unwrap_or(NonZero::<usize>::MIN),
            shard: self.shard,
            faults: FaultKinds::named(&faults)?,
            is_aimed: !self.unaimed,
            keeps_going: self.keep_going,
            shrinks: !self.no_shrink,
            has_digest: self.digest,
            adds_endings: !self.no_endings,
            folder: folder.canonicalize().map_err(Failure::writing(&folder))?,
        })
    }

    /// Only the first replaces the file that `--out` names. The others get new files beside it.
    fn save(&self, mut counterexample: Counterexample, index: usize, observer: &Observer) -> Result<Found, Failure> {
        let file = match &self.out {
            Some(out) if index == 0 => Ok(out.clone()),
            Some(out) => claim_new_file(&out.with_extension(""), 2),
            None => {
                let stem = self.paths[0].file_stem().unwrap_or("scenario".as_ref()).to_string_lossy();
                claim_new_file(Path::new(&format!("{stem}.counterexample")), 1)
            }
        };
        let file = file.map_err(Failure::writing(Path::new("the counterexample")))?;
        fs::write(&file, &counterexample.text).map_err(Failure::writing(&file))?;
        Ok(Found { report: counterexample.replay(&file, observer)?, counterexample, file })
    }

    fn save_excused(&self, stats: &SearchStats, scenario: &Scenario, search: &Search) -> Result<(), Failure> {
        let Some(folder) = &self.excused else { return Ok(()) };
        fs::create_dir_all(folder).map_err(Failure::writing(folder))?;
        let place = folder.canonicalize().map_err(Failure::writing(folder))?;
        stats.excused.iter().try_for_each(|excused| {
            let file = folder.join(format!("run-{}.yaml", excused.run));
            fs::write(&file, excused.scenario(scenario, search, &place)?).map_err(Failure::writing(&file))
        })
    }

    fn tell(&self, stats: &SearchStats, found: &[Found], clock: &Stopwatch) -> Result<(), Failure> {
        let summary = summary(stats, found, clock, !self.no_shrink);
        match self.format {
            Format::Text => {
                print(found.iter().map(|it| Rendering(&it.report).text(true)).collect::<String>() + &summary)
            }
            Format::Junit if found.is_empty() => {
                let problem = stats.proves_nothing().then(|| stats.shortfall());
                print(junit::xml([junit::search(&self.paths[0].to_string_lossy(), problem, summary)])?)
            }
            Format::Junit => {
                print(junit::xml(found.iter().map(|it| junit::with_output(junit::case(&it.report, ""), &summary)))?)
            }
            Format::Json => {
                let mut report = json!(stats);
                report["passed"] = (found.is_empty() && !stats.proves_nothing()).into();
                report["interrupted"] = clock.was_interrupted().into();
                report["counterexample"] = json!(found.first().map(Found::json));
                report["counterexamples"] = found.iter().map(Found::json).collect();
                print_json(&report)
            }
        }
    }
}

impl Found {
    fn json(&self) -> Value {
        let Counterexample { invariant, faults, runs, upstream, .. } = &self.counterexample;
        let violation = &Rendering(&self.report).json()["violations"][0];
        json!({
            "invariant": invariant,
            "message": violation["message"],
            "story": violation["story"],
            "faults": faults,
            "runs": runs,
            "file": self.file.to_string_lossy(),
            "race": upstream.map(|(name, _)| name),
            "upstream": upstream.map(|(_, scenario)| scenario),
        })
    }
}

/// `STEM.yaml`, or with the first number from this one on that is free, `STEM-N.yaml`.
fn claim_new_file(stem: &Path, first: u64) -> io::Result<PathBuf> {
    for number in first.. {
        let mut path = stem.as_os_str().to_owned();
        path.push(if number == 1 { ".yaml".into() } else { format!("-{number}.yaml") });
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|_| path.into()),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

fn summary(stats: &SearchStats, found: &[Found], clock: &Stopwatch, is_shrunk: bool) -> String {
    let runs = format!("{} ({:.1} s)", counted(stats.runs, "run"), clock.seconds());
    let saved = |it: &Found| {
        let Counterexample { faults, hurries, .. } = it.counterexample;
        let hurried =
            if hurries > 0 { format!(" and {} cut short", counted(hurries, "settle")) } else { String::new() };
        let how = if is_shrunk { "shrunk to" } else { "with" };
        format!("{how} {}{hurried}, and written to {}", counted(faults, "fault"), it.file.display())
    };
    let interrupted = if clock.was_interrupted() { "Interrupted. " } else { "" };
    let mut lines = match found {
        [] if stats.proves_nothing() => vec![format!("{interrupted}{}", stats.shortfall())],
        [] => vec![format!("{interrupted}No violation in {runs}")],
        [only] => vec![format!("Found in {runs}, {}", saved(only))],
        several => {
            let each = several.iter().map(|it| {
                format!(
                    "  {}: met in {}, {}",
                    it.counterexample.title,
                    counted(it.counterexample.runs, "run"),
                    saved(it)
                )
            });
            [format!("Found {} distinct failures in {runs}", several.len())].into_iter().chain(each).collect()
        }
    };
    let details = [format!("distinct write orders: {}", stats.write_orders)].into_iter().chain(stats.lines());
    lines.extend(details.chain(stats.digest.iter().map(|it| format!("digest: {it}"))).map(|line| format!("  {line}")));
    lines.iter().map(|line| inert(line) + "\n").collect()
}
