//! From replies and watch events to the bytes that the client asked for.

use std::sync::Arc;
use std::time::Duration;

use super::accept::{Accept, Representation};
use super::body::YAML;
use super::list_parts::ListParts;
use super::log::Log;
use super::params::{Params, continue_token};
use super::{JSON, Response, header, line, refusal, response};
use crate::custom::CustomVersion;
use crate::{
    Action, Caller, Event, EventType, Json, Kind, Object, Page, Reason, Registry, Reply, Request, Resource, Result,
    Status, Str, Subresource, Time, Verb, columns, crd, format_str, json, versions,
};

const EXPIRED_TOKEN: &str = "The provided continue parameter is too old to display a consistent list result. You can \
                             start a new list without the continue parameter.";
/// Some clients refuse a response with a hundred headers.
const MOST_WARNINGS: usize = 64;
const LONGEST_WARNING: usize = 1024;
/// A part of a body ends with the item or the event that takes it past this size.
pub const PART_BYTES: usize = 64 << 10;

/// What has to be remembered of one HTTP request in order to answer it.
#[derive(Clone)]
pub struct Exchange {
    /// As it was when the request came.
    registry: Registry,
    kind: Kind,
    api_version: Str,
    subresource: Subresource,
    /// A watch reports some failures in its own way.
    verb: Verb,
    /// Shared with the request, so the warnings that the pipeline adds show here.
    caller: Arc<Caller>,
    accept: Accept,
    /// What each row of a table holds of its object.
    include: Str,
    is_pretty: bool,
    /// Whether the list has a selector, in which case Kubernetes does not say how many objects remain.
    is_selective: bool,
    /// Whether this is a later page of a list.
    is_continued: bool,
    timeout: Option<Duration>,
    /// A watch sends the columns of a table once.
    has_sent_columns: bool,
    /// If it is a pod's log that is asked for, and not the pod.
    log: Option<Box<Log>>,
    /// Of a list that has been answered in part.
    rest: Option<Box<ListParts>>,
}

/// The answer to a write that has no object to show.
fn success() -> Json {
    json! { "apiVersion": "v1", "kind": "Status", "metadata": json! {}, "status": "Success" }
}

impl Exchange {
    /// Fails on what could not be answered, before the request has had any effect.
    pub(super) fn new(
        request: &Request,
        registry: &Registry,
        accept: Accept,
        params: &Params,
        log: Option<Box<Log>>,
    ) -> Result<Exchange> {
        let is_list = matches!(request.action, Action::List(_) | Action::DeleteCollection(_));
        if accept.representation == Representation::AggregatedDiscovery
            || accept.representation == if is_list { Representation::Metadata } else { Representation::MetadataList }
        {
            let what = if is_list { "a list" } else { "one object" };
            return Err(Status::new(
                Reason::NotAcceptable,
                format!("the form that you requested does not suit {what}"),
            ));
        }
        let include = params.get("includeObject");
        if accept.representation == Representation::Table && !["", "Metadata", "None", "Object"].contains(&include) {
            return Err(Status::bad_request("includeObject must be 'Metadata', 'Object', 'None', or empty"));
        }
        let seconds = params.number::<i64>("timeoutSeconds")?.filter(|seconds| *seconds > 0);
        Ok(Exchange {
            registry: registry.clone(),
            kind: request.kind,
            api_version: request.options.api_version.clone(),
            subresource: request.subresource,
            verb: request.verb(),
            caller: request.options.caller.clone().ok_or_else(Status::no_such_resource)?,
            accept,
            include: include.into(),
            is_pretty: params.is_on("pretty"),
            is_selective: !params.get("labelSelector").is_empty() || !params.get("fieldSelector").is_empty(),
            is_continued: !params.get("continue").is_empty(),
            timeout: seconds.map(|seconds| Duration::from_secs(seconds.min(i32::MAX.into()) as u64)),
            has_sent_columns: false,
            log,
            rest: None,
        })
    }

    /// The kind in the version that the client speaks.
    fn resource(&self) -> &Resource {
        self.registry.in_version(self.kind, &self.api_version).expect("the request was routed by this registry")
    }

    /// How long the client wants its watch to last.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Whether a watch may go on. It ends when its definition goes or changes, and the client then opens another.
    pub fn is_served(&self, registry: &Registry) -> bool {
        registry.in_version(self.kind, &self.api_version).is_some_and(|it| it.custom == self.resource().custom)
    }

    /// For a watch that has been opened, this is the head and an empty start of the body.
    pub fn respond(&mut self, result: Result<Reply>, now: Time) -> Response {
        let mut response = self.respond_in_parts(result, now);
        std::iter::from_fn(|| self.next_part()).for_each(|part| response.body_mut().extend(part));
        response
    }

    /// Whether there is more of a list, for [`Exchange::next_part`] to give.
    pub fn has_more_parts(&self) -> bool {
        self.rest.is_some()
    }

