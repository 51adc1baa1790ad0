//! Least squares from one small, mergeable summary of the data.
//!
//! The layers, each using only those before it: [`table`] reads any input in tiles, [`linalg`]
//! holds the kernels, [`moments`] summarises rows, and [`models`] turns summaries into answers.
//!
//! ```
//! use plumbfit_core::models::fit::{Options, fit};
//! use plumbfit_core::table::{Data, Dense, Table};
//!
//! let x = Table::from(Dense::from_rows(&[0.0, 1.0, 2.0], 1));
//! let y = Table::from(Dense::from_rows(&[1.0, 3.0, 5.0], 1));
//! let (line, _moments) = fit(&Data::new(&x, &y, None)?, Options::default())?;
//! assert_eq!((line.slope(0, 0), line.intercept(0)), (2.0, 1.0));
//! # Ok::<(), plumbfit_core::Error>(())
//! ```

#[macro_use]
pub mod simd;

mod error;
pub mod linalg;
pub mod memory;
pub mod models;
pub mod moments;
pub mod real;
pub mod state;
pub mod table;
pub mod threads;

pub use error::{Error, Result};
