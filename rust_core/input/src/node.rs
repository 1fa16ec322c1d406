//! The data model that JSON, CSV and Python objects share.

use std::borrow::Cow;

use crate::MAX_NESTING_DEPTH;
use crate::field_mapping::normalize_path;
use crate::field_names::LIST_ITEM_WRAPPERS;
use crate::record::truncate;

const MAX_LEAF_COUNT: usize = 2_000;
const MAX_LEAF_NAME_BYTES: usize = 200;

/// A non-null value of a field.
#[derive(Debug, Clone, PartialEq)]
pub enum FieldValue<'a> {
    Text(Cow<'a, str>),
    /// In its source notation, so that a long id keeps its digits.
    Number(Cow<'a, str>),
    Boolean(bool),
    TimestampMs(i64),
    Vector(Vec<f32>),
    /// The description of a type that no role accepts, such as "a mixed list".
    Unsupported(&'static str),
}

impl FieldValue<'_> {
    pub(crate) fn describe_type(&self) -> &'static str {
        match self {
            Self::Text(_) => "a string",
            Self::Number(_) => "a number",
            Self::Boolean(_) => "a boolean",
            Self::TimestampMs(_) => "a time",
            Self::Vector(_) => "a list of numbers",
            Self::Unsupported(description) => description,
        }
    }

    pub(crate) fn into_owned(self) -> FieldValue<'static> {
        match self {
            Self::Text(text) => FieldValue::Text(text.into_owned().into()),
            Self::Number(text) => FieldValue::Number(text.into_owned().into()),
            Self::Boolean(value) => FieldValue::Boolean(value),
            Self::TimestampMs(time) => FieldValue::TimestampMs(time),
            Self::Vector(vector) => FieldValue::Vector(vector),
            Self::Unsupported(description) => FieldValue::Unsupported(description),
        }
    }
}

pub type Member<'a, N> = (Cow<'a, str>, N);

/// A value that is converted on demand, so that unused fields cost nothing.
pub trait Node<'a>: Sized {
    type Error;

    fn is_object(&self) -> bool;

    /// Whether the value is short and of a type that can be a timestamp. This must be cheap.
    fn may_be_timestamp(&self) -> bool {
        true
    }

    /// Returns the members of an object, and none for any other value.
    fn list_members(&self) -> Vec<Member<'a, Self>>;

    /// Returns `None` for null.
    fn to_value(&self) -> Result<Option<FieldValue<'a>>, Self::Error>;

    /// Returns the value as one line of JSON. `depth` is the number of enclosing values.
    fn to_json(&self, depth: usize) -> Result<String, Self::Error> {
        crate::convert_to_json(self, depth)
    }
}

/// A cell of a CSV row.
impl<'a> Node<'a> for &'a str {
    type Error = std::convert::Infallible;

    fn is_object(&self) -> bool {
        false
    }

    fn list_members(&self) -> Vec<Member<'a, Self>> {
        Vec::new()
    }

    fn to_value(&self) -> Result<Option<FieldValue<'a>>, Self::Error> {
        Ok(Some(FieldValue::Text(Cow::Borrowed(self))))
    }
}

/// Converts a list of strings or of objects with a text to one text.
///
/// A list that mixes both is formatted text, whose parts are concatenated. The items of any other
/// list are paragraphs.
pub fn join_list_items<'a, N: Node<'a>>(items: &[N]) -> Result<FieldValue<'a>, N::Error> {
    let mut parts = Vec::with_capacity(items.len());
    for item in items {
        let value = if item.is_object() {
            let is_wrapper = |name: &str| LIST_ITEM_WRAPPERS.contains(&&*normalize_path(name));
            let mut members = item.list_members().into_iter();
            let member = members.find(|(name, _)| is_wrapper(name));
            member
                .map(|(_, node)| node.to_value())
                .transpose()?
                .flatten()
        } else {
            item.to_value()?
        };
        match value {
            Some(FieldValue::Text(text)) => parts.push(text),
            // An image or another block without a text.
            None if item.is_object() => {}
            _ => return Ok(FieldValue::Unsupported("a mixed list")),
        }
    }
    let object_count = items.iter().filter(|item| item.is_object()).count();
    if parts.is_empty() && object_count > 0 {
        return Ok(FieldValue::Unsupported("a list of objects without a text"));
    }
    let is_formatted_text = 0 < object_count && object_count < items.len();
    let separator = if is_formatted_text { "" } else { "\n" };
    Ok(FieldValue::Text(parts.join(separator).into()))
}

/// Calls `visit` with the dotted path of each value that is not an object with members.
pub(crate) fn visit_leaves<'a, N: Node<'a>>(
    members: &[Member<'a, N>],
    visit: &mut dyn FnMut(String, &N),
) {
    fn visit_level<'a, N: Node<'a>>(
        members: &[Member<'a, N>],
        prefix: &str,
        depth: usize,
        remaining_count: &mut usize,
        visit: &mut dyn FnMut(String, &N),
    ) {
        for (name, node) in members {
            if *remaining_count == 0 {
                return;
            }
            let path = format!("{prefix}{}", truncate(name, MAX_LEAF_NAME_BYTES));
            let children = (depth < MAX_NESTING_DEPTH).then(|| node.list_members());
            if let Some(children) = children.filter(|children| !children.is_empty()) {
                visit_level(&children, &(path + "."), depth + 1, remaining_count, visit);
            } else {
                *remaining_count -= 1;
                visit(path, node);
            }
        }
    }
    visit_level(members, "", 1, &mut { MAX_LEAF_COUNT }, visit);
}

pub(crate) fn list_leaf_paths<'a, N: Node<'a>>(members: &[Member<'a, N>]) -> Vec<String> {
    let mut paths = Vec::new();
    visit_leaves(members, &mut |path, _| paths.push(path));
    paths
}
