//! The assignment of points to centers that are themselves points.

use super::DistanceSpace;
use crate::{CancellationToken, Result};

/// Each point's nearest center. Ties go to the earlier center.
#[derive(Debug, Clone, PartialEq)]
pub struct Assignment {
    /// The point index of each center.
    pub centers: Vec<usize>,
    /// For each point, an index into `centers`.
    pub labels: Vec<u32>,
    /// Each point's distance to its center.
    pub distances: Vec<f32>,
}

impl Assignment {
    pub fn compute(
        space: &dyn DistanceSpace,
        centers: &[usize],
        cancellation: &CancellationToken,
    ) -> Result<Self> {
        let mut assignment = Self::without_centers(space.point_count());
        for &center in centers {
            cancellation.check()?;
            assignment.add_center(center, &space.distances_from(center));
        }
        Ok(assignment)
    }

    pub(crate) fn without_centers(point_count: usize) -> Self {
        Self {
            centers: Vec::new(),
            labels: vec![0; point_count],
            distances: vec![f32::INFINITY; point_count],
        }
    }

    /// A center is always in its own cluster, even if it duplicates another center.
    pub(crate) fn add_center(&mut self, center: usize, center_distances: &[f32]) {
        let new_label = self.centers.len() as u32;
        let points = self.labels.iter_mut().zip(&mut self.distances);
        for ((label, min_distance), &distance) in points.zip(center_distances) {
            *label = if distance < *min_distance {
                new_label
            } else {
                *label
            };
            *min_distance = min_distance.min(distance);
        }
        self.labels[center] = new_label;
        self.centers.push(center);
    }

    pub fn total_distance(&self) -> f64 {
        self.distances.iter().copied().map(f64::from).sum()
    }
}
