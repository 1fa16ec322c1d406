//! The parser of text files.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use textshoal_input::{BlockParser, FilePosition, ParsedBlock, TextFormat};

use super::{PyBatch, PyFieldMapping};

#[pyclass(name = "BlockParser", module = "textshoal._core", frozen)]
pub struct PyBlockParser(BlockParser);

#[pymethods]
impl PyBlockParser {
    #[new]
    #[pyo3(signature = (syntax, mapping, delimiter = b',', header = Vec::new(), shard = (0, 1)))]
    fn new(
        syntax: &str,
        mapping: &PyFieldMapping,
        delimiter: u8,
        header: Vec<String>,
        shard: (u32, u32),
    ) -> PyResult<Self> {
        let format = match syntax {
            "lines" => TextFormat::Lines,
            "jsonl" => TextFormat::JsonLines,
            "json" => TextFormat::Json,
            "nested-json" => TextFormat::NestedJson,
            "csv" => TextFormat::Csv { delimiter, header },
            _ => return Err(PyValueError::new_err(format!("unknown syntax {syntax}"))),
        };
        let (shard_index, shard_count) = shard;
        Ok(Self(BlockParser::new(
            format,
            mapping.0.clone(),
            shard_index,
            shard_count,
        )))
    }

    #[pyo3(signature = (data, file_name, position, is_eof, thread_count = 1))]
    fn parse_block(
        &self,
        py: Python<'_>,
        data: &[u8],
        file_name: &str,
        position: (u64, Option<u64>),
        is_eof: bool,
        thread_count: usize,
    ) -> (PyBatch, u64, Option<u64>) {
        let (offset, line) = position;
        let position = FilePosition { offset, line };
        let ParsedBlock {
            batch,
            next_position,
        } = py.detach(|| {
            self.0
                .parse_block(data, file_name, position, is_eof, thread_count)
        });
        (PyBatch(batch), next_position.offset, next_position.line)
    }

    fn preview_records(
        &self,
        data: &[u8],
        is_eof: bool,
        max_record_count: usize,
    ) -> Vec<(Vec<String>, u64)> {
        self.0.preview_records(data, is_eof, max_record_count)
    }

    fn find_next_shard_offset(&self, offset: u64) -> u64 {
        self.0.find_next_shard_offset(offset)
    }
}
