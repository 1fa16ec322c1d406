//! Rows of delimited text.
//!
//! The `csv` crate silently merges the rows after an unmatched quote into one cell. Here a quote
//! is literal unless its closing quote ends a cell and it does not enclose complete rows.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use crate::framing::{find_line_end, skip_line_break};

/// The share of its lines that must be rows for a quoted cell to be taken as literal quotes.
const MIN_ROW_PERCENT: usize = 90;
/// Commas and semicolons occur in prose, so fewer lines may match the header by chance.
const MIN_LINES_FOR_PROSE_DELIMITER: usize = 4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// Zero if the header is not known yet.
    pub column_count: usize,
}

enum CellStart {
    Unquoted,
    Quoted { content: Range<usize>, end: usize },
}

#[derive(Clone, Copy, PartialEq)]
enum CellShape {
    /// An id, a number or a date.
    Code,
    Word,
    Phrase,
}

/// Returns `None` unless `cell` starts with a letter or a digit.
fn classify_cell(cell: &[u8]) -> Option<CellShape> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    cell.first()
        .filter(|byte| is_letter(byte) || byte.is_ascii_digit())?;
    Some(if cell.contains(&b' ') && cell.iter().any(is_letter) {
        CellShape::Phrase
    } else if cell.iter().any(u8::is_ascii_digit) {
        CellShape::Code
    } else {
        CellShape::Word
    })
}

impl Dialect {
    /// Returns the length of the first row with its line break, or `None` if it needs more data.
    pub fn find_row_end(self, data: &[u8], is_eof: bool) -> Option<usize> {
        let end = self.scan_row(data, is_eof, |_, _| ())?;
        let first_line_end = find_line_end(&data[..end], true)?;
        let has_literal_quote = first_line_end < end && self.is_unquoted_rows(&data[..end]);
        Some(if has_literal_quote {
            first_line_end
        } else {
            end
        })
    }

