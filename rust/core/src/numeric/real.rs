//! The two precisions: `f64`, and [`Dd`], an unevaluated sum of two of them (about 32 digits).
//!
//! ```
//! use plumbfit_core::numeric::real::Dd;
//!
//! let sum = Dd::from(1e20) + Dd::from(1.0) - Dd::from(1e20);
//! assert_eq!(sum.hi, 1.0);
//! ```

use bytemuck::{Pod, Zeroable};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A number for each column, on the stack when there are few.
pub(crate) type PerColumn<T> = smallvec::SmallVec<[T; 12]>;

/// One `f64` or a vector of them, so that scalar code and kernels share the arithmetic of [`Dd`].
pub trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    /// `self * b + c` with a single rounding.
    fn fma(self, b: Self, c: Self) -> Self;
}

impl Lanes for f64 {
    #[inline(always)]
    fn fma(self, b: f64, c: f64) -> f64 {
        self.mul_add(b, c)
    }
}

/// A double-double number, `hi + lo`. Sums err by about 1e-32 of the larger operand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Dd<L = f64> {
    pub hi: L,
    pub lo: L,
}

// SAFETY: two `f64` with no padding, and any bits are a valid `f64`.
unsafe impl Zeroable for Dd {}
// SAFETY: as above.
unsafe impl Pod for Dd {}

impl<L: Lanes> Dd<L> {
    /// `a + b`, exactly.
    #[inline(always)]
    pub fn sum(a: L, b: L) -> Self {
        let hi = a + b;
        let b_part = hi - a;
        Self { hi, lo: (a - (hi - b_part)) + (b - b_part) }
    }

    /// `a * b`, exactly.
    #[inline(always)]
    pub fn product(a: L, b: L) -> Self {
        let hi = a * b;
        Self { hi, lo: a.fma(b, -hi) }
    }

    /// The same number with `hi` as its nearest `f64`.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        let hi = self.hi + self.lo;
        Self { hi, lo: self.lo - (hi - self.hi) }
    }

    /// A product that is left for the next step to normalise.
    #[inline(always)]
    pub fn loose_mul(self, other: Self) -> Self {
        let Self { hi, lo } = Self::product(self.hi, other.hi);
        Self { hi, lo: self.hi.fma(other.lo, self.lo.fma(other.hi, lo)) }
    }

    /// A sum that is left for the next step to normalise.
    #[inline(always)]
    pub fn loose_add(self, other: Self) -> Self {
        let Self { hi, lo } = Self::sum(self.hi, other.hi);
        Self { hi, lo: self.lo + (lo + other.lo) }
    }
}

impl<L: Lanes> Add for Dd<L> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.loose_add(other).normalized()
    }
}

impl<L: Lanes> Neg for Dd<L> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl<L: Lanes> Sub for Dd<L> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.loose_add(-other).normalized()
    }
}

impl<L: Lanes> Mul for Dd<L> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.loose_mul(other).normalized()
    }
}

impl Div for Dd {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let hi = self.hi / other.hi;
        let rest = self.add_product(Self::from(-hi), other);
        Self { hi, lo: rest.hi / other.hi }.normalized()
    }
}

impl From<f64> for Dd {
    #[inline(always)]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl Dd {
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let hi = self.hi.sqrt();
        let lo = ((-hi).fma(hi, self.hi) + self.lo) / (2.0 * hi);
        Self { hi, lo: if hi > 0.0 { lo } else { 0.0 } }
    }

    /// `self * 2^exponent`.
    #[inline]
    pub fn scaled(self, exponent: i32) -> Self {
        Self { hi: scaled(self.hi, exponent), lo: scaled(self.lo, exponent) }
    }
}

/// `value * 2^exponent`.
#[inline(always)]
pub fn scaled(value: f64, exponent: i32) -> f64 {
    if exponent == 0 { value } else { libm::scalbn(value, exponent) }
}

/// Whether no value is NaN or infinite. It never stops early, so that it vectorises.
#[inline(always)]
pub fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}

/// Values of either sign with no pattern that a matrix is likely to share.
pub(crate) fn scattered(index: usize) -> f64 {
    (index as f64 * 0.754_877_666).fract() - 0.45
}

