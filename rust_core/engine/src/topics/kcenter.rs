//! Online k-center, by the doubling algorithm of Charikar et al.
//!
//! Centers merge one at a time, only when a column is needed, so that k of them remain. Under a
//! metric, every document is within eight times the optimal radius of its center.

use std::cmp::Ordering;

use textshoal_algorithms::distance::Distance;

use crate::error::{FormatError, Result, check_invariant};
use crate::schema;
use crate::vectorization::FeatureVector;

/// Vectors at a smaller distance are equal.
const MIN_DISTANCE: f64 = 1e-9;

#[derive(Debug, Clone)]
struct Center {
    /// Sorted by index.
    vector: FeatureVector,
    /// Anchored centers are more than `radius` apart, and remain until the radius grows.
    is_anchored: bool,
}

pub enum Placement {
    /// The vector belongs to the cluster of `column`, which may be new.
    Assigned { column: usize },
    /// The vector is the new center of `column`, whose previous members go to `absorbing_column`.
    ReplacedCenter {
        column: usize,
        absorbing_column: usize,
    },
}

#[derive(Debug, Clone)]
pub struct OnlineKCenter {
    centers: Vec<Option<Center>>,
    distance: Distance,
    /// Every document is within twice this of its center.
    radius: f64,
    /// The full length of the sparse vectors, which correlation distances need.
    dimensions: usize,
}

impl OnlineKCenter {
    pub fn new(k: usize, distance: Distance) -> Self {
        Self {
            centers: vec![None; k],
            distance,
            radius: 0.0,
            dimensions: 1,
        }
    }

    pub fn set_dimensions(&mut self, dimensions: usize) {
        self.dimensions = dimensions;
    }

    /// The nearest column under the configured distance, and the cosine with its center.
    pub fn find_nearest(&self, vector: &FeatureVector) -> Option<(usize, f32)> {
        let vector = sort_by_index(vector);
        let (column, _) = self.find_closest_center(&vector, |_, _| true)?;
        let center = self.centers[column].as_ref()?;
        let cosine_distance = Distance::Cosine.compute(
            vector.as_slices(),
            center.vector.as_slices(),
            self.dimensions,
        );
        Some((column, 1.0 - cosine_distance as f32))
    }

    pub fn add_vector(&mut self, vector: &FeatureVector) -> Placement {
        let vector = sort_by_index(vector);
        let nearest = self.find_closest_center(&vector, |_, _| true);
        let distance = nearest.map_or(f64::INFINITY, |(_, distance)| distance);
        let new_center = Some(Center {
            vector,
            is_anchored: distance > self.radius,
        });
        match (self.centers.iter().position(Option::is_none), nearest) {
            (Some(column), _) if distance > MIN_DISTANCE => {
                self.centers[column] = new_center;
                Placement::Assigned { column }
            }
            (_, Some((column, _))) if distance <= self.radius.max(MIN_DISTANCE) => {
                Placement::Assigned { column }
            }
            _ => {
                let extra_column = self.centers.len();
                self.centers.push(new_center);
                let (column, absorbing_column) = self.find_redundant_center();
                self.centers.swap_remove(column);
                if column == extra_column {
                    Placement::Assigned {
                        column: absorbing_column,
                    }
                } else if absorbing_column == extra_column {
                    Placement::Assigned { column }
                } else {
                    Placement::ReplacedCenter {
                        column,
                        absorbing_column,
                    }
                }
            }
        }
    }

    pub fn clear_column(&mut self, column: usize) {
        self.centers[column] = None;
    }

    pub fn remove_terms(&mut self, is_evicted: &[bool], dense_dimensions: usize) {
        let is_removed = |index: u32| {
            (index as usize)
                .checked_sub(dense_dimensions)
                .and_then(|id| is_evicted.get(id))
                == Some(&true)
        };
        for center in self.centers.iter_mut().flatten() {
            center.vector = center
                .vector
                .entries()
                .filter(|&(index, _)| !is_removed(index))
                .collect();
        }
    }

    /// An unanchored center, and an anchored one within `radius` of it. Grows the radius as needed.
    fn find_redundant_center(&mut self) -> (usize, usize) {
        loop {
            for column in 0..self.centers.len() {
                let Some(center) = self.centers[column]
                    .as_ref()
                    .filter(|center| !center.is_anchored)
                else {
                    continue;
                };
                // A NaN distance counts as within the radius, so that the loop ends.
                if let Some((anchored_column, distance)) =
                    self.find_closest_center(&center.vector, |_, other| other.is_anchored)
                    && distance.partial_cmp(&self.radius) != Some(Ordering::Greater)
                {
                    return (column, anchored_column);
                }
                if let Some(center) = &mut self.centers[column] {
                    center.is_anchored = true;
                }
            }
            // With k + 1 points at least this far apart, the optimal radius is at least half of it.
            let closest_pairs = self
                .centers
                .iter()
                .enumerate()
                .filter_map(|(column, center)| {
                    self.find_closest_center(&center.as_ref()?.vector, |other_column, _| {
                        other_column < column
                    })
                });
            let min_distance = closest_pairs
                .map(|(_, distance)| distance)
                .fold(f64::INFINITY, f64::min);
            self.radius = min_distance.max(2.0 * self.radius);
            for center in self.centers.iter_mut().flatten() {
                center.is_anchored = false;
            }
        }
    }

