//! Conversion of Python inputs to batches of records.

mod block_parser;
mod columns;
mod field_mapping;
mod objects;

use std::borrow::Cow;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString};
use textshoal_engine::text::strip_html;
use textshoal_input::{self as input, Batch, Record, RejectReason, is_sampled};

use self::field_mapping::{PyFieldMapping, get_mapping_or_default};

pyo3::import_exception!(textshoal.errors, InputError);
pyo3::import_exception!(textshoal.errors, StateError);

fn to_input_error(error: impl ToString) -> PyErr {
    InputError::new_err(error.to_string())
}

/// Value, key, timestamp in milliseconds, and offset.
type Message = (
    Option<PyBackedBytes>,
    Option<PyBackedBytes>,
    Option<i64>,
    u64,
);

#[pyclass(name = "Batch", module = "textshoal._core", frozen)]
pub struct PyBatch(pub Batch);

#[pymethods]
impl PyBatch {
    #[new]
    fn new() -> Self {
        Self(Batch::default())
    }

    #[staticmethod]
    #[pyo3(signature = (items, mapping = None, origin = "item", first_number = Some(0)))]
    fn from_objects(
        items: &Bound<'_, PyAny>,
        mapping: Option<&PyFieldMapping>,
        origin: &str,
        first_number: Option<u64>,
    ) -> PyResult<Self> {
        let (mut batch, mapping) = (Batch::default(), get_mapping_or_default(mapping));
        if items.is_instance_of::<PyString>() || items.is_instance_of::<PyDict>() {
            batch.push(
                objects::parse_object(items, mapping, true)?,
                origin,
                first_number,
            );
            return Ok(Self(batch));
        }
        for (index, item) in items.try_iter()?.enumerate() {
            let parsed = objects::parse_object(&item?, mapping, is_sampled(index))?;
            let number = first_number.map(|number| number.saturating_add(index as u64));
            batch.push(parsed, origin, number);
        }
        Ok(Self(batch))
    }

