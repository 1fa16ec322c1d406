//! Records from Python objects.

use std::borrow::Cow;

use numpy::{AllowTypeChange, PyArrayLike1};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use textshoal_input::{
    FieldMapping, FieldValue, MAX_NESTING_DEPTH, MAX_TIMESTAMP_BYTES, Member, Node, ParsedRecord,
    Record, RecordBuilder, RejectReason, convert_to_json, join_list_items,
};

/// Parses a string, a mapping or a vector. Any other object becomes a reject.
pub fn parse_object(
    object: &Bound<'_, PyAny>,
    mapping: &FieldMapping,
    is_sampled: bool,
) -> PyResult<ParsedRecord> {
    if let Ok(text) = object.cast::<PyString>() {
        return Ok(ParsedRecord::from_text(text.to_string_lossy()));
    }
    let members = if let Some(dict) = convert_to_dict(object)? {
        PyNode::new(dict.into_any()).list_members()
    } else if let Some(vector @ FieldValue::Vector(_)) = PyNode::new(object.clone()).to_value()? {
        vec![("vector".into(), PyNode::Converted(Some(vector)))]
    } else {
        let type_name = object.get_type().name()?.to_string();
        let reason = RejectReason::UnsupportedType { type_name };
        return Ok(Record::reject(None, reason, format_object(object).as_bytes()).into());
    };
    let mut builder = RecordBuilder::new(mapping, is_sampled);
    builder.add_members(&members)?;
    builder.build(&members, || format_object(object))
}

pub fn format_object(object: &Bound<'_, PyAny>) -> String {
    object
        .repr()
        .map(|text| text.to_string())
        .unwrap_or_default()
}

fn convert_to_dict<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    if let Ok(dict) = object.cast::<PyDict>() {
        return Ok(Some(dict.clone()));
    }
    let Ok(mapping) = object.cast::<PyMapping>() else {
        return Ok(None);
    };
    let dict = PyDict::new(object.py());
    dict.update(mapping)?;
    Ok(Some(dict))
}

pub enum PyNode<'py> {
    Object {
        object: Bound<'py, PyAny>,
        /// Lists within a list are not converted, which bounds the recursion.
        is_in_list: bool,
    },
    /// A value that has no Python object, such as an element of a NumPy array.
    Converted(Option<FieldValue<'static>>),
}

impl<'py> PyNode<'py> {
    pub fn new(object: Bound<'py, PyAny>) -> Self {
        Self::Object {
            object,
            is_in_list: false,
        }
    }
}

impl<'a> Node<'a> for PyNode<'_> {
    type Error = PyErr;

    fn is_object(&self) -> bool {
        matches!(self, Self::Object { object, .. } if object.is_instance_of::<PyDict>())
    }

    fn to_json(&self, depth: usize) -> PyResult<String> {
        match self {
            Self::Object { object, .. }
                if depth < MAX_NESTING_DEPTH
                    && (object.is_instance_of::<PyList>()
                        || object.is_instance_of::<PyTuple>()) =>
            {
                let items = (object.try_iter()?).map(|item| Self::new(item?).to_json(depth + 1));
                Ok(format!(
                    "[{}]",
                    items.collect::<PyResult<Vec<_>>>()?.join(",")
                ))
            }
            _ => convert_to_json(self, depth),
        }
    }

    fn may_be_timestamp(&self) -> bool {
        let Self::Object { object, .. } = self else {
            return true;
        };
        if object.is_instance_of::<PyString>() {
            return object
                .len()
                .is_ok_and(|length| length <= MAX_TIMESTAMP_BYTES);
        }
        object.is_instance_of::<PyInt>()
            || object.is_instance_of::<PyFloat>()
            || object
                .hasattr(intern!(object.py(), "isoformat"))
                .unwrap_or(false)
    }

    fn list_members(&self) -> Vec<Member<'a, Self>> {
        let Self::Object { object, is_in_list } = self else {
            return Vec::new();
        };
        let Ok(dict) = object.cast::<PyDict>() else {
            return Vec::new();
        };
        let mut members = Vec::with_capacity(dict.len());
        members.extend(dict.iter().filter_map(|(name, object)| {
            let node = Self::Object {
                object,
                is_in_list: *is_in_list,
            };
            Some((copy_string(name.cast().ok()?), node))
        }));
        members
    }

    fn to_value(&self) -> PyResult<Option<FieldValue<'a>>> {
        match self {
            Self::Object { object, is_in_list } => convert_value(object, *is_in_list),
            Self::Converted(value) => Ok(value.clone()),
        }
    }
}

fn copy_string(string: &Bound<'_, PyString>) -> Cow<'static, str> {
    string.to_string_lossy().into_owned().into()
}

/// Returns `None` for the missing values of Python, NumPy and pandas.
fn convert_value(
    object: &Bound<'_, PyAny>,
    is_in_list: bool,
) -> PyResult<Option<FieldValue<'static>>> {
    Ok(Some(if let Ok(string) = object.cast::<PyString>() {
        FieldValue::Text(copy_string(string))
    } else if object.is_none() {
        return Ok(None);
    } else if let Ok(boolean) = object.cast::<PyBool>() {
        FieldValue::Boolean(boolean.is_true())
    } else if object.is_instance_of::<PyInt>() {
        match object.extract::<i128>() {
            Ok(number) => FieldValue::Number(number.to_string().into()),
            Err(_) => FieldValue::Unsupported("a number of over 38 digits"),
        }
    } else if let Ok(number) = object.cast::<PyFloat>() {
        if number.value().is_nan() {
            return Ok(None);
        }
        // The debug format keeps the decimal point or the exponent, as JSON does.
        FieldValue::Number(format!("{:?}", number.value()).into())
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        match std::str::from_utf8(bytes.as_bytes()) {
            Ok(text) => FieldValue::Text(text.to_owned().into()),
            Err(_) => FieldValue::Unsupported("binary"),
        }
    } else if object.hasattr(intern!(object.py(), "__len__"))? {
        if is_in_list {
            FieldValue::Unsupported("a nested list")
        } else {
            convert_sequence(object)?
        }
    } else {
        // The string forms of dates, NumPy scalars, decimals and UUIDs can all be parsed.
        let text = copy_string(&object.str()?);
        match &*text {
            "<NA>" | "NaT" | "nan" => return Ok(None),
            _ => FieldValue::Text(text),
        }
    }))
}

fn convert_sequence(object: &Bound<'_, PyAny>) -> PyResult<FieldValue<'static>> {
    let is_builtin = object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>();
    if !is_builtin && let Ok(array) = object.extract::<PyArrayLike1<f32, AllowTypeChange>>() {
        return Ok(FieldValue::Vector(array.as_array().to_vec()));
    }
    if let Ok(vector) = object.extract() {
        return Ok(FieldValue::Vector(vector));
    }
    let Ok(items) = object.extract::<Vec<Bound<'_, PyAny>>>() else {
        return Ok(FieldValue::Unsupported("a mixed list"));
    };
    let create_node = |object| PyNode::Object {
        object,
        is_in_list: true,
    };
    join_list_items(&items.into_iter().map(create_node).collect::<Vec<_>>())
}
