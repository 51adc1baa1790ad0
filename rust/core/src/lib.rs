//! Least squares from one small, mergeable summary of the data.
//!
//! On [`numeric`] and [`runtime`], [`table`] reads any input in tiles, [`linalg`] holds the
//! kernels, and [`moments`] summarises rows. [`fit`] chooses among the [`solvers`] and the
//! precisions, and gives a [`fit::Fit`], which [`inference`] draws on. [`selection`] and [`batch`]
//! make many fits at once, and [`effects`] takes fixed effects out of the data.
//!
//! ```
//! use plumbfit_core::fit::{Spec, fit};
//! use plumbfit_core::table::{Data, Dense, Table};
//!
//! let x = Table::from(Dense::from_rows(&[0.0, 1.0, 2.0], 1));
//! let y = Table::from(Dense::from_rows(&[1.0, 3.0, 5.0], 1));
//! let line = fit(&Data::new(&x, &y, None)?, &Spec::default())?.coefficients;
//! assert_eq!((line.slope(0, 0), line.intercept(0)), (2.0, 1.0));
//! # Ok::<(), plumbfit_core::Error>(())
//! ```

#[macro_use]
pub mod numeric;

pub mod basis;
pub mod batch;
pub mod effects;
mod error;
pub mod fit;
pub mod inference;
pub mod linalg;
pub mod metrics;
pub mod moments;
pub mod named_values;
pub mod runtime;
pub mod selection;
pub mod solvers;
pub mod table;

pub use error::{Error, Result};
