//! A report as text and as JSON.

use std::path::Path;

use serde_json::{Value, json};
use towtank_apiserver::Time;

use super::run::{Explanation, RunReport};
use super::stale::StaleView;
use super::story::{Role, StoryLine};
use super::styled::{BAD, BOLD, FAINT, FAULT, GOOD, PLAIN, Text};
use super::{Goal, Report, WARNING, inventory};
use crate::guests::Pace;
use crate::input::STANDARD_INPUT;
use crate::plan::EPOCH;
use crate::text::{counted, quoted, wrapped};
use crate::upstream::Occurrence;

/// Of prose.
const WIDTH: usize = 100;

/// The forms that a report can take.
pub struct Rendering<'a>(pub &'a Report);

fn clock(time: Time) -> String {
    format!("{:.3}s", (time - EPOCH).as_secs_f64())
}

impl Rendering<'_> {
    /// Of the scenario.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Of the scenario, as it was given.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// In one line, why the scenario did not pass.
    pub fn problem(&self) -> Option<String> {
        let Some((goal, run)) = self.0.runs.iter().find(|(goal, run)| !goal.is_met_by(run)) else {
            return self.0.fatal_warning().map(|warning| format!("{WARNING}: {}", warning.message));
        };
        let found = run.failure.as_ref().map(|it| format!("{}: {}", it.violation.invariant, it.message()));
        Some(match (goal, found) {
            (Goal::Pass, found) => found.unwrap_or_default(),
            (Goal::Violate(wanted), None) => format!("{wanted} should be violated, and every check passed"),
            (Goal::Violate(wanted), Some(found)) => format!("{wanted} should be violated, but first came {found}"),
        })
    }

    /// One item of `scenarios` in the JSON report.
    pub fn json(&self) -> Value {
        let report = self.0;
        let violations = report.runs.iter().filter_map(|(goal, run)| {
            let failure @ Explanation { violation, place, story, upstream, .. } = run.failure.as_ref()?;
            Some(json!({
                "invariant": violation.invariant.as_str(),
                "message": failure.lines().join("\n"),
                "expected": goal.is_met_by(run),
                "bugs": run.bug_names(),
                "at": place.as_ref().map(ToString::to_string),
                "race": upstream.as_ref().map(|it| it.race.name),
                "story": story.lines().iter().map(|line| format!("{} {}", line.who, line.text()).trim().to_owned()).collect::<Vec<_>>(),
                "repeat": self.command(run),
            }))
        });
        json!({
            "name": report.name,
            "file": report.path.to_string_lossy(),
            "passed": report.passed(),
            "problem": self.problem(),
            "seed": report.seed,
            "digest": report.digest(),
            "violations": violations.collect::<Vec<_>>(),
            "notes": report.notes(&[]),
            "warnings": report.warnings().iter().map(|it| json!({ "message": it.message, "causes": it.causes })).collect::<Vec<_>>(),
            "operators": self.pace(),
            "stats": report.stats(),
            "unchecked": self.unchecked(),
        })
    }

    /// For people to read.
    pub fn text(&self, coloured: bool) -> String {
        let report = self.0;
        let mut out = Text::new(coloured);
        let (style, verdict) = if report.passed() { (GOOD, "PASS") } else { (BAD, "FAIL") };
        let stats = report.stats();
        let time = report.runs().map(|run| run.virtual_time().as_secs_f64()).sum::<f64>();
        let figures = format!("{}, {}", counted(stats.reconciles, "reconcile"), counted(stats.writes, "write"));
        let unchecked = match self.unchecked() {
            0 => String::new(),
            count => format!(", {} of promises not made", counted(count, "check")),
        };
        out.put(style, verdict).put(BOLD, format!(" {}", report.name));
        let clock = match self.pace() {
            None => "of virtual time",
            Some(Pace::Lockstep) => "of virtual time in lockstep",
            Some(Pace::WallClock) => "on the wall clock",
        };
        out.line(FAINT, format!("  (seed {}, {figures}, {time:.3}s {clock}{unchecked})", report.seed));
        for (goal, run) in &report.runs {
            self.tell(goal, run, &mut out);
        }
        if let Some(test) = report.of_test.as_ref().filter(|test| !test.search.is_empty()) {
            out.gap().lines(PLAIN, "  ", &test.search);
        }
        out.lines(FAULT, "  note: ", report.notes(&[]));
        for table in report.runs().filter(|_| report.shows_objects).flat_map(inventory::tables) {
            out.table(&table);
        }
        out.warnings(report.warnings(), report.is_strict);
        if out.text.lines().count() > 1 {
            out.gap();
        }
        out.text
    }

    fn pace(&self) -> Option<Pace> {
        self.0.pace
    }

    fn unchecked(&self) -> u64 {
        self.0.runs().map(|run| run.unchecked).sum()
    }

    fn tell(&self, goal: &Goal, run: &RunReport, out: &mut Text) {
        if let Goal::Violate(wanted) = goal {
            let bugs = run.bug_names().join(" and ");
            let (clean, with) = match self.0.runs.len() {
                1 if !run.bug_names().is_empty() => ("", format!("With {bugs}")),
                1 => ("", "As Kubernetes is".to_owned()),
                _ => ("With every guard on, all checks pass. ", format!("With {bugs}")),
            };
            let outcome = match &run.failure {
                Some(_) if goal.is_met_by(run) => "is violated, as it should be:",
                Some(_) => "should be violated, but this comes first:",
                None => "should be violated, and is not.",
            };
            out.gap();
            out.lines(FAINT, "  ", wrapped(&self.0.description, WIDTH));
            out.lines(PLAIN, "  ", wrapped(&format!("{clean}{with}, {wanted} {outcome}"), WIDTH));
        }
        let Some(failure @ Explanation { violation, place, story, view, upstream, .. }) = &run.failure else { return };
        out.gap().put(BAD, format!("  {}: ", violation.invariant)).line(BOLD, failure.message());
        out.lines(PLAIN, "    ", failure.details());
        out.line(FAINT, place.as_ref().map_or("  after the last step".into(), |place| format!("  at {place}"))).gap();
        tell_story(&story.lines(), out);
        view.iter().for_each(|view| tell_view(view, out));
        if let (Some(Occurrence { race, entries, .. }), Goal::Pass) = (upstream, goal) {
            let entries: Vec<_> = entries.iter().map(|entry| entry.number().to_string()).collect();
            out.gap().lines(FAULT, "  ", wrapped(&format!("Kubernetes does this too: {}.", race.cause), WIDTH));
            out.line(FAULT, format!("  It is the race {}, at entries {} of the trace.", race.name, entries.join(", ")));
            out.line(FAINT, format!("  `ignore: [{}]` accepts it. See towtank's {}", race.name, race.scenario));
        }
        out.gap().put(PLAIN, "  Repeat: ").line(BOLD, self.command(run));
    }

    pub(super) fn command(&self, run: &RunReport) -> String {
        if let Some(test) = &self.0.of_test {
            return test.repeat.clone();
        }
        let mut words = Vec::from_iter([&self.0.path].into_iter().chain(&self.0.other_paths).map(|it| as_argument(it)));
        if !self.0.is_rescheduled {
            words.extend(["--seed".into(), self.0.seed.to_string()]);
        }
        words.extend(run.bug_names().into_iter().flat_map(|bug| ["--bug".into(), bug.into()]));
        format!("towtank {} {}", self.0.command, quoted(words.iter().chain(&self.0.flags)))
    }
}

