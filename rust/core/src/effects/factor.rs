//! A sparse Cholesky factor of `S`, to precondition it where its levels are poorly connected.

use super::system::Compressed;
use super::{LANES, Lanes};
use crate::linalg::matmul::prepare_faer;
use crate::numeric::thresholds::EFFECTS_FACTOR_RIDGE;
use crate::runtime::memory;
use crate::{Error, Result};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par, Side};

fn workspace(request: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(request).map_err(|_| Error::OutOfMemory { bytes: request.size_bytes() })
}

/// The matrix in an order that keeps its factor sparse.
pub(super) struct Plan {
    /// A triangle, with a ridge on its diagonal because `S` is singular.
    triangle: Compressed,
    symbolic: SymbolicCholesky<usize>,
}

fn pattern(triangle: &Compressed) -> SymbolicSparseColMatRef<'_, usize> {
    let size = triangle.starts.len() - 1;
    SymbolicSparseColMatRef::new_checked(size, size, &triangle.starts, None, &triangle.indices)
}

impl Plan {
    /// `matrix` has the entries off the diagonal, in order.
    pub fn new(matrix: &Compressed, diagonal: &[f64]) -> Result<Self> {
        let length = matrix.values.len() + diagonal.len();
        let mut triangle = Compressed {
            starts: memory::with_capacity(diagonal.len() + 1)?,
            indices: memory::with_capacity(length)?,
            values: memory::with_capacity(length)?,
        };
        triangle.starts.push(0);
        for (i, &own) in diagonal.iter().enumerate() {
            let own = if own > 0.0 { own * (1.0 + EFFECTS_FACTOR_RIDGE) } else { 1.0 };
            for (j, value) in matrix.row(i).take_while(|&(j, _)| j < i).chain([(i, own)]) {
                triangle.indices.push(j);
                triangle.values.push(value);
            }
            triangle.starts.push(triangle.indices.len());
        }
        let (ordering, options) = Default::default();
        let symbolic =
            factorize_symbolic_cholesky(pattern(&triangle), Side::Upper, ordering, options)
                .map_err(|_| Error::OutOfMemory { bytes: 16 * length })?;
        Ok(Self { triangle, symbolic })
    }

    /// The number of entries that the factor will have.
    pub fn entries(&self) -> usize {
        self.symbolic.len_val()
    }

    /// The factor, unless rounding has left the matrix short of positive definite.
    pub fn factor(self) -> Result<Option<Factor>> {
        let Self { triangle, symbolic } = self;
        prepare_faer(usize::MAX)?;
        let mut values = memory::zeros(symbolic.len_val())?;
        let request = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let is_definite = symbolic
            .factorize_numeric_llt(
                &mut values,
                SparseColMatRef::new(pattern(&triangle), &triangle.values),
                Side::Upper,
                Default::default(),
                Par::Seq,
                MemStack::new(&mut workspace(request)?),
                Default::default(),
            )
            .is_ok();
        Ok(is_definite.then_some(Factor { symbolic, values }))
    }
}

pub(super) struct Factor {
    symbolic: SymbolicCholesky<usize>,
    values: Vec<f64>,
}

impl Factor {
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// Replaces right-hand sides with their solutions.
    pub fn solve(&self, sides: &mut [Lanes]) -> Result<()> {
        prepare_faer(usize::MAX)?;
        let size = sides.len();
        let sides = MatMut::from_row_major_slice_mut(sides.as_flattened_mut(), size, LANES);
        let mut room = workspace(self.symbolic.solve_in_place_scratch::<f64>(LANES, Par::Seq))?;
        let factor = LltRef::new(&self.symbolic, &self.values);
        factor.solve_in_place_with_conj(Conj::No, sides, Par::Seq, MemStack::new(&mut room));
        Ok(())
    }
}