    pub fn next_part(&mut self) -> Option<Vec<u8>> {
        let mut rest = self.rest.take()?;
        let (now, mut part) = (rest.now, Vec::new());
        while rest.add_next(&mut part, |object| self.item(object, now), |json| self.text(json)) {
            if part.len() >= PART_BYTES {
                self.rest = Some(rest);
                break;
            }
        }
        Some(part)
    }

    /// As [`Exchange::respond`], but of a long list the response has only the first part.
    pub fn respond_in_parts(&mut self, result: Result<Reply>, now: Time) -> Response {
        if let (Some(log), Ok(Reply::Object(pod))) = (&mut self.log, &result) {
            return log.respond(pod, now).unwrap_or_else(|status| refusal(&status));
        }
        let mut response = match result {
            Ok(Reply::Watching(_)) => response(200, JSON, Vec::new()),
            Ok(Reply::List(page)) => self.begin_list(page, now),
            // A Binding or an Eviction is not stored, so there is no object to give back.
            Ok(Reply::Created(_)) if matches!(self.subresource, Subresource::Binding | Subresource::Eviction) => {
                self.encode(201, &success().with("code", 201))
            }
            Ok(Reply::Created(object)) => self.encode(201, &self.one(&object, now)),
            Ok(Reply::Object(object)) => self.encode(200, &self.one(&object, now)),
            Ok(Reply::Gone(object)) => {
                let Resource { kind, plural, .. } = self.resource();
                let group = Some(kind.group).filter(|group| !group.is_empty());
                let details = json! { "group": group, "kind": plural, "name": &object.key.name, "uid": &object.uid };
                self.encode(200, &success().with("details", details))
            }
            // By the time that Kubernetes finds a watch's version too old or too new, it has sent the head.
            Err(status)
                if self.verb == Verb::Watch
                    && (status.is(Reason::Expired) || status.has_cause("ResourceVersionTooLarge")) =>
            {
                response(200, JSON, self.error(&status))
            }
            Err(status) if status.is(Reason::Expired) && self.is_continued => {
                refusal(&Status::new(Reason::Expired, EXPIRED_TOKEN))
            }
            Err(status) => refusal(&status),
        };
        for warning in self.deprecation().iter().chain(self.caller.warnings.lock().iter()).take(MOST_WARNINGS) {
            let text =
                warning[..warning.floor_char_boundary(LONGEST_WARNING)].replace('\\', "\\\\").replace('"', "\\\"");
            // A warning may quote the client's text. One that a header cannot hold is left out.
            if let Ok(value) = header::HeaderValue::from_bytes(format!("299 - \"{text}\"").as_bytes()) {
                response.headers_mut().append(header::WARNING, value);
            }
        }
        response
    }

    /// After the response, the watch whose events make the rest of its body. Only a log that is followed has one.
    pub fn sequel(&self) -> Option<Request> {
        self.log.as_ref()?.watch()
    }

    /// Whether the body is whole, although its watch goes on.
    pub fn is_complete(&self) -> bool {
        self.log.as_ref().is_some_and(|log| !log.goes_on())
    }

    /// One line of a watch's body, or any number of a log's.
    pub fn event(&mut self, event: &Event, now: Time) -> Vec<u8> {
        if let Some(log) = &mut self.log {
            return log.event(event);
        }
        let (what, object) = match event.what {
            _ if event.is_bookmark() => ("BOOKMARK", self.bookmark(&event.object)),
            EventType::Added => ("ADDED", self.one(&event.object, now)),
            EventType::Modified => ("MODIFIED", self.one(&event.object, now)),
            EventType::Deleted => ("DELETED", self.one(&event.object, now)),
        };
        self.has_sent_columns |= !event.is_bookmark();
        event_line(what, &object)
    }

    /// The last line of a watch that fails.
    pub fn error(&self, status: &Status) -> Vec<u8> {
        if self.log.is_some() { Vec::new() } else { event_line("ERROR", &status.to_json()) }
    }

    /// The warning that every request to a deprecated kind gets.
    fn deprecation(&self) -> Option<String> {
        let resource = self.resource();
        match (&resource.custom, self.kind.name) {
            (Some(custom), _) => crd::deprecation(custom, resource),
            (_, "ComponentStatus") => Some("v1 ComponentStatus is deprecated in v1.19+".into()),
            (_, "Endpoints") => {
                Some("v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice".into())
            }
            _ => None,
        }
    }

    fn encode(&self, code: u16, json: &Json) -> Response {
        response(code, self.media_type(), self.text(json))
    }

