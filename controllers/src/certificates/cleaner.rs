//! Once an hour, deletes the requests that have been answered an hour ago, have waited for a day, or have expired.

use std::rc::Rc;
use std::time::Duration;

use towtank_model::api::SigningRequest;
use towtank_model::{DeleteOptions, Key, Reason, Result, Time, pki};

use super::is_issued;
use crate::runtime::{Cache, Context, Purpose, Queue, Setup, Tolerate, all};

const PERIOD: Duration = Duration::from_hours(1);
const AFTER_ANSWER: Duration = Duration::from_hours(1);
const WITHOUT_ANSWER: Duration = Duration::from_hours(24);

struct Cleaner {
    cx: Context,
    requests: Cache<SigningRequest>,
    queue: Queue,
}

pub(crate) fn start(setup: &Setup) {
    let this = Rc::new(Cleaner { cx: setup.context(), requests: setup.cache(), queue: Queue::new(setup) });
    this.queue.add(&Key::cluster("certificatesigningrequests"));
    setup.run(&this, &this.queue, 1, Cleaner::sweep);
}

fn is_spent(request: &SigningRequest, now: Time) -> bool {
    let status = &request.body["status"];
    let is_answered = |verdict: &str| {
        let given = status["conditions"].items().iter().filter(|it| it["type"].str() == verdict);
        given.filter_map(|it| Time::parse(it["lastUpdateTime"].str())).any(|at| now - at > AFTER_ANSWER)
    };
    let has_expired = || pki::expiry_of(&pki::bytes_in(&status["certificate"])).is_ok_and(|expiry| expiry < now);
    is_answered("Denied")
        || is_answered("Failed")
        || is_issued(request) && (is_answered("Approved") || has_expired())
        || status["conditions"].is_zero() && request.creation_timestamp.is_some_and(|at| now - at > WITHOUT_ANSWER)
}

impl Cleaner {
    async fn sweep(&self, key: &Key) -> Result<()> {
        let now = self.cx.now();
        let spent = self.requests.all().into_iter().filter(|it| is_spent(it, now));
        all(spent, async |request: SigningRequest| {
            let options = DeleteOptions { uid: Some(request.uid.clone()), ..DeleteOptions::default() };
            self.cx.client().delete_with(&request, options).await.tolerate(Reason::NotFound)
        })
        .await?;
        self.queue.add_at(key, now + PERIOD, Purpose::Periodic);
        Ok(())
    }
}
