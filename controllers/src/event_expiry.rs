//! Deletes Events an hour after they were last seen, as etcd's leases do in Kubernetes.

use std::time::Duration;

use towtank_model::{Kind, Object, Query, Time};

use crate::runtime::{Context, Purpose, Setup, all};

/// The API server's default `--event-ttl`.
const LIFETIME: Duration = Duration::from_secs(3600);
/// Events are many and nothing else reads them, so a list now and then costs less than an informer.
const SHORTEST_PAUSE: Duration = Duration::from_secs(300);

pub(crate) fn start(setup: &Setup) {
    let cx = setup.context();
    setup.spawn(async move {
        let mut pause = SHORTEST_PAUSE;
        loop {
            cx.sleep(pause, Purpose::Periodic).await;
            pause = sweep(&cx).await.unwrap_or_default().max(SHORTEST_PAUSE);
        }
    });
}

/// Returns how long it is until another event can expire, or `None` after a failure.
async fn sweep(cx: &Context) -> Option<Duration> {
    let client = cx.client();
    let now = cx.now();
    let events = client.list(Kind::EVENT, "", Query::default()).await.ok()?.items;
    let (expired, living): (Vec<_>, Vec<_>) = events.iter().partition(|event| expiry(event) <= now);
    all(expired, async |event| client.delete(event).await).await.ok()?;
    Some(living.into_iter().map(|event| expiry(event) - now).fold(LIFETIME, Duration::min))
}

/// A lifetime after the latest of the times that an Event can carry.
fn expiry(event: &Object) -> Time {
    let times = ["lastTimestamp", "series.lastObservedTime"].map(|path| Time::parse(event.body.at(path).str()));
    times.into_iter().fold(event.creation_timestamp, Option::max).unwrap_or_default() + LIFETIME
}
