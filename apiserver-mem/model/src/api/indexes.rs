//! The sets of completion indexes that an Indexed Job has in its status.

use std::fmt;
use std::ops::Range;

use super::Field;
use crate::Json;

/// Some indexes of a Job, which the API spells as `1,3-5`. The ranges rise, and have gaps between them.
#[derive(Clone, Default)]
pub struct Indexes(Vec<Range<i64>>);

impl Field<'_> for Indexes {
    /// As in Kubernetes, an interval that cannot be read is skipped.
    fn read(value: &Json) -> Indexes {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse::<i32>().ok()?.into()..i64::from(last.parse::<i32>().ok()?) + 1)
        };
        Indexes::merged(value.str().split(',').filter_map(range).collect())
    }
}

impl Indexes {
    /// Puts ranges that come in any order, and may overlap, in the form that the type promises.
    fn merged(mut ranges: Vec<Range<i64>>) -> Indexes {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Indexes(ranges)
    }

    pub fn with(&self, indexes: impl IntoIterator<Item = i64>) -> Indexes {
        self.union(&Indexes(indexes.into_iter().map(|index| index..index + 1).collect()))
    }

    pub fn union(&self, other: &Indexes) -> Indexes {
        Indexes::merged([&self.0[..], &other.0].concat())
    }

    /// Those that a Job still has after it was scaled down to `end` completions.
    pub fn below(self, end: i64) -> Indexes {
        Indexes::merged(self.0.into_iter().map(|range| range.start..range.end.min(end)).collect())
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn contains(&self, index: i64) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= index)).is_some_and(|range| range.contains(&index))
    }

    /// The indexes from 0 on that are not among these. It never ends.
    pub fn others(&self) -> impl Iterator<Item = i64> {
        let starts = [0].into_iter().chain(self.0.iter().map(|range| range.end));
        starts.zip(self.0.iter().map(|range| range.start).chain([i64::MAX])).flat_map(|(start, end)| start..end)
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let spelled = self.0.iter().map(|&Range { start, end }| match end - start {
            1 => format!("{start}"),
            // Kubernetes writes a range only for three or more in a row.
            2 => format!("{start},{}", end - 1),
            _ => format!("{start}-{}", end - 1),
        });
        f.write_str(&spelled.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_three_or_more_in_a_row_make_a_range() {
        let indexes = Indexes::read(&"1,4-6,20".into()).with([9, 2, 7, 5]);
        assert_eq!((indexes.to_string(), indexes.count()), ("1,2,4-7,9,20".into(), 8));
        assert_eq!(indexes.others().take(4).collect::<Vec<_>>(), [0, 3, 8, 10]);
        assert!(indexes.contains(7) && !indexes.contains(8));
        assert_eq!(indexes.below(6).to_string(), "1,2,4,5");
    }
}
