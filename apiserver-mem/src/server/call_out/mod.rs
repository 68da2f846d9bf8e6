//! Requests that may have to wait for a webhook. Each is an `async fn` that awaits nothing but its call-outs.
//!
//! The server keeps nothing of a request that waits: all of it is in the [`Continuation`], which the host holds. While
//! that is polled, the server is lent to it.
//!
//! | File | Has |
//! |---|---|
//! | `stages` | The way of each verb |
//! | `matching` | Which webhooks and policies a write concerns, and what they are shown of it |
//! | `webhooks` | The calls to admission webhooks |
//! | `policies` | ValidatingAdmissionPolicies |
//! | `conversion` | The calls to conversion webhooks |

mod conversion;
mod matching;
mod policies;
mod stages;
#[cfg(test)]
mod tests;
mod webhooks;

use std::cell::{Cell, RefCell, RefMut};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub(super) use self::conversion::FormerVersions;
use super::{Handler, Server};
use crate::{Action, Answer, CallOut, Json, Object, Reply, Request, Result, Rng, Status, Str, Time, names};

/// How far a request has come.
pub enum Progress {
    Done(Result<Reply>),
    /// It waits for the host to call a webhook and to pass the answer, with the continuation, to [`Server::resume`].
    CallOut(Box<CallOut>, Continuation),
}

/// The rest of a suspended request. To drop it is to abandon the request, as when its client has gone.
pub struct Continuation {
    task: Rc<Task>,
    rest: Pin<Box<dyn Future<Output = Result<Reply>>>>,
}

/// What passes between a request and whoever polls it.
struct Task {
    /// Between polls, it is one that holds nothing.
    server: RefCell<Server>,
    now: Cell<Time>,
    call_out: Cell<Option<Box<CallOut>>>,
    answer: Cell<Option<Answer>>,
}

/// Gives the server back, even if the request has panicked.
struct Loan<'a> {
    owner: &'a mut Server,
    task: &'a Task,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        std::mem::swap(self.owner, &mut self.task.server.borrow_mut());
    }
}

impl Server {
    /// Goes on with a request whose call-out has ended.
    pub fn resume(&mut self, continuation: Continuation, answer: Answer, now: Time) -> Progress {
        continuation.task.answer.set(Some(answer));
        self.poll(continuation, now)
    }

    /// Brings an object of a watch into the version of its client, if that [takes a webhook](Server::needs_conversion).
    pub fn begin_conversion(&mut self, object: Arc<Object>, api_version: Str, now: Time) -> Progress {
        self.start(now, async move |task| task.read_in(object, &api_version).await.map(Reply::Object))
    }

    pub(super) fn begin_in_stages(&mut self, request: Request, now: Time) -> Progress {
        self.start(now, async move |task| task.serve(request).await)
    }

    fn start(&mut self, now: Time, work: impl AsyncFnOnce(&Task) -> Result<Reply> + 'static) -> Progress {
        let server = RefCell::new(Server::bare(self.config.clone(), Rng::with_seed(0), 0));
        let task = Rc::new(Task { server, now: Cell::new(now), call_out: Cell::new(None), answer: Cell::new(None) });
        let own = task.clone();
        self.poll(Continuation { task, rest: Box::pin(async move { work(&own).await }) }, now)
    }

    fn poll(&mut self, mut continuation: Continuation, now: Time) -> Progress {
        let Continuation { task, rest } = &mut continuation;
        task.now.set(now);
        std::mem::swap(self, &mut task.server.borrow_mut());
        let loan = Loan { owner: self, task };
        let polled = rest.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        drop(loan);
        match polled {
            Poll::Ready(reply) => Progress::Done(reply),
            Poll::Pending => {
                Progress::CallOut(task.call_out.take().expect("a request waits only for a call-out"), continuation)
            }
        }
    }
}

impl Task {
    /// It must not be held across an `await`.
    fn server(&self) -> RefMut<'_, Server> {
        self.server.borrow_mut()
    }

    /// The kind is looked up each time, because a custom one may go while a request for it waits.
    fn with_handler<T>(&self, request: &Request, work: impl FnOnce(&mut Handler, Action) -> Result<T>) -> Result<T> {
        let now = self.now.get();
        self.server().then_reconcile_definitions(request.kind, now, |server| {
            let registry = server.registry.clone();
            let resource = registry.get(request.kind).ok_or_else(Status::no_such_resource)?;
            let (mut handler, action) = Handler::new(server, &registry, resource, request.clone(), now)?;
            work(&mut handler, action)
        })
    }

    /// Posts a review of this type, and gives its `response`.
    async fn post(&self, mut call_out: CallOut, group: &str, version: &str, kind: &str) -> Result<Json, String> {
        let uid = names::uid(&mut self.server().event_rng);
        let api_version = format!("{group}/{version}");
        call_out.review["request"].set("uid", &uid);
        call_out.review = call_out.review.with("apiVersion", &*api_version).with("kind", kind);
        let url = call_out.url();
        self.call_out.set(Some(Box::new(call_out)));
        let answer = poll_fn(|_| self.answer.take().map_or(Poll::Pending, Poll::Ready)).await;
        let answer = answer.map_err(|why| format!("failed to call webhook: Post {url:?}: {why}"))?;
        if !answer.status().is_success() {
            return Err(format!("failed to call webhook: Post {url:?}: it answered with {}", answer.status()));
        }
        let review: Json =
            serde_json::from_slice(answer.body()).map_err(|why| format!("failed to call webhook: {why}"))?;
        let response = &review["response"];
        let problem = match version {
            _ if response.is_null() => "webhook response was absent".into(),
            // The older version was never held to the rest.
            "v1" if response["uid"].str() != uid => {
                format!("expected response.uid={uid:?}, got {:?}", response["uid"].str())
            }
            "v1" if review["apiVersion"].str() != api_version || review["kind"].str() != kind => {
                format!(
                    "expected webhook response of {api_version}, Kind={kind}, got {}, Kind={}",
                    review["apiVersion"].str(),
                    review["kind"].str()
                )
            }
            _ => return Ok(response.clone()),
        };
        Err(format!("received invalid webhook response: {problem}"))
    }
}

/// Of the versions of a review that a webhook speaks, the first that the server does too.
fn review_version(versions: &Json) -> &str {
    versions.items().iter().map(Json::str).find(|it| matches!(*it, "v1" | "v1beta1")).unwrap_or("v1")
}

/// The same request, from a client that speaks another version.
fn in_version(request: &Request, api_version: &str) -> Request {
    let mut request = request.clone();
    request.options.api_version = api_version.into();
    request
}
