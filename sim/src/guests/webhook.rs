//! A webhook that is Rust code of an operator.

use std::cell::OnceCell;
use std::fmt::Display;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use towtank_apiserver::http::{HttpRequest, HttpResponse, header};
use towtank_apiserver::{Answer, CallOut, Destination, Str};

use super::{Body, Service};

type Handler = Box<dyn Fn(CallOut) -> Pin<Box<dyn Future<Output = Answer>>>>;

#[derive(Clone)]
pub(crate) struct Webhook {
    /// One of the [targets](Destination::targets) of the calls that it takes.
    pub(crate) target: Str,
    /// Called once in each life of the operator.
    start: Arc<dyn Fn(Service) -> Handler + Send + Sync>,
}

/// The webhooks of one life of an operator.
pub(super) struct Webhooks {
    service: Service,
    each: Vec<(Webhook, OnceCell<Handler>)>,
}

impl Webhook {
    pub(crate) fn of_function<In: DeserializeOwned, F: Future<Output: Serialize> + 'static>(
        target: &str,
        function: impl Fn(In) -> F + Send + Sync + 'static,
    ) -> Webhook {
        let function = Arc::new(function);
        let start = Arc::new(move |_| -> Handler {
            let function = function.clone();
            Box::new(move |CallOut { review, .. }| {
                let answering = serde_json::from_str(&review.to_string()).map(&*function);
                Box::pin(async move {
                    let answer = answering.map_err(|why| format!("the function cannot take this review: {why}"))?.await;
                    serde_json::to_vec(&answer).map(HttpResponse::new).map_err(|why| why.to_string())
                })
            })
        });
        Webhook { target: target.into(), start }
    }

    pub(crate) fn of_service<S, B>(target: &str, make: impl Fn(Service) -> S + Send + Sync + 'static) -> Webhook
    where
        S: tower_service::Service<HttpRequest<Body>, Response = HttpResponse<B>, Error: Display> + Clone + 'static,
        B: http_body::Body<Error: Display>,
    {
        let start = Arc::new(move |cluster| -> Handler {
            let service = make(cluster);
            Box::new(move |call_out: CallOut| {
                let mut service = service.clone();
                Box::pin(async move {
                    let request = HttpRequest::post(call_out.url()).header(header::CONTENT_TYPE, "application/json");
                    let request = request.body(Body::whole(call_out.review.to_string().into())).map_err(words)?;
                    poll_fn(|cx| service.poll_ready(cx)).await.map_err(words)?;
                    let (head, body) = service.call(request).await.map_err(words)?.into_parts();
                    Ok(HttpResponse::from_parts(head, body.collect().await.map_err(words)?.to_bytes().into()))
                })
            })
        });
        Webhook { target: target.into(), start }
    }
}

fn words(error: impl Display) -> String {
    error.to_string()
}

impl Webhooks {
    pub(super) fn new(service: Service, webhooks: &[Webhook]) -> Rc<Webhooks> {
        Rc::new(Webhooks { service, each: webhooks.iter().map(|it| (it.clone(), OnceCell::new())).collect() })
    }

    /// None of the user's code runs before it is polled, so that all of it does on the operator's runtime.
    pub(super) async fn answer(self: Rc<Self>, call_out: CallOut) -> Answer {
        let (webhook, handler) = self.at(&call_out.destination, &call_out.webhook).ok_or("connection refused")?;
        handler.get_or_init(|| (webhook.start)(self.service.clone()))(call_out).await
    }

    fn at(&self, destination: &Destination, name: &Str) -> Option<&(Webhook, OnceCell<Handler>)> {
        destination.targets(name).find_map(|target| self.each.iter().find(|(webhook, _)| webhook.target == target))
    }
}