    fn media_type(&self) -> &'static str {
        if self.accept.is_yaml { YAML } else { JSON }
    }

    fn text(&self, json: &Json) -> Vec<u8> {
        match self.accept.is_yaml {
            true => serde_saphyr::to_string(json).unwrap_or_default().into(),
            false if self.is_pretty => serde_json::to_vec_pretty(json).unwrap_or_default(),
            false => line(json),
        }
    }

    /// An object with all its fields, in the client's version.
    fn whole(&self, object: &Object) -> Json {
        match self.subresource.own_type() {
            Some((_, api_version, _)) => object.to_json(api_version),
            None if self.kind == Kind::EVENT => versions::with_null_times(self.resource().to_json(object)),
            None => self.resource().to_json(object),
        }
    }

    fn metadata(&self, object: &Object) -> Json {
        head(self.accept.api_version, "PartialObjectMetadata", object)
    }

    /// An object in the representation that the client asked for.
    fn one(&self, object: &Arc<Object>, now: Time) -> Json {
        match self.accept.representation {
            Representation::Table => self.table(std::slice::from_ref(object), now).with("metadata", version_of(object)),
            Representation::Metadata => self.metadata(object),
            _ => self.whole(object),
        }
    }

    /// A bookmark must decode as the type that the watch delivers.
    fn bookmark(&self, marker: &Object) -> Json {
        let resource = self.resource();
        match self.accept.representation {
            Representation::Table => self.table(&[], Time::default()).with("metadata", version_of(marker)),
            Representation::Metadata => self.metadata(marker),
            _ => head(&resource.api_version, resource.kind.name, marker),
        }
    }

    fn begin_list(&mut self, page: Page, now: Time) -> Response {
        let list = self.list_without_items(&page, now);
        if page.items.is_empty() {
            return self.encode(200, &list);
        }
        let field = if self.accept.representation == Representation::Table { "rows" } else { "items" };
        self.rest = Some(ListParts::new(&list, field, page.items, now, |json| self.text(json)).into());
        response(200, self.media_type(), self.next_part().unwrap_or_default())
    }

    /// An object as a list has it.
    fn item(&self, object: &Arc<Object>, now: Time) -> Json {
        match self.accept.representation {
            Representation::Table => self.row(object, now),
            Representation::MetadataList => self.metadata(object),
            // In Kubernetes the items of a built-in list have no type of their own, and those of a custom list do.
            _ if self.resource().is_built_in() => {
                self.whole(object).with("apiVersion", Json::Null).with("kind", Json::Null)
            }
            _ => self.whole(object),
        }
    }

    fn list_without_items(&self, page: &Page, now: Time) -> Json {
        let resource = self.resource();
        let of_type =
            |api_version: &str, kind: Json| json! { "apiVersion": api_version, "items": Vec::new(), "kind": kind };
        let list = match self.accept.representation {
            Representation::Table => self.table(&[], now),
            Representation::MetadataList => of_type(self.accept.api_version, "PartialObjectMetadataList".into()),
            _ => of_type(&resource.api_version, resource.list_kind().into()),
        };
        let last = page.items.last().filter(|_| page.remaining > 0);
        let token = last.map(|last| continue_token(page.resource_version, &last.key));
        // A list of a custom kind has `continue` even when that is empty.
        let is_custom_list = !resource.is_built_in() && self.accept.representation == Representation::Objects;
        let metadata = json! {
            "continue": token.or(is_custom_list.then(String::new)),
            "remainingItemCount": last.filter(|_| !self.is_selective).map(|_| page.remaining),
            "resourceVersion": format_str!("{}", page.resource_version),
        };
        list.with("metadata", metadata)
    }

    /// The definition whose columns a table has, unless those are built in.
    fn custom_columns(&self) -> Option<&CustomVersion> {
        self.resource().custom.as_ref().filter(|_| self.subresource != Subresource::Scale)
    }

    fn row(&self, object: &Arc<Object>, now: Time) -> Json {
        let own_cells = |custom| crd::columns::cells(custom, &self.whole(object), now);
        let cells = self.custom_columns().map_or_else(|| columns::cells(object, now), own_cells);
        let included = match self.include.as_str() {
            "None" => Json::Null,
            "Object" => self.whole(object),
            _ => self.metadata(object),
        };
        Json::Map([("cells", cells.into()), ("object", included)].into_iter().collect())
    }

    fn table(&self, objects: &[Arc<Object>], now: Time) -> Json {
        let custom = self.custom_columns();
        let kind = self.subresource.own_type().map_or(self.kind, |(kind, ..)| kind);
        let definitions = || {
            let mut definitions = custom.map_or_else(|| columns::definitions(kind), crd::columns::definitions);
            // The columns of a custom kind's Scale are those of a built-in one, but for the type of the age.
            if kind == Kind::SCALE && !self.resource().is_built_in() {
                definitions.last_mut().into_iter().for_each(|age| age.set("type", "date"));
            }
            definitions
        };
        json! {
            "apiVersion": self.accept.api_version,
            "columnDefinitions": (!self.has_sent_columns).then(definitions),
            "kind": "Table",
            "rows": Json::from_iter(objects.iter().map(|object| self.row(object, now))),
        }
    }
}

/// An object without its body.
fn head(api_version: &str, kind: &str, object: &Object) -> Json {
    json! { "apiVersion": api_version, "kind": kind, "metadata": object.meta.to_json() }
}

fn version_of(object: &Object) -> Json {
    json! { "resourceVersion": format_str!("{}", object.resource_version) }
}

/// The type comes first, so that a reader knows what the object is when it gets there.
fn event_line(what: &str, object: &Json) -> Vec<u8> {
    format!("{{\"type\":\"{what}\",\"object\":{object}}}\n").into()
}
