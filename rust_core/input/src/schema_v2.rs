//! Format 2 of a serialized batch: each document's kept fields, followed by format 1.

use crate::{Batch, Document, Record, schema_v1};

pub(crate) const VERSION: u8 = 2;

/// Uses format 1 if no document has kept fields.
pub(crate) fn serialize_batch(batch: &Batch) -> Vec<u8> {
    let kept_fields =
        (batch.records.iter().enumerate()).filter_map(|(index, record)| match record {
            Record::Document(document) => Some((index, document.kept_fields.as_deref()?)),
            _ => None,
        });
    let (kept_fields, base) = (
        Vec::from_iter(kept_fields),
        schema_v1::serialize_batch(batch),
    );
    if kept_fields.is_empty() {
        return base;
    }
    let mut bytes = vec![VERSION];
    postcard::to_extend(&kept_fields, &mut bytes).expect("writing to memory cannot fail");
    bytes.extend(&base[1..]);
    bytes
}

/// `payload` excludes the version byte.
pub(crate) fn deserialize_batch(payload: &[u8]) -> Result<Batch, String> {
    let (kept_fields, base): (Vec<(usize, String)>, _) =
        postcard::take_from_bytes(payload).map_err(|error| error.to_string())?;
    let mut batch = schema_v1::deserialize_batch(base).map_err(|error| error.to_string())?;
    for (index, json) in kept_fields {
        match batch.records.get_mut(index) {
            Some(Record::Document(Document { kept_fields, .. })) => *kept_fields = Some(json),
            _ => {
                return Err(format!(
                    "record {index} has kept fields, but is not a document"
                ));
            }
        }
    }
    Ok(batch)
}
