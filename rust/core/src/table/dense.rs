//! A borrowed strided matrix of any real type, read as `f64`.

use super::{Lookahead, Rows};
use crate::numeric::simd::prefetch;
use pulp::Simd;
use std::marker::PhantomData;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F64,
    F32,
    F16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    Bool,
}

impl Kind {
    /// The relative rounding that values of this type may carry. Integers are exact.
    pub fn rounding(self) -> f64 {
        match self {
            Self::F32 => f32::EPSILON.into(),
            Self::F16 => half::f16::EPSILON.to_f64(),
            Self::F64 => f64::EPSILON,
            _ => 0.0,
        }
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// The types that a matrix can be viewed as in place. It is sealed, so `KIND` is the type's own.
pub trait Float: sealed::Sealed + faer::traits::RealField + bytemuck::Pod + From<u8> {
    const KIND: Kind;
}

impl Float for f32 {
    const KIND: Kind = Kind::F32;
}

impl Float for f64 {
    const KIND: Kind = Kind::F64;
}

/// The bits of one value, of which every pattern is valid.
trait Element: Copy {
    fn to_f64(self) -> f64;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
elements!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);

impl Element for half::f16 {
    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.to_f32_const().into()
    }
}

#[derive(Clone, Copy)]
struct Flag(u8);

impl Element for Flag {
    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.0.min(1).into()
    }
}

