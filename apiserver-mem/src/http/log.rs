//! A request for a pod's log: which of its container's lines are sent, and when the body ends.
//!
//! The server is asked for the pod. A log that is followed then goes on with a watch on that pod.

use super::container::{self, Container, ENDED, Line};
use super::params::Params;
use super::{Response, TEXT, response};
use crate::{
    Action, Cause, Event, EventType, FieldSelector, Key, Kind, Object, Query, Request, Result, Status, Str, Time,
};

#[derive(Clone)]
pub(super) struct Log {
    pod: Key,
    container: Str,
    follows: bool,
    is_previous: bool,
    has_timestamps: bool,
    tail: Option<i64>,
    since: Option<Time>,
    since_seconds: Option<i64>,
    /// How many more bytes may be sent.
    room: usize,
    /// It is set for as long as more may come.
    place: Option<Place>,
}

/// How far a log has been sent.
#[derive(Clone)]
struct Place {
    uid: Str,
    attempt: i64,
    stage: u8,
    /// Whether the watch has found the pod, which may have gone before that was opened.
    is_watched: bool,
}

impl Log {
    pub(super) fn new(pod: &Key, params: &Params) -> Result<Log> {
        let mut causes = Vec::new();
        let mut at_least = |field: &str, least: i64, words: &str| {
            let number = params.number::<i64>(field)?;
            causes.extend(number.filter(|number| *number < least).map(|number| Cause {
                reason: "FieldValueInvalid",
                field: field.into(),
                message: format!("Invalid value: {number}: must be greater than {words}0"),
            }));
            Result::<_>::Ok(number)
        };
        let tail = at_least("tailLines", 0, "or equal to ")?;
        let limit = at_least("limitBytes", 1, "")?;
        let since_seconds = at_least("sinceSeconds", 1, "")?;
        let not_a_time = |text| Status::bad_request(format!("sinceTime: {text:?} is not a time"));
        let since = Some(params.get("sinceTime")).filter(|text| !text.is_empty());
        let since = since.map(|text| Time::parse(text).ok_or_else(|| not_a_time(text))).transpose()?;
        causes.extend(
            since
                .and(since_seconds)
                .map(|_| Cause::forbidden("[]", "at most one of `sinceTime` or `sinceSeconds` may be specified")),
        );
        causes.extend(params.has("stream").then(|| Cause::forbidden("stream", "may not be specified")));
        if !causes.is_empty() {
            return Err(Status::invalid(Kind::new("", "PodLogOptions"), &pod.name, causes));
        }
        Ok(Log {
            pod: pod.clone(),
            container: params.get("container").into(),
            follows: params.is_on("follow"),
            is_previous: params.is_on("previous"),
            has_timestamps: params.is_on("timestamps"),
            tail,
            since,
            since_seconds,
            room: limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
            place: None,
        })
    }

    /// The log so far.
    pub(super) fn respond(&mut self, pod: &Object, now: Time) -> Result<Response> {
        self.container = container::chosen(pod, &self.container)?.into();
        // Kubernetes has no kubelet to ask yet.
        if pod.body["spec"]["nodeName"].is_zero() {
            return Ok(response(204, TEXT, Vec::new()));
        }
        let container = Container::of(pod, &self.container);
        let attempt = container.attempt(self.is_previous)?;
        let lines = container.lines(attempt);
        // A line has only the second in which it was written, and must not be left out for that.
        self.since =
            self.since.or(self.since_seconds.map(|seconds| now.plus_seconds(-seconds))).map(Time::whole_seconds);
        let skipped = self.tail.map_or(0, |tail| lines.len().saturating_sub(tail.try_into().unwrap_or(usize::MAX)));
        let stage = lines.last().map_or(ENDED, |line| line.stage);
        self.place =
            (self.follows && stage != ENDED).then(|| Place { uid: pod.uid.clone(), attempt, stage, is_watched: false });
        Ok(response(200, TEXT, self.text(&lines[skipped..])))
    }

    pub(super) fn goes_on(&self) -> bool {
        self.place.is_some() && self.room > 0
    }

    /// It starts from the present state, as the pod's own version may have left the history.
    pub(super) fn watch(&self) -> Option<Request> {
        let fields = FieldSelector::equal("metadata.name", &self.pod.name);
        let query = Query { fields, bookmarks: true, initial_events: Some(true), ..Query::default() };
        let pods = Key::new(self.pod.namespace.clone(), "");
        self.goes_on().then(|| Request::new(Kind::POD, pods, Action::Watch(query.into())))
    }

    /// The lines that are new.
    pub(super) fn event(&mut self, event: &Event) -> Vec<u8> {
        if event.is_bookmark() {
            self.place.take_if(|place| !place.is_watched);
            return Vec::new();
        }
        let Some(place) = self.place.take().filter(|place| place.uid == event.object.uid) else { return Vec::new() };
        let mut lines = Container::of(&event.object, &self.container).lines(place.attempt);
        let stage = lines.last().map_or(ENDED, |line| line.stage.max(place.stage));
        lines.retain(|line| line.stage > place.stage);
        self.place =
            (stage != ENDED && event.what != EventType::Deleted).then_some(Place { stage, is_watched: true, ..place });
        self.text(&lines)
    }

    fn text(&mut self, lines: &[Line]) -> Vec<u8> {
        let mut text = Vec::new();
        for line in lines.iter().filter(|line| self.since.is_none_or(|since| line.at >= since)) {
            if self.has_timestamps {
                text.extend(format!("{:.9} ", line.at.timestamp()).bytes());
            }
            text.extend(line.text.bytes().chain([b'\n']));
        }
        text.truncate(self.room);
        self.room -= text.len();
        text
    }
}
