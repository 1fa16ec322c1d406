//! The results. Serialized field names are documented output keys.
//!
//! A measure that is undefined for a clustering, such as the separation of one cluster, is `None`.

use serde::Serialize;

/// Every measure under cosine. Homogeneity and separation are mean similarities `s`; the others use
/// the distance `1 - s`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CosineMeasures {
    #[serde(flatten)]
    pub exact: ExactMeasures,
    #[serde(flatten)]
    pub approximate: ApproximateMeasures,
    /// In ascending order of label.
    pub clusters: Vec<ClusterSilhouette>,
}

/// Measures over pairs of points.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ExactMeasures {
    /// The mean over pairs in the same cluster.
    pub homogeneity: Option<f64>,
    /// The mean over pairs in different clusters.
    pub separation: Option<f64>,
    pub silhouette: Option<f64>,
    #[serde(skip)]
    pub points: Vec<PointMeasures>,
}

/// Measures in which a center represents each cluster.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ApproximateMeasures {
    pub approximate_homogeneity: Option<f64>,
    pub approximate_separation: Option<f64>,
    pub approximate_silhouette: Option<f64>,
    /// The maximum distance from a point to its center.
    pub k_center: f64,
    /// The sum of those distances.
    pub k_medians: f64,
    /// The sum of their squares.
    pub k_means: f64,
    #[serde(skip)]
    pub points: Vec<PointMeasures>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClusterSilhouette {
    pub label: u64,
    pub size: usize,
    /// The mean over the cluster's members, or 0 if it is the only cluster.
    pub silhouette: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PointMeasures {
    /// The distance from the point to its own cluster.
    pub intra_distance: f64,
    pub silhouette: f64,
}

impl PointMeasures {
    /// `inter_distance` is the distance to the nearest other cluster, or infinite if there is none.
    pub(super) fn new(intra_distance: f64, inter_distance: f64, cluster_size: usize) -> Self {
        let is_defined =
            cluster_size > 1 && inter_distance.is_finite() && intra_distance != inter_distance;
        let silhouette = if is_defined {
            (inter_distance - intra_distance) / intra_distance.max(inter_distance)
        } else {
            0.0
        };
        Self {
            intra_distance,
            silhouette,
        }
    }
}
