//! The data as the n×n form reads it.

use crate::Result;
use crate::fit::check_present;
use crate::moments::Moments;
use crate::numeric::real::{Dd, Real};
use crate::runtime::memory;
use crate::table::{Data, Reader, Rows, Table, Transposed};

/// The present rows, with X transposed.
pub struct Problem<'a> {
    /// A row for each feature.
    pub transposed: &'a Table<'a>,
    /// The row of the data behind each of its columns.
    pub rows: Rows<'a>,
    /// The relative rounding of the coarsest type in X.
    pub rounding: f64,
    pub intercept: bool,
    pub targets: Targets,
}

pub fn with_problem<R>(
    data: &Data,
    intercept: bool,
    solve: impl FnOnce(&Problem) -> Result<R>,
) -> Result<R> {
    let present = data.present_rows()?;
    let data = Data { rows: present.as_deref().map_or(data.rows, Rows::List), ..*data };
    check_present(data.rows.len() as u64)?;
    memory::check_matrix::<Dd>(data.rows.len(), data.rows.len())?;
    let targets = Targets::new(&data, intercept)?;
    let rounding = data.x.coarsest_rounding();
    let transposed = Transposed::new(&data)?;
    solve(&Problem {
        transposed: &transposed.table()?,
        rows: data.rows,
        rounding,
        intercept,
        targets,
    })
}

/// The targets, centred and weighted as the rows of `X` will be.
pub struct Targets {
    pub moments: Moments,
    pub roots: Vec<Dd>,
    /// Each row's share of the total weight.
    pub shares: Vec<Dd>,
    pub columns: Vec<Vec<Dd>>,
}

impl Targets {
    pub fn new(data: &Data, intercept: bool) -> Result<Self> {
        let none = Table::new(data.x.rows());
        let rows = data.rows.len();
        let y = data.y;
        let data = Data { x: &none, ..*data };
        let moments = Moments::from_data(&data)?;
        let mut reader = Reader::<Dd>::new(&data, &moments.units, rows)?;
        reader.read(data.rows);
        let roots: Vec<Dd> = (0..rows).map(|i| reader.tile.get(i, y.columns())).collect();
        let shares = reader.weights()[..rows]
            .iter()
            .map(|&weight| Dd::from(weight) / moments.weight)
            .collect();
        let column = |t: usize| {
            let center = if intercept { moments.mean[t] } else { Dd::ZERO };
            let low = reader.low_parts().iter().find(|(column, _)| *column == t);
            let value = |i: usize| Dd {
                hi: reader.tile.column(t)[i],
                lo: low.map_or(0.0, |(_, low)| low[i]),
            };
            (0..rows).map(|i| (value(i) - center) * roots[i]).collect()
        };
        let columns = (0..y.columns()).map(column).collect();
        Ok(Self { moments, roots, shares, columns })
    }
}
