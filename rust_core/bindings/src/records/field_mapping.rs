//! Field names and timestamp options.

use std::sync::LazyLock;

use pyo3::prelude::*;
use textshoal_input::{FieldMapping, Role, TimestampParser};

use super::to_input_error;

#[pyclass(name = "FieldMapping", module = "textshoal._core", frozen)]
pub struct PyFieldMapping(pub FieldMapping);

#[pymethods]
impl PyFieldMapping {
    #[new]
    #[pyo3(signature = (overrides = Vec::new(), dates = "auto", timezone = None, constants = Vec::new(), kept_paths = Vec::new()))]
    fn new(
        overrides: Vec<(String, String)>,
        dates: &str,
        timezone: Option<&str>,
        constants: Vec<(String, String)>,
        kept_paths: Vec<String>,
    ) -> PyResult<Self> {
        let overrides = overrides.iter().map(|(role, name)| (&**role, &**name));
        let mut mapping = (dates.parse())
            .and_then(|style| TimestampParser::new(style, timezone))
            .and_then(|parser| FieldMapping::new(overrides, parser))
            .map_err(to_input_error)?;
        mapping.constants = constants;
        mapping.kept_paths = kept_paths;
        Ok(Self(mapping))
    }

    #[getter]
    fn has_timezone(&self) -> bool {
        self.0.timestamp_parser.has_timezone()
    }

    fn may_contain_fields(&self, name: &str) -> bool {
        self.0.may_contain_fields(name)
    }

    fn is_kept(&self, name: &str) -> bool {
        self.0.is_kept(name)
    }

    fn get_roles(&self, name: &str) -> Vec<&'static str> {
        let field_match = self.0.match_field(name).unwrap_or_default();
        field_match.iter_roles().map(Role::as_str).collect()
    }

    #[pyo3(signature = (text, language = None))]
    fn parse_timestamp(&self, text: &str, language: Option<&str>) -> PyResult<i64> {
        (self.0.timestamp_parser.parse(text, language)).map_err(to_input_error)
    }
}

pub fn get_mapping_or_default(mapping: Option<&PyFieldMapping>) -> &FieldMapping {
    static DEFAULT: LazyLock<FieldMapping> = LazyLock::new(FieldMapping::default);
    mapping.map_or(&DEFAULT, |mapping| &mapping.0)
}
