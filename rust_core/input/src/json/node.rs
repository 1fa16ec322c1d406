//! Unparsed JSON as a [`Node`].

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::{FieldValue, MAX_TIMESTAMP_BYTES, Member, Node, join_list_items};

/// Parses one level of an object.
pub(crate) fn parse_members(json: &str) -> serde_json::Result<Vec<Member<'_, &RawValue>>> {
    serde_json::from_str(json).map(|Members(members)| members)
}

impl<'a> Node<'a> for &'a RawValue {
    type Error = Infallible;

    fn is_object(&self) -> bool {
        self.get().starts_with('{')
    }

    fn to_json(&self, depth: usize) -> Result<String, Infallible> {
        let json = self.get();
        // An unpaired surrogate would make the output invalid for most parsers.
        if serde_json::from_str::<serde_json::Value>(json).is_err() {
            return crate::convert_to_json(self, depth);
        }
        // A line break can occur only between tokens.
        Ok(json.replace(['\n', '\r'], ""))
    }

    fn may_be_timestamp(&self) -> bool {
        self.get().len() <= MAX_TIMESTAMP_BYTES
    }

    fn list_members(&self) -> Vec<Member<'a, Self>> {
        let members = self.is_object().then(|| parse_members(self.get()).ok());
        members.flatten().unwrap_or_default()
    }

    fn to_value(&self) -> Result<Option<FieldValue<'a>>, Infallible> {
        let json = self.get();
        Ok(match json.as_bytes().first() {
            None | Some(b'n') => None,
            Some(b'"') if !json.contains('\\') => {
                Some(FieldValue::Text(json[1..json.len() - 1].into()))
            }
            Some(b'"') => {
                (serde_json::from_str(json).ok()).map(|LossyString(text)| FieldValue::Text(text))
            }
            Some(&first @ (b't' | b'f')) => Some(FieldValue::Boolean(first == b't')),
            Some(b'{') => Some(FieldValue::Unsupported("an object")),
            Some(b'[') => Some(parse_list(json)),
            Some(_) => Some(FieldValue::Number(json.into())),
        })
    }
}

fn parse_list(json: &str) -> FieldValue<'_> {
    if let Ok(vector) = serde_json::from_str(json) {
        return FieldValue::Vector(vector);
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
    let items: Vec<_> = items.into_iter().map(ListItem).collect();
    let Ok(value) = join_list_items(&items);
    value
}

/// A node in which lists are not converted, which bounds the recursion.
struct ListItem<'a>(&'a RawValue);

impl<'a> Node<'a> for ListItem<'a> {
    type Error = Infallible;

    fn is_object(&self) -> bool {
        self.0.is_object()
    }

    fn list_members(&self) -> Vec<Member<'a, Self>> {
        let members = self.0.list_members().into_iter();
        members.map(|(name, raw)| (name, Self(raw))).collect()
    }

    fn to_value(&self) -> Result<Option<FieldValue<'a>>, Infallible> {
        if self.0.get().starts_with('[') {
            return Ok(Some(FieldValue::Unsupported("a nested list")));
        }
        self.0.to_value()
    }
}

struct Members<'a>(Vec<Member<'a, &'a RawValue>>);

/// A string in which an unpaired surrogate, as at the end of a truncated tweet, is replaced.
struct LossyString<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((LossyString(name), raw)) = map.next_entry()? {
            self.0.push((name, raw));
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for LossyString<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(LossyString(Cow::Borrowed("")))
    }
}

impl<'de> Visitor<'de> for LossyString<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self, E> {
        Ok(LossyString(decode_lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(LossyString(decode_lossy(bytes).into_owned().into()))
    }
}

fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}
