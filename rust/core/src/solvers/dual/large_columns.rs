//! Columns so much larger than the rest that they would drown them in the n×n form.
//!
//! With `M` the n×n matrix of the other columns and `U` these, their slopes solve the small system
//! `(UᵀM⁻¹U + I)·γ = UᵀM⁻¹y`, which no scaling of a column harms. The others then fit `y − Uγ`.

use crate::Result;
use crate::linalg::sweep::{Column, Sweep};
use crate::moments::roundoff;
use crate::numeric::Units;
use crate::numeric::real::{Dd, Real, add_multiple, dot, scaled};
use crate::numeric::thresholds::{LARGE_COLUMN_RATIO, NOISE_MARGIN};
use crate::runtime::{memory, threads};
use crate::table::{Data, Reader, Rows, Table, scan};

#[derive(Default)]
pub struct LargeColumns {
    pub features: Vec<usize>,
    /// Each column is in units of two to this power.
    pub exponents: Vec<i32>,
    pub means: Vec<Dd>,
    /// Centred and weighted.
    columns: Vec<Vec<Dd>>,
}

/// The largest magnitude of each feature. `transposed` has a row for each.
pub fn magnitudes(transposed: &Table) -> Result<Vec<f64>> {
    let mut sizes = memory::zeros::<f64>(transposed.rows())?;
    let none = Table::new(transposed.rows());
    scan::each_tile(&Data::new(transposed, &none, None)?, |rows, reader| {
        let sizes = &mut sizes[rows.get(0)..][..rows.len()];
        with_simd!(|_| for c in 0..transposed.columns() {
            let pairs = sizes.iter_mut().zip(reader.tile.column(c));
            pairs.for_each(|(size, value)| *size = size.max(value.abs()));
        });
        Ok(())
    })?;
    Ok(sizes)
}

impl LargeColumns {
    /// `roots` are those of the rows' weights, and `shares` what each row counts for in a mean.
    pub fn find(transposed: &Table, roots: &[Dd], shares: Option<&[Dd]>) -> Result<Self> {
        let n = transposed.columns();
        let sizes = magnitudes(transposed)?;
        let mut sorted = memory::collect(sizes.iter().copied())?;
        sorted.retain(|&size| size > 0.0);
        if sorted.len() <= n {
            return Ok(Self::default());
        }
        let needed = *sorted.select_nth_unstable_by(n, |a, b| b.total_cmp(a)).1;
        let features =
            (0..sizes.len()).filter(|&j| sizes[j] > LARGE_COLUMN_RATIO * needed).collect();
        let mut large = Self { features, ..Self::default() };
        let none = Table::new(transposed.rows());
        let plain = Units::plain(n);
        let mut reader = Reader::<f64>::new(&Data::new(transposed, &none, None)?, &plain, 1)?;
        for &feature in &large.features {
            let mut values = memory::zeros::<Dd>(n)?;
            reader.read(Rows::List(&[feature]));
            reader.copy_row(0, &mut values);
            let exponent = libm::ilogb(sizes[feature]).clamp(-1022, 1022);
            values.iter_mut().for_each(|value| *value = value.scaled(-exponent));
            // Taking the first value off first leaves a constant column exactly 0.
            let first = if shares.is_some() { values[0] } else { Dd::ZERO };
            values.iter_mut().for_each(|value| *value = *value - first);
            let mean = shares.map_or(Dd::ZERO, |shares| dot(shares, &values));
            values.iter_mut().zip(roots).for_each(|(value, &root)| *value = (*value - mean) * root);
            large.exponents.push(exponent);
            large.means.push(first + mean);
            large.columns.push(values);
        }
        Ok(large)
    }

    pub fn columns(&self) -> impl Iterator<Item = &[Dd]> {
        self.columns.iter().map(Vec::as_slice)
    }

    /// A weight for each feature that leaves these out, if there are any.
    pub fn mask(&self, features: usize) -> Result<Option<Vec<f64>>> {
        if self.features.is_empty() {
            return Ok(None);
        }
        let mut weights = memory::repeated(1.0, features)?;
        self.features.iter().for_each(|&j| weights[j] = 0.0);
        Ok(Some(weights))
    }

    /// The small system, given the others' eliminated matrix, whose columns' unit is `2^exponent`.
    pub fn eliminate<T: Real>(&self, others: &Sweep<T>, exponent: i32) -> Result<LargeSystem> {
        let count = self.columns.len();
        let mut images = Vec::new();
        let mut sweep = Sweep::<Dd>::new(count, count)?;
        for (i, column) in self.columns.iter().enumerate() {
            threads::check()?;
            let image = others.solved(column);
            let row = &mut sweep.matrix[i * count..][i..count];
            row.iter_mut()
                .zip(&self.columns[i..])
                .for_each(|(own, other)| *own = dot(&image, other));
            row[0] = row[0] + Dd::from(scaled(1.0, 2 * (exponent - self.exponents[i])));
            // The others' own noise is the same for every column, so only the solve's counts here.
            let terms =
                image.iter().zip(&others.columns).map(|(own, row)| own.hi * row.size * own.hi);
            let noise = roundoff::<T, Dd>(others.size, 0) * (row[0].hi + terms.sum::<f64>());
            sweep.columns[i] =
                Column { noise, tolerance: NOISE_MARGIN * noise, ..Column::default() };
            images.push(image);
        }
        sweep.run(count)?;
        Ok(LargeSystem { images, sweep })
    }
}

pub struct LargeSystem {
    /// `M⁻¹U`, a column at a time.
    images: Vec<Vec<Dd>>,
    sweep: Sweep<Dd>,
}

impl LargeSystem {
    pub fn perturbation(&self) -> f64 {
        if self.sweep.rank < self.sweep.size { f64::INFINITY } else { self.sweep.perturbation }
    }

    /// The large columns' slopes for a target. `dual` is `M⁻¹y`, and becomes that of what they leave.
    pub fn take_from(&self, target: &[Dd], dual: &mut [Dd]) -> Vec<Dd> {
        let mut slopes: Vec<Dd> = self.images.iter().map(|image| dot(image, target)).collect();
        self.sweep.solve(&mut slopes);
        self.images
            .iter()
            .zip(&slopes)
            .for_each(|(image, &slope)| add_multiple(dual, -slope, image));
        slopes
    }

    /// What the large columns take from a diagonal entry of `M⁻¹`.
    pub fn share_of_inverse(&self, row: usize) -> f64 {
        self.sweep.inverse_form(&mut self.images.iter().map(|image| image[row]).collect::<Vec<_>>())
    }
}
