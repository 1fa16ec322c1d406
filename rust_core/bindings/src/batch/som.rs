use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyType;
use rayon::prelude::*;
use textshoal_algorithms::som::{Decay, Som, SomConfig};
use textshoal_algorithms::{Error, check_length};
use textshoal_engine::persistence::{deserialize_som, serialize_som};

use super::{check_row_indices, run_parallel};
use crate::calls::{interruptible, to_python};

/// A call that reads fewer weights than this finishes sooner than a thread starts.
const MIN_WEIGHT_READS_FOR_THREAD: usize = 1 << 22;

/// Pickles refer to this class's name and to `from_bytes`.
#[pyclass(name = "Som", module = "textshoal._core")]
pub struct PySom(Som);

impl PySom {
    /// The rows of `samples`, concatenated.
    fn get_sample_values<'a>(&self, samples: &'a PyReadonlyArray2<'_, f32>) -> PyResult<&'a [f32]> {
        let view = samples.as_array();
        check_length("columns in the samples", self.0.dimensions(), view.ncols())
            .map_err(to_python)?;
        view.to_slice().ok_or_else(|| {
            to_python(Error::invalid_parameter(
                "samples",
                "C-contiguous",
                "strided",
            ))
        })
    }

    fn needs_thread(&self, sample_count: usize) -> bool {
        let weight_count = self.0.unit_count() * self.0.dimensions();
        sample_count.saturating_mul(weight_count) >= MIN_WEIGHT_READS_FOR_THREAD
    }
}

#[pymethods]
impl PySom {
    #[new]
    fn new(
        grid: (usize, usize),
        hexagonal: bool,
        learning_rate: (f32, f32),
        radius: (f32, f32),
        horizon: u64,
        dimensions: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let to_decay = |(start, floor)| Decay { start, floor };
        let config = SomConfig {
            row_count: grid.0,
            column_count: grid.1,
            hexagonal,
            learning_rate: to_decay(learning_rate),
            radius: to_decay(radius),
            horizon,
        };
        Som::new(config, dimensions, seed)
            .map(Self)
            .map_err(to_python)
    }

    fn initialize_with_pca(
        &mut self,
        py: Python<'_>,
        samples: PyReadonlyArray2<'_, f32>,
    ) -> PyResult<()> {
        let samples = self.get_sample_values(&samples)?;
        run_parallel(py, None, |cancellation| {
            self.0.initialize_with_pca(samples, cancellation)
        })
    }

    fn train(
        &mut self,
        py: Python<'_>,
        samples: PyReadonlyArray2<'_, f32>,
        row_order: PyReadonlyArray1<'_, usize>,
    ) -> PyResult<()> {
        let (samples, row_order) = (self.get_sample_values(&samples)?, row_order.as_slice()?);
        let dimensions = self.0.dimensions();
        check_row_indices(row_order, samples.len() / dimensions)?;
        let needs_thread = self.needs_thread(row_order.len());
        let mut train_row =
            |&row: &usize| _ = self.0.train(&samples[row * dimensions..][..dimensions]);
        if !needs_thread {
            row_order.iter().for_each(train_row);
            return Ok(());
        }
        interruptible(py, |cancellation| {
            (row_order.iter()).try_for_each(|row| cancellation.check().map(|()| train_row(row)))
        })
    }

    fn find_best_units<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray2<'_, f32>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (samples, dimensions) = (self.get_sample_values(&samples)?, self.0.dimensions());
        let find_best_unit = |sample| self.0.find_best_unit(sample) as i64;
        let units: Vec<i64> = if self.needs_thread(samples.len() / dimensions) {
            run_parallel(py, None, |cancellation| {
                (samples.par_chunks(dimensions))
                    .map(|sample| cancellation.check().map(|()| find_best_unit(sample)))
                    .collect()
            })?
        } else {
            samples.chunks(dimensions).map(find_best_unit).collect()
        };
        Ok(units.into_pyarray(py))
    }

    fn compute_errors(
        &self,
        py: Python<'_>,
        samples: PyReadonlyArray2<'_, f32>,
    ) -> PyResult<(f64, f64)> {
        let samples = self.get_sample_values(&samples)?;
        let errors = run_parallel(py, None, |_| Ok(self.0.compute_errors(samples)))?;
        Ok((errors.quantization, errors.topographic))
    }

    fn get_weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f32>> {
        let shape = (self.0.unit_count(), self.0.dimensions());
        Array2::from_shape_fn(shape, |(unit, dimension)| {
            self.0.unit_weights(unit)[dimension]
        })
        .into_pyarray(py)
    }

    fn get_positions<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f32>> {
        let positions = (0..self.0.unit_count()).map(|unit| self.0.unit_position(unit).into());
        Array2::from(positions.collect::<Vec<[f32; 2]>>()).into_pyarray(py)
    }

    #[classmethod]
    fn from_bytes(_class: &Bound<'_, PyType>, data: &[u8]) -> PyResult<Self> {
        deserialize_som(data).map(Self).map_err(to_python)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        let from_bytes = py.get_type::<Self>().getattr("from_bytes")?;
        Ok((from_bytes, (serialize_som(&self.0),)))
    }
}
