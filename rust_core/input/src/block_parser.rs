//! Parses a text file one block at a time.
//!
//! The parser keeps no state between blocks, so reading can resume after any record.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::csv::Dialect;
use crate::node::list_leaf_paths;
use crate::{
    Batch, FieldMapping, FieldMatch, FieldValue, MAX_RECORD_BYTES, ParsedRecord, Record,
    RecordBuilder, RejectReason, framing, is_sampled, json,
};

/// Shards own alternating stripes of a file. The first stripes are small, so that a small file is
/// also distributed; later stripes are large enough to skip with a seek.
const SMALL_STRIPE_BYTES: u64 = 4 << 10;
const LARGE_STRIPE_BYTES: u64 = 4 << 20;
const LARGE_STRIPE_START: u64 = 64 << 20;
const MIN_FRAMES_PER_THREAD: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, PartialEq)]
pub enum TextFormat {
    Lines,
    JsonLines,
    /// The items of top-level arrays, or concatenated values.
    Json,
    /// The items of one array that is nested in an object.
    NestedJson,
    Csv {
        delimiter: u8,
        header: Vec<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FilePosition {
    pub offset: u64,
    /// `None` once a shard has skipped the stripes of other shards.
    pub line: Option<u64>,
}

impl FilePosition {
    pub const START: Self = Self {
        offset: 0,
        line: Some(1),
    };
}

pub struct ParsedBlock {
    pub batch: Batch,
    /// Where the next block must start.
    pub next_position: FilePosition,
}

pub struct BlockParser {
    format: TextFormat,
    mapping: FieldMapping,
    column_matches: Vec<Option<FieldMatch>>,
    shard_index: u64,
    shard_count: u64,
}

/// The bytes of one record.
struct Frame<'a> {
    bytes: &'a [u8],
    position: FilePosition,
}

impl BlockParser {
    pub fn new(
        format: TextFormat,
        mapping: FieldMapping,
        shard_index: u32,
        shard_count: u32,
    ) -> Self {
        let column_matches = match &format {
            TextFormat::Csv { header, .. } => header
                .iter()
                .map(|name| mapping.match_field(name))
                .collect(),
            _ => Vec::new(),
        };
        Self {
            format,
            mapping,
            column_matches,
            shard_index: shard_index.into(),
            shard_count: shard_count.max(1).into(),
        }
    }

    /// Returns the first offset at or after `offset` that belongs to this shard.
    pub fn find_next_shard_offset(&self, offset: u64) -> u64 {
        let is_small = offset < LARGE_STRIPE_START;
        let width = if is_small {
            SMALL_STRIPE_BYTES
        } else {
            LARGE_STRIPE_BYTES
        };
        let (stripe, count) = (offset / width, self.shard_count);
        let distance = (self.shard_index + count - stripe % count) % count;
        let start = (stripe + distance).saturating_mul(width);
        if is_small && start >= LARGE_STRIPE_START {
            return self.find_next_shard_offset(LARGE_STRIPE_START);
        }
        start.max(offset)
    }

    /// Parses the complete records in `data`, which starts at `position` of the file.
    pub fn parse_block(
        &self,
        data: &[u8],
        file_name: &str,
        position: FilePosition,
        is_eof: bool,
        thread_count: usize,
    ) -> ParsedBlock {
        let (mut frames, next_position) = self.split_frames(data, position, is_eof);
        frames.retain(|Frame { position, .. }| {
            self.find_next_shard_offset(position.offset) == position.offset
        });
        let chunk_size = (frames.len() / thread_count.max(1) + 1).max(MIN_FRAMES_PER_THREAD);
        let unit = if position.line.is_some() {
            "line"
        } else {
            "byte"
        };
        let (origin, mut batch) = (format!("{file_name} {unit}"), Batch::default());
        batch.records.reserve(frames.len());
        std::thread::scope(|scope| {
            let mut chunks = frames.chunks(chunk_size);
            let first_chunk = chunks.next().unwrap_or_default();
            let parse_chunk = |chunk| {
                let mut records = Vec::new();
                self.parse_frames(chunk, false, |parsed, number| {
                    records.push((parsed, number))
                });
                records
            };
            let workers: Vec<_> = chunks
                .map(|chunk| scope.spawn(move || parse_chunk(chunk)))
                .collect();
            let mut push = |parsed, number| batch.push(parsed, &origin, Some(number));
            self.parse_frames(first_chunk, true, &mut push);
            for worker in workers {
                let records = worker.join().expect("parsing a record never panics");
                records
                    .into_iter()
                    .for_each(|(parsed, number)| push(parsed, number));
            }
        });
        ParsedBlock {
            batch,
            next_position,
        }
    }

