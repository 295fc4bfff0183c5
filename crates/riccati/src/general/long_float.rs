//! Floating-point numbers with many digits and a huge range.

use std::array::from_fn;
use std::ops::{Add, Mul, Neg, Sub};

/// Numbers below 2 to this power are 0, so that a decaying variance comes to rest.
const LEAST_EXPONENT: i64 = -8192;

/// Exponents stop here, so that their sums fit.
const MOST_EXPONENT: i64 = 1 << 60;

/// A number of `N` 64-bit words. Operations truncate, and are right to all but a few bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct LongFloat<const N: usize> {
    negative: bool,
    exponent: i64,
    /// A fraction in [¼, ½), or 0, with the lowest word first. The spare bit holds a carry.
    words: [u64; N],
}

impl<const N: usize> LongFloat<N> {
    pub(super) const ZERO: Self =
        Self { negative: false, exponent: LEAST_EXPONENT - 1, words: [0; N] };

    fn normalised(negative: bool, exponent: i64, words: [u64; N]) -> Self {
        let Some(top) = words.iter().rposition(|&word| word != 0) else { return Self::ZERO };
        let excess = 1 - 64 * (N - 1 - top) as i64 - i64::from(words[top].leading_zeros());
        match exponent + excess {
            ..LEAST_EXPONENT => Self::ZERO,
            exponent => Self {
                negative,
                exponent: exponent.min(MOST_EXPONENT),
                words: shifted_down(&words, excess),
            },
        }
    }

    /// The finite `value`, exactly.
    pub(super) fn new(value: f64) -> Self {
        let (biased, fraction) = ((value.to_bits() >> 52) & 0x7ff, value.to_bits() % (1 << 52));
        let mut words = [0; N];
        words[N - 1] = fraction | u64::from(biased != 0) << 52;
        Self::normalised(value < 0.0, biased.max(1) as i64 - 1075 + 64, words)
    }

    /// The nearest `f64`, which may be infinite.
    pub(super) fn to_f64(self) -> f64 {
        // In two factors, since one could overflow where the result does not.
        let exponent = (self.exponent - 64).clamp(-2000, 2000) as i32;
        let size = self.words[N - 1] as f64 * 2f64.powi(exponent / 2);
        let size = size * 2f64.powi(exponent - exponent / 2);
        if self.negative { -size } else { size }
    }

    /// The binary logarithm of the size, to within 2.
    pub(super) fn exponent(self) -> i64 {
        self.exponent
    }

    pub(super) fn is_zero(self) -> bool {
        self.words[N - 1] == 0
    }

    /// Whether the number is far enough from the end of the range for a few more products.
    pub(super) fn is_in_range(self) -> bool {
        self.exponent < MOST_EXPONENT / 8
    }

    pub(super) fn is_no_larger_than(self, other: Self) -> bool {
        let by_words = || self.words.iter().rev().cmp(other.words.iter().rev());
        self.exponent.cmp(&other.exponent).then_with(by_words).is_le()
    }

    pub(super) fn times_two_to(self, power: i64) -> Self {
        Self::normalised(self.negative, self.exponent + power, self.words)
    }

    /// The reciprocal, by Newton's method. `None` for 0.
    pub(super) fn reciprocal(self) -> Option<Self> {
        if self.is_zero() {
            return None;
        }
        let fraction = Self { exponent: 0, ..self };
        let mut inverse = Self::new(fraction.to_f64().recip());
        for _ in 0..N.ilog2() + 2 {
            inverse = inverse + inverse * (Self::new(1.0) - fraction * inverse);
        }
        Some(inverse.times_two_to(-self.exponent))
    }
}

/// `words` divided by 2 to the power `bits`, which may be negative.
fn shifted_down<const N: usize>(words: &[u64; N], bits: i64) -> [u64; N] {
    let word = |index: i64| {
        u128::from(usize::try_from(index).ok().and_then(|i| words.get(i).copied()).unwrap_or(0))
    };
    from_fn(|i| {
        let low = i as i64 + bits.div_euclid(64);
        ((word(low + 1) << 64 | word(low)) >> bits.rem_euclid(64)) as u64
    })
}

impl<const N: usize> Add for LongFloat<N> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) =
            if other.is_no_larger_than(self) { (self, other) } else { (other, self) };
        let aligned = shifted_down(&small.words, large.exponent - small.exponent);
        let (sign, mut carry) = (if large.negative == small.negative { 1 } else { -1 }, 0);
        let words = from_fn(|i| {
            let sum = i128::from(large.words[i]) + sign * i128::from(aligned[i]) + carry;
            carry = sum >> 64;
            sum as u64
        });
        Self::normalised(large.negative, large.exponent, words)
    }
}

impl<const N: usize> Neg for LongFloat<N> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negative: !self.negative && !self.is_zero(), ..self }
    }
}

impl<const N: usize> Sub for LongFloat<N> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<const N: usize> Mul for LongFloat<N> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // Long multiplication, which drops the lowest word after each row.
        let mut words = [0; N];
        for factor in self.words.map(u128::from) {
            let mut carry = (factor * u128::from(other.words[0]) + u128::from(words[0])) >> 64;
            for i in 1..N {
                let sum = factor * u128::from(other.words[i]) + u128::from(words[i]) + carry;
                (words[i - 1], carry) = (sum as u64, sum >> 64);
            }
            words[N - 1] = carry as u64;
        }
        Self::normalised(self.negative != other.negative, self.exponent + other.exponent, words)
    }
}

#[cfg(test)]
mod tests {
    use super::LongFloat;

    #[test]
    fn floats_survive_the_round_trip() {
        for value in [0.0, -1.0, 0.1, f64::MAX, f64::MIN_POSITIVE, -5e-324] {
            assert_eq!(LongFloat::<2>::new(value).to_f64(), value);
        }
    }

    #[test]
    fn arithmetic_keeps_all_but_a_few_bits() {
        let [one, large, odd] = [1.0, 1e100, -0.7].map(LongFloat::<6>::new);
        assert_eq!((large + one - large).to_f64(), 1.0);
        assert!((odd * odd.reciprocal().unwrap() - one).exponent() < -375);
        assert_eq!(
            (odd * odd - LongFloat::new(0.7 * 0.7)).to_f64(),
            0.7f64.mul_add(0.7, -0.7 * 0.7)
        );
    }
}
