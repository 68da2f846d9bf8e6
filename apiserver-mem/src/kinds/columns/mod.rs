//! What `kubectl get` shows of each kind.
//!
//! kubectl asks the server for a Table and prints what it gets, so the columns and the text of their cells are the
//! server's. Each kind has a list of columns, each with a function that makes its cell.

mod cluster;
mod network;
mod pod;
mod storage;
mod workloads;

use std::fmt::Display;
use std::ops::Deref;

use crate::{Json, Kind, Object, Selector, Time, json};

const NONE: &str = "<none>";

/// One column of a kind's table.
#[derive(Clone, Copy)]
struct Column {
    name: &'static str,
    /// The type that the definition declares. As in Kubernetes, some columns of numbers say `string`.
    kind: &'static str,
    is_wide: bool,
    cell: fn(&Row) -> Json,
}

/// An object at the time of printing.
struct Row<'a> {
    object: &'a Object,
    now: Time,
}

const fn text(name: &'static str, cell: fn(&Row) -> Json) -> Column {
    Column { name, kind: "string", is_wide: false, cell }
}

const fn integer(name: &'static str, cell: fn(&Row) -> Json) -> Column {
    Column { kind: "integer", ..text(name, cell) }
}

const fn boolean(name: &'static str, cell: fn(&Row) -> Json) -> Column {
    Column { kind: "boolean", ..text(name, cell) }
}

/// A column that only `-o wide` shows.
const fn wide(name: &'static str, cell: fn(&Row) -> Json) -> Column {
    Column { is_wide: true, ..text(name, cell) }
}

const NAME: Column = text("Name", |row| (&row.key.name).into());
const AGE: Column = text("Age", |row| row.age(row.creation_timestamp).into());
const CREATED_AT: Column = Column { kind: "date", ..text("Created At", |row| row.creation_timestamp.into()) };

/// The columns of a kind, in order.
fn of(kind: Kind) -> &'static [Column] {
    match kind {
        Kind::CLUSTER_ROLE_BINDING | Kind::ROLE_BINDING => cluster::ROLE_BINDING,
        Kind::CONFIG_MAP => storage::CONFIG_MAP,
        Kind::CONTROLLER_REVISION => workloads::CONTROLLER_REVISION,
        Kind::CRON_JOB => workloads::CRON_JOB,
        Kind::DAEMON_SET => workloads::DAEMON_SET,
        Kind::DEPLOYMENT => workloads::DEPLOYMENT,
        Kind::ENDPOINTS => network::ENDPOINTS,
        Kind::ENDPOINT_SLICE => network::ENDPOINT_SLICE,
        Kind::EVENT | Kind::EVENTS_EVENT => cluster::EVENT,
        Kind::HORIZONTAL_POD_AUTOSCALER => workloads::AUTOSCALER,
        Kind::INGRESS => network::INGRESS,
        Kind::INGRESS_CLASS => network::INGRESS_CLASS,
        Kind::JOB => workloads::JOB,
        Kind::LEASE => cluster::LEASE,
        Kind::MUTATING_WEBHOOKS | Kind::VALIDATING_WEBHOOKS => cluster::WEBHOOKS,
        Kind::NAMESPACE => cluster::NAMESPACE,
        Kind::NETWORK_POLICY => network::POLICY,
        Kind::NODE => cluster::NODE,
        Kind::PERSISTENT_VOLUME => storage::VOLUME,
        Kind::PERSISTENT_VOLUME_CLAIM => storage::CLAIM,
        Kind::POD => pod::POD,
        Kind::POD_DISRUPTION_BUDGET => workloads::DISRUPTION_BUDGET,
        Kind::POD_TEMPLATE => workloads::POD_TEMPLATE,
        Kind::PRIORITY_CLASS => cluster::PRIORITY_CLASS,
        Kind::REPLICA_SET | Kind::REPLICATION_CONTROLLER => workloads::REPLICA_SET,
        Kind::RESOURCE_QUOTA => cluster::QUOTA,
        Kind::RUNTIME_CLASS => cluster::RUNTIME_CLASS,
        Kind::SCALE => workloads::SCALE,
        Kind::SECRET => storage::SECRET,
        Kind::SERVICE => network::SERVICE,
        Kind::SERVICE_ACCOUNT => cluster::SERVICE_ACCOUNT,
        Kind::SIGNING_REQUEST => cluster::SIGNING_REQUEST,
        Kind::STATEFUL_SET => workloads::STATEFUL_SET,
        Kind::STORAGE_CLASS => storage::CLASS,
        _ => &[NAME, CREATED_AT],
    }
}

