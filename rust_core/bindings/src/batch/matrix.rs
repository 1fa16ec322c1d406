use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use textshoal_algorithms::linear_algebra::SparseMatrix;

use crate::calls::to_python;

#[pyclass(name = "SparseMatrix", module = "textshoal._core", frozen)]
pub struct PySparseMatrix(pub SparseMatrix);

#[pymethods]
impl PySparseMatrix {
    #[new]
    fn new(
        row_offsets: PyReadonlyArray1<'_, usize>,
        indices: PyReadonlyArray1<'_, u32>,
        values: PyReadonlyArray1<'_, f32>,
        column_count: usize,
    ) -> PyResult<Self> {
        SparseMatrix::from_parts(
            row_offsets.to_vec()?,
            indices.to_vec()?,
            values.to_vec()?,
            column_count,
        )
        .map(Self)
        .map_err(to_python)
    }

    fn has_duplicate_entries(&self) -> bool {
        self.0.has_duplicate_entries()
    }
}
