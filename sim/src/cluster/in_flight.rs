//! The messages that are on their way, in the order of their arrival.
//!
//! Nearly all arrive within three milliseconds, and a large cluster has thousands at a time. So they wait on a wheel
//! with a spoke for each microsecond, where to add one or to take the first costs the same however many there are.

use std::collections::BTreeMap;

use towtank_apiserver::Time;

/// How many microseconds ahead the wheel reaches.
const SPOKES: usize = WORD * WORD;
const WORD: usize = u64::BITS as usize;

/// A time, and a serial number that keeps what is due together in the order in which it was planned.
pub(super) type Slot = (Time, u64);

pub(super) struct InFlight<T> {
    /// The time of the spoke at which the wheel begins. Nothing on it is earlier.
    start: Time,
    near: Vec<Waiting<T>>,
    /// The first place there that is vacant, each of which names the next. The last names the end.
    vacant: u32,
    len: usize,
    /// For each spoke that is in use, the key of its last message. The messages of a spoke form a ring.
    last: Box<[u32; SPOKES]>,
    /// A bit for each spoke that is in use, and a bit for each word of those that has any.
    in_use: [u64; WORD],
    words_in_use: u64,
    /// What was beyond the wheel when it was sent.
    far: BTreeMap<Slot, T>,
    first: Option<Slot>,
}

struct Waiting<T> {
    slot: Slot,
    message: Option<T>,
    next: u32,
}

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        InFlight {
            start: Time::default(),
            near: Vec::with_capacity(WORD),
            vacant: 0,
            len: 0,
            // What a spoke has before it is in use is never read.
            last: vec![1; SPOKES].try_into().expect("it has that length"),
            in_use: [0; WORD],
            words_in_use: 0,
            far: BTreeMap::new(),
            first: None,
        }
    }
}

fn spoke_of(time: Time) -> usize {
    time.unix_micros() as usize % SPOKES
}

impl<T> InFlight<T> {
    #[inline]
    pub(super) fn first(&self) -> Option<Slot> {
        self.first
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The time must not be before `now`, which never goes back, and serial numbers must rise.
    ///
    /// It is inlined so that a message is built where it is kept.
    #[inline(always)]
    pub(super) fn push(&mut self, slot: Slot, message: T, now: Time) {
        match self.place_for(slot, now) {
            Some(place) => *place = Some(message),
            None => _ = self.far.insert(slot, message),
        }
    }

    /// `None` if it is beyond the wheel.
    fn place_for(&mut self, slot: Slot, now: Time) -> Option<&mut Option<T>> {
        self.len += 1;
        if self.first.is_none_or(|(first, _)| slot.0 < first) {
            self.start = self.start.max(self.first.map_or(now, |(first, _)| first.min(now)));
            self.first = Some(slot);
        }
        if slot.0.unix_micros().abs_diff(self.start.unix_micros()) >= SPOKES as u64 {
            return None;
        }
        let spoke = spoke_of(slot.0);
        let key = self.vacant;
        if key as usize == self.near.len() {
            self.near.push(Waiting { slot, message: None, next: key + 1 });
        }
        let bit = 1 << (spoke % WORD);
        let next = match self.in_use[spoke / WORD] & bit {
            0 => key,
            _ => std::mem::replace(&mut self.near[self.last[spoke] as usize].next, key),
        };
        self.last[spoke] = key;
        self.in_use[spoke / WORD] |= bit;
        self.words_in_use |= 1 << (spoke / WORD);
        let waiting = &mut self.near[key as usize];
        waiting.slot = slot;
        self.vacant = std::mem::replace(&mut waiting.next, next);
        Some(&mut waiting.message)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        let slot = self.first?;
        self.start = slot.0;
        self.len -= 1;
        let is_far = self.far.first_key_value().is_some_and(|(far, _)| *far == slot);
        let message = if is_far { self.far.remove(&slot) } else { self.take_from(spoke_of(slot.0)) };
        self.first = self.first_spoke().map(|spoke| self.near[self.head_of(spoke)].slot);
        if let Some((far, _)) = self.far.first_key_value() {
            self.first = Some(self.first.map_or(*far, |near| near.min(*far)));
        }
        message
    }

    #[inline]
    fn head_of(&self, spoke: usize) -> usize {
        self.near[self.last[spoke] as usize].next as usize
    }

    #[inline]
    fn take_from(&mut self, spoke: usize) -> Option<T> {
        let head = self.head_of(spoke);
        let last = self.last[spoke] as usize;
        let next = std::mem::replace(&mut self.near[head].next, self.vacant);
        self.vacant = head as u32;
        if head == last {
            self.in_use[spoke / WORD] &= !(1 << (spoke % WORD));
            self.words_in_use &= !(u64::from(self.in_use[spoke / WORD] == 0) << (spoke / WORD));
        } else {
            self.near[last].next = next;
        }
        self.near[head].message.take()
    }

    /// The first that is in use, going round from the start.
    #[inline]
    fn first_spoke(&self) -> Option<usize> {
        let start = spoke_of(self.start);
        let ahead = self.in_use[start / WORD] >> (start % WORD);
        if ahead != 0 {
            return Some(start + ahead.trailing_zeros() as usize);
        }
        // The word of the start comes last, for what is left in it is nearly a whole turn away.
        let next = start / WORD + 1;
        let word = (next + self.words_in_use.rotate_right(next as u32).trailing_zeros() as usize) % WORD;
        (self.words_in_use != 0).then(|| word * WORD + self.in_use[word].trailing_zeros() as usize)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::time::Duration;

    use towtank_apiserver::Rng;

    use super::*;

    #[test]
    fn messages_arrive_as_from_a_sorted_set() {
        for (seed, longest) in (0..24).zip([1, 70, 3_000, 4_200, 10_000, 1_000_000].into_iter().cycle()) {
            let rng = &mut Rng::with_seed(seed);
            let mut in_flight = InFlight::default();
            let mut sorted = BTreeSet::new();
            let mut now = Time::from_unix_seconds(rng.i64(0..1 << 30));
            for serial in 0..3_000 {
                if rng.u8(..100) < 45 + seed as u8 / 2 {
                    let slot = (now + Duration::from_micros(rng.u64(..longest)), serial);
                    in_flight.push(slot, slot, now);
                    sorted.insert(slot);
                } else if rng.u8(..20) == 0 {
                    // A timer takes the time forward, and a wall clock may take it past what is due.
                    now = now + Duration::from_micros(rng.u64(..longest));
                } else {
                    now = sorted.first().map_or(now, |(at, _)| now.max(*at));
                    assert_eq!(in_flight.pop(), sorted.pop_first(), "seed {seed}");
                }
                assert_eq!(
                    (in_flight.first(), in_flight.len()),
                    (sorted.first().copied(), sorted.len()),
                    "seed {seed}"
                );
            }
        }
    }
}
