use std::sync::Arc;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;
use textshoal_algorithms::distance::{
    Assignment, Distance, DistanceMatrix, DistanceSpace, WeightedSumSpace,
};
use textshoal_algorithms::hierarchical::{self, Linkage, Merge};
use textshoal_algorithms::medoids::KMedoids;
use textshoal_algorithms::{CancellationToken, Result, fpf};

use super::matrix::PySparseMatrix;
use super::{check_row_indices, run_parallel};
use crate::calls::to_python;

#[pyfunction]
pub fn normalize_distance_name(name: &str) -> PyResult<String> {
    Ok(name.parse::<Distance>().map_err(to_python)?.to_string())
}

/// The fields of an [`Assignment`].
type AssignmentTuple<'py> = (
    Vec<usize>,
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<f32>>,
);

fn convert_assignment(py: Python<'_>, assignment: Assignment) -> AssignmentTuple<'_> {
    (
        assignment.centers,
        assignment.labels.into_pyarray(py),
        assignment.distances.into_pyarray(py),
    )
}

#[derive(FromPyObject)]
enum LinkageArgument {
    Name(String),
    Coefficients([f64; 4]),
}

#[pyclass(name = "DistanceSpace", module = "textshoal._core", frozen)]
pub struct PyDistanceSpace {
    space: Arc<dyn DistanceSpace>,
    thread_count: Option<usize>,
}

impl PyDistanceSpace {
    pub(super) fn point_count(&self) -> usize {
        self.space.point_count()
    }

    pub(super) fn run_task<T: Send>(
        &self,
        py: Python<'_>,
        task: impl FnOnce(&dyn DistanceSpace, &CancellationToken) -> Result<T> + Send,
    ) -> PyResult<T> {
        run_parallel(py, self.thread_count, |cancellation| {
            task(&*self.space, cancellation)
        })
    }
}

#[pymethods]
impl PyDistanceSpace {
    #[new]
    fn new(
        py: Python<'_>,
        rows: &PySparseMatrix,
        distance: &str,
        thread_count: Option<usize>,
    ) -> PyResult<Self> {
        let space = py.detach(|| distance.parse::<Distance>()?.build_space(&rows.0));
        let space = space.map_err(to_python)?.into();
        Ok(Self {
            space,
            thread_count,
        })
    }

    #[staticmethod]
    fn from_precomputed(
        distances: PyReadonlyArray2<'_, f32>,
        thread_count: Option<usize>,
    ) -> PyResult<Self> {
        let point_count = distances.as_array().nrows();
        let matrix = DistanceMatrix::from_precomputed(distances.to_vec()?, point_count);
        let space = Arc::new(matrix.map_err(to_python)?);
        Ok(Self {
            space,
            thread_count,
        })
    }

    #[staticmethod]
    fn from_weighted_sum(
        components: Vec<(f32, PyRef<'_, Self>)>,
        thread_count: Option<usize>,
    ) -> PyResult<Self> {
        let components = (components.iter())
            .map(|(weight, component)| (*weight, component.space.clone()))
            .collect();
        let space = Arc::new(WeightedSumSpace::new(components).map_err(to_python)?);
        Ok(Self {
            space,
            thread_count,
        })
    }

    fn compute_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let values = self.run_task(py, DistanceMatrix::compute)?.into_values();
        values.into_pyarray(py).reshape([self.point_count(); 2])
    }

    fn assign_to_centers<'py>(
        &self,
        py: Python<'py>,
        centers: Vec<usize>,
    ) -> PyResult<AssignmentTuple<'py>> {
        check_row_indices(&centers, self.point_count())?;
        let assignment = self.run_task(py, |space, cancellation| {
            Assignment::compute(space, &centers, cancellation)
        })?;
        Ok(convert_assignment(py, assignment))
    }

    fn fit_fpf<'py>(
        &self,
        py: Python<'py>,
        cluster_count: usize,
        seed: u64,
    ) -> PyResult<(AssignmentTuple<'py>, Vec<f32>)> {
        let fit = self.run_task(py, |space, cancellation| {
            fpf::fit_fpf(space, cluster_count, seed, cancellation)
        })?;
        Ok((convert_assignment(py, fit.assignment), fit.radii))
    }

    fn fit_medoids<'py>(
        &self,
        py: Python<'py>,
        cluster_count: usize,
        initialization_count: usize,
        max_passes: usize,
        max_sample_size: usize,
        seed: u64,
    ) -> PyResult<AssignmentTuple<'py>> {
        let kmedoids = KMedoids {
            initialization_count,
            max_passes,
            max_sample_size,
        };
        let assignment = self.run_task(py, |space, cancellation| {
            kmedoids.fit(space, cluster_count, seed, cancellation)
        })?;
        Ok(convert_assignment(py, assignment))
    }

    fn agglomerate(&self, py: Python<'_>, linkage: LinkageArgument) -> PyResult<Dendrogram> {
        let linkage = match linkage {
            LinkageArgument::Name(name) => name.parse().map_err(to_python)?,
            LinkageArgument::Coefficients(coefficients) => Linkage::LanceWilliams(coefficients),
        };
        self.run_task(py, |space, cancellation| {
            hierarchical::agglomerate(space, linkage, cancellation).map(Dendrogram)
        })
    }

    fn divide(&self, py: Python<'_>, split_priority: &str) -> PyResult<Dendrogram> {
        self.run_task(py, |space, cancellation| {
            hierarchical::divide(space, split_priority.parse()?, cancellation).map(Dendrogram)
        })
    }
}

#[pyclass(module = "textshoal._core", frozen)]
pub struct Dendrogram(Vec<Merge>);

#[pymethods]
impl Dendrogram {
    fn to_linkage_matrix<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        let to_row = |merge: &Merge| {
            [
                merge.left as f64,
                merge.right as f64,
                merge.height,
                merge.size as f64,
            ]
        };
        Array2::from(self.0.iter().map(to_row).collect::<Vec<_>>()).into_pyarray(py)
    }

    fn cut<'py>(&self, py: Python<'py>, cluster_count: usize) -> Bound<'py, PyArray1<u32>> {
        hierarchical::cut_dendrogram(&self.0, cluster_count).into_pyarray(py)
    }
}
