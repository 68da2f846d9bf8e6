//! Making sure that a failure repeats, and saying where two runs part if it does not.

use crate::containment::Printing;
use crate::error::Error;
use crate::plan::EPOCH;
use crate::report::{RunReport, entry_as_json, entry_in_words};
use crate::text::shortened;
use crate::trace::Entry;

/// A choice between two ways is made alike twice running half of the time.
const REPLAYS: usize = 3;

const LIKELY_CAUSES: &str = "likely causes are `tokio::select!` without `biased;` or `--cfg tokio_unstable`, \
    `futures::select!`, other threads, and state that outlives a run, such as a static";

/// Replays a run that has failed, and gives a failed one with its whole trace, if there is one.
pub(super) fn confirmed(
    first: RunReport,
    replay: impl Fn(Printing) -> Result<RunReport, Error>,
) -> Result<RunReport, Error> {
    let mut replays = (0..REPLAYS).map(|_| replay(Printing::Off)).collect::<Result<Vec<_>, _>>()?;
    let is_sure = replays.iter().all(|run| run.digest == first.digest && run.failure.is_some());
    let parting = replays.iter().chain([&first]).find_map(|other| parting(&replays[0].trace, &other.trace));
    replays.retain(|run| run.failure.is_some());
    let mut run = replays.into_iter().find(|run| run.digest == first.digest).unwrap_or(first);
    if !is_sure {
        let place = parting.unwrap_or_else(|| {
            vec!["this run does not repeat: later ones agree with each other, but not with it".into()]
        });
        run.notes.extend(place.into_iter().chain([LIKELY_CAUSES.into()]));
    }
    Ok(run)
}

fn parting(left: &[Entry], right: &[Entry]) -> Option<Vec<String>> {
    let line = |trace: &[Entry], index| trace.get(index).map(entry_as_json);
    let length = left.len().max(right.len());
    let index = (0..length).find(|index| line(left, *index) != line(right, *index)).filter(|_| !right.is_empty())?;
    let at = (left.get(index).or(right.get(index))?.at - EPOCH).as_secs_f64();
    let told =
        |trace: &[Entry]| trace.get(index).map_or("nothing more".into(), |entry| shortened(entry_in_words(entry), 200));
    Some(vec![
        format!("this run does not repeat: two runs of it part at {at:.3}s, at entry {} of the trace", index + 1),
        format!("  one has:   {}", told(left)),
        format!("  the other: {}", told(right)),
    ])
}
