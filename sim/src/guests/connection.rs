//! A guest's end of its connection: an HTTP request goes in, and a response comes out.
//!
//! Parsing and rendering happen here, on the guest's own thread if it has one, and the cluster gets only the request.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_channel::{mpsc, oneshot};
use parking_lot::Mutex;
use towtank_apiserver::http::{self, Exchange, HttpRequest, PART_BYTES, Parsed, Response};
use towtank_apiserver::{Credential, Registry, Request, Status, Verb};

use crate::cluster::{
    Endpoint, GuestWatch, Head, Refusal, Sender, Sent, Submission, WatchReader, WatchTerms, watch_buffer,
};
use crate::plan::{Actor, ProcessId};

/// A response and, for a watch or a long list, the rest of its body.
pub type Answered = (Response, Option<ChunkedBody>);

/// A guest's way to its cluster.
#[derive(Clone)]
pub struct Connection {
    submissions: mpsc::UnboundedSender<Submission>,
    discovery: Arc<Mutex<Registry>>,
    credential: Credential,
    client: Option<ProcessId>,
    real: Option<ProcessId>,
    /// For a watch that asks for nothing else.
    terms: WatchTerms,
    /// Tells whatever drives the guest that it has sent something.
    wake_cluster: Arc<dyn Fn() + Send + Sync>,
}

/// The process that a connection belongs to has ended.
#[derive(Debug, thiserror::Error)]
#[error("this client belongs to a process that has ended")]
pub struct Closed;

/// A body that is sent in chunks. Dropping it closes its watch.
pub struct ChunkedBody {
    /// A list has none.
    events: Option<WatchReader>,
    exchange: Exchange,
    /// What comes before the events.
    first: Vec<u8>,
}

impl Connection {
    pub(super) fn new(
        endpoint: Endpoint,
        terms: WatchTerms,
        wake_cluster: impl Fn() + Send + Sync + 'static,
    ) -> Connection {
        let Endpoint { submissions, discovery, credential, real, .. } = endpoint;
        Connection {
            submissions,
            discovery,
            credential,
            client: None,
            real,
            terms,
            wake_cluster: Arc::new(wake_cluster),
        }
    }

    /// For one of the clients that a guest stands for.
    pub(crate) fn of_client(self, client: ProcessId, credential: Credential) -> Connection {
        Connection { client: Some(client), credential, ..self }
    }

    /// For a request to the API server.
    pub async fn answer(&self, http: &HttpRequest<impl AsRef<[u8]>>) -> Result<Answered, Closed> {
        self.submit(http, |registry| match http.body().as_ref().len() {
            0..=http::MOST_BODY_BYTES => http::parse(http, registry),
            _ => Parsed::Answered(http::refusal(&http::too_large())),
        })
        .await
    }

    /// For a request whose body could not be read. Whoever is not let in is told that instead.
    pub async fn refuse<B>(&self, http: &HttpRequest<B>, status: &Status) -> Result<Answered, Closed> {
        self.pass(http, http::refusal(status)).await
    }

    /// For a request that something other than the server has answered. Only one who is let in gets that answer.
    pub(crate) async fn pass<B>(&self, http: &HttpRequest<B>, response: Response) -> Result<Answered, Closed> {
        self.submit(http, |_| Parsed::Answered(response.clone())).await
    }

    /// For a request to anything else, whose URI is a whole URL. There is no response if nothing answers there.
    pub async fn fetch<B>(&self, http: &HttpRequest<B>) -> Result<Option<Response>, Closed> {
        self.by_current_kinds(|registry| async move {
            let (reply_to, reply) = oneshot::channel();
            self.send(&registry, http, Sent::Fetch { url: http.uri().to_string(), reply_to });
            reply.await.or(Err(Closed))
        })
        .await
    }

    async fn submit<B>(&self, http: &HttpRequest<B>, parse: impl Fn(&Registry) -> Parsed) -> Result<Answered, Closed> {
        self.by_current_kinds(|registry| {
            let parsed = parse(&registry);
            async move { self.submit_once(&registry, http, parsed).await }
        })
        .await
    }

    async fn by_current_kinds<T, F>(&self, attempt: impl Fn(Registry) -> F) -> Result<T, Closed>
    where
        F: Future<Output = Result<T, Closed>>,
    {
        loop {
            let registry = self.discovery.lock().clone();
            match attempt(registry.clone()).await {
                // The cluster drops what was parsed by definitions that are no longer the served ones.
                Err(Closed) if !registry.is_same(&self.discovery.lock()) => {}
                outcome => return outcome,
            }
        }
    }

