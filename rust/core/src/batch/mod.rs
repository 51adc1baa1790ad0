//! Many small fits at once: one for each group of rows, or for the window that ends at each row.

pub mod groups;
pub mod predictor;
pub mod record;
pub mod windows;
