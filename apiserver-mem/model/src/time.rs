//! Instants and durations, and how the API spells them.

use std::cell::RefCell;
use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::json::same_text;
use crate::{Json, Str, format_str};

const SECOND: i64 = 1_000_000;

thread_local! {
    /// Seconds that were spelled lately, each at the place of its last digit. Nearly every time that is written or read
    /// is the current second or one shortly before it.
    static SPELLED: RefCell<[(Time, Str); 10]> =
        const { RefCell::new([const { (Time(0), Str::new_static("1970-01-01T00:00:00Z")) }; 10]) };
}

/// Where `2025-01-01T00:00:00Z` has the last digit of its seconds.
const LAST_DIGIT: usize = 18;

/// An instant, in microseconds since 1970. Arithmetic saturates, because clients choose the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const fn from_unix_seconds(seconds: i64) -> Time {
        Time(seconds.saturating_mul(SECOND))
    }

    pub const fn unix_seconds(self) -> i64 {
        self.unix_micros().div_euclid(1_000_000)
    }

    pub const fn unix_micros(self) -> i64 {
        self.0
    }

    /// Reads RFC 3339.
    pub fn parse(text: &str) -> Option<Time> {
        Time::recall(text).or_else(|| text.parse::<Timestamp>().ok().map(Time::from))
    }

    /// The time, if this is how [`Time::to_rfc3339`] lately spelled it.
    fn recall(text: &str) -> Option<Time> {
        let digit = text.as_bytes().get(LAST_DIGIT)?.wrapping_sub(b'0');
        SPELLED.with_borrow(|spelled| {
            let (time, spelling) = spelled.get(usize::from(digit))?;
            same_text(spelling, text).then_some(*time)
        })
    }

    /// A quick way to know that a text is a time in its canonical form. If it says no, the text may still be one.
    pub(crate) fn was_spelled_as(text: &str) -> bool {
        Time::recall(text).is_some()
    }

    /// The API stores most times without their fraction.
    pub fn whole_seconds(self) -> Time {
        Time(self.0.div_euclid(SECOND).saturating_mul(SECOND))
    }

    pub fn plus_seconds(self, seconds: i64) -> Time {
        Time(self.0.saturating_add(seconds.saturating_mul(SECOND)))
    }

    /// The nearest that `jiff` can hold.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    /// Without the fraction.
    pub fn to_rfc3339(self) -> Str {
        SPELLED.with_borrow_mut(|spelled| {
            let seconds = self.0.div_euclid(SECOND);
            let (time, spelling) = &mut spelled[seconds.rem_euclid(10) as usize];
            if *time != Time::from_unix_seconds(seconds) {
                // By way of a timestamp, which is within the years that can be spelled.
                *time = Time::from(self.timestamp()).whole_seconds();
                *spelling = format_str!("{:.0}", time.timestamp());
            }
            spelling.clone()
        })
    }

    /// As a `MicroTime`, with six digits of the fraction.
    pub fn to_rfc3339_micros(self) -> Str {
        format_str!("{:.6}", self.timestamp())
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        Time(timestamp.as_microsecond())
    }
}

impl From<Time> for Json {
    fn from(time: Time) -> Json {
        Json::Str(time.to_rfc3339())
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    #[inline]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_that_is_recalled_is_the_one_that_would_be_made() {
        let mut rng = crate::Rng::with_seed(0);
        for _ in 0..2_000 {
            // Around 1970, so that times are negative too, and often take one another's place.
            let time = Time(rng.i64(-30 * SECOND..30 * SECOND));
            let text = format!("{:.0}", time.whole_seconds().timestamp());
            assert_eq!(Time::parse(&text), Some(time.whole_seconds()));
            assert_eq!(time.to_rfc3339(), text);
            assert!(Time::was_spelled_as(&text) && !Time::was_spelled_as(&text.replace('Z', "z")));
        }
    }
}
