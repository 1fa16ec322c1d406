//! Records from the columns of a table.

use std::borrow::Cow;
use std::ops::Range;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyList;
use textshoal_input::{Batch, FieldMapping, FieldValue, Member, RecordBuilder, is_sampled};

use super::objects::{PyNode, format_object};

const NOT_A_TIME: i64 = i64::MIN;

#[derive(FromPyObject)]
pub enum Column<'py> {
    Objects(Bound<'py, PyList>),
    /// Milliseconds since the Unix epoch, with NumPy's NaT for a missing value.
    Timestamps(PyReadonlyArray1<'py, i64>),
    Vectors(PyReadonlyArray2<'py, f32>),
}

impl<'py> Column<'py> {
    fn get_cell(&self, index: usize) -> PyResult<PyNode<'py>> {
        Ok(PyNode::Converted(match self {
            Self::Objects(objects) => return objects.get_item(index).map(PyNode::new),
            Self::Timestamps(times) => (times.get(index).copied())
                .filter(|&time| time != NOT_A_TIME)
                .map(FieldValue::TimestampMs),
            Self::Vectors(matrix) => Some(matrix.as_array())
                .filter(|matrix| index < matrix.nrows())
                .map(|matrix| FieldValue::Vector(matrix.row(index).to_vec())),
        }))
    }
}

pub fn parse_columns(
    columns: &[(String, Column<'_>)],
    row_numbers: Range<u64>,
    mapping: &FieldMapping,
    origin: &str,
) -> PyResult<Batch> {
    let (mut batch, mut cells) = (Batch::default(), Vec::with_capacity(columns.len()));
    for (index, number) in row_numbers.enumerate() {
        cells.clear();
        for (name, column) in columns {
            cells.push((Cow::from(name), column.get_cell(index)?));
        }
        let mut builder = RecordBuilder::new(mapping, is_sampled(index));
        builder.add_members(&cells)?;
        batch.push(
            builder.build(&cells, || format_row(&cells))?,
            origin,
            Some(number),
        );
    }
    Ok(batch)
}

fn format_row(cells: &[Member<PyNode>]) -> String {
    let pairs = cells.iter().filter_map(|(name, cell)| match cell {
        PyNode::Object { object, .. } => Some(format!("{name}: {}", format_object(object))),
        PyNode::Converted(_) => None,
    });
    pairs.collect::<Vec<_>>().join(", ")
}
