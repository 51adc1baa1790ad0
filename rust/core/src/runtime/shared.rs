//! Output that threads write in any order, such as the rows of interleaved groups.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Writes are relaxed atomic stores, which cost no more than plain ones.
#[derive(Clone, Copy)]
pub struct Shared<'a>(&'a [AtomicU64]);

impl<'a> Shared<'a> {
    pub fn new(values: &'a mut [f64]) -> Self {
        assert!(values.as_ptr().cast::<AtomicU64>().is_aligned() || values.is_empty());
        if values.is_empty() {
            return Self(&[]);
        }
        // SAFETY: the types have one size, the alignment was checked, any bits are valid in both, and
        // the exclusive borrow keeps all other access out for `'a`.
        Self(unsafe { std::slice::from_raw_parts(values.as_mut_ptr().cast(), values.len()) })
    }

    #[inline(always)]
    pub fn part(self, start: usize, length: usize) -> Self {
        Self(&self.0[start..][..length])
    }

    #[inline(always)]
    pub fn get(self, at: usize) -> f64 {
        f64::from_bits(self.0[at].load(Relaxed))
    }

    #[inline(always)]
    pub fn set(self, at: usize, value: f64) {
        self.0[at].store(value.to_bits(), Relaxed);
    }

    pub fn fill(self, value: f64) {
        (0..self.0.len()).for_each(|at| self.set(at, value));
    }
}