    /// Returns the cells (CSV) or the dotted field names (JSON) of the first records, each with
    /// the record's offset.
    pub fn preview_records(
        &self,
        data: &[u8],
        is_eof: bool,
        max_record_count: usize,
    ) -> Vec<(Vec<String>, u64)> {
        let (frames, _) = self.split_frames(data, FilePosition::START, is_eof);
        let preview = |frame: &Frame| {
            let text = String::from_utf8_lossy(frame.bytes);
            let names = match self.get_dialect() {
                Some(dialect) => (dialect.split_row(&text).iter())
                    .map(|cell| cell.trim().to_owned())
                    .collect(),
                None => list_leaf_paths(&json::parse_members(&text).unwrap_or_default()),
            };
            (names, frame.position.offset)
        };
        frames.iter().take(max_record_count).map(preview).collect()
    }

    fn get_dialect(&self) -> Option<Dialect> {
        let TextFormat::Csv { delimiter, header } = &self.format else {
            return None;
        };
        Some(Dialect {
            delimiter: *delimiter,
            column_count: header.len(),
        })
    }

    fn split_frames<'a>(
        &self,
        mut data: &'a [u8],
        mut position: FilePosition,
        is_eof: bool,
    ) -> (Vec<Frame<'a>>, FilePosition) {
        let mut frames = Vec::new();
        while !data.is_empty()
            && let Some((length, is_record)) = self.find_frame_end(data, is_eof)
        {
            let bytes;
            (bytes, data) = data.split_at(length);
            if is_record && !bytes.trim_ascii().is_empty() {
                frames.push(Frame { bytes, position });
            }
            // The position stays before a partial last line, which the writer may still complete.
            if self.format == TextFormat::JsonLines && data.is_empty() && is_partial_line(bytes) {
                break;
            }
            position.offset += length as u64;
            position.line = (position.line).map(|line| line + framing::count_line_breaks(bytes));
        }
        (frames, position)
    }

    /// Returns the length of the record or separator that `data` starts with, and whether it is a
    /// record.
    fn find_frame_end(&self, data: &[u8], is_eof: bool) -> Option<(usize, bool)> {
        if data.starts_with(BYTE_ORDER_MARK) {
            return Some((BYTE_ORDER_MARK.len(), false));
        }
        let length = match (&self.format, data[0]) {
            (TextFormat::Lines, _) => framing::find_line_end(data, is_eof),
            (TextFormat::JsonLines, _) => framing::find_line_end(data, is_eof)
                .or_else(|| (data.ends_with(b"}") && !is_partial_line(data)).then_some(data.len())),
            (TextFormat::Csv { .. }, _) => self.get_dialect()?.find_row_end(data, is_eof),
            // The rest of the enclosing object is a reject only if it contains more records.
            (TextFormat::NestedJson, b']') => {
                return is_eof.then(|| (data.len(), json::has_additional_records(data)));
            }
            (_, b'\r') => return Some((framing::skip_line_break(data, 0, is_eof)?, false)),
            (_, b'[' | b']' | b',' | b' ' | b'\t' | b'\n') => return Some((1, false)),
            _ => framing::find_json_value_end(data, is_eof),
        };
        length.map(|length| (length, true))
    }

    /// Calls `emit` with each record and its line number, or its offset if the line is unknown.
    fn parse_frames(
        &self,
        frames: &[Frame],
        is_first_chunk: bool,
        mut emit: impl FnMut(ParsedRecord, u64),
    ) {
        for (index, Frame { bytes, position }) in frames.iter().enumerate() {
            let number = position.line.unwrap_or(position.offset);
            let is_sampled = is_first_chunk && is_sampled(index);
            self.parse_frame(bytes, is_sampled, &mut |parsed| emit(parsed, number));
        }
    }

