//! Decoding of whole documents.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// Decodes `bytes` as browsers do, given the declared `charset`. Invalid bytes become U+FFFD.
///
/// A byte-order mark has precedence. A missing or unknown `charset` means UTF-8.
pub fn decode_text<'a>(bytes: &'a [u8], charset: Option<&str>) -> Cow<'a, str> {
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    encoding
        .map_or(UTF_8, Encoding::output_encoding)
        .decode(bytes)
        .0
}
