//! Who keeps a cluster from coming to rest.

use towtank_apiserver::Table;

use super::story::deed;
use crate::cluster::Cluster;
use crate::invariants::Violation;
use crate::text::{counted, listing};
use crate::trace::Happening;

const MOST_NAMED: usize = 5;

pub(crate) fn busy(cluster: &Cluster) -> Box<Violation> {
    let world = cluster.world();
    let mut writers: Table<_, Table<_, usize>> = Table::default();
    for entry in world.trace.recent() {
        let (deed, key) = match &entry.what {
            Happening::Wrote { origin, verb, subresource, change } => {
                ((origin.actor, *verb, *subresource, change.object.kind, None), change.object.key.clone())
            }
            Happening::Answered { call, code: code @ 400.., .. } | Happening::Failed { call, code, .. } => {
                ((call.origin.actor, call.verb, call.subresource, call.kind, Some(*code)), call.key.clone())
            }
            _ => continue,
        };
        *writers.entry(deed).or_default().entry(key).or_default() += 1;
    }
    writers.sort_by_cached_key(|_, keys| std::cmp::Reverse(keys.values().sum::<usize>()));
    let details = writers.iter().take(MOST_NAMED).map(|(&(actor, verb, subresource, kind, code), keys)| {
        let failing = code.map(|code| format!(", failing with {code}")).unwrap_or_default();
        let times = counted(keys.values().sum::<usize>(), "time");
        format!("{actor}: {} {}, {times}{failing}", deed(verb, subresource, kind), listing(keys.keys()))
    });
    let limit = cluster.config().max_events;
    let message = format!("the cluster is still busy after {limit} events in one step (`maxEvents`); most recently:");
    Box::new(Violation { message, details: details.collect(), ..Violation::default() })
}
