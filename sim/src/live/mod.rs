//! A cluster on the wall clock, in a thread of its own, that answers HTTP requests from any other.

mod driver;
mod feed;

use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use futures_channel::oneshot;
use parking_lot::Mutex;
use towtank_apiserver::http::{self, Exchange, HttpRequest, Parsed, Response};
use towtank_apiserver::{Action, Key, Kind, Reason, Registry, Reply, Request, Result, Status, Time, Verb};

use self::driver::Driver;
use self::feed::Feed;
pub use self::feed::WatchBody;
use crate::catalog::{bugs_named, controllers_named};
use crate::cluster::{Config, Latency, check_nodes};
use crate::input::Error;

/// How many messages and timers the controllers get before clients have their turn again.
const EVENTS_PER_TURN: u64 = 1_000;
/// A value may be nested 128 deep, and several walks of it recurse.
const STACK_BYTES: usize = 32 << 20;

/// What a live cluster has.
pub struct LiveSettings {
    /// Of the names and UIDs that it makes up.
    pub seed: u64,
    /// How many nodes have a kubelet.
    pub nodes: usize,
    /// As `--controllers` spells them.
    pub controllers: Vec<String>,
    /// The guards that are off.
    pub bugs: Vec<String>,
    /// Whether there is a default StorageClass.
    pub storage: bool,
    /// In PEM, the authority of whatever serves it.
    pub root_certificate: String,
    /// Is told of each object that asks for something that cannot be simulated.
    pub log: fn(&str),
}

/// A way to the cluster, which runs for as long as there is one.
#[derive(Clone)]
pub struct Live {
    calls: mpsc::Sender<Call>,
    registry: Arc<Mutex<Registry>>,
}

struct Call {
    request: Request,
    /// Where the events go, if this opens a watch.
    watch: Option<(Arc<Feed>, Exchange)>,
    reply_to: oneshot::Sender<Result<Reply>>,
}

#[expect(clippy::disallowed_methods, reason = "a live cluster is not a run")]
fn wall_clock() -> Time {
    Time::default() + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

impl Live {
    /// Starts the cluster. The future ends if it breaks down.
    pub fn start(settings: LiveSettings) -> Result<(Live, impl Future<Output = ()>), Error> {
        check_nodes(settings.nodes).map_err(Error::new)?;
        let config = Config {
            seed: settings.seed,
            start: wall_clock(),
            nodes: settings.nodes,
            has_storage: settings.storage,
            controllers: controllers_named(&settings.controllers)?,
            bugs: bugs_named(&settings.bugs)?,
            root_certificate: settings.root_certificate.as_str().into(),
            latency: Latency::None,
            max_events: EVENTS_PER_TURN,
            ..Config::default()
        };
        let (calls, incoming) = mpsc::channel();
        let (running, stopped) = oneshot::channel::<()>();
        let live = Live { calls, registry: Arc::default() };
        let registry = live.registry.clone();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        #[expect(clippy::disallowed_methods, reason = "a live cluster is not a run")]
        let spawned = thread.name("cluster".into()).spawn(move || {
            Driver::new(config, &settings, registry).run(&incoming);
            drop(running);
        });
        spawned.map_err(|error| Error::new(format!("cannot start the cluster's thread: {error}")))?;
        Ok((live, async { _ = stopped.await }))
    }

    /// Waits until the controllers have started and done their first work.
    pub async fn ready(&self) {
        self.call(Request::new(Kind::NAMESPACE, Key::cluster("default"), Action::Get), None).await.ok();
    }

    async fn call(&self, request: Request, watch: Option<(Arc<Feed>, Exchange)>) -> Result<Reply> {
        let (reply_to, reply) = oneshot::channel();
        // If the cluster is gone the call is dropped, and with it the way to reply.
        _ = self.calls.send(Call { request, watch, reply_to });
        reply
            .await
            .unwrap_or_else(|_| Err(Status::new(Reason::InternalError, "this request has found a bug in towtank")))
    }

    /// The response and, for a watch, the rest of its body. Parsing and rendering happen on the caller's thread.
    pub async fn answer(&self, http: &HttpRequest<impl AsRef<[u8]>>) -> (Response, Option<WatchBody>) {
        let registry = self.registry.lock().clone();
        let (request, exchange) = match http::parse(http, &registry) {
            Parsed::Answered(response) => return (response, None),
            Parsed::Pending(request, exchange) => (*request, exchange),
        };
        let feed = (request.verb() == Verb::Watch).then(Arc::<Feed>::default);
        let reply = self.call(request, feed.clone().map(|feed| (feed, exchange.clone()))).await;
        let feed = feed.filter(|_| reply.is_ok());
        (exchange.respond(reply, wall_clock()), feed.map(|feed| WatchBody::new(feed, exchange)))
    }
}
