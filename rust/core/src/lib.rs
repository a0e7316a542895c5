//! The core of repcore, with no Python in it.
//!
//! Parallel work runs in the caller's rayon pool, so the caller owns the thread budget.

pub mod corpus;
pub mod layers;
pub mod vectors;
