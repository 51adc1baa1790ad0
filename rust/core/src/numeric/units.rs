//! Powers of two that keep squares of very large or very small columns within range.

use smallvec::SmallVec;

/// Values are held as `value / 2^exponent`. Ordinary data has every exponent 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Units {
    pub columns: SmallVec<[i32; 8]>,
    /// Even, so that square roots of weights scale exactly too.
    pub weight: i32,
}

impl Units {
    /// Magnitudes from `1 / ORDINARY` to `ORDINARY` need no scaling.
    pub const ORDINARY: f64 = 1e30;

    pub fn plain(columns: usize) -> Self {
        Self { columns: SmallVec::from_elem(0, columns), weight: 0 }
    }

    /// The units of some of the columns.
    pub(crate) fn select(&self, columns: impl Iterator<Item = usize>) -> Self {
        Self { columns: columns.map(|j| self.columns[j]).collect(), weight: self.weight }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.columns.iter().fold(self.weight, |bits, exponent| bits | exponent) == 0
    }

    /// False for zero, NaN and infinity as well as for extreme magnitudes.
    #[inline(always)]
    pub fn is_ordinary(magnitude: f64) -> bool {
        (1.0 / Self::ORDINARY..=Self::ORDINARY).contains(&magnitude)
    }

    /// The exponent for values whose largest magnitude is this. It is even, and its power of two
    /// and the reciprocal are normal numbers.
    pub fn exponent_for(largest: f64) -> i32 {
        if largest == 0.0 || Self::is_ordinary(largest) {
            return 0;
        }
        libm::ilogb(largest).clamp(-1022, 1022) & !1
    }
}