/// The sum of the products of two slices.
#[inline(always)]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let length = a.len().min(b.len());
    let ((a_blocks, a), (b_blocks, b)) =
        (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut sum = T::ZERO;
    if length >= 8 {
        let mut sums = [T::ZERO; 8];
        for (a, b) in a_blocks.iter().zip(b_blocks) {
            for i in 0..8 {
                sums[i] = sums[i].add_product(a[i], b[i]);
            }
        }
        sum = ((sums[0] + sums[4]) + (sums[2] + sums[6]))
            + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
    }
    for (&a, &b) in a.iter().zip(b) {
        sum = sum.add_product(a, b);
    }
    sum
}

/// `target += factor * source`.
#[inline(always)]
pub fn add_multiple<T: Real>(target: &mut [T], factor: T, source: &[T]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = target.add_product(factor, source);
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f64 {}
    impl Sealed for super::Dd {}
}

/// A precision that the accumulate-and-sweep code runs at.
///
/// Kernels lay out tiles by [`Self::PARTS`] and read them unchecked, so no other type may have it.
pub trait Real:
    sealed::Sealed
    + Pod
    + Send
    + Sync
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    /// Whether this is [`Dd`].
    const IS_DOUBLE_DOUBLE: bool;
    /// The `f64` values in one number.
    const PARTS: usize = size_of::<Self>() / size_of::<f64>();
    /// The typical relative error of one operation.
    const ROUNDOFF: f64;

    fn from_dd(value: Dd) -> Self;
    fn to_dd(self) -> Dd;
    /// `a - b`, good to this precision even where the two nearly cancel.
    fn difference(a: Dd, b: Dd) -> Self;
    /// `self + a * b`.
    fn add_product(self, a: Self, b: Self) -> Self;
    /// The same for a plain `b`, which takes fewer operations.
    fn add_multiple_of(self, a: Self, b: f64) -> Self;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.to_dd().hi
    }
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const IS_DOUBLE_DOUBLE: bool = false;
    const ROUNDOFF: f64 = f64::EPSILON / 2.0;

    #[inline(always)]
    fn from_dd(value: Dd) -> Self {
        value.hi
    }
    #[inline(always)]
    fn to_dd(self) -> Dd {
        // Adding -0.0 changes no number, so the compiler can drop the low part's sums.
        Dd { hi: self, lo: -0.0 }
    }
    #[inline(always)]
    fn difference(a: Dd, b: Dd) -> Self {
        (a.hi - b.hi) + (a.lo - b.lo)
    }
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }
    #[inline(always)]
    fn add_multiple_of(self, a: Self, b: f64) -> Self {
        self + a * b
    }
}

impl Real for Dd {
    const ZERO: Self = Dd { hi: 0.0, lo: 0.0 };
    const IS_DOUBLE_DOUBLE: bool = true;
    const ROUNDOFF: f64 = f64::EPSILON * f64::EPSILON / 2.0;

    #[inline(always)]
    fn from_dd(value: Dd) -> Self {
        value
    }
    #[inline(always)]
    fn to_dd(self) -> Dd {
        self
    }
    #[inline(always)]
    fn difference(a: Dd, b: Dd) -> Self {
        a - b
    }
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self + a.loose_mul(b)
    }
    #[inline(always)]
    fn add_multiple_of(self, a: Self, b: f64) -> Self {
        let Self { hi, lo } = Self::product(a.hi, b);
        self + Self { hi, lo: a.lo.fma(b, lo) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_integer_arithmetic() {
        let (a, b) = ((1_i128 << 52) + 12_345, (1_i128 << 51) - 987);
        let product = Dd::from(a as f64) * Dd::from(b as f64);
        assert_eq!(product.hi as i128 + product.lo as i128, a * b);
    }

    #[test]
    fn division_and_root_undo_a_product() {
        let third = Dd::from(1.0) / Dd::from(3.0);
        assert!((third * Dd::from(3.0) - Dd::from(1.0)).hi.abs() < 1e-31);
        assert!(((third * third).sqrt() - third).hi.abs() < 1e-31);
    }
}
