//! Who keeps a cluster from coming to rest.

use std::cmp::Reverse;

use towtank_apiserver::{Key, Kind, Table};

use crate::invariants::{Finding, Violation};
use crate::plan::Actor;
use crate::text::{counted, listing};
use crate::trace::{Happening, RECENT, RequestType, Trace};

/// What a cluster that stays busy counts as a violation of.
pub(crate) const SETTLE: &str = "settle";

const MOST_NAMED: usize = 10;

/// Somebody's writes of one sort, or with a code, requests that fail.
type Activity = (Actor, RequestType, Option<u16>);

#[derive(Debug, thiserror::Error)]
#[error("the cluster is still busy after {limit} events in one step (`maxEvents`); most recently:")]
struct StillBusy {
    limit: u64,
    /// How often each was done to each object, with the most frequent first.
    activities: Table<Activity, Table<Key, usize>>,
}

impl Finding for StillBusy {
    fn lines(&self) -> Vec<String> {
        let details = self.activities.iter().take(MOST_NAMED).map(|((actor, request_type, code), keys)| {
            let failing = code.map(|code| format!(", failing with {code}")).unwrap_or_default();
            let times = counted(keys.values().sum::<usize>(), "time");
            format!("{actor}: {request_type} {}, {times}{failing}", listing(keys.keys()))
        });
        [self.to_string()].into_iter().chain(details).collect()
    }
}

pub(super) fn still_busy(trace: &Trace, limit: u64) -> Box<Violation> {
    let mut activities: Table<Activity, Table<Key, usize>> = Table::default();
    let last: Vec<_> = trace.entries().rev().take(RECENT).collect();
    for entry in last.into_iter().rev() {
        let (activity, key) = match &entry.what {
            &Happening::Wrote { actor, verb, subresource, ref change } => {
                ((actor, RequestType { verb, kind: change.object.kind, subresource }, None), &change.object.key)
            }
            Happening::Answered { request, code: code @ 400.., .. } | Happening::Failed { request, code, .. } => {
                ((request.actor, request.request_type, Some(*code)), &request.key)
            }
            _ => continue,
        };
        *activities.entry(activity).or_default().entry(key.clone()).or_default() += 1;
    }
    activities.retain(|(_, request_type, _), _| request_type.kind != Kind::EVENT);
    activities.sort_by_cached_key(|_, keys| Reverse(keys.values().sum::<usize>()));
    Violation::new(StillBusy { limit, activities }).of(SETTLE)
}
