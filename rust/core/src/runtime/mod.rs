//! What the machine lends: threads that can be interrupted, and memory that can be refused.

pub mod memory;
pub mod shared;
pub mod threads;