/// Evaluates the body with `$element` as the type that a [`Kind`] stands for.
macro_rules! with_element {
    ($kind:expr, $element:ident => $body:expr) => {
        with_element!($kind, $element, $body, F64 f64, F32 f32, F16 half::f16, I64 i64, I32 i32,
            I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8, Bool Flag)
    };
    ($kind:expr, $element:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $kind {
            $(Kind::$variant => {
                type $element = $type;
                $body
            })*
        }
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    start: *const u8,
    rows: usize,
    columns: usize,
    /// Bytes from one row to the next, and from one column to the next.
    strides: [isize; 2],
    kind: Kind,
    byte_swapped: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a `Dense` only reads, like the shared slice that it stands for.
unsafe impl Send for Dense<'_> {}
// SAFETY: as above.
unsafe impl Sync for Dense<'_> {}

impl<'a> Dense<'a> {
    /// # Safety
    /// For `'a`, every element within `shape` must be readable at its byte strides from `start`.
    /// It need not be aligned.
    pub unsafe fn from_raw(
        start: *const u8,
        [rows, columns]: [usize; 2],
        strides: [isize; 2],
        kind: Kind,
        byte_swapped: bool,
    ) -> Self {
        Self { start, rows, columns, strides, kind, byte_swapped, borrow: PhantomData }
    }

    /// A matrix stored row after row.
    pub fn from_rows(values: &'a [f64], columns: usize) -> Self {
        let shape = [values.len() / columns, columns];
        let strides = [8 * columns as isize, 8];
        // SAFETY: the shape covers no more than the slice.
        unsafe { Self::from_raw(values.as_ptr().cast(), shape, strides, Kind::F64, false) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn is_row_major(&self) -> bool {
        self.columns > 1 && self.strides[1].abs() < self.strides[0].abs()
    }

    /// The addresses of the rows after these, as many again, if they lie in one piece of memory.
    pub(super) fn upcoming(&self, rows: Rows) -> Option<Lookahead> {
        let Rows::Span { start, end } = rows else { return None };
        let down = usize::try_from(self.strides[0]).ok()?;
        let dense =
            self.is_row_major() && down <= 2 * self.columns * self.strides[1].unsigned_abs();
        let address = |row: usize| self.start.addr() + row.min(self.rows) * down;
        dense.then(|| Lookahead::new(address(end)..address(2 * end - start)))
    }

    pub(crate) fn column(self, column: usize) -> Self {
        self.columns_in(column..column + 1)
    }

    pub(crate) fn columns_in(self, range: std::ops::Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.columns);
        let start = self.start.wrapping_offset(range.start as isize * self.strides[1]);
        Self { start, columns: range.len(), ..self }
    }

    pub fn transposed(self) -> Self {
        let strides = [self.strides[1], self.strides[0]];
        Self { rows: self.columns, columns: self.rows, strides, ..self }
    }

    /// The same matrix for faer, if it holds aligned values of the float type `F`.
    pub fn as_faer<F: Float>(&self) -> Option<faer::MatRef<'a, F>> {
        let size = size_of::<F>() as isize;
        let [down, across] = self.strides;
        let aligned = (self.start as isize | down | across) % size == 0;
        (self.kind == F::KIND && aligned && !self.byte_swapped).then(|| {
            let start = self.start.cast();
            let rows = self.rows;
            let columns = self.columns;
            // SAFETY: the elements are readable for `'a`, aligned, and of type `F` by its kind.
            unsafe {
                faer::MatRef::from_raw_parts(start, rows, columns, down / size, across / size)
            }
        })
    }

    /// One element. This is the slow way, for odd layouts and for error reports.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_element!(self.kind, E => {
            // SAFETY: `E` is the element type.
            unsafe { self.element::<E>(row, column) }.to_f64()
        })
    }

    /// What [`Self::get`] rounds away from a 64-bit integer.
    pub(super) fn low_part(&self, row: usize, column: usize) -> f64 {
        // SAFETY: each arm reads the element type.
        let exact: i128 = unsafe {
            match self.kind {
                Kind::I64 => self.element::<i64>(row, column).into(),
                Kind::U64 => self.element::<u64>(row, column).into(),
                _ => return 0.0,
            }
        };
        (exact - self.get(row, column) as i128) as f64
    }

    /// # Safety
    /// `E` must be the element type.
    #[inline(always)]
    unsafe fn element<E: Element>(&self, row: usize, column: usize) -> E {
        assert!(row < self.rows && column < self.columns);
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        // SAFETY: the element is in bounds, and its bytes in either order are a valid `E`.
        unsafe {
            let mut value = self.start.offset(offset).cast::<E>().read_unaligned();
            if self.byte_swapped {
                std::slice::from_raw_parts_mut((&raw mut value).cast::<u8>(), size_of::<E>())
                    .reverse();
            }
            value
        }
    }

    /// Copies the chosen rows so that column `j` starts at `out[j * pitch]`.
    pub fn load(&self, rows: Rows, out: &mut [f64], pitch: usize) {
        if rows.is_empty() || self.columns == 0 {
            return;
        }
        let needed = (self.columns - 1).saturating_mul(pitch).saturating_add(rows.len());
        assert!(rows.end() <= self.rows && needed <= out.len());
        if self.byte_swapped {
            for j in 0..self.columns {
                (0..rows.len()).for_each(|i| out[j * pitch + i] = self.get(rows.get(i), j));
            }
            return;
        }
        with_element!(self.kind, E => {
            // SAFETY: the rows and the output were checked above, and `E` is the element type.
            with_simd!(|simd| unsafe { self.load_as::<_, E>(simd, rows, out.as_mut_ptr(), pitch) })
        });
    }

    /// # Safety
    /// The rows must be in bounds, `out` must hold them, and `E` must be the element type.
    #[inline(always)]
    unsafe fn load_as<S: Simd, E: Element>(&self, _: S, rows: Rows, out: *mut f64, pitch: usize) {
        let size = size_of::<E>() as isize;
        let count = rows.len();
        let [down, across] = self.strides;
        let mut done = 0;
        // SAFETY: every read is at a row of `rows` and a column of the matrix, and every write is
        // at the matching place of `out`.
        unsafe {
            if self.is_row_major() && self.columns >= 4 {
                while done + 4 <= count {
                    let mut starts = [self.start; 4];
                    for i in 0..4 {
                        starts[i] = self.start.offset(rows.get(done + i) as isize * down);
                    }
                    // A constant stride lets the compiler read four elements at once.
                    if across == size {
                        four_rows::<S, E>(starts, size, self.columns, out.add(done), pitch);
                    } else {
                        four_rows::<S, E>(starts, across, self.columns, out.add(done), pitch);
                    }
                    done += 4;
                }
                if done == count {
                    return;
                }
            }
            for j in 0..self.columns {
                let column = self.start.offset(j as isize * across);
                let out = out.add(j * pitch);
                match rows {
                    Rows::Span { start, .. } if down == size => {
                        let source = column.cast::<E>().add(start);
                        let out = std::slice::from_raw_parts_mut(out, count);
                        for i in done..count {
                            out[i] = source.add(i).read_unaligned().to_f64();
                        }
                    }
                    Rows::Span { start, .. } => {
                        for i in done..count {
                            *out.add(i) = read::<E>(column, (start + i) as isize * down);
                        }
                    }
                    Rows::List(list) => {
                        let span = (list[count - 1] as isize - list[0] as isize) * down;
                        for i in done..count {
                            let offset = list[i] as isize * down;
                            // Rows in order go on at about this pace, so ask for the next tile's.
                            prefetch(column.wrapping_offset(offset).wrapping_offset(span));
                            *out.add(i) = read::<E>(column, offset);
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// An `E` must be readable `offset` bytes from `start`.
#[inline(always)]
unsafe fn read<E: Element>(start: *const u8, offset: isize) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { start.offset(offset).cast::<E>().read_unaligned().to_f64() }
}

/// Turns four rows into columns, a 4×4 block at a time.
///
/// # Safety
/// Each row must have `columns >= 4` readable elements, and `out` four places in each column.
#[inline(always)]
unsafe fn four_rows<S: Simd, E: Element>(
    starts: [*const u8; 4],
    across: isize,
    columns: usize,
    out: *mut f64,
    pitch: usize,
) {
    let mut next = 0;
    while next < columns {
        // The last block overlaps the one before it, so that no narrow remainder is left.
        let first = next.min(columns - 4);
        let mut block = [[0.0; 4]; 4];
        // SAFETY: `first + 3` is a column.
        unsafe {
            for i in 0..4 {
                for j in 0..4 {
                    block[i][j] = read::<E>(starts[i], (first + j) as isize * across);
                }
            }
            let block = transposed::<S>(block);
            for j in 0..4 {
                out.add((first + j) * pitch).cast::<[f64; 4]>().write(block[j]);
            }
        }
        next += 4;
    }
}

#[inline(always)]
fn transposed<S: Simd>(block: [[f64; 4]; 4]) -> [[f64; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    if S::F64_LANES >= 4 {
        use std::arch::x86_64::*;
        let [a, b, c, d]: [__m256d; 4] = bytemuck::cast(block);
        // SAFETY: an x86 token with four lanes or more proves that the processor has AVX.
        return bytemuck::cast(unsafe {
            let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            [
                _mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
                _mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
            ]
        });
    }
    std::array::from_fn(|j| std::array::from_fn(|i| block[i][j]))
}
