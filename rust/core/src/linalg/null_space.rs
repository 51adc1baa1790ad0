//! The directions along which a rank-deficient system leaves its solution free.

use super::gram::{Sink, gram, tile_rows};
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::real::{Dd, Real, dot};
use crate::numeric::thresholds::REMAINDER_MARGIN;
use crate::runtime::memory;
use crate::table::Tile;

/// A column that is a combination of the independent columns before it.
pub struct Dependency {
    pub column: usize,
    /// A coefficient for each column before it.
    pub regression: Vec<Dd>,
    /// The most that rounding can leave of the column after that, as a sum of squares.
    pub tolerance: f64,
    /// The part of that which is the arithmetic's.
    pub noise: f64,
    /// What is left, or 0 if that is too little to tell.
    pub remainder: f64,
}

impl Dependency {
    /// The dependencies as the elimination found them.
    pub fn all_in<T: Real>(sweep: &Sweep<T>) -> Result<Vec<Self>> {
        let read = |column| {
            let regression = memory::collect((0..column).map(|i| sweep.get(i, column).to_dd()))?;
            let (noise, from_inputs) = sweep.remainder_tolerances(column);
            let skipped = sweep.skipped.iter().find(|skipped| skipped.column == column);
            let remainder = skipped.map_or(0.0, |skipped| skipped.products[0].to_f64());
            Ok(Self { column, regression, tolerance: noise + from_inputs, noise, remainder })
        };
        (0..sweep.size).filter(|&k| !sweep.is_independent(k)).map(read).collect()
    }
}

pub struct NullSpace {
    /// Whether each column takes part in a dependency.
    pub involved: Vec<bool>,
    pub dependencies: Vec<Dependency>,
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
    pub fn new<T: Real>(
        sweep: &Sweep<T>,
        dependencies: Vec<Dependency>,
        exponents: &[i32],
    ) -> Result<Self> {
        let size = sweep.size;
        let mut involved = vec![false; size];
        let mut directions = Vec::new();
        for &Dependency { column: k, ref regression, noise, remainder, .. } in &dependencies {
            let tolerance = noise + REMAINDER_MARGIN * remainder;
            let mut direction = memory::zeros::<Dd>(k + 1)?;
            direction[k] = Dd::from(1.0);
            // A column counts if leaving it out would add more than rounding to the remainder.
            // Otherwise rounding, magnified by unlike units, would steer the minimum norm.
            for (i, &coefficient) in regression.iter().enumerate() {
                if coefficient.hi.powi(2) > tolerance * sweep.columns[i].inverse {
                    direction[i] = -coefficient;
                }
            }
            (0..=k).for_each(|i| involved[i] |= direction[i].hi != 0.0);
            let exponent = to_user_units(&mut direction, exponents);
            directions.push((direction, exponent));
        }
        let normal = normal_equations(&directions, &involved)?;
        Ok(Self { involved, dependencies, directions, normal, exponents: exponents.to_vec() })
    }

    /// Whether `vector · solution` changes as the solution moves in the null space. `variance` is
    /// `least_variance + vectorᵀA⁻¹vector`.
    pub fn changes<T: Real>(
        &self,
        sweep: &Sweep<T>,
        vector: &[Dd],
        variance: f64,
        least_variance: f64,
    ) -> bool {
        self.dependencies.iter().zip(&self.directions).any(|(dependency, (direction, _))| {
            let Dependency { column, regression, tolerance, .. } = dependency;
            // Large entries for columns that take no part would hide a change, so look without too.
            let mut change = vector[*column];
            let mut deviation = least_variance.sqrt();
            for i in (0..*column).filter(|&i| direction[i].hi != 0.0) {
                change = change.add_product(-regression[i], vector[i]);
                deviation += vector[i].hi.abs() * sweep.columns[i].inverse.sqrt();
            }
            change.hi.powi(2) > tolerance * deviation * deviation
                || (vector[*column] - dot(regression, vector)).hi.powi(2) > tolerance * variance
        })
    }

    /// The relative error of a move within the null space.
    pub fn perturbation(&self) -> f64 {
        if self.normal.rank < self.normal.size { 1.0 } else { self.normal.perturbation }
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
        for ((step, Dependency { column: k, regression, .. }), (_, unit)) in
            steps.iter().zip(&self.dependencies).zip(&self.directions)
        {
            // Stepping along the whole regression keeps the fit, whatever was left out above.
            let step = step.scaled(exponent - unit);
            solution[*k] = solution[*k] - step;
            with_simd!(|_| crate::numeric::real::add_multiple(
                &mut solution[..*k],
                step,
                regression
            ));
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
        normal.columns[c].noise = Dd::ROUNDOFF * normal.get(c, c).hi;
        normal.columns[c].tolerance = 100.0 * normal.columns[c].noise;
    }
    normal.run(count)?;
    Ok(normal)
}
