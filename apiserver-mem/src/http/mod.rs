//! Kubernetes' REST protocol with no transport: an HTTP request becomes a [`Request`], and its reply a response.
//!
//! The host carries the `Request` to a [`crate::Server`], so it can delay, fail or trace it as it does any other:
//!
//! 1. [`parse`] the HTTP request. Discovery and mistakes are answered there and then.
//! 2. Have the `Request` handled, and pass the result to [`Exchange::respond`], or to [`Exchange::respond_in_parts`] if
//!    a long list is to be made as it is read.
//! 3. If that was [`crate::Reply::Watching`], the body goes on with [`Exchange::event`] for each event of the watch,
//!    until [`Exchange::timeout`] is over or the kind is no longer [served](Exchange::is_served).
//! 4. If the exchange has a [sequel](Exchange::sequel), have that handled too. The body goes on with its events until it
//!    [is complete](Exchange::is_complete).

mod accept;
mod access;
mod body;
mod container;
mod discovery;
mod exchange;
mod list_parts;
mod log;
mod openapi;
mod openapi_v2;
mod params;
mod protobuf;
mod route;

use std::sync::Arc;

pub use ::http::{HeaderMap, Method, header};
pub use access::access;
pub use body::too_large;
pub use discovery::GIT_VERSION;
pub use exchange::{Exchange, PART_BYTES};
pub use towtank_model::MOST_BODY_BYTES;

use self::accept::Accept;
use self::log::Log;
use self::params::Params;
use self::route::{Route, Target};
use crate::{
    Action, Body, Caller, Json, Key, Kind, Options, Patch, Reason, Registry, Request, Resource, Result, Status, Str,
    Subresource, Verb,
};

pub type HttpRequest<B> = ::http::Request<B>;
pub type HttpResponse<B> = ::http::Response<B>;
pub type Response = HttpResponse<Vec<u8>>;

const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";
/// Kubernetes' limit on the name of a field manager, in bytes.
const LONGEST_MANAGER: usize = 128;

/// What an HTTP request comes to.
pub enum Parsed {
    /// It needs no server.
    Answered(Response),
    /// The request is for the server, and the exchange will turn the reply into a response.
    Pending(Box<Request>, Exchange),
}

/// Nobody is refused here. The host puts the [`access`] into the request's options, or has the server
/// [admit](crate::Server::admit) it before it passes on what is answered here.
pub fn parse(http: &HttpRequest<impl AsRef<[u8]>>, registry: &Registry) -> Parsed {
    let input = Input {
        method: http.method(),
        headers: http.headers(),
        params: Params::parse(http.uri().query().unwrap_or_default()),
        body: http.body().as_ref(),
    };
    let parsed = route::find(http.uri().path(), registry).and_then(|route| match route {
        Route::Objects(target) => input.request(target, registry),
        Route::Other(_) if ![Method::GET, Method::HEAD].contains(input.method) => Err(Status::method_not_allowed()),
        Route::Other(path) => discovery::answer(&path, &input, registry).map(Parsed::Answered),
    });
    parsed.unwrap_or_else(|status| Parsed::Answered(refusal(&status)))
}

