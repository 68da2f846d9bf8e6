//! The built-in kinds that are served in a second form beside the stored one.
//!
//! A request in such a form is converted on its way in, and its reply on the way out, so the store and the controllers
//! know one form of each kind.

mod autoscaler;

use crate::{Json, Kind, Object, Str};

/// How one served version maps to the stored one and back.
pub struct Conversion {
    pub stored_kind: Kind,
    pub to_stored: fn(Object) -> Object,
    pub(crate) from_stored: fn(Object) -> Object,
    /// The top-level fields that have another name in the stored form, with that name.
    pub renamed: &'static [(&'static str, &'static str)],
}

/// Each field of an `events.k8s.io` Event that a core Event has under another name.
const EVENT_FIELDS: [(&str, &str); 7] = [
    ("deprecatedCount", "count"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedSource", "source"),
    ("note", "message"),
    ("regarding", "involvedObject"),
    ("reportingController", "reportingComponent"),
];

const EVENT: Conversion = Conversion {
    stored_kind: Kind::EVENT,
    to_stored: |event| renamed(event, Kind::EVENT, EVENT_FIELDS),
    from_stored: |mut event| {
        // A core Event has some strings even when they are empty, and this form leaves them out.
        event.body.map_mut().retain(|_, value| value.as_str() != Some(""));
        renamed(event, Kind::EVENTS_EVENT, EVENT_FIELDS.map(|(new, old)| (old, new)))
    },
    renamed: &EVENT_FIELDS,
};

/// `None` for a version that is stored as it is.
pub(crate) fn conversion(api_version: &str, kind: &str) -> Option<&'static Conversion> {
    match (api_version, kind) {
        ("events.k8s.io/v1", "Event") => Some(&EVENT),
        ("autoscaling/v1", "HorizontalPodAutoscaler") => Some(&autoscaler::V1),
        _ => None,
    }
}

/// Moves each field from the first name of its pair to the second.
fn renamed(mut object: Object, kind: Kind, names: [(&str, &'static str); 7]) -> Object {
    for (from, to) in names {
        let value = object.body.map_mut().remove(from);
        object.body.set(to, value);
    }
    Object { kind, ..object }
}

/// Go writes an Event's unset times as null, where the stored form has nothing.
pub fn with_null_times(mut event: Json) -> Json {
    let names = match event["apiVersion"].str() {
        "v1" => ["eventTime", "firstTimestamp", "lastTimestamp"],
        _ => ["eventTime", "deprecatedFirstTimestamp", "deprecatedLastTimestamp"],
    };
    for name in names {
        let time = event[name].clone();
        event.map_mut().insert(Str::new_static(name), time);
    }
    event
}
