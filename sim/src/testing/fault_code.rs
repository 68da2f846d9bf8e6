//! A fault as the statement that makes it, for a user to paste into a test.

use std::fmt::Write;
use std::time::Duration;

use towtank_apiserver::{Subresource, Verb};

use crate::plan::{Fail, Fault, FaultChange, FaultStep, KindName, Trigger};

pub(super) fn code_of(FaultStep { change, after }: &FaultStep) -> String {
    let quoted = |word: &dyn ToString| format!("{:?}", word.to_string());
    let name = change.step_name();
    let call = match change.fault() {
        Fault::Hold(process, kind) | Fault::Disconnect(process, kind) => {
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
