//! A failing case as the statements that make it, for a user to paste into a test.

use std::fmt::Write;
use std::time::Duration;

use towtank_apiserver::{Subresource, Verb};

use super::edits::Edit;
use crate::error::Place;
use crate::plan::{Fail, Fault, FaultChange, FaultStep, KindName, StepKind, Trigger, Variation};

/// The steps of a test, each with where it was called.
type Outline = [(StepKind, Option<Place>)];

/// What would come after the last step that was taken has had no part in the failure.
pub(super) fn how_to_repeat(variation: &Variation, edits: &[Edit], outline: &Outline) -> Vec<String> {
    let faults = variation.faults.iter().filter(|(index, _)| *index < outline.len());
    let faults =
        faults.map(|(index, fault)| (*index, format!("{}: {}", position(outline, edits, *index), code_of(fault))));
    let hurried = variation.hurried.iter().filter_map(|(index, time)| {
        let place = outline.get(*index)?.1.as_ref().map(ToString::to_string).unwrap_or_default();
        Some((*index, format!("instead of the settle at {place}: cluster.advance({}).await;", duration_code(*time))))
    });
    let edits = edits.iter().filter(|edit| edit.patch.is_set()).map(|Edit { kind, name, patch, place, step }| {
        (
            *step,
            format!("for {place}: cluster.kind({kind:?}).patch({name:?}, &json!({patch})); cluster.settle().await;"),
        )
    });
    let mut changes: Vec<_> = faults.chain(edits).chain(hurried).collect();
    changes.sort_by_key(|(index, _)| *index);
    changes.into_iter().map(|(_, line)| line).collect()
}

/// Where a step is in the test's code. That is not known of a request by its client.
fn position(outline: &Outline, edits: &[Edit], index: usize) -> String {
    let writes = outline[..=index].iter().filter(|step| matches!(step, (StepKind::Write, None))).count();
    match &outline[index] {
        (_, Some(place)) if edits.iter().any(|edit| (edit.step..=edit.step + 1).contains(&index)) => {
            format!("for {place}")
        }
        (_, Some(place)) => format!("before {place}"),
        _ if index == 0 => "at the start".into(),
        (StepKind::Settle, _) if matches!(outline[index - 1], (StepKind::Settle, None)) => {
            "at the end, after a settle".into()
        }
        (StepKind::Settle, _) => "at the end".into(),
        _ => format!("before write number {writes} of the test's client"),
    }
}

fn code_of(FaultStep { change, after }: &FaultStep) -> String {
    let quoted = |word: &dyn ToString| format!("{:?}", word.to_string());
    let name = change.step_name();
    let call = match change.fault() {
        Fault::Hold(process, kind) | Fault::Disconnect(process, kind) | Fault::Interrupt(process, kind) => {
            format!("{name}({}, {})", quoted(process), quoted(kind))
        }
        Fault::Crash(process) => format!("{name}({})", quoted(process)),
        Fault::Pause(target) => format!("{name}({})", quoted(target)),
        Fault::Partition(process, kind) => {
            format!("{name}({}, {:?})", quoted(process), kind.as_ref().map(ToString::to_string))
        }
        Fault::Freeze(server) => format!("{name}({})", quoted(server)),
        Fault::Route(process, server) => format!("{name}({}, {})", quoted(process), quoted(server)),
        Fault::Fail(Fail { from, times, committed: true, .. }) => {
            format!("lose_reply({})", requests_code(from, *times))
        }
        Fault::Fail(Fail { from, times, code, .. }) => format!("{name}({}, {code})", requests_code(from, *times)),
    };
    let lasting = match change {
        // A restart is over at once unless it says otherwise.
        FaultChange::Inject(Fault::Crash(_), _) => change.lasting(),
        FaultChange::Inject(_, lasting) => *lasting,
        FaultChange::Undo(_) => None,
    };
    let after = after.iter().map(|trigger| format!(".after({})", requests_code(trigger, 1)));
    let lasting = lasting.iter().map(|time| format!(".lasting({})", duration_code(*time)));
    format!("cluster{}.{call};", after.chain(lasting).collect::<String>())
}

pub(super) fn duration_code(time: Duration) -> String {
    match time.subsec_millis() {
        0 => format!("Duration::from_secs({})", time.as_secs()),
        _ => format!("Duration::from_millis({})", time.as_millis()),
    }
}

fn requests_code(Trigger { pattern, nth }: &Trigger<KindName>, times: u32) -> String {
    let mut code = pattern.sender.map_or("Requests::any()".into(), |it| format!("Requests::by({:?})", it.to_string()));
    let kind = pattern.kind.as_ref().map(ToString::to_string);
    let words = [
        ("verb", pattern.verb.map(Verb::name)),
        ("kind", kind.as_deref()),
        ("name", pattern.name.as_deref()),
        ("url", pattern.url.as_deref()),
        ("subresource", pattern.subresource.map(Subresource::name)),
    ];
    for (method, word) in words {
        word.into_iter().for_each(|word| _ = write!(code, ".{method}({word:?})"));
    }
    for (method, count) in [("nth", *nth), ("times", times)].into_iter().filter(|(_, count)| *count > 1) {
        _ = write!(code, ".{method}({count})");
    }
    code
}
