//! Tells users what a controller did, in the Events that `kubectl describe` shows.
//!
//! As client-go's correlator does, it counts a repeated message in one Event, combines many messages for one reason, and
//! drops what is left over a rate.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use towtank_model::{Json, Key, Kind, Meta, Object, Request, Str, Table, Time, json};

use super::Context;

/// Each object has a bucket of 25 tokens for each type of event, which gains one every five minutes.
const TOKEN_INTERVAL: Duration = Duration::from_secs(300);
const BUCKET: Duration = Duration::from_secs(25 * 300);
/// Events for one reason become one after this many different messages, until none has come for a whole window.
const MOST_MESSAGES: usize = 9;
const AGGREGATION_WINDOW: Duration = Duration::from_secs(600);
/// At this many objects, the half that was first heard of is forgotten.
const MOST_OBJECTS: usize = 1024;

/// An Event's `type`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

/// It stands for a text that is only ever compared. A recorder then owns nothing that it must free when it forgets.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Fingerprint(u64);

impl Fingerprint {
    fn of(text: &str) -> Fingerprint {
        Fingerprint(FxBuildHasher.hash_one(text))
    }
}

/// Sends events without waiting for an answer. One that is lost stays lost.
pub(crate) struct Recorder {
    pub(super) cx: Context,
    /// Every Event of this recorder shares it.
    source: Json,
    /// By the object's UID.
    objects: RefCell<Table<(Fingerprint, Severity), ObjectEvents>>,
    /// An event is named after its object and the time in nanoseconds, made unique.
    last_stamp: Cell<u64>,
}

/// What has been recorded of one object with one severity.
#[derive(Default)]
struct ObjectEvents {
    /// When the tokens that have been taken will all have been made good.
    bucket_full_at: Time,
    /// Most objects have one reason and one message in all.
    aggregates: SmallVec<[Aggregate; 1]>,
}

/// What has been said of one object for one reason.
#[derive(Default)]
struct Aggregate {
    reason: Fingerprint,
    last: Time,
    by_message: SmallVec<[(Fingerprint, Series); 1]>,
    /// The one Event that takes the messages beyond the first few.
    combined: Option<Series>,
}

/// The occurrences that one Event stands for.
#[derive(Clone, Copy)]
struct Series {
    /// The end of the name of the Event.
    stamp: u64,
    first: Time,
    count: i64,
}

impl Recorder {
    pub(crate) fn new(cx: &Context, reporter: &'static str) -> Recorder {
        let source = json! { "component": Str::new_static(reporter) };
        Recorder { cx: cx.clone(), source, objects: RefCell::default(), last_stamp: Cell::new(0) }
    }

    /// Records that something happened to an object, for a reason in `UpperCamelCase`.
    pub(crate) fn record(&self, object: &Object, severity: Severity, reason: &str, message: impl Into<Str>) {
        if let Some(request) = self.request(object, severity, reason, message.into()) {
            self.cx.host.send(request);
        }
    }

    /// The same from a handler, which runs in the informer's task, so that the Event is still this controller's.
    pub(crate) fn record_later(&self, object: &Object, severity: Severity, reason: &str, message: impl Into<Str>) {
        if let Some(request) = self.request(object, severity, reason, message.into()) {
            let host = self.cx.host.clone();
            self.cx.spawn(async move { host.send(request) });
        }
    }

    fn request(&self, object: &Object, severity: Severity, reason: &str, mut message: Str) -> Option<Request> {
        let fresh = self.new_series();
        let mut objects = self.objects.borrow_mut();
        if objects.len() >= MOST_OBJECTS {
            objects.drain(..MOST_OBJECTS / 2);
        }
        let events = objects.entry((Fingerprint::of(&object.uid), severity)).or_default();
        // An occurrence is counted even if it is then dropped, so the next Event that is sent includes it.
        let series = events.aggregate(Fingerprint::of(reason)).count(&mut message, fresh);
        events.take_token(fresh.first).then(|| self.write(object, severity, reason, message, series))
    }

    fn new_series(&self) -> Series {
        let now = self.cx.now();
        self.last_stamp.update(|last| (now.timestamp().as_nanosecond() as u64).max(last.wrapping_add(1)));
        Series { stamp: self.last_stamp.get(), first: now, count: 1 }
    }

    fn write(&self, object: &Object, severity: Severity, reason: &str, message: Str, series: Series) -> Request {
        let now = self.cx.now();
        let body = json! {
            "count": series.count,
            "firstTimestamp": series.first,
            "involvedObject": object.reference(),
            "lastTimestamp": now,
            "message": message,
            "reason": reason,
            "reportingComponent": &self.source["component"],
            // Go always writes it. A body that has it is stored without being copied.
            "reportingInstance": "",
            "source": &self.source,
            "type": if severity == Severity::Normal { "Normal" } else { "Warning" },
        };
        // An Event needs a namespace, even if its object has none.
        let namespace = if object.key.namespace.is_empty() { "default".into() } else { object.key.namespace.clone() };
        let key = Key::new(namespace, name_of(&object.key.name, series.stamp));
        let event = Object::new(Kind::EVENT, Meta::named(key), body);
        // An update brings back an event that has expired, or whose first occurrence was dropped.
        if series.count == 1 { Request::create(event) } else { Request::update(event) }
    }
}

/// The name of the object, a dot, and the stamp in hexadecimal. Formatting would cost as much as the rest of the Event.
fn name_of(object: &str, stamp: u64) -> Str {
    let digits: [u8; 16] = std::array::from_fn(|place| b"0123456789abcdef"[(stamp >> (60 - 4 * place)) as usize % 16]);
    let digits = &digits[(stamp | 1).leading_zeros() as usize / 4..];
    Str::concat(&[object, ".", str::from_utf8(digits).expect("digits are ASCII")])
}

impl ObjectEvents {
    fn aggregate(&mut self, reason: Fingerprint) -> &mut Aggregate {
        let index = self.aggregates.iter().position(|aggregate| aggregate.reason == reason).unwrap_or_else(|| {
            self.aggregates.push(Aggregate { reason, ..Aggregate::default() });
            self.aggregates.len() - 1
        });
        &mut self.aggregates[index]
    }

    fn take_token(&mut self, now: Time) -> bool {
        let full_at = self.bucket_full_at.max(now) + TOKEN_INTERVAL;
        let has_token = full_at - now <= BUCKET;
        if has_token {
            self.bucket_full_at = full_at;
        }
        has_token
    }
}

impl Aggregate {
    /// Counts one occurrence, towards the series of its message, the combined one, or else the `fresh` one.
    fn count(&mut self, message: &mut Str, fresh: Series) -> Series {
        let is_window_over = fresh.first - std::mem::replace(&mut self.last, fresh.first) > AGGREGATION_WINDOW;
        let own = Fingerprint::of(message);
        if is_window_over {
            self.by_message.retain(|(other, _)| *other == own);
        }
        let known = self.by_message.iter().position(|(other, _)| *other == own);
        let series = match known {
            Some(index) => &mut self.by_message[index].1,
            None if self.by_message.len() < MOST_MESSAGES => {
                self.by_message.push((own, fresh));
                return fresh;
            }
            None => {
                *message = Str::concat(&["(combined from similar events): ", message]);
                self.combined.get_or_insert(Series { count: 0, ..fresh })
            }
        };
        series.count += 1;
        *series
    }
}