    /// If the process is gone the submission is dropped, and with it the way to reply.
    fn send<B>(&self, registry: &Registry, http: &HttpRequest<B>, sent: Sent) {
        let (actor, credential) = match self.real.map(|process| Sender::of(process, http)) {
            Some(Sender { actor, user }) => (Some(actor), Credential::Verified(user)),
            None => (self.client.map(Actor::guest), self.credential.clone()),
        };
        let head = Head {
            actor,
            method: http.method().clone(),
            path: http.uri().path().into(),
            access: Arc::new(http::access(http, credential)),
        };
        _ = self.submissions.unbounded_send(Submission { head, registry: registry.clone(), sent });
        (self.wake_cluster)();
    }

    async fn submit_once<B>(
        &self,
        registry: &Registry,
        http: &HttpRequest<B>,
        parsed: Parsed,
    ) -> Result<Answered, Closed> {
        let submit = |sent| self.send(registry, http, sent);
        match parsed {
            Parsed::Answered(response) => {
                let (done, admitted) = oneshot::channel();
                submit(Sent::Answered { refusal: refusal_in(&response), done });
                let admitted = admitted.await.or(Err(Closed))?;
                Ok((admitted.map_or_else(|status| http::refusal(&status), |()| response), None))
            }
            Parsed::Pending(request, mut exchange) => {
                let ask = |request: Box<Request>, exchange: &Exchange| {
                    let (watch, events) = self.watch_for(&request, exchange).unzip();
                    let (reply_to, reply) = oneshot::channel();
                    submit(Sent::Request { request, watch, reply_to });
                    (reply, events)
                };
                let (reply, mut events) = ask(request, &exchange);
                let (reply, now) = reply.await.or(Err(Closed))?;
                events = events.filter(|_| reply.is_ok());
                // Only a client of `serve` can leave what it has asked for unread.
                let response = match self.client {
                    Some(_) => exchange.respond_in_parts(reply, now),
                    None => exchange.respond(reply, now),
                };
                if let Some(sequel) = exchange.sequel() {
                    let reply;
                    (reply, events) = ask(sequel.into(), &exchange);
                    if let (Err(status), _) = reply.await.or(Err(Closed))? {
                        return Ok((http::refusal(&status), None));
                    }
                }
                let goes_on = events.is_some() || exchange.has_more_parts();
                let (response, first) = split(response, goes_on);
                Ok((response, goes_on.then_some(ChunkedBody { events, exchange, first })))
            }
        }
    }

    fn watch_for(&self, request: &Request, exchange: &Exchange) -> Option<(GuestWatch, WatchReader)> {
        let exchange = (request.verb() == Verb::Watch).then(|| exchange.clone())?;
        let (buffer, events) = watch_buffer();
        let terms = WatchTerms { timeout: exchange.timeout().or(self.terms.timeout), ..self.terms };
        Some((GuestWatch { buffer, terms, is_served: Box::new(move |registry| exchange.is_served(registry)) }, events))
    }
}

/// A body that goes on is sent in chunks, and so is its start.
fn split(mut response: Response, goes_on: bool) -> (Response, Vec<u8>) {
    let start = if goes_on { std::mem::take(response.body_mut()) } else { Vec::new() };
    (response, start)
}

fn refusal_in(response: &Response) -> Option<Refusal> {
    let code = Some(response.status().as_u16()).filter(|code| *code >= 400)?;
    let status: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
    Some(Refusal { code, message: status["message"].as_str().unwrap_or_default().into() })
}

impl ChunkedBody {
    /// If not, it is of a watch or a log.
    pub fn is_of_list(&self) -> bool {
        self.events.is_none()
    }

    /// Of a watch, the lines that are ready. It is `None` at the end.
    pub fn poll_chunk(&mut self, cx: &mut Context) -> Poll<Option<Vec<u8>>> {
        let mut chunk = std::mem::take(&mut self.first);
        let Some(events) = &self.events else {
            return Poll::Ready(if chunk.is_empty() { self.exchange.next_part() } else { Some(chunk) });
        };
        while chunk.len() < PART_BYTES && !self.exchange.is_complete() {
            match events.poll_next(cx) {
                Poll::Ready(Some((Ok(event), at))) => chunk.extend(self.exchange.event(&event, at)),
                Poll::Ready(Some((Err(status), _))) => chunk.extend(self.exchange.error(&status)),
                _ if !chunk.is_empty() => break,
                nothing => return nothing.map(|_| None),
            }
        }
        Poll::Ready(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }
}
