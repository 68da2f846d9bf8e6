//! What `kubectl get` shows of each kind.

use crate::{Json, Kind, Object, Time, json};

/// The `columnDefinitions` of a Table.
pub fn definitions(_kind: Kind) -> Vec<Json> {
    let column =
        |name, kind, format| json! { "description": "", "format": format, "name": name, "priority": 0, "type": kind };
    vec![column("Name", "string", "name"), column("Created At", "date", "")]
}

/// The `cells` of an object's row.
pub fn cells(object: &Object, _now: Time) -> Vec<Json> {
    vec![(&object.key.name).into(), object.creation_timestamp.into()]
}

/// How long ago `then` was, in two units at most: `90s`, `3m20s`, `5h`, `2y10d`.
pub fn age(then: Time, now: Time) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    const YEAR: u64 = 365 * DAY;
    if (then - now).as_secs() > 1 {
        return "<invalid>".into();
    }
    let seconds = (now - then).as_secs();
    let (s, m, h, d, y) = ((1, 's'), (MINUTE, 'm'), (HOUR, 'h'), (DAY, 'd'), (YEAR, 'y'));
    let spans = [
        (2 * MINUTE, s, s),
        (10 * MINUTE, m, s),
        (3 * HOUR, m, m),
        (8 * HOUR, h, m),
        (2 * DAY, h, h),
        (8 * DAY, d, h),
        (2 * YEAR, d, d),
        (8 * YEAR, y, d),
    ];
    let (_, (large, unit), (small, small_unit)) = spans.into_iter().find(|span| seconds < span.0).unwrap_or((0, y, y));
    match seconds % large / small {
        0 => format!("{}{unit}", seconds / large),
        rest => format!("{}{unit}{rest}{small_unit}", seconds / large),
    }
}
