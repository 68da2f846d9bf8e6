//! Finds a key of a map in one step.
//!
//! A key falls in a bucket by its length and three of its bytes. For a literal the compiler works the bucket out, so
//! `json["spec"]` is one load from the index and one comparison with the key that it points at.

const BUCKETS: usize = 64;
/// No key of the map is in this bucket.
const EMPTY: i8 = -1;
/// The index cannot tell: several keys are in this bucket, or the map is too large for its positions to fit.
const AMBIGUOUS: i8 = -2;
const MOST_KEYS: usize = i8::MAX as usize;

/// A place in an index, which depends on a key alone.
#[derive(Clone, Copy)]
pub(super) struct Bucket(u8);

impl Bucket {
    #[inline(always)]
    pub(super) fn of(key: &str) -> Bucket {
        /// Any odd number is correct. This one keeps the usual fields of pods, nodes, workloads and Events apart.
        const MIXER: u32 = 0xbf4c_c645;
        let bytes = key.as_bytes();
        let (Some(first), Some(last)) = (bytes.first(), bytes.last()) else { return Bucket(0) };
        let sample = u32::from_le_bytes([*first, bytes[bytes.len() / 2], *last, bytes.len() as u8]);
        // The high bits of a product are the well mixed ones.
        Bucket((sample.wrapping_mul(MIXER) >> (u32::BITS - BUCKETS.ilog2())) as u8)
    }

    /// The remainder changes nothing, and spares a bounds check.
    #[inline(always)]
    fn slot(self) -> usize {
        usize::from(self.0) % BUCKETS
    }
}

/// For each bucket, the position of its key in the map.
#[derive(Clone, Copy)]
pub(super) struct KeyIndex([i8; BUCKETS]);

impl KeyIndex {
    /// Takes the buckets of the keys, in order.
    #[inline]
    pub(super) fn of(buckets: impl Iterator<Item = Bucket>) -> KeyIndex {
        let mut index = KeyIndex([EMPTY; BUCKETS]);
        buckets.enumerate().for_each(|(position, bucket)| index.note(bucket, position));
        index
    }

    /// The only position that a key of this bucket can be at, or else one beyond any map. That way the caller's bounds
    /// check is also the test for the two marks.
    #[inline(always)]
    pub(super) fn candidate(&self, bucket: Bucket) -> usize {
        self.0[bucket.slot()] as usize
    }

    /// Whether the map is certain to have no key of this bucket.
    #[inline(always)]
    pub(super) fn lacks(&self, bucket: Bucket) -> bool {
        self.0[bucket.slot()] == EMPTY
    }

    #[inline]
    fn note(&mut self, bucket: Bucket, position: usize) {
        let slot = &mut self.0[bucket.slot()];
        *slot = if *slot == EMPTY && position < MOST_KEYS { position as i8 } else { AMBIGUOUS };
    }

    /// Notes a key that is put among `len` others, and so moves those after it.
    pub(super) fn insert(&mut self, bucket: Bucket, position: usize, len: usize) {
        if len >= MOST_KEYS {
            self.0 = [AMBIGUOUS; BUCKETS];
            return;
        }
        // The marks are negative, so they stay.
        self.0.iter_mut().for_each(|slot| *slot += i8::from(*slot >= position as i8));
        self.note(bucket, position);
    }
}
