//! Iterative refinement. Gauss-Jordan's error is as small as LU's, but its residual is not until
//! it is refined.

use super::checks::{check_finite, check_range};
use super::equilibrated::unit_scale;
use super::matmul::matmul;
use crate::Result;
use crate::numeric::real::Dd;
use crate::numeric::thresholds::LAST_STEP_SHARE;
use crate::runtime::memory;
use crate::table::{Dense, Rows, Tile};
use faer::MatRef;

const MAX_ROUNDS: usize = 30;
/// Up to this many products, residuals are taken in double-double, which usually gives every bit.
const TINY: usize = 100;

pub struct Refinement<'a> {
    a: MatRef<'a, f64>,
    b: Dense<'a>,
    /// The solution so far, a column after another.
    x: &'a mut [f64],
    sides: Tile,
    scratch: Vec<f64>,
}

impl<'a> Refinement<'a> {
    pub fn new(a: MatRef<'a, f64>, b: Dense<'a>, x: &'a mut [f64]) -> Result<Self> {
        Ok(Self {
            a,
            b,
            sides: Tile::new(b.rows(), b.columns())?,
            scratch: memory::zeros(x.len())?,
            x,
        })
    }

    fn load_sides(&mut self) {
        let pitch = self.sides.pitch();
        self.b.load(Rows::first(self.b.rows()), self.sides.values_mut(), pitch);
    }

    /// Sets `sides` to `b − a·x`.
    fn find_residuals(&mut self) -> Result<()> {
        let n = self.b.rows();
        let count = self.b.columns();
        self.load_sides();
        if n * n * count <= TINY {
            with_simd!(|_| for (c, x) in self.x.chunks_exact(n).enumerate() {
                for (i, side) in self.sides.column_mut(c)[..n].iter_mut().enumerate() {
                    let mut residual = Dd::from(*side);
                    for j in 0..n {
                        residual = residual.loose_add(Dd::product(-self.a[(i, j)], x[j]));
                    }
                    *side = residual.hi + residual.lo;
                }
            });
            return Ok(());
        }
        matmul(
            MatRef::from_row_major_slice(self.x, count, n),
            self.a.transpose(),
            &mut self.scratch,
        )?;
        for (c, products) in self.scratch.chunks_exact(n).enumerate() {
            self.sides
                .column_mut(c)
                .iter_mut()
                .zip(products)
                .for_each(|(side, product)| *side -= product);
        }
        Ok(())
    }

    /// `Σ|sides·scales|` in all, and its largest ratio to `Σ|x·units|` in any column.
    fn measure(&self, scales: &[f64], units: &[f64]) -> (f64, f64) {
        let size = |values: &[f64], scales: &[f64]| {
            values.iter().zip(scales).map(|(v, s)| (v * s).abs()).sum::<f64>()
        };
        self.x.chunks_exact(self.b.rows()).enumerate().fold((0.0, 0.0), |(total, ratio), (c, x)| {
            let own = size(&self.sides.column(c)[..x.len()], scales);
            (total + own, (own / size(x, units)).max(ratio))
        })
    }

    /// Solves with `solver`, which replaces sides by their rough solutions, until the residual is
    /// at the level of rounding. Returns whether it got there. The scales are the equilibration's.
    pub fn run(
        &mut self,
        rows: &[f64],
        columns: &[f64],
        solver: impl Fn(&mut Tile, &mut [f64]) -> Result<()>,
    ) -> Result<bool> {
        let (n, units): (_, Vec<f64>) =
            (self.b.rows(), columns.iter().map(|&scale| unit_scale(scale)).collect());
        let mut least = f64::INFINITY;
        self.x.fill(0.0);
        self.load_sides();
        for round in 0..MAX_ROUNDS {
            solver(&mut self.sides, &mut self.scratch)?;
            for (c, x) in self.x.chunks_exact_mut(n).enumerate() {
                x.iter_mut().zip(self.sides.column(c)).for_each(|(x, step)| *x += step);
            }
            if round == 0 {
                check_range(self.x).or_else(|error| check_finite("b", self.b).and(Err(error)))?;
            } else if self.measure(&units, &units).1 < LAST_STEP_SHARE {
                return Ok(true);
            }
            self.find_residuals()?;
            let (residual, ratio) = self.measure(rows, &units);
            // A few right-hand sides always get one more round, as it costs next to nothing.
            let settled = ratio <= f64::EPSILON / 2.0 && (round > 0 || self.b.columns() > 8);
            if settled || residual == 0.0 || residual > least / 2.0 {
                return Ok(ratio <= 2.0 * f64::EPSILON);
            }
            least = residual;
        }
        Ok(false)
    }
}