    fn parse_frame(&self, bytes: &[u8], is_sampled: bool, emit: &mut impl FnMut(ParsedRecord)) {
        let reject = |reason| Record::reject(None, reason, bytes.trim_ascii()).into();
        if bytes.len() > MAX_RECORD_BYTES {
            return emit(reject(RejectReason::RecordTooLarge));
        }
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
            return emit(reject(RejectReason::InvalidEncoding));
        };
        // DOS tools end a file with Ctrl-Z.
        let text = text.trim_end_matches(['\n', '\r', '\u{1a}']);
        match &self.format {
            _ if text.is_empty() => {}
            TextFormat::Lines => emit(ParsedRecord::from_text(text.into())),
            TextFormat::NestedJson if text.starts_with(']') => {
                emit(reject(RejectReason::AdditionalRecordArray));
            }
            TextFormat::Csv { header, .. } => {
                self.parse_row(text, header, is_sampled)
                    .into_iter()
                    .for_each(emit);
            }
            _ => {
                let parsed = json::parse_record(text, &self.mapping, is_sampled);
                if parsed.is_missing_content()
                    && let Some(records) = json::parse_page(text, &self.mapping)
                {
                    return records.into_iter().for_each(emit);
                }
                emit(parsed);
            }
        }
    }

    /// Returns `None` for an empty row or a repeated header.
    fn parse_row(&self, text: &str, header: &[String], is_sampled: bool) -> Option<ParsedRecord> {
        let mut cells = self.get_dialect()?.split_row(text);
        let cell_count = 1 + cells.iter().rposition(|cell| !cell.trim().is_empty())?;
        if cells.iter().map(|cell| cell.trim()).eq(header) {
            return None;
        }
        if cell_count > header.len() {
            if header.len() > 1 {
                let column_count = header.len();
                let reason = RejectReason::TooManyCells {
                    cell_count,
                    column_count,
                };
                return Some(Record::reject(None, reason, text.as_bytes()).into());
            }
            cells = vec![text.into()];
        }
        let members: Vec<_> = (header.iter().zip(&cells))
            .map(|(name, cell)| (Cow::from(name), &**cell))
            .collect();
        let mut builder = RecordBuilder::new(&self.mapping, is_sampled);
        for ((name, cell), field_match) in members.iter().zip(&self.column_matches) {
            if let Some(field_match) = field_match {
                builder.add_value(name, field_match, FieldValue::Text((*cell).into()));
            }
        }
        let Ok(parsed) = builder.build(&members, || text);
        Some(parsed)
    }
}

fn is_partial_line(line: &[u8]) -> bool {
    !line.ends_with(b"\n")
        && !line.ends_with(b"\r")
        && serde_json::from_slice::<IgnoredAny>(line).is_err()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    fn list_formats() -> Vec<TextFormat> {
        let create_csv = |delimiter| TextFormat::Csv {
            delimiter,
            header: vec!["id".into(), "text".into()],
        };
        let json_formats = [
            TextFormat::JsonLines,
            TextFormat::Json,
            TextFormat::NestedJson,
        ];
        let other_formats = [TextFormat::Lines, create_csv(b','), create_csv(b'\t')];
        [json_formats, other_formats].concat()
    }

    fn parse_file(parser: &BlockParser, data: &[u8], thread_count: usize) -> Batch {
        (parser.parse_block(data, "file", FilePosition::START, true, thread_count)).batch
    }

    fn create_json_lines(count: usize) -> String {
        (0..count)
            .map(|id| format!("{{\"id\":{id},\"text\":\"item\"}}\n"))
            .collect()
    }

    #[test]
    fn reports_the_line_of_each_record() {
        let parser = BlockParser::new(TextFormat::JsonLines, FieldMapping::default(), 0, 1);
        let batch = parse_file(&parser, b"\"a\"\r\n\r\n\"\xff\"\r\"b\"", 1);
        let locations: Vec<_> = (0..3).map(|index| batch.format_location(index)).collect();
        assert_eq!(locations, ["file line 1", "file line 3", "file line 4"]);
        assert!(matches!(
            batch.records[1],
            Record::Reject {
                reason: RejectReason::InvalidEncoding,
                ..
            }
        ));
    }

    #[test]
    fn thread_count_does_not_change_the_batch() {
        let parser = BlockParser::new(TextFormat::JsonLines, FieldMapping::default(), 0, 1);
        let data = create_json_lines(500);
        let expected = parse_file(&parser, data.as_bytes(), 1);
        assert_eq!(expected.records.len(), 500);
        assert_eq!(parse_file(&parser, data.as_bytes(), 3), expected);
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn block_boundaries_do_not_change_the_records(
            text in r#"(\{"text":"a"\}|[1é",\t\r\n \[\]{}\\]){0,30}"#,
            boundary: prop::sample::Index,
        ) {
            let data = text.as_bytes();
            let boundary = boundary.index(data.len() + 1);
            for format in list_formats() {
                // A complete JSON line is emitted before its line break arrives.
                if format == TextFormat::JsonLines && data[..boundary].ends_with(b"}") {
                    continue;
                }
                let parser = BlockParser::new(format, FieldMapping::default(), 0, 1);
                let ParsedBlock { mut batch, next_position } =
                    parser.parse_block(&data[..boundary], "file", FilePosition::START, false, 1);
                let rest = &data[next_position.offset as usize..];
                let second = parser.parse_block(rest, "file", next_position, true, 1).batch;
                batch.extend_from(&second, 0..second.records.len());
                prop_assert_eq!(batch.to_bytes(), parse_file(&parser, data, 1).to_bytes());
            }
        }

        #[test]
        fn each_offset_belongs_to_one_shard(offset in 0..2 * LARGE_STRIPE_START, shard_count in 1..9_u32) {
            let is_owner = |&index: &u32| {
                let parser = BlockParser::new(TextFormat::Lines, FieldMapping::default(), index, shard_count);
                parser.find_next_shard_offset(offset) == offset
            };
            prop_assert_eq!((0..shard_count).filter(is_owner).count(), 1);
        }
    }
}
