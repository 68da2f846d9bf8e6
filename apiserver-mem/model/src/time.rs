use std::cell::RefCell;
use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::{Str, format_str};

const SECOND: i64 = 1_000_000;

thread_local! {
    /// Nearly every time that is written or read is the current second.
    static LAST_SPELLED: RefCell<(Time, Str)> = const { RefCell::new((Time(0), Str::new_static("1970-01-01T00:00:00Z"))) };
}

/// An instant, in microseconds since 1970. Arithmetic saturates, because clients choose the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const fn from_unix_seconds(seconds: i64) -> Time {
        Time(seconds.saturating_mul(SECOND))
    }

    pub fn parse(text: &str) -> Option<Time> {
        let known = LAST_SPELLED.with_borrow(|(time, spelling)| (spelling == text).then_some(*time));
        known.or_else(|| text.parse::<Timestamp>().ok().map(Time::from))
    }

    /// The API stores most times without their fraction.
    pub fn whole_seconds(self) -> Time {
        Time(self.0.div_euclid(SECOND).saturating_mul(SECOND))
    }

    pub fn plus_seconds(self, seconds: i64) -> Time {
        Time(self.0.saturating_add(seconds.saturating_mul(SECOND)))
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    pub fn to_rfc3339(self) -> Str {
        LAST_SPELLED.with_borrow_mut(|(time, spelling)| {
            if *time != self.whole_seconds() {
                // By way of a timestamp, which is within the years that can be spelled.
                *time = Time::from(self.timestamp()).whole_seconds();
                *spelling = format_str!("{:.0}", time.timestamp());
            }
            spelling.clone()
        })
    }

    pub fn to_rfc3339_micros(self) -> Str {
        format_str!("{:.6}", self.timestamp())
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time(timestamp.as_microsecond())
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(duration.as_micros().try_into().unwrap_or(i64::MAX)))
    }
}

/// Zero if `earlier` is in fact later.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Time) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

/// Reads a duration such as `250ms`, `10s` or `1h30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}

/// The form that [`parse_duration`] reads.
pub fn format_duration(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX)).replace(' ', "")
}
