//! Sets of points that are defined only by their pairwise distances.

use std::sync::Arc;

use crate::{Error, Result, check_length};

/// Distances are finite, symmetric, non-negative, and 0 from a point to itself.
pub trait DistanceSpace: Send + Sync {
    fn point_count(&self) -> usize;

    /// Writes the distances from `point` to `output.len()` points, starting at `first_target`.
    fn write_distances(&self, point: usize, first_target: usize, output: &mut [f32]);

    /// The subspace of `points`, renumbered in their order.
    fn select_points(&self, points: &[usize]) -> Box<dyn DistanceSpace>;

    /// The number of target points whose data stays in cache from one source point to the next.
    fn cache_block_size(&self) -> usize {
        self.point_count()
    }

    /// The distances from `point` to every point.
    fn distances_from(&self, point: usize) -> Vec<f32> {
        let mut distances = vec![0.0; self.point_count()];
        self.write_distances(point, 0, &mut distances);
        distances
    }
}

/// A weighted sum of distances over the same points, such as one for titles and one for bodies.
pub struct WeightedSumSpace {
    components: Vec<(f32, Arc<dyn DistanceSpace>)>,
}

impl WeightedSumSpace {
    /// `components` holds `(weight, space)` pairs.
    pub fn new(components: Vec<(f32, Arc<dyn DistanceSpace>)>) -> Result<Self> {
        let Some((_, first_space)) = components.first() else {
            return Err(Error::invalid_parameter(
                "the number of summed distances",
                "1 or more",
                0,
            ));
        };
        for (weight, space) in &components {
            if !(*weight > 0.0 && weight.is_finite()) {
                return Err(Error::invalid_parameter(
                    "the weight of a distance",
                    "finite and above 0",
                    weight,
                ));
            }
            check_length(
                "rows in each summed distance",
                first_space.point_count(),
                space.point_count(),
            )?;
        }
        Ok(Self { components })
    }
}

impl DistanceSpace for WeightedSumSpace {
    fn point_count(&self) -> usize {
        self.components[0].1.point_count()
    }

    fn write_distances(&self, point: usize, first_target: usize, output: &mut [f32]) {
        output.fill(0.0);
        let mut distances = vec![0.0; output.len()];
        for (weight, space) in &self.components {
            space.write_distances(point, first_target, &mut distances);
            for (sum, distance) in output.iter_mut().zip(&distances) {
                *sum = (*sum + weight * distance).min(f32::MAX);
            }
        }
    }

    fn select_points(&self, points: &[usize]) -> Box<dyn DistanceSpace> {
        let components = (self.components.iter())
            .map(|(weight, space)| (*weight, space.select_points(points).into()))
            .collect();
        Box::new(Self { components })
    }
}
