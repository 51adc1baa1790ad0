//! The directions along which a rank-deficient system leaves its solution free.

use super::gram::{Sink, gram, tile_rows};
use super::sweep::Sweep;
use crate::real::{Dd, Real, dot};
use crate::table::Tile;
use crate::{Result, memory};

pub struct NullSpace {
    /// Whether each column takes part in a dependency.
    pub involved: Vec<bool>,
    /// Each dependent column, and its regression on the independent ones.
    dependencies: Vec<(usize, Vec<Dd>)>,
    /// The same null vectors in the user's units, without the entries that are only rounding,
    /// each divided by the power of two beside it.
    directions: Vec<(Vec<Dd>, i32)>,
    /// The eliminated cross-products of the directions.
    normal: Sweep<Dd>,
    exponents: Vec<i32>,
}

impl Sink<Dd> for Sweep<Dd> {
    #[inline(always)]
    fn take(&mut self, i: usize, j: usize, product: Dd) {
        self.matrix[i * self.width + j] = self.get(i, j) + product;
    }
}

/// Multiplies entry `j` by `2^-exponents[j]`, and all by a power of two that brings the largest
/// near 1. Returns the exponent taken out.
fn to_user_units(vector: &mut [Dd], exponents: &[i32]) -> i32 {
    let nonzero = vector.iter().zip(exponents).filter(|(value, _)| value.hi != 0.0);
    let top = nonzero.map(|(value, e)| libm::ilogb(value.hi).saturating_sub(*e)).max().unwrap_or(0);
    vector.iter_mut().zip(exponents).for_each(|(value, e)| *value = value.scaled(-e - top));
    top
}

impl NullSpace {
    /// Column `j` of the system is the user's divided by `2^exponents[j]`.
    pub fn new<T: Real>(sweep: &Sweep<T>, exponents: &[i32]) -> Result<Self> {
        let size = sweep.size;
        let mut involved = vec![false; size];
        let (mut dependencies, mut directions) = (Vec::new(), Vec::new());
        for k in (0..size).filter(|&k| !sweep.is_independent(k)) {
            let regression = memory::collect((0..k).map(|i| sweep.get(i, k).to_dd()))?;
            let mut direction = memory::zeros::<Dd>(k + 1)?;
            direction[k] = Dd::from(1.0);
            // A column counts if leaving it out would add more than rounding to the remainder.
            // Otherwise rounding, magnified by unlike units, would steer the minimum norm.
            let tolerance = sweep.remainder_tolerance(k);
            for (i, &coefficient) in regression.iter().enumerate() {
                if coefficient.hi.powi(2) > tolerance * sweep.columns[i].inverse {
                    direction[i] = -coefficient;
                }
            }
            (0..=k).for_each(|i| involved[i] |= direction[i].hi != 0.0);
            let exponent = to_user_units(&mut direction, exponents);
            directions.push((direction, exponent));
            dependencies.push((k, regression));
        }
        let normal = normal_equations(&directions, &involved)?;
        Ok(Self { involved, dependencies, directions, normal, exponents: exponents.to_vec() })
    }

    /// Whether `vector · solution` changes as the solution moves in the null space. `variance`
    /// is `vectorᵀA⁻¹vector`.
    pub fn changes<T: Real>(&self, sweep: &Sweep<T>, vector: &[Dd], variance: f64) -> bool {
        self.dependencies.iter().any(|(k, regression)| {
            let change = vector[*k] - dot(regression, vector);
            change.hi.powi(2) > sweep.remainder_tolerance(*k) * variance
        })
    }

    /// Moves `solution` within the null space to where its norm in the user's units is least.
    pub fn minimize_norm(&self, solution: &mut [Dd]) {
        let mut free: Vec<Dd> = solution
            .iter()
            .zip(&self.involved)
            .map(|(&v, &on)| if on { v } else { Dd::ZERO })
            .collect();
        let exponent = to_user_units(&mut free, &self.exponents);
        let mut steps: Vec<Dd> =
            with_simd!(|_| self.directions.iter().map(|(d, _)| dot(d, &free)).collect());
        self.normal.solve(&mut steps);
        for ((step, (k, regression)), (_, unit)) in
            steps.iter().zip(&self.dependencies).zip(&self.directions)
        {
            // Stepping along the whole regression keeps the fit, whatever was left out above.
            let step = step.scaled(exponent - unit);
            solution[*k] = solution[*k] - step;
            with_simd!(|_| crate::real::add_multiple(&mut solution[..*k], step, regression));
        }
    }
}

fn normal_equations(directions: &[(Vec<Dd>, i32)], involved: &[bool]) -> Result<Sweep<Dd>> {
    let count = directions.len();
    let mut normal = Sweep::<Dd>::new(count, count)?;
    let rows: Vec<usize> = (0..involved.len()).filter(|&j| involved[j]).collect();
    let height = tile_rows::<Dd>(count).min(rows.len()).max(1);
    let mut tile = Tile::<Dd>::new(height, count)?;
    for rows in rows.chunks(height) {
        tile.values_mut().fill(0.0);
        for (c, (direction, _)) in directions.iter().enumerate() {
            for (i, &j) in rows.iter().enumerate().take_while(|&(_, &j)| j < direction.len()) {
                tile.set(i, c, direction[j]);
            }
        }
        gram(&tile, &mut normal)?;
    }
    for c in 0..count {
        normal.columns[c].tolerance = 100.0 * Dd::ROUNDOFF * normal.get(c, c).hi;
    }
    normal.run(count)?;
    Ok(normal)
}