    #[staticmethod]
    #[pyo3(signature = (columns, row_count, mapping = None, origin = "row", first_number = 0))]
    fn from_columns(
        columns: Vec<(String, columns::Column<'_>)>,
        row_count: u64,
        mapping: Option<&PyFieldMapping>,
        origin: &str,
        first_number: u64,
    ) -> PyResult<Self> {
        let row_numbers = first_number..first_number.saturating_add(row_count);
        columns::parse_columns(
            &columns,
            row_numbers,
            get_mapping_or_default(mapping),
            origin,
        )
        .map(Self)
    }

    #[staticmethod]
    #[pyo3(signature = (data, mapping = None, max_record_count = usize::MAX))]
    fn from_json(
        py: Python<'_>,
        data: &[u8],
        mapping: Option<&PyFieldMapping>,
        max_record_count: usize,
    ) -> PyResult<Self> {
        let mapping = get_mapping_or_default(mapping);
        let batch = py.detach(|| input::parse_json_batch(data, mapping, max_record_count));
        batch.map(Self).map_err(to_input_error)
    }

    #[staticmethod]
    #[pyo3(signature = (messages, origin, mapping = None))]
    fn from_messages(
        messages: Vec<Message>,
        origin: &str,
        mapping: Option<&PyFieldMapping>,
    ) -> Self {
        let (mut batch, mapping) = (Batch::default(), get_mapping_or_default(mapping));
        for (index, (value, key, time, offset)) in messages.into_iter().enumerate() {
            let (value, key) = (value.as_deref(), key.as_deref());
            let parsed = input::parse_message(value, key, time, mapping, is_sampled(index));
            batch.push(parsed, origin, Some(offset));
        }
        Self(batch)
    }

    #[staticmethod]
    fn from_removals(ids: Vec<String>) -> Self {
        let records: Vec<_> = ids.into_iter().map(|id| Record::Removal { id }).collect();
        Self(records.into())
    }

    #[staticmethod]
    #[pyo3(signature = (location, reason, raw = None))]
    fn from_reject(location: &str, reason: String, raw: Option<&[u8]>) -> Self {
        let mut batch = Batch::default();
        let record = Record::reject(None, RejectReason::Other(reason), raw.unwrap_or_default());
        batch.push(record, location, None);
        Self(batch)
    }

    #[staticmethod]
    fn concat(py: Python<'_>, batches: Vec<Py<Self>>) -> PyResult<Py<Self>> {
        if let [batch] = &batches[..] {
            return Ok(batch.clone_ref(py));
        }
        let mut result = Batch::default();
        for Self(batch) in batches.iter().map(Py::get) {
            result.extend_from(batch, 0..batch.records.len());
        }
        Py::new(py, Self(result))
    }

    fn take(&self, indices: Vec<usize>) -> Self {
        let mut result = Batch::default();
        result.extend_from(&self.0, indices);
        Self(result)
    }

    fn __len__(&self) -> usize {
        self.0.records.len()
    }

    fn format_location(&self, index: usize) -> String {
        self.0.format_location(index)
    }

    fn get_unparsed_times(&self) -> Vec<(usize, Option<&str>, String)> {
        let errors = self.0.unparsed_times.iter();
        errors
            .map(|(index, error)| (*index, error.get_zone(), error.to_string()))
            .collect()
    }

    fn get_used_fields(&self) -> Vec<(&str, &str)> {
        let fields = self.0.field_report.used_fields.iter();
        fields
            .map(|(role, name)| (role.as_str(), name.as_str()))
            .collect()
    }

    fn get_time_candidate(&self) -> Option<&str> {
        self.0.field_report.time_candidate.as_deref()
    }

    fn get_event_times(&self) -> Vec<Option<i64>> {
        let times = self.0.records.iter().map(|record| match record {
            Record::Document(document) => document.time,
            _ => None,
        });
        times.collect()
    }

    fn get_document_ids(&self) -> Vec<Option<&str>> {
        let ids = self.0.records.iter().map(|record| match record {
            Record::Document(document) => document.id.as_deref(),
            _ => None,
        });
        ids.collect()
    }

    fn get_ambiguous_dates(&self) -> Vec<(usize, &str)> {
        let records = self.0.records.iter().enumerate();
        let values = records.filter_map(|(index, record)| match record {
            Record::Reject {
                reason: RejectReason::AmbiguousDate(error),
                ..
            } => Some((index, error.value.as_str())),
            _ => None,
        });
        values.collect()
    }

    fn has_valid_record(&self) -> bool {
        (self.0.records.iter()).any(|record| !matches!(record, Record::Reject { .. }))
    }

    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(&self.0.records).expect("records contain only JSON values")
    }

    fn get_texts_to_embed(&self) -> Vec<Option<Cow<'_, str>>> {
        let texts = self.0.iter_texts_to_embed().map(|text| match text? {
            Cow::Borrowed(text) => Some(strip_html(text)),
            Cow::Owned(text) => Some(strip_html(&text).into_owned().into()),
        });
        texts.collect()
    }

    fn with_vectors(&self, matrix: PyReadonlyArray2<'_, f32>) -> PyResult<Self> {
        let matrix = matrix.as_array();
        let vectors = matrix.outer_iter().map(|row| row.to_vec()).collect();
        self.0
            .with_vectors(vectors)
            .map(Self)
            .map_err(to_input_error)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Batch::from_bytes(data)
            .map(Self)
            .map_err(|error| StateError::new_err(error.to_string()))
    }
}

#[pyfunction]
#[pyo3(signature = (data, charset = None))]
fn decode_text<'a>(data: &'a [u8], charset: Option<&str>) -> Cow<'a, str> {
    input::decode_text(data, charset)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_RECORD_BYTES", input::MAX_RECORD_BYTES)?;
    module.add_function(wrap_pyfunction!(decode_text, module)?)?;
    module.add_class::<block_parser::PyBlockParser>()?;
    module.add_class::<PyFieldMapping>()?;
    module.add_class::<PyBatch>()
}
