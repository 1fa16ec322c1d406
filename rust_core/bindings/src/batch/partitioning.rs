use numpy::ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use textshoal_algorithms::kmeans::{
    self, Geometry, Initialization, KMeans, StoppingRule, WeightedRows,
};
use textshoal_algorithms::linear_algebra::{DenseMatrix, SparseMatrix};
use textshoal_algorithms::partitioning::{Affinity, Criterion, MultiStartSearch, PassLimits};
use textshoal_algorithms::{Error, Result, check_length};

use super::matrix::PySparseMatrix;
use super::run_parallel;
use crate::calls::to_python;

type Labels<'py> = Bound<'py, PyArray1<u32>>;

#[derive(FromPyObject)]
pub enum InitArgument<'py> {
    Name(String),
    Centers(PyReadonlyArray2<'py, f32>),
}

/// An [`InitArgument`] that can be used without the GIL.
enum Init {
    Method(Initialization),
    Centers(DenseMatrix),
}

pub(super) fn get_geometry(spherical: bool) -> Geometry {
    if spherical {
        Geometry::Spherical
    } else {
        Geometry::Euclidean
    }
}

/// Transposes `centers`, which has a row for each center and the same columns as `rows`.
fn convert_centers(centers: ArrayView2<f32>, rows: &SparseMatrix) -> Result<DenseMatrix> {
    let (cluster_count, column_count) = centers.dim();
    if cluster_count == 0 {
        return Err(Error::invalid_parameter(
            "the number of centers",
            "1 or more",
            0,
        ));
    }
    check_length("columns in the centers", rows.column_count(), column_count)?;
    Ok(DenseMatrix::from_fn(
        column_count,
        cluster_count,
        |column, cluster| centers[[cluster, column]],
    ))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn fit_kmeans<'py>(
    py: Python<'py>,
    rows: &PySparseMatrix,
    weights: Option<PyReadonlyArray1<'py, f32>>,
    cluster_count: usize,
    spherical: bool,
    init: InitArgument<'py>,
    initialization_count: usize,
    max_iterations: usize,
    tolerance: f64,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<(Labels<'py>, Bound<'py, PyArray2<f32>>, f64, usize)> {
    let geometry = get_geometry(spherical);
    let weights = weights.as_ref().map(|array| array.as_slice()).transpose()?;
    let init = match init {
        InitArgument::Name(name) => name.parse().map(Init::Method),
        InitArgument::Centers(centers) => {
            convert_centers(centers.as_array(), &rows.0).map(Init::Centers)
        }
    };
    let init = init.map_err(to_python)?;
    let fit = run_parallel(py, thread_count, |cancellation| {
        let rows = geometry.prepare_rows(&rows.0);
        let data = match weights {
            Some(weights) => WeightedRows::new(&rows, weights)?,
            None => WeightedRows::uniform(&rows),
        };
        let stopping_rule = StoppingRule::with_relative_tolerance(&rows, max_iterations, tolerance);
        match init {
            Init::Method(initialization) => {
                let kmeans = KMeans {
                    geometry,
                    initialization,
                    initialization_count,
                    stopping_rule,
                };
                kmeans.fit(data, cluster_count, seed, cancellation)
            }
            Init::Centers(centers) => {
                kmeans::run_lloyd(data, centers, geometry, stopping_rule, cancellation)
            }
        }
    })?;
    let shape = (fit.centers.column_count(), fit.centers.row_count());
    let centers =
        Array2::from_shape_fn(shape, |(cluster, column)| fit.centers.row(column)[cluster]);
    let (labels, centers) = (fit.labels.into_pyarray(py), centers.into_pyarray(py));
    Ok((labels, centers, fit.inertia, fit.iteration_count))
}

#[pyfunction]
pub fn find_nearest_centers<'py>(
    py: Python<'py>,
    rows: &PySparseMatrix,
    centers: PyReadonlyArray2<'py, f32>,
    spherical: bool,
    thread_count: Option<usize>,
) -> PyResult<Labels<'py>> {
    let centers = centers.as_array();
    let labels = run_parallel(py, thread_count, |cancellation| {
        let rows = get_geometry(spherical).prepare_rows(&rows.0);
        kmeans::find_nearest_centers(&rows, &convert_centers(centers, &rows)?, cancellation)
    })?;
    Ok(labels.into_pyarray(py))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn optimize_criterion<'py>(
    py: Python<'py>,
    rows: &PySparseMatrix,
    cluster_count: usize,
    criterion: &str,
    alpha: f64,
    initialization_count: usize,
    max_passes: usize,
    seed: u64,
    thread_count: Option<usize>,
) -> PyResult<(Labels<'py>, f64, usize)> {
    let partition = run_parallel(py, thread_count, |cancellation| {
        let search = MultiStartSearch {
            criterion: match criterion {
                "ir" => Criterion::Ir { alpha },
                "iv" => Criterion::Iv,
                "spherical" => Criterion::Spherical,
                name => {
                    return Err(Error::unknown_name(
                        "criterion",
                        name,
                        "ir, iv or spherical",
                    ));
                }
            },
            direct_initialization_count: 0,
            merged_initialization_count: initialization_count,
            overclustering_factor: 10,
            affinity: Affinity::CenteredCosine,
            svd_iteration_count: 4,
        };
        let limits = PassLimits {
            max_passes,
            convergence_fraction: 0.0,
        };
        let rows = Geometry::Spherical.prepare_rows(&rows.0);
        search.run(&rows, cluster_count, limits, seed, cancellation)
    })?;
    let labels = partition.labels.into_pyarray(py);
    Ok((labels, partition.value, partition.pass_count))
}
