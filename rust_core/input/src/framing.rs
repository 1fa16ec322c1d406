//! Finds record boundaries without parsing the records.
//!
//! A function returns `None` if more data could change its result. `is_eof` means that no data
//! follows.

use memchr::{memchr2, memchr2_iter};

/// Returns the end of the line break at `index`: LF, CRLF, CR, or the end of the file.
pub(crate) fn skip_line_break(data: &[u8], index: usize, is_eof: bool) -> Option<usize> {
    match data[index..] {
        [b'\r', b'\n', ..] => Some(index + 2),
        [] | [b'\r'] => is_eof.then_some(data.len()),
        _ => Some(index + 1),
    }
}

/// Returns the length of the first line, including its line break.
pub(crate) fn find_line_end(data: &[u8], is_eof: bool) -> Option<usize> {
    let index = memchr2(b'\n', b'\r', data).unwrap_or(data.len());
    skip_line_break(data, index, is_eof)
}

pub(crate) fn count_line_breaks(data: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', data)
        .filter(|&index| !data[index..].starts_with(b"\r\n"))
        .count() as u64
}

/// Returns the length of the first JSON value.
///
/// Only brackets and quotes are examined, so an invalid value becomes one reject and the values
/// after it are still parsed.
pub(crate) fn find_json_value_end(data: &[u8], is_eof: bool) -> Option<usize> {
    let (mut index, mut depth) = (0, 0_usize);
    while let Some(&byte) = data.get(index) {
        match byte {
            b',' | b']' | b'\n' if depth == 0 && index > 0 => return Some(index),
            b'"' => index += 1 + find_closing_quote(&data[index + 1..]).unwrap_or(data.len()),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(index + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        index += 1;
    }
    is_eof.then_some(data.len())
}

/// `data` starts after the opening quote of a JSON string.
pub(crate) fn find_closing_quote(data: &[u8]) -> Option<usize> {
    let mut index = 0;
    loop {
        index += memchr2(b'"', b'\\', data.get(index..)?)?;
        if data[index] == b'"' {
            return Some(index);
        }
        index += 2;
    }
}
