//! Amounts of resources, read and written as Kubernetes does.

use std::fmt;

use crate::{Str, format_str};

const NANOS: i128 = 1_000_000_000;
/// Each suffix is a thousand times the one before it, and each binary one 1024 times.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const LARGEST: i128 = i64::MAX as i128 * NANOS;

/// An amount of a resource, such as `100m` or `1.5Gi`. It prints in Kubernetes' canonical form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// In billionths, which is the finest that Kubernetes keeps. An integer makes sums exact.
    nanos: i128,
    notation: Notation,
}

/// How an amount was written: `1M`, `1Mi` or `1e6`. It is written back in the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// Fractions of a nano round away from zero, and amounts beyond 2^63 are capped.
    pub fn parse(text: &str) -> Option<Quantity> {
        Quantity::parse_usual(text).or_else(|| Quantity::parse_any(text))
    }

    /// A small whole number with a usual suffix, as nearly every amount is. It can neither overflow nor need rounding.
    #[inline]
    fn parse_usual(text: &str) -> Option<Quantity> {
        let bytes = text.as_bytes();
        let (digits, suffix) = bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (unit, notation) = match suffix {
            _ if !(1..=6).contains(&digits.len()) => return None,
            b"" => (NANOS, Notation::Decimal),
            b"m" => (NANOS / 1000, Notation::Decimal),
            b"Mi" => (NANOS << 20, Notation::Binary),
            b"Gi" => (NANOS << 30, Notation::Binary),
            b"Ti" => (NANOS << 40, Notation::Binary),
            _ => return None,
        };
        let number = digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
        Some(Quantity { nanos: i128::from(number) * unit, notation })
    }

    /// A quick way to know that a text is an amount in its canonical form, and in whole thousandths. If it says no, the
    /// text may still be one.
    pub(crate) fn is_plainly_canonical(text: &str) -> bool {
        // With up to three digits, and so below 1000, no larger suffix can apply.
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        digits <= 3 && !text.starts_with('0') && Quantity::parse_usual(text).is_some()
    }

    fn parse_any(text: &str) -> Option<Quantity> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return None;
        }
        let (notation, mut tens, twos) = read_suffix(suffix)?;
        // The digits are read as one integer, so the power of ten makes up for the point and for the unit of nanos.
        tens += 9 - fraction.len() as i64;
        let mut digits: i128 = 0;
        for digit in whole.bytes().chain(fraction.bytes()) {
            // Digits beyond what can matter only add to the magnitude, so that no length of text overflows.
            if digits < LARGEST {
                digits = digits * 10 + i128::from(digit - b'0');
            } else {
                tens += 1;
            }
        }
        let digits = digits.saturating_mul(1 << twos);
        let power = 10_i128.saturating_pow(tens.unsigned_abs().min(39) as u32);
        let nanos = if tens >= 0 { digits.saturating_mul(power) } else { divide_up(digits, power) }.min(LARGEST);
        Some(Quantity { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
    }

    /// In thousandths, rounded away from zero.
    pub fn millis(self) -> i128 {
        // The processor can divide only 64 bits by itself, and most amounts fit in those.
        let small = |nanos: u64| nanos.div_ceil(NANOS as u64 / 1000).into();
        u64::try_from(self.nanos).map_or_else(|_| divide_up(self.nanos, NANOS / 1000), small)
    }

    /// The canonical form.
    pub fn to_str(self) -> Str {
        format_str!("{self}")
    }

    pub fn rounded_to_millis(self) -> Quantity {
        Quantity { nanos: self.millis() * (NANOS / 1000), ..self }
    }

    pub fn whole(number: i64) -> Quantity {
        Quantity::from_millis(i128::from(number) * 1000)
    }

    pub fn from_millis(millis: i128) -> Quantity {
        Quantity { nanos: millis.saturating_mul(NANOS / 1000), notation: Notation::Decimal }
    }

    /// The same amount, written in `Ki`, `Mi` and so on where it can be.
    pub fn in_binary(self) -> Quantity {
        Quantity { notation: Notation::Binary, ..self }
    }

    /// A sum is written in the notation of its first term that is not zero.
    pub fn plus(self, other: Quantity) -> Quantity {
        Quantity { nanos: self.nanos.saturating_add(other.nanos), ..if self.nanos == 0 { other } else { self } }
    }

    pub fn minus(self, other: Quantity) -> Quantity {
        self.plus(Quantity { nanos: -other.nanos, ..other })
    }

    pub fn larger(self, other: Quantity) -> Quantity {
        if other > self { other } else { self }
    }
}

/// By amount, whatever the notation.
impl PartialEq for Quantity {
    fn eq(&self, other: &Quantity) -> bool {
        self.nanos == other.nanos
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Quantity) -> Option<std::cmp::Ordering> {
        self.nanos.partial_cmp(&other.nanos)
    }
}

/// Rounds away from zero. `by` is positive.
#[inline]
fn divide_up(number: i128, by: i128) -> i128 {
    // The processor cannot divide 128 bits by itself, and most amounts fit in 64.
    match (i64::try_from(number), i64::try_from(by)) {
        (Ok(number), Ok(by)) => (number / by + (number % by).signum()).into(),
        _ => number / by + (number % by).signum(),
    }
}

/// The notation, and the powers of ten and of two that the suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i64, usize)> {
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, 3 * index as i64 - 9, 0));
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 0, 10 * index));
    }
    Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0))
}

/// Divides by `base` for as long as that is exact, at most `limit` times.
fn factor(mut number: i128, base: i128, limit: usize) -> (i128, usize) {
    let mut times = 0;
    while number % base == 0 && times < limit {
        (number, times) = (number / base, times + 1);
    }
    (number, times)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.nanos == 0 {
            return f.write_str("0");
        }
        // An amount that is small or has a fraction is written in decimal, whatever it came in.
        if self.notation == Notation::Binary && self.nanos % NANOS == 0 && self.nanos.abs() >= 1024 * NANOS {
            let (number, power) = factor(self.nanos / NANOS, 1024, BINARY.len() - 1);
            return write!(f, "{number}{}", BINARY[power]);
        }
        match factor(self.nanos, 1000, DECIMAL.len() - 1) {
            (number, power) if self.notation == Notation::Exponent && power != 3 => {
                write!(f, "{number}e{}", 3 * power as i64 - 9)
            }
            (number, power) => write!(f, "{number}{}", DECIMAL[power]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    #[test]
    fn what_is_plainly_canonical_is_written_back_as_it_is() {
        let texts = (0..1100).flat_map(|number| ["", "m", "Mi", "Gi", "Ti", "k"].map(|it| format!("{number}{it}")));
        let plain: Vec<_> = texts.chain(["01".into()]).filter(|text| Quantity::is_plainly_canonical(text)).collect();
        assert_eq!(plain.len(), 999 * 5);
        plain.iter().for_each(|text| assert_eq!(Quantity::parse(text).unwrap().rounded_to_millis().to_str(), text));
    }

    #[test]
    fn the_quick_way_reads_what_the_general_one_does() {
        for number in ["0", "1", "007", "1024", "999999"] {
            for text in ["", "m", "Mi", "Gi", "Ti"].map(|suffix| format!("{number}{suffix}")) {
                let [quick, general] = [Quantity::parse_usual(&text), Quantity::parse_any(&text)].map(Option::unwrap);
                assert_eq!((quick.nanos, quick.notation), (general.nanos, general.notation), "{text}");
            }
        }
    }
}
