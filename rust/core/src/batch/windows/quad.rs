//! Four numbers that the compiler keeps in one vector, whatever the instruction set.

use crate::numeric::real::{Dd, Lanes};
use std::ops::{Add, Div, Mul, Neg, Sub};

pub const LANES: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Quad(pub [f64; LANES]);

impl Quad {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([a.sqrt(), b.sqrt(), c.sqrt(), d.sqrt()])
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([a.abs(), b.abs(), c.abs(), d.abs()])
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl $trait for Quad {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (a, b) = (self.0, other.0);
                Self([
                    a[0].$method(b[0]),
                    a[1].$method(b[1]),
                    a[2].$method(b[2]),
                    a[3].$method(b[3]),
                ])
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl Neg for Quad {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([-a, -b, -c, -d])
    }
}

impl Lanes for Quad {
    #[inline(always)]
    fn fma(self, b: Self, c: Self) -> Self {
        let (a, b, c) = (self.0, b.0, c.0);
        Self([
            a[0].fma(b[0], c[0]),
            a[1].fma(b[1], c[1]),
            a[2].fma(b[2], c[2]),
            a[3].fma(b[3], c[3]),
        ])
    }
}

impl Dd<Quad> {
    /// A product with plain numbers that is left for the next step to normalise.
    #[inline(always)]
    pub fn times(self, factor: Quad) -> Self {
        let Self { hi, lo } = Self::product(self.hi, factor);
        Self { hi, lo: self.lo.fma(factor, lo) }
    }
}
