//! The instruction set, chosen at run time, and a vector type with ordinary operators.
//!
//! Code gets the chosen instructions only where it is inlined into `with_simd!`, which is why
//! kernels and everything they call are `#[inline(always)]` and use loops, not closures.

use crate::numeric::real::Lanes;
use crate::{Result, require};
use pulp::{Arch, Simd};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::OnceLock;

/// The lanes of the widest vector. Columns of a tile are padded to a multiple of this.
pub const MAX_LANES: usize = 8;

static ARCH: OnceLock<Arch> = OnceLock::new();

#[inline]
pub(crate) fn arch() -> Arch {
    *ARCH.get_or_init(Arch::new)
}

/// The instruction sets that this processor can run, best first.
fn available() -> Vec<(&'static str, Arch)> {
    let mut levels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(pulp::x86::V4::try_new().map(|simd| ("avx512", Arch::V4(simd))));
        levels.extend(pulp::x86::V3::try_new().map(|simd| ("avx2", Arch::V3(simd))));
    }
    #[cfg(target_arch = "aarch64")]
    levels.extend(pulp::aarch64::Neon::try_new().map(|simd| ("neon", Arch::Neon(simd))));
    levels.push(("none", Arch::Scalar));
    levels
}

/// The names of the instruction sets that this processor can run, best first.
pub fn levels() -> Vec<&'static str> {
    available().into_iter().map(|(name, _)| name).collect()
}

/// The name of the instruction set in use.
pub fn level() -> &'static str {
    let in_use = |other: &Arch| std::mem::discriminant(other) == std::mem::discriminant(&arch());
    available().into_iter().find(|(_, arch)| in_use(arch)).map_or("none", |(name, _)| name)
}

/// Chooses an instruction set by name. It has effect only before the first kernel runs.
pub fn set_level(name: &str) -> Result<()> {
    let chosen = available().into_iter().find(|(level, _)| *level == name);
    require!(chosen.is_some(), "SIMD level {name:?} is not one of this machine's: {:?}", levels());
    ARCH.get_or_init(|| chosen.map_or(Arch::Scalar, |(_, arch)| arch));
    Ok(())
}

/// Evaluates the body compiled for the chosen instruction set, which it gets as a [`Simd`] token.
macro_rules! with_simd {
    (|$simd:pat_param| $body:expr) => {
        match $crate::numeric::simd::arch() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(token) => with_simd!(@run token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(token) => with_simd!(@run token, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(token) => with_simd!(@run token, $simd, $body),
            _ => $crate::numeric::simd::out_of_line(|| {
                let $simd = pulp::Scalar::new();
                $body
            }),
        }
    };
    (@run $token:ident, $simd:pat_param, $body:expr) => {
        $token.vectorize($crate::numeric::simd::once(
            #[inline(always)]
            || {
                let $simd = $token;
                $body
            },
        ))
    };
}

/// Makes a closure `FnOnce` only. Any other is called through a shim that the compiler may leave
/// out of line, and so without the chosen instructions.
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Keeps the fallback's code and stack frame out of the function that dispatches.
#[inline(never)]
pub(crate) fn out_of_line<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Asks for the memory at an address to be brought near.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and never faults whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// How many rows ahead a loop asks for the place that a row's code leads to.
const PREFETCH_ROWS: usize = 24;

/// Asks for both ends of the run of `width` values that belongs to the code some rows after `row`.
#[inline(always)]
pub(crate) fn prefetch_coded<T>(values: &[T], width: usize, codes: &[i32], row: usize) {
    if let Some(&code) = codes.get(row + PREFETCH_ROWS) {
        let start = values.as_ptr().wrapping_add((code as usize).wrapping_mul(width));
        prefetch(start.cast());
        prefetch(start.wrapping_add(width).cast::<u8>().wrapping_sub(1));
    }
}

/// As many `f64` as the instruction set holds in a register.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd>(S, S::f64s);

impl<S: Simd> Vector<S> {
    pub const LANES: usize = S::F64_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(simd, simd.splat_f64s(value))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f64], at: usize) -> Self {
        // SAFETY: the slice is checked to hold a whole vector.
        unsafe { Self::read(simd, values[at..at + Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64], at: usize) {
        // SAFETY: the slice is checked to hold a whole vector.
        unsafe { self.write(values[at..at + Self::LANES].as_mut_ptr()) }
    }

    /// # Safety
    /// `LANES` values from `source` on must be readable.
    #[inline(always)]
    pub unsafe fn read(simd: S, source: *const f64) -> Self {
        // SAFETY: the caller's promise; any bits are a valid vector.
        Self(simd, unsafe { source.cast::<S::f64s>().read_unaligned() })
    }

    /// # Safety
    /// `LANES` values from `target` on must be writable.
    #[inline(always)]
    pub unsafe fn write(self, target: *mut f64) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<S::f64s>().write_unaligned(self.1) }
    }

    /// `self * b + c`, fused only where that is the faster way.
    #[inline(always)]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(self.1, b.1, c.1))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f64s(self.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64s(self.1))
    }

    /// The bits `self & mask | tag`.
    #[inline(always)]
    pub fn mask_and_tag(self, mask: Self, tag: Self) -> Self {
        Self(self.0, self.0.or_f64s(self.0.and_f64s(self.1, mask.1), tag.1))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    };
}
operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f64s(self.1))
    }
}

impl<S: Simd> Lanes for Vector<S> {
    #[inline(always)]
    fn fma(self, b: Self, c: Self) -> Self {
        Self(self.0, self.0.mul_add_f64s(self.1, b.1, c.1))
    }
}

/// The products of two padded columns, summed within each lane.
#[inline(always)]
pub(crate) fn lane_dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> Vector<S> {
    let lanes = Vector::<S>::LANES;
    let mut sums = [Vector::splat(simd, 0.0); 4];
    let a_blocks = a.chunks_exact(4 * lanes);
    let b_blocks = b[..a.len()].chunks_exact(4 * lanes);
    let a_rest = a_blocks.remainder();
    let b_rest = b_blocks.remainder();
    for (a, b) in a_blocks.zip(b_blocks) {
        for i in 0..4 {
            let (a, b) = (Vector::load(simd, a, i * lanes), Vector::load(simd, b, i * lanes));
            sums[i] = a.mul_add(b, sums[i]);
        }
    }
    for (a, b) in a_rest.chunks_exact(lanes).zip(b_rest.chunks_exact(lanes)) {
        sums[0] = Vector::load(simd, a, 0).mul_add(Vector::load(simd, b, 0), sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
