//! Matrix products for any strides: faer's kernels on blocks that do not depend on the threads.

use crate::runtime::{memory, threads};
pub use crate::table::Float;
use crate::{Result, require};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use std::cell::Cell;

/// Multiply-adds up to which faer works without its packing buffers.
const UNPACKED: usize = 16 * 16 * 16;
/// The side of the output block that one task fills, and the depth between checks for Ctrl-C.
const BLOCK: usize = 1024;

/// On x86, a thread's first large product makes faer reserve twice the machine's last-level cache,
/// and abort if it cannot. This turns a shortage into an error, for caches of the usual sizes.
pub(crate) fn prepare_faer(multiply_adds: usize) -> Result<()> {
    thread_local!(static PREPARED: Cell<bool> = const { Cell::new(false) });
    if cfg!(target_arch = "x86_64") && multiply_adds > UNPACKED && !PREPARED.get() {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        memory::probe((8 * processors).max(72) << 20)?;
        let square = faer::Mat::<f64>::zeros(32, 32);
        std::hint::black_box(&square * &square);
        PREPARED.set(true);
    }
    Ok(())
}

fn multiply<F: Float>(mut out: MatMut<F>, a: MatRef<F>, b: MatRef<F>) -> Result<()> {
    let depth = a.ncols();
    let outputs = out.nrows() * out.ncols();
    prepare_faer(outputs * depth)?;
    let step =
        (BLOCK * BLOCK * BLOCK / (outputs + 16 * (out.nrows() + out.ncols())).max(1)).max(BLOCK);
    for start in (0..depth.max(1)).step_by(step) {
        let length = step.min(depth - start);
        let mode =
            if start == 0 { Accum::Replace } else { threads::check().map(|()| Accum::Add)? };
        let (a, b) = (a.subcols(start, length), b.subrows(start, length));
        faer::linalg::matmul::matmul(out.rb_mut(), mode, a, b, F::from(1), Par::Seq);
    }
    Ok(())
}

/// Writes `a · b` to `out`, row after row.
pub fn matmul<F: Float>(a: MatRef<F>, b: MatRef<F>, out: &mut [F]) -> Result<()> {
    let rows = a.nrows();
    let depth = a.ncols();
    let columns = b.ncols();
    require!(depth == b.nrows(), "a has {depth} columns, but b has {} rows", b.nrows());
    let mut out = MatMut::from_row_major_slice_mut(out, rows, columns);
    let cycles = (rows * columns).saturating_mul(depth) / 16
        + (rows * depth + depth * columns + rows * columns) / 3;
    if !threads::worth_splitting(cycles) {
        return multiply(out, a, b);
    }
    if depth > 16 * rows.max(columns) && rows * columns <= 1 << 16 {
        // A small output with a long sum: the threads share the sum instead.
        let step = depth.div_ceil((cycles / 4_000_000).next_power_of_two().clamp(2, 64));
        out.fill(F::from(0));
        return threads::fold_in_order(
            (0..depth).step_by(step),
            cycles,
            || memory::zeros::<F>(rows * columns),
            |part, start| {
                let length = step.min(depth - start);
                let part = MatMut::from_row_major_slice_mut(part, rows, columns);
                multiply(part, a.subcols(start, length), b.subrows(start, length))
            },
            |part| {
                out += MatRef::from_row_major_slice(part, rows, columns);
                Ok(())
            },
        );
    }
    let mut blocks = Vec::new();
    let count = rows.max(64) * columns.max(64) / (BLOCK * BLOCK / 4);
    split((out, a, b), count.max(2).ilog2(), &mut blocks);
    threads::for_each(blocks.into_iter(), cycles, || Ok(()), |(), (out, a, b)| multiply(out, a, b))
}

type Product<'a, F> = (MatMut<'a, F>, MatRef<'a, F>, MatRef<'a, F>);

/// Halves the longer side of the output, `halvings` times over.
fn split<'a, F>((out, a, b): Product<'a, F>, halvings: u32, blocks: &mut Vec<Product<'a, F>>) {
    let (rows, columns) = out.rb().shape();
    let half = (rows.max(columns) / 2).next_multiple_of(8);
    if halvings == 0 || half >= rows.max(columns) {
        blocks.push((out, a, b));
    } else if rows > columns {
        let ((top, bottom), (a_top, a_bottom)) = (out.split_at_row_mut(half), a.split_at_row(half));
        split((top, a_top, b), halvings - 1, blocks);
        split((bottom, a_bottom, b), halvings - 1, blocks);
    } else {
        let ((left, right), (b_left, b_right)) = (out.split_at_col_mut(half), b.split_at_col(half));
        split((left, a, b_left), halvings - 1, blocks);
        split((right, a, b_right), halvings - 1, blocks);
    }
}

/// `a · aᵀ` for a matrix stored row after row.
pub(crate) fn times_transpose(a: &[f64], columns: usize) -> Result<Vec<f64>> {
    let rows = a.len() / columns;
    let a = MatRef::from_row_major_slice(a, rows, columns);
    let mut out = memory::zeros(rows * rows)?;
    matmul(a, a.transpose(), &mut out)?;
    Ok(out)
}
