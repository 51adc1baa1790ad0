//! Many small fits at once.

pub mod groups;
pub mod record;
pub mod rolling;