/// The `columnDefinitions` of a Table.
pub fn definitions(kind: Kind) -> Vec<Json> {
    let definition = |column: &Column| {
        json! {
            "description": "",
            // By this format kubectl finds the column to put the kind before, as in `pod/web`.
            "format": if column.name == NAME.name { "name" } else { "" },
            "name": column.name,
            "priority": i32::from(column.is_wide),
            "type": column.kind,
        }
    };
    of(kind).iter().map(definition).collect()
}

/// The `cells` of an object's row.
pub fn cells(object: &Object, now: Time) -> Vec<Json> {
    of(object.kind).iter().map(|column| (column.cell)(&Row { object, now })).collect()
}

impl Deref for Row<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.object
    }
}

impl Row<'_> {
    fn at(&self, path: &str) -> &Json {
        self.body.at(path)
    }

    fn text(&self, path: &str) -> Json {
        self.or(path, "")
    }

    /// The text at a path, or `otherwise` if there is none.
    fn or(&self, path: &str, otherwise: &str) -> Json {
        self.at(path).as_str().filter(|text| !text.is_empty()).unwrap_or(otherwise).into()
    }

    fn number(&self, path: &str) -> Json {
        self.at(path).int().into()
    }

    /// How many items a list has, or entries a map.
    fn length(&self, path: &str) -> Json {
        (self.at(path).items().len() + self.at(path).map().len()).into()
    }

    /// Such as `2/3`.
    fn ratio(&self, part: &str, whole: &str) -> Json {
        format!("{}/{}", self.at(part).int(), self.at(whole).int()).into()
    }

    fn time(&self, path: &str) -> Option<Time> {
        Time::parse(self.at(path).str())
    }

    fn age(&self, then: Option<Time>) -> String {
        then.map_or("<unknown>".into(), |then| age(then, self.now))
    }

    /// A map of labels, such as `app=web,tier=front`.
    fn labels(&self, path: &str) -> Json {
        or_none(Selector::from_labels(self.at(path).map()).to_string())
    }

    /// A label selector with `matchLabels` and `matchExpressions`, as `kubectl -l` takes it.
    fn selector(&self, path: &str) -> Json {
        if self.at(path).is_null() { NONE.into() } else { or_none(Selector::from_json(self.at(path)).to_string()) }
    }
}

fn or_none(text: String) -> Json {
    if text.is_empty() { NONE.into() } else { text.into() }
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A string without its quotes, or any other value as JSON.
fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// How long ago `then` was, in two units at most: `90s`, `3m20s`, `5h`, `2y10d`.
pub fn age(then: Time, now: Time) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    const YEAR: u64 = 365 * DAY;
    // Kubernetes allows a second for clocks that disagree.
    if (then - now).as_secs() > 1 {
        return "<invalid>".into();
    }
    let seconds = (now - then).as_secs();
    let s = (1, 's');
    let m = (MINUTE, 'm');
    let h = (HOUR, 'h');
    let d = (DAY, 'd');
    let y = (YEAR, 'y');
    // Each row has the age below which it applies, the larger unit and the smaller one.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_loses_its_smaller_unit_as_it_grows() {
        let minute = 60;
        let hour = 3600;
        let day = 86400;
        let ages = [
            (-2, "<invalid>"),
            (-1, "0s"),
            (119, "119s"),
            (2 * minute, "2m"),
            (10 * minute - 1, "9m59s"),
            (3 * hour - 1, "179m"),
            (3 * hour + minute, "3h1m"),
            (2 * day - 1, "47h"),
            (2 * day + hour, "2d1h"),
            (729 * day, "729d"),
            (731 * day, "2y1d"),
            (3000 * day, "8y"),
        ];
        for (seconds, text) in ages {
            assert_eq!(age(Time::default(), Time::from_unix_seconds(seconds)), text);
        }
    }
}
