//! Stored types: plain data that depends on no runtime type.
//!
//! postcard stores neither field names nor variant names, so the declaration order is the format.
//! Runtime types convert to and from the current schema with `to_schema` and `from_schema`.

pub mod v1;
mod v2;

pub use v2::*;
