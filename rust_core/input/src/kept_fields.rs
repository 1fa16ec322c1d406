//! Copies the input fields that the user chose, so that outputs can repeat them.

use serde_json::Value;

use crate::field_mapping::normalize_path;
use crate::{FieldValue, MAX_NESTING_DEPTH, Member, Node};

/// The limit for the JSON of all kept fields of one record.
pub const MAX_KEPT_BYTES: usize = 65_536;

/// Returns a JSON object with a member for each of `paths`, which is null if the field is missing.
/// `constants` supply the fields that `members` lack.
pub(crate) fn serialize_kept_fields<'a, N: Node<'a>>(
    paths: &[String],
    members: &[Member<'a, N>],
    constants: &[(String, String)],
) -> Result<String, N::Error> {
    let mut pairs = Vec::with_capacity(paths.len());
    for path in paths {
        let json = find_json(members, path, 0)?.unwrap_or_else(|| {
            let constant = constants.iter().find(|(name, _)| name == path);
            Value::from(constant.map(|(_, value)| value.as_str())).to_string()
        });
        pairs.push((path.as_str(), json));
    }
    Ok(join_members(pairs))
}

/// An exact name has precedence over one that differs in case or punctuation.
fn find_json<'a, N: Node<'a>>(
    members: &[Member<'a, N>],
    path: &str,
    depth: usize,
) -> Result<Option<String>, N::Error> {
    let find_member = |expected: &str| {
        let exact = members.iter().find(|(name, _)| name == expected);
        exact.or_else(|| {
            let expected = normalize_path(expected);
            (members.iter()).find(|(name, _)| normalize_path(name) == expected)
        })
    };
    if let Some((_, node)) = find_member(path) {
        return node.to_json(0).map(Some);
    }
    match path.split_once('.').filter(|_| depth < MAX_NESTING_DEPTH) {
        Some((parent, rest)) if let Some((_, node)) = find_member(parent) => {
            find_json(&node.list_members(), rest, depth + 1)
        }
        _ => Ok(None),
    }
}

/// The JSON of a node that has no source text. `depth` is the number of enclosing values.
pub fn convert_to_json<'a, N: Node<'a>>(node: &N, depth: usize) -> Result<String, N::Error> {
    if node.is_object() && depth < MAX_NESTING_DEPTH {
        let members = node.list_members();
        let pairs = (members.iter()).map(|(name, node)| Ok((&**name, node.to_json(depth + 1)?)));
        return Ok(join_members(pairs.collect::<Result<_, _>>()?));
    }
    let value = match node.to_value()? {
        None | Some(FieldValue::Unsupported(_)) => Value::Null,
        Some(FieldValue::Text(text)) => text.into(),
        Some(FieldValue::Number(text)) if text.parse().is_ok_and(f64::is_finite) => {
            return Ok(text.into_owned());
        }
        Some(FieldValue::Number(_)) => Value::Null,
        Some(FieldValue::Boolean(value)) => value.into(),
        Some(FieldValue::TimestampMs(time_ms)) => time_ms.into(),
        Some(FieldValue::Vector(vector)) => {
            return Ok(serde_json::to_string(&vector).expect("numbers are serializable"));
        }
    };
    Ok(value.to_string())
}

fn join_members(pairs: Vec<(&str, String)>) -> String {
    let members = pairs.iter();
    let members = members.map(|(name, json)| format!("{}:{json}", Value::from(*name)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