    /// Splits one complete row.
    pub fn split_row(self, row: &str) -> Vec<Cow<'_, str>> {
        let mut cells = Vec::with_capacity(self.column_count);
        self.scan_row(row.as_bytes(), true, |range, is_quoted| {
            // Ranges start and end at ASCII bytes, which are character boundaries.
            let cell = row.get(range).unwrap_or_default();
            cells.push(if is_quoted && cell.contains('"') {
                cell.replace("\"\"", "\"").into()
            } else {
                cell.into()
            });
        });
        if cells.len() < self.column_count
            && !self.is_prose_delimiter()
            && self.count_unquoted_cells(row.as_bytes()) == self.column_count
            && memchr2(b'\n', b'\r', row.as_bytes()).is_none()
        {
            return row
                .split(char::from(self.delimiter))
                .map(Cow::from)
                .collect();
        }
        cells
    }

    fn is_prose_delimiter(self) -> bool {
        self.delimiter != b'\t' && self.delimiter != b'|'
    }

    fn count_unquoted_cells(self, line: &[u8]) -> usize {
        memchr::memchr_iter(self.delimiter, line).count() + 1
    }

    /// Whether the lines of a multi-line row are themselves rows if quotes are literal: they have
    /// the header's cell count, and one column has the same shape in all of them.
    fn is_unquoted_rows(self, row: &[u8]) -> bool {
        let is_complete = |line: &&[u8]| self.count_unquoted_cells(line) == self.column_count;
        let lines = row.split(|&byte| byte == b'\n' || byte == b'\r');
        let lines = lines.filter(|line| !line.is_empty());
        let Some(first_line) = lines.clone().next().filter(is_complete) else {
            return false;
        };
        if !lines
            .clone()
            .next_back()
            .is_some_and(|line| is_complete(&line))
        {
            return false;
        }
        let split = |line| <[u8]>::split(line, move |&byte| byte == self.delimiter);
        let shapes: Vec<_> = split(first_line).map(classify_cell).collect();
        let mut match_counts = vec![0; self.column_count];
        for line in lines.clone().filter(is_complete) {
            for ((cell, &shape), count) in split(line).zip(&shapes).zip(&mut match_counts) {
                let is_evidence = shape == Some(CellShape::Code) || !self.is_prose_delimiter();
                *count +=
                    usize::from(is_evidence && shape.is_some() && classify_cell(cell) == shape);
            }
        }
        let min_count = if self.is_prose_delimiter() {
            MIN_LINES_FOR_PROSE_DELIMITER
        } else {
            2
        };
        let min_count = min_count.max((lines.count() * MIN_ROW_PERCENT).div_ceil(100));
        match_counts.into_iter().any(|count| count >= min_count)
    }

    /// Calls `visit_cell` with each cell's range and whether it is quoted. Returns the row's end.
    fn scan_row(
        self,
        data: &[u8],
        is_eof: bool,
        mut visit_cell: impl FnMut(Range<usize>, bool),
    ) -> Option<usize> {
        let mut start = 0;
        loop {
            let end = match self.scan_cell_start(data, start, is_eof)? {
                CellStart::Quoted { content, end } => {
                    visit_cell(content, true);
                    end
                }
                CellStart::Unquoted => {
                    let length = memchr3(self.delimiter, b'\n', b'\r', &data[start..]);
                    let end = length.map_or(data.len(), |length| start + length);
                    visit_cell(start..end, false);
                    end
                }
            };
            if data.get(end) != Some(&self.delimiter) {
                return skip_line_break(data, end, is_eof);
            }
            start = end + 1;
        }
    }

    fn scan_cell_start(self, data: &[u8], start: usize, is_eof: bool) -> Option<CellStart> {
        let skip_spaces = |index: usize| {
            let is_padding = |&&byte: &&u8| byte == b' ' && self.delimiter != b' ';
            index + data[index..].iter().take_while(is_padding).count()
        };
        let opening_index = skip_spaces(start);
        if data.get(opening_index) != Some(&b'"') {
            return Some(CellStart::Unquoted);
        }
        let mut index = opening_index + 1;
        loop {
            let Some(distance) = memchr(b'"', &data[index..]) else {
                return is_eof.then_some(CellStart::Unquoted);
            };
            index += distance;
            if data.get(index + 1) == Some(&b'"') {
                index += 2;
                continue;
            }
            let (content, end) = (opening_index + 1..index, skip_spaces(index + 1));
            return Some(match data.get(end) {
                Some(next) if ![self.delimiter, b'\n', b'\r'].contains(next) => CellStart::Unquoted,
                _ => CellStart::Quoted { content, end },
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    fn split_rows(mut text: &str, delimiter: u8, column_count: usize) -> Vec<Vec<Cow<'_, str>>> {
        let (dialect, mut rows) = (
            Dialect {
                delimiter,
                column_count,
            },
            Vec::new(),
        );
        while !text.is_empty() {
            let row;
            (row, text) = text.split_at(dialect.find_row_end(text.as_bytes(), true).unwrap());
            rows.push(dialect.split_row(row.trim_end_matches(['\r', '\n'])));
        }
        rows
    }

    #[test]
    fn literal_quotes_do_not_merge_rows() {
        let titles = [
            "\"Open quote",
            "plain",
            "also plain",
            "a pipe of 12\"",
            "\"Quoted\" start",
        ];
        for delimiter in ['\t', '|', ',', ';'] {
            let lines = (1..)
                .zip(titles)
                .map(|(id, title)| format!("{id}{delimiter}{title}\n"));
            let text: String = lines.collect();
            let rows = split_rows(&text, delimiter as u8, 2);
            assert_eq!(rows.iter().map(|row| &row[1]).collect::<Vec<_>>(), titles);
        }
    }

    #[test]
    fn literal_quotes_in_any_column_and_ragged_rows() {
        assert_eq!(split_rows("\"a,1\nb,2\nc,3\nd\",4\n", b',', 2).len(), 4);
        let text = format!("a\t\"b\nshort\n{}e\tf\"\n", "c\td\n".repeat(9));
        assert_eq!(split_rows(&text, b'\t', 2).len(), 12);
    }

    #[test]
    fn quoted_cell_keeps_lines_with_commas() {
        let rows = split_rows("1,\"Scores\nAda, 12\nBo, 14\nCy, 9\"\n", b',', 2);
        assert_eq!(rows, [["1", "Scores\nAda, 12\nBo, 14\nCy, 9"]]);
    }

    #[test]
    fn literal_quotes_do_not_merge_tab_separated_cells() {
        let rows = split_rows("1\t\"Open\tclosed 5\"\n", b'\t', 3);
        assert_eq!(rows, [["1", "\"Open", "closed 5\""]]);
    }

    #[test]
    fn quoted_cell_keeps_indented_paragraphs() {
        let rows = split_rows("1\t\"One\n\tTwo\"\n", b'\t', 2);
        assert_eq!(rows, [["1", "One\n\tTwo"]]);
        let rows = split_rows("1\t\"From: a\n>\tquoted\nName\tAda\"\n", b'\t', 2);
        assert_eq!(rows.len(), 1);
    }

    #[test]
    fn open_quote_needs_more_data() {
        let dialect = Dialect {
            delimiter: b',',
            column_count: 2,
        };
        assert_eq!(dialect.find_row_end(b"1,\"a\nb", false), None);
        assert_eq!(dialect.find_row_end(b"1,\"a\nb\"\r", false), None);
        assert_eq!(dialect.find_row_end(b"1,\"a\nb\"\r\n2", false), Some(9));
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn round_trips_rfc_4180(rows in prop::collection::vec(prop::collection::vec("[aé\", \r\n]{0,8}", 3), 1..6)) {
            let quote = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
            let lines = rows.iter().map(|row| row.iter().map(quote).collect::<Vec<_>>().join(","));
            let text: String = lines.map(|line| line + "\r\n").collect();
            prop_assert_eq!(split_rows(&text, b',', 3), rows);
        }
    }
}