/// So that it is not taken for a flag.
fn as_argument(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.starts_with('-') && path != STANDARD_INPUT { format!("./{path}") } else { path.into_owned() }
}

fn tell_story(story: &[StoryLine], out: &mut Text) {
    let width = story.iter().map(|line| line.who.len()).max().unwrap_or(0);
    for line in story {
        let (mark, at, style) = match line.role {
            Role::Write => (' ', clock(line.at), PLAIN),
            Role::Fault => (' ', clock(line.at), FAULT),
            Role::Culprit => ('>', clock(line.at), BAD),
            Role::Gap => (' ', String::new(), FAINT),
        };
        out.line(style, format!("  {mark} {at:>8}  {:width$}  {}", line.who, line.text()));
    }
}

fn tell_view(StaleView { actor, key, at, caches, .. }: &StaleView, out: &mut Text) {
    let did = if actor.process.is_operator() { "wrote" } else { "began to reconcile" };
    out.gap().line(PLAIN, format!("  When {actor} {did} {key} at {}, its cache of", clock(*at)));
    for cache in caches {
        let head = format!("    {} was {}", cache.kind, cache.state);
        match &cache.stored {
            None => out.line(PLAIN, format!("{head}: {}", cache.cached)),
            Some(stored) => out
                .line(FAULT, head)
                .line(PLAIN, format!("      cached: {}", cache.cached))
                .line(PLAIN, format!("      stored: {stored}")),
        };
    }
}