/// The response that tells of a failure.
pub fn refusal(status: &Status) -> Response {
    let json = status.to_json();
    let mut response = response(status.code, JSON, line(&json));
    // Clients take the delay from the header, and not from the body.
    if let Some(seconds) = json.at("details.retryAfterSeconds").as_int() {
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    response
}

pub fn response(code: u16, content_type: &'static str, body: Vec<u8>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = code.try_into().unwrap_or(::http::StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}

/// A body of JSON, which Kubernetes ends with a newline.
fn line(json: &Json) -> Vec<u8> {
    let mut text = serde_json::to_vec(json).unwrap_or_default();
    text.push(b'\n');
    text
}

/// The parts of an HTTP request that matter once its path is routed.
struct Input<'a> {
    method: &'a Method,
    headers: &'a HeaderMap,
    params: Params,
    body: &'a [u8],
}

impl Input<'_> {
    fn header(&self, name: header::HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Without parameters such as the character set.
    fn content_type(&self) -> &str {
        self.header(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim()
    }

    fn request(&self, target: Target, registry: &Registry) -> Result<Parsed> {
        let resource = target.resource;
        let mut caller = Caller::new(self.manager());
        caller.body_bytes = self.body.len();
        caller.options = self.params.write_options();
        let mut key = target.key.clone();
        let mut dry_run = self.params.has("dryRun");
        // A namespaced kind can be read across all namespaces, but written only in one.
        let is_in_scope = !resource.namespaced || !key.namespace.is_empty();
        let action = match (self.method.as_str(), key.name.is_empty(), target.subresource) {
            ("GET" | "HEAD", ..) if target.is_log => Action::Get,
            _ if target.is_log => return Err(Status::method_not_allowed()),
            ("GET" | "HEAD", is_collection, _) if is_collection || target.is_watch => self.params.read(&target)?,
            ("GET" | "HEAD", ..) => {
                caller.options = Json::Null.with("resourceVersion", self.params.get("resourceVersion"));
                Action::Get
            }
            _ if !is_in_scope || target.is_watch => return Err(Status::method_not_allowed()),
            ("POST", is_collection, part)
                if is_collection || part != Subresource::None && part.allows(Verb::Create) =>
            {
                Action::Create(self.object(&target, "CreateOptions", &mut caller)?)
            }
            ("PUT", false, _) => Action::Update(self.object(&target, "UpdateOptions", &mut caller)?),
            ("PATCH", false, _) => Action::Patch(self.patch(resource, &mut caller)?),
            ("DELETE", is_collection, _) if !is_collection || resource.has_verb("deletecollection") => {
                let options = self.delete_options()?;
                // The options of a delete may come in the body, and then the query does not count.
                dry_run = !options["dryRun"].is_zero();
                caller.options = options.clone();
                self.params.delete(&target, &options)?
            }
            _ => return Err(Status::method_not_allowed()),
        };
        let mut kind = resource.stored_kind();
        let mut subresource = target.subresource;
        match &action {
            // The old way to bind a pod names it in the body.
            Action::Create(Body::Json(binding)) if kind == Kind::BINDING => {
                (kind, subresource, key.name) = (Kind::POD, Subresource::Binding, binding.at("metadata.name").to_str());
            }
            // The name of a watch on one object has become a field selector.
            Action::Watch(_) => key = Key::new(key.namespace, ""),
            _ => {}
        }
        let options = Options {
            api_version: resource.api_version.clone(),
            takes_namespace_as_active: false,
            dry_run,
            field_validation: self.params.field_validation(),
            caller: Some(Arc::new(caller)),
            access: None,
        };
        let request = Request { subresource, options, ..Request::new(kind, key, action) };
        let log = target.is_log.then(|| Log::new(&target.key, &self.params).map(Box::new)).transpose()?;
        // A log is text, whatever is accepted.
        let header = if target.is_log { "" } else { self.header(header::ACCEPT) };
        let accept = Accept::negotiate(header, resource.allows(Verb::Get))?;
        let exchange = Exchange::new(&request, registry, accept, &self.params, log)?;
        Ok(Parsed::Pending(Box::new(request), exchange))
    }

    /// The name for `managedFields`: the one that was asked for, or else the product in the `User-Agent`.
    fn manager(&self) -> Str {
        let agent = self.header(header::USER_AGENT).split('/').next().filter(|name| !name.is_empty());
        let name = Some(self.params.get("fieldManager")).filter(|name| !name.is_empty()).or(agent).unwrap_or("unknown");
        name[..name.floor_char_boundary(LONGEST_MANAGER)].into()
    }

    /// The body of a create or an update. `options_kind` is what Kubernetes calls the query in a refusal.
    fn object(&self, target: &Target, options_kind: &'static str, caller: &mut Caller) -> Result<Body> {
        let shape = target.subresource.own_type().map(|(_, _, shape)| shape);
        let shape = shape.or(target.resource.is_built_in().then_some(&target.resource.shape));
        let json = body::read(self.body, self.content_type(), shape, &mut caller.repeated_fields)?;
        self.params.check_write(options_kind, false)?;
        Ok(Body::Json(json))
    }

    fn patch(&self, resource: &Resource, caller: &mut Caller) -> Result<Patch> {
        let mut read = |format| body::read(self.body, format, None, &mut caller.repeated_fields);
        let patch = match self.content_type() {
            "application/json-patch+json" => Patch::Json(read(JSON)?),
            "application/merge-patch+json" => Patch::Merge(read(JSON)?),
            // A strategic merge needs the merge keys of a Go type, which a custom kind does not have.
            "application/strategic-merge-patch+json" if resource.is_built_in() => Patch::Strategic(read(JSON)?),
            "application/apply-patch+yaml" => {
                Patch::Apply { configuration: read(body::YAML)?, force: self.params.is_on("force") }
            }
            _ => {
                let strategic = if resource.is_built_in() { "application/strategic-merge-patch+json, " } else { "" };
                return Err(body::unsupported(&format!(
                    "application/json-patch+json, application/merge-patch+json, {strategic}application/apply-patch+yaml"
                )));
            }
        };
        self.params.check_write("PatchOptions", matches!(patch, Patch::Apply { .. }))?;
        Ok(patch)
    }

    /// They come in the body, or else in the query.
    fn delete_options(&self) -> Result<Json> {
        let shape = crate::schema::Shape::named("meta.v1.DeleteOptions");
        let options = match self.body {
            [] => self.params.delete_options()?,
            bytes => body::read(bytes, self.content_type(), Some(&shape), &mut Vec::new())?,
        };
        let error = |error| Status::new(Reason::BadRequest, format!("the body is not a DeleteOptions: {error}"));
        shape.stored_form(&options, Json::null()).map_err(error)
    }
}