    fn find_closest_center(
        &self,
        vector: &FeatureVector,
        is_eligible: impl Fn(usize, &Center) -> bool,
    ) -> Option<(usize, f64)> {
        let distances = self
            .centers
            .iter()
            .enumerate()
            .filter_map(|(column, center)| {
                let center = center
                    .as_ref()
                    .filter(|center| is_eligible(column, center))?;
                Some((
                    column,
                    self.distance.compute(
                        vector.as_slices(),
                        center.vector.as_slices(),
                        self.dimensions,
                    ),
                ))
            });
        distances.min_by(|left, right| left.1.total_cmp(&right.1))
    }

    pub fn to_schema(&self) -> schema::OnlineKCenter {
        let convert_center = |Center {
                                  vector,
                                  is_anchored,
                              }| schema::Center {
            indices: vector.indices,
            values: vector.values,
            is_anchored,
        };
        schema::OnlineKCenter {
            centers: self
                .centers
                .iter()
                .map(|center| center.clone().map(convert_center))
                .collect(),
            distance: self.distance.to_string(),
            radius: self.radius,
            dimensions: self.dimensions,
        }
    }

    pub fn from_schema(stored: schema::OnlineKCenter, k: usize) -> Result<Self> {
        let has_valid_vectors = stored
            .centers
            .iter()
            .flatten()
            .all(|center| center.indices.len() == center.values.len());
        check_invariant(
            stored.centers.len() == k && stored.radius >= 0.0 && has_valid_vectors,
            "k-center has k valid centers",
        )?;
        let distance = stored
            .distance
            .parse()
            .map_err(|_| FormatError::InvariantViolated {
                invariant: "k-center has a known distance",
            })?;
        let convert_center = |schema::Center {
                                  indices,
                                  values,
                                  is_anchored,
                              }| Center {
            vector: FeatureVector { indices, values },
            is_anchored,
        };
        Ok(Self {
            centers: stored
                .centers
                .into_iter()
                .map(|center| center.map(convert_center))
                .collect(),
            distance,
            radius: stored.radius,
            dimensions: stored.dimensions,
        })
    }
}

fn sort_by_index(vector: &FeatureVector) -> FeatureVector {
    let mut entries: Vec<(u32, f32)> = vector.entries().collect();
    entries.sort_unstable_by_key(|&(index, _)| index);
    entries.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    type Point = [f32; 2];

    fn compute_distance(left: &[f32], right: &[f32]) -> f32 {
        (left[0] - right[0]).hypot(left[1] - right[1])
    }

    /// The smallest radius over all choices of three points as centers.
    fn find_optimal_radius(points: &[Point]) -> f32 {
        let count = points.len();
        let radii = (0..count.pow(3)).map(|code| {
            let centers = [code % count, code / count % count, code / count / count];
            let compute_nearest = |point: &Point| {
                centers
                    .iter()
                    .map(|&index| compute_distance(point, &points[index]))
                    .fold(f32::INFINITY, f32::min)
            };
            points.iter().map(compute_nearest).fold(0.0, f32::max)
        });
        radii.fold(f32::INFINITY, f32::min)
    }

    proptest! {
        #![proptest_config(create_proptest_config(64))]

        #[test]
        fn radius_is_at_most_eight_times_the_optimum(
            polar in prop::collection::vec((0f32..8.0, 0f32..6.3), 4..18),
        ) {
            let points: Vec<Point> = polar
                .iter()
                .map(|(log_norm, angle)| [angle.cos(), angle.sin()].map(|unit| unit * log_norm.exp()))
                .collect();
            let mut kcenter = OnlineKCenter::new(3, Distance::Minkowski(2.0));
            let mut labels: Vec<usize> = Vec::new();
            for &point in &points {
                match kcenter.add_vector(&(0..).zip(point).collect()) {
                    Placement::Assigned { column } => labels.push(column),
                    Placement::ReplacedCenter { column, absorbing_column } => {
                        for label in labels.iter_mut().filter(|label| **label == column) {
                            *label = absorbing_column;
                        }
                        labels.push(column);
                    }
                }
            }
            let max_radius = 8.0 * find_optimal_radius(&points) + 1e-3;
            for (point, &label) in points.iter().zip(&labels) {
                let center = kcenter.centers[label].as_ref().unwrap();
                prop_assert!(compute_distance(point, &center.vector.values) <= max_radius);
            }
        }
    }
}
