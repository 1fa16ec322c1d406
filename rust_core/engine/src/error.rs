//! The engine's errors. Their messages are shown to users unchanged.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A setting or an argument is outside its domain.
    #[error("{name} must be {expected}, not {value}")]
    InvalidValue {
        name: &'static str,
        value: String,
        expected: String,
    },
    #[error("unknown lang {name:?}; expected one of {codes}")]
    UnknownLanguage { name: String, codes: String },
    /// A JSON argument does not have the expected structure.
    #[error("invalid {name}: {reason}")]
    InvalidJson { name: &'static str, reason: String },
    #[error("{location}: {reason}")]
    InvalidRecord { location: String, reason: String },
    #[error(
        "the {distance} distance cannot take the negative values that reduce and embed produce"
    )]
    DistanceRequiresNonNegative { distance: String },
    #[error("only stories and k-means topics can be merged or sharded, not a model with {setting}")]
    NotMergeable { setting: &'static str },
    #[error("the models to be merged differ in {property}")]
    IncompatibleModels { property: String },
    #[error("invalid merge plan: {reason}")]
    InvalidMergePlan { reason: String },
    /// Stored data is damaged, or is not textshoal's.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// Stored data is in a version that this build cannot read. This does not imply damage.
    #[error(
        "{component} has format version {version}, {}",
        describe_version_mismatch(*version, *max_supported_version)
    )]
    UnsupportedVersion {
        component: String,
        version: u32,
        max_supported_version: u32,
    },
    #[error(transparent)]
    Algorithm(textshoal_algorithms::Error),
    #[error("interrupted")]
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("not a textshoal model")]
    UnknownMagicNumber,
    #[error("the model is damaged: it is truncated, or its length is not the recorded one")]
    LengthMismatch,
    #[error("the model is damaged: the checksum of {section} does not match")]
    ChecksumMismatch { section: String },
    #[error("not a textshoal model of the expected kind: it has no section {section:?}")]
    MissingSection { section: &'static str },
    #[error("the model is damaged: {section} cannot be decoded: {reason}")]
    Undecodable {
        section: &'static str,
        reason: String,
    },
    #[error("the model is damaged: it violates the invariant that {invariant}")]
    InvariantViolated { invariant: &'static str },
}

impl Error {
    pub fn invalid_value(name: &'static str, value: impl Display, expected: impl Display) -> Self {
        Self::InvalidValue {
            name,
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }
}

impl From<textshoal_algorithms::Error> for Error {
    fn from(error: textshoal_algorithms::Error) -> Self {
        match error {
            textshoal_algorithms::Error::Cancelled => Self::Cancelled,
            other => Self::Algorithm(other),
        }
    }
}

/// Fails with [`FormatError::InvariantViolated`] unless `condition` holds.
pub fn check_invariant(condition: bool, invariant: &'static str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(FormatError::InvariantViolated { invariant }.into())
    }
}

fn describe_version_mismatch(version: u32, max_supported_version: u32) -> String {
    if version > max_supported_version {
        format!(
            "newer than the version {max_supported_version} that this textshoal reads: upgrade textshoal"
        )
    } else {
        "older than any version that this textshoal reads".to_owned()
    }
}
