//! The grid of a self-organizing map, and its training schedule.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A value that decays geometrically from `start` to `floor`, and then stays constant.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Decay {
    pub start: f32,
    pub floor: f32,
}

impl Decay {
    /// `progress` is from 0 to 1.
    pub(super) fn value_at(self, progress: f32) -> f32 {
        self.start * libm::powf(self.floor / self.start, progress)
    }

    fn validate(self, parameter: &'static str, max_start: f32) -> Result<()> {
        if 0.0 < self.floor && self.floor <= self.start && self.start <= max_start {
            return Ok(());
        }
        let expected = format!("(start, floor) with 0 < floor <= start <= {max_start}");
        Err(Error::invalid_parameter(parameter, expected, self))
    }
}

impl fmt::Display for Decay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "({}, {})", self.start, self.floor)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SomConfig {
    pub row_count: usize,
    pub column_count: usize,
    /// Whether odd rows are offset by half a unit.
    pub hexagonal: bool,
    /// The fraction of the distance to a sample that its best matching unit moves.
    pub learning_rate: Decay,
    /// The standard deviation of the Gaussian neighborhood, in units.
    pub radius: Decay,
    /// The number of samples after which the learning rate and the radius reach their floors.
    pub horizon: u64,
}

impl SomConfig {
    /// A hexagonal map whose decay ends after 25 samples for each unit.
    pub fn new(row_count: usize, column_count: usize) -> Self {
        Self {
            row_count,
            column_count,
            hexagonal: true,
            learning_rate: Decay {
                start: 0.5,
                floor: 0.05,
            },
            radius: Decay {
                start: (row_count.max(column_count) as f32 / 4.0).max(1.0),
                floor: 0.4,
            },
            horizon: (row_count.saturating_mul(column_count).saturating_mul(25) as u64).max(500),
        }
    }

    pub fn unit_count(&self) -> usize {
        self.row_count.saturating_mul(self.column_count)
    }

    /// The x coordinate of the first unit in `row`.
    pub(super) fn row_offset(&self, row: usize) -> f32 {
        0.5 * f32::from(self.hexagonal && row % 2 == 1)
    }

    pub(super) fn row_height(&self) -> f32 {
        if self.hexagonal { 0.75f32.sqrt() } else { 1.0 }
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.unit_count() == 0 {
            let grid = format!("({}, {})", self.row_count, self.column_count);
            return Err(Error::invalid_parameter("grid", "at least (1, 1)", grid));
        }
        self.learning_rate.validate("learning_rate", 1.0)?;
        self.radius.validate("radius", 1e6)?;
        if self.horizon == 0 {
            return Err(Error::invalid_parameter("horizon", "1 or more", 0));
        }
        Ok(())
    }
}
