use std::fmt::Display;

/// Why a computation was rejected or stopped. The message is shown to users unchanged.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{parameter} must be {expected}, not {value}")]
    InvalidParameter {
        parameter: &'static str,
        expected: String,
        value: String,
    },
    #[error("unknown {parameter} {name:?}; choose from {choices}")]
    UnknownName {
        parameter: &'static str,
        name: String,
        choices: String,
    },
    #[error("the number of {items} must be {expected}, not {actual}")]
    LengthMismatch {
        items: &'static str,
        expected: usize,
        actual: usize,
    },
    #[error("cannot make {cluster_count} clusters of {row_count} rows")]
    InvalidClusterCount {
        cluster_count: usize,
        row_count: usize,
    },
    #[error("the sparse matrix's {array} array is inconsistent with its other arrays or its shape")]
    MalformedSparseMatrix { array: &'static str },
    #[error("the matrix contains NaN or infinity: [{row}, {column}] is {value}")]
    NonFiniteValue {
        row: usize,
        column: usize,
        value: f32,
    },
    #[error(
        "the {distance} distance is undefined for negative values, and row {row} has one; \
         use cosine-root or manhattan"
    )]
    NegativeValue { distance: String, row: usize },
    #[error("the {distance} distance needs 2 or more columns, not {column_count}")]
    TooFewColumns {
        distance: String,
        column_count: usize,
    },
    #[error("precomputed distances must be {requirement}, but [{row}, {column}] is {value}")]
    InvalidPrecomputedDistance {
        requirement: &'static str,
        row: usize,
        column: usize,
        value: f32,
    },
    #[error(
        "the distance matrix of {row_count} rows takes {gigabytes:.1} GB, and the limit is \
         {max_row_count} rows; cluster a sample, or use FPF or KMeans"
    )]
    DistanceMatrixTooLarge {
        row_count: usize,
        max_row_count: usize,
        gigabytes: f64,
    },
    #[error("cannot allocate {gigabytes:.1} GB for the distance matrix of {row_count} rows")]
    AllocationFailed { row_count: usize, gigabytes: f64 },
    #[error(
        "the linkage gives a negative or non-finite distance between two clusters at merge {merge_index}"
    )]
    InvalidLinkageDistance { merge_index: usize },
    #[error(
        "a map holds 1 to {max_weight_count} weights, not {unit_count} units of {dimensions} \
         dimensions; use a smaller grid or reduce the dimensions"
    )]
    InvalidSomSize {
        unit_count: usize,
        dimensions: usize,
        max_weight_count: usize,
    },
    #[error("interrupted")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Builds [`Self::InvalidParameter`]: "`parameter` must be `expected`, not `value`".
    pub fn invalid_parameter(
        parameter: &'static str,
        expected: impl Display,
        value: impl Display,
    ) -> Self {
        Self::InvalidParameter {
            parameter,
            expected: expected.to_string(),
            value: value.to_string(),
        }
    }

    /// Builds [`Self::UnknownName`] for a `name` that is not among `choices`.
    pub fn unknown_name(parameter: &'static str, name: &str, choices: &str) -> Self {
        Self::UnknownName {
            parameter,
            name: name.into(),
            choices: choices.into(),
        }
    }
}

/// Fails unless the `actual` number of `items` is the `expected` one.
pub fn check_length(items: &'static str, expected: usize, actual: usize) -> Result<()> {
    if expected != actual {
        return Err(Error::LengthMismatch {
            items,
            expected,
            actual,
        });
    }
    Ok(())
}

pub(crate) fn check_cluster_count(cluster_count: usize, row_count: usize) -> Result<()> {
    if !(1..=row_count).contains(&cluster_count) {
        return Err(Error::InvalidClusterCount {
            cluster_count,
            row_count,
        });
    }
    Ok(())
}

pub(crate) fn no_initialization_error() -> Error {
    Error::invalid_parameter("n_init", "1 or more", 0)
}
