//! Finds text whose layout and vocabulary show that it is not part of the article: lists of other
//! headlines, the items of a digest, and trailing hashtags. It needs no stream state.

use std::ops::Range;

use super::analysis::{Analysis, Occurrence};
use super::capitalization::CAPITALIZED;
use super::hashtags::split_camel_case;

/// The subject of a document is its title and this many leading occurrences of its body.
const LEAD_OCCURRENCES: usize = 32;
/// A list that starts after this many occurrences has little effect on a document's vector.
const MAX_OCCURRENCES: usize = 300;
const MAX_HEADLINE_BYTES: usize = 220;
const MIN_HEADLINE_TERMS: usize = 3;
/// A headline that ends with a period differs from a sentence only in being short and simple.
const MAX_PUNCTUATED_HEADLINE_BYTES: usize = 100;
/// Headlines remain if they are less than one in this many bytes of the body.
const MIN_LIST_SHARE_RATIO: usize = 7;
const MAX_LABEL_WORDS: usize = 5;
const MAX_LABEL_BYTES: usize = 48;
/// An off-topic segment has at most one in this many of its terms in common with the subject.
const OFF_TOPIC_RATIO: usize = 5;
const MIN_DIGEST_ITEMS: usize = 3;
const MIN_DIGEST_ITEM_TERMS: usize = 6;
const MIN_TRAILING_HASHTAGS: usize = 3;
/// With fewer terms before them, the hashtags are the content.
const MIN_TERMS_BEFORE_HASHTAGS: usize = 4;
/// A hashtag of this many words names an event.
const MIN_SPECIFIC_HASHTAG_WORDS: usize = 3;

/// A part of the body.
struct Segment<'a> {
    text: &'a str,
    range: Range<u32>,
    occurrences: &'a [Occurrence],
    /// The occurrences of the document before it.
    preceding: &'a [Occurrence],
}

impl Analysis {
    /// Removes lists of unrelated headlines, unrelated digest items, generic trailing hashtags,
    /// and all but the first event of a roundup.
    pub fn remove_off_topic_text(&mut self) {
        let body = self.body();
        let mut ranges = Vec::new();
        self.find_trailing_hashtags(self.title(), &mut ranges);
        self.find_trailing_hashtags(body, &mut ranges);
        if self.occurrences.len() <= MAX_OCCURRENCES
            && memchr::memchr2(b'\n', b':', body.as_bytes()).is_some()
        {
            let lines = self.create_segments(body.lines());
            let mut list_ranges = Vec::new();
            self.find_headline_lines(&lines, &mut list_ranges);
            self.find_inline_headlines(&lines, &mut list_ranges);
            let list_bytes: usize = list_ranges.iter().map(ExactSizeIterator::len).sum();
            if list_bytes * MIN_LIST_SHARE_RATIO >= body.len() {
                ranges.append(&mut list_ranges);
            }
            self.find_digest_items(&lines, &mut ranges);
        }
        if !ranges.is_empty() {
            self.remove_text_and_passages(&ranges, &[]);
        }
        self.remove_secondary_subjects();
    }

    pub(super) fn remove_text_and_passages(&mut self, ranges: &[Range<u32>], term_keys: &[u64]) {
        if self.remove_text(ranges, term_keys, 0) {
            self.passages.retain(|passage| {
                !ranges
                    .iter()
                    .any(|range| range.start < passage.end && passage.start < range.end)
            });
        }
    }

    /// `text` is a slice of `self.text`.
    fn create_segment<'a>(&'a self, text: &'a str) -> Segment<'a> {
        let start = (text.as_ptr().addr() - self.text.as_ptr().addr()) as u32;
        let range = start..start + text.len() as u32;
        let indexes = self.find_occurrence_indexes(range.clone());
        Segment {
            text,
            range,
            preceding: &self.occurrences[..indexes.start],
            occurrences: &self.occurrences[indexes],
        }
    }

    fn create_segments<'a>(&'a self, parts: impl Iterator<Item = &'a str>) -> Vec<Segment<'a>> {
        let parts = parts.map(str::trim).filter(|part| !part.is_empty());
        parts.map(|part| self.create_segment(part)).collect()
    }

    /// Returns the subject as far as it precedes `segment`.
    fn get_subject<'a>(&self, segment: &Segment<'a>) -> &'a [Occurrence] {
        &segment.preceding[..segment
            .preceding
            .len()
            .min(self.title_token_count + LEAD_OCCURRENCES)]
    }

    /// Appends the `items` that are unrelated to `subject`, if there are `min_count` of them.
    fn append_off_topic_items(
        items: &[Segment],
        subject: &[Occurrence],
        min_count: usize,
        ranges: &mut Vec<Range<u32>>,
    ) -> bool {
        let is_off_topic = |item: &&Segment| {
            item.occurrences.len() >= MIN_HEADLINE_TERMS
                && count_shared(item.occurrences, subject) * OFF_TOPIC_RATIO
                    <= item.occurrences.len()
        };
        let is_list = subject.len() >= MIN_HEADLINE_TERMS
            && items.iter().filter(is_off_topic).count() >= min_count.max(items.len().div_ceil(2));
        if is_list {
            ranges.extend(
                items
                    .iter()
                    .filter(is_off_topic)
                    .map(|item| item.range.clone()),
            );
        }
        is_list
    }

    /// Finds consecutive headlines, one on each line, that follow a label or end the body.
    fn find_headline_lines(&self, lines: &[Segment], ranges: &mut Vec<Range<u32>>) {
        let mut start = 1;
        while start < lines.len() {
            let label = Some(&lines[start - 1]).filter(|line| is_label(line.text));
            let has_colon = label.is_some_and(|label| label.text.ends_with([':', '：']));
            let is_item = |line: &&Segment| is_headline(line, has_colon);
            let end = start + lines[start..].iter().take_while(is_item).count();
            let is_trailing = lines[end..]
                .iter()
                .all(|line| line.occurrences.len() < MIN_HEADLINE_TERMS);
            if end > start && (label.is_some() || is_trailing) {
                let subject = self.get_subject(label.unwrap_or(&lines[start]));
                // An unpunctuated body is not a list: it has no sentence before it.
                let follows_sentence = label.is_some() || !is_headline(&lines[start - 1], false);
                if follows_sentence
                    && Self::append_off_topic_items(
                        &lines[start..end],
                        subject,
                        if has_colon && !ends_sentence(lines[start].text) {
                            1
                        } else {
                            2
                        },
                        ranges,
                    )
                {
                    ranges.extend(label.map(|label| label.range.clone()));
                }
            }
            start = end.max(start + 1);
        }
    }

    /// Finds a label and headlines on one line: `Also read: First | Second`.
    fn find_inline_headlines(&self, lines: &[Segment], ranges: &mut Vec<Range<u32>>) {
        for (index, line) in lines.iter().enumerate() {
            let Some((before, list)) = line
                .text
                .match_indices(':')
                .map(|(offset, _)| line.text.split_at(offset + 1))
                .filter(|(_, list)| list.starts_with(' '))
                .find_map(|(before, list)| {
                    let label = before.rsplit(['.', '!', '?', '。']).next()?.trim_start();
                    (is_label(label) && (index > 0 || label.len() < before.len()))
                        .then_some((label, list))
                })
            else {
                continue;
            };
            let items = self.create_segments(list.split(['|', '•', '·', ';', '.']));
            let is_prose = list.contains('.') && !list.contains(['|', '•', '·']);
            let is_item = |item: &Segment| {
                is_headline(item, false) && (!is_prose || is_simple_sentence(item))
            };
            if !items.iter().all(is_item) {
                continue;
            }
            let label = self.create_segment(before);
            let min_count = if index > 0 && !is_prose { 1 } else { 2 };
            if Self::append_off_topic_items(&items, self.get_subject(&label), min_count, ranges) {
                ranges.push(label.range);
            }
        }
    }

    /// Finds the paragraphs of a body in which no paragraph is related to another.
    fn find_digest_items(&self, lines: &[Segment], ranges: &mut Vec<Range<u32>>) {
        let items = || {
            lines
                .iter()
                .filter(|line| line.occurrences.len() >= MIN_DIGEST_ITEM_TERMS)
        };
        if self.title_token_count == 0 || items().count() < MIN_DIGEST_ITEMS {
            return;
        }
        let body = &self.occurrences[lines[0].preceding.len()..];
        let is_isolated = |item: &Segment| {
            let (before, rest) = body.split_at(
                item.preceding
                    .len()
                    .saturating_sub(lines[0].preceding.len()),
            );
            let shared_count = count_shared(item.occurrences, before)
                + count_shared(item.occurrences, &rest[item.occurrences.len()..]);
            shared_count * 2 * OFF_TOPIC_RATIO <= item.occurrences.len()
                // A paragraph that opens with a quotation or in lowercase continues another.
                && !starts_lowercase(item.text) && !item.text.starts_with(['"', '“', '«', '„'])
        };
        // An item introduces its own subject, by a name or by repeating a term.
        let has_subject = |item: &Segment| {
            item.occurrences
                .iter()
                .enumerate()
                .any(|(index, occurrence)| {
                    occurrence.flags & CAPITALIZED != 0
                        || count_shared(&[*occurrence], &item.occurrences[..index]) > 0
                })
        };
        if items().all(|item| is_isolated(item) && has_subject(item)) {
            let title = lines[0].preceding;
            ranges.extend(
                items()
                    .filter(|item| count_shared(item.occurrences, title) < 2)
                    .map(|item| item.range.clone()),
            );
        }
    }

    fn find_trailing_hashtags(&self, text: &str, ranges: &mut Vec<Range<u32>>) {
        if !text.contains('#') {
            return;
        }
        let words = text
            .split_ascii_whitespace()
            .rev()
            .skip_while(|word| word.contains("://"));
        let hashtags: Vec<Segment> = words
            .take_while(|word| word.starts_with('#'))
            .map(|word| self.create_segment(word))
            .collect();
        let Some(first) = hashtags
            .last()
            .filter(|_| hashtags.len() >= MIN_TRAILING_HASHTAGS)
        else {
            return;
        };
        if first.preceding.len() >= MIN_TERMS_BEFORE_HASHTAGS {
            let subject = self.get_subject(first);
            let is_generic = |hashtag: &&Segment| {
                split_camel_case(&hashtag.text[1..]).len() < MIN_SPECIFIC_HASHTAG_WORDS
                    && count_shared(hashtag.occurrences, subject) == 0
            };
            ranges.extend(
                hashtags
                    .iter()
                    .filter(is_generic)
                    .take(MAX_OCCURRENCES)
                    .map(|hashtag| hashtag.range.clone()),
            );
        }
    }
}

/// Counts the `occurrences` whose term is among `others`.
fn count_shared(occurrences: &[Occurrence], others: &[Occurrence]) -> usize {
    occurrences
        .iter()
        .filter(|occurrence| others.iter().any(|other| other.key == occurrence.key))
        .count()
}

fn starts_lowercase(text: &str) -> bool {
    text.starts_with(char::is_lowercase)
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(['"', '\'', '”', '’', '»', '“', ')'])
        .ends_with(['.', '。', '।', '…', ','])
}

fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES
        && text.split_whitespace().count()
            <= if text.ends_with([':', '：']) {
                MAX_LABEL_WORDS
            } else {
                MAX_LABEL_WORDS - 1
            }
        && !ends_sentence(text)
        && !starts_lowercase(text)
        && !text.contains(|c: char| c.is_ascii_digit())
}

/// A bulleted line, or one after a colon, may end with a period.
fn is_headline(line: &Segment, follows_colon: bool) -> bool {
    line.text.len() <= MAX_HEADLINE_BYTES
        && line.occurrences.len() >= MIN_HEADLINE_TERMS
        && !is_label(line.text)
        && !line.text.ends_with([':', '"', '”'])
        && !line.text.contains("://")
        && !starts_lowercase(line.text)
        && (!ends_sentence(line.text)
            || line.text.starts_with(['-', '*', '•', '►', '»'])
            || (follows_colon && is_simple_sentence(line)))
}

fn is_simple_sentence(segment: &Segment) -> bool {
    segment.text.len() <= MAX_PUNCTUATED_HEADLINE_BYTES
        && segment.occurrences.len() > MIN_HEADLINE_TERMS
        && !segment.text.contains([',', '"', '“', '”', '«', '»', '„'])
}

#[cfg(test)]
mod tests {
    //! The sample texts are model-written.

    use crate::text::analyzer::tests::{analyze, list_words};

    const TITLE: &str = "Landslide blocks mountain railway";
    const LEAD: &str = "A landslide buried the railway below the mountain pass near Sella.";
    const HEADLINES: [&str; 3] = [
        "Bakery wins national sourdough prize",
        "Museum returns stolen bronze helmet",
        "Swimmer crosses icy northern strait",
    ];

    fn get_remaining_words(title: &str, body: &str) -> String {
        let mut analysis = analyze(title, body, None);
        analysis.remove_off_topic_text();
        list_words(&analysis).join(" ")
    }

    fn assert_unchanged(title: &str, body: &str) {
        assert_eq!(
            get_remaining_words(title, body),
            list_words(&analyze(title, body, None)).join(" ")
        );
    }

    #[test]
    fn lists_of_other_headlines_are_removed_in_any_layout() {
        for list in [
            format!("\nMost popular:\n{}", HEADLINES.join("\n")),
            format!("\nMost popular\n- {}.", HEADLINES.join(".\n- ")),
            format!("\n{}", HEADLINES.join("\n")),
            format!(" Most popular: {}", HEADLINES.join(" | ")),
            format!(" Most popular: {}.", HEADLINES.join(". ")),
            format!("\nREAD NEXT: {}", HEADLINES[0]),
            format!(
                "<h2>Most popular</h2><ul><li>{}</ul>",
                HEADLINES.join("<li>")
            ),
        ] {
            assert_eq!(
                get_remaining_words(TITLE, &format!("{LEAD}{list}")),
                get_remaining_words(TITLE, LEAD),
                "{list}"
            );
        }
    }

    #[test]
    fn related_lists_and_quotations_remain() {
        assert_unchanged(
            TITLE,
            &format!(
                "{LEAD}\nRailway landslide strands hikers\nCrews clear mountain landslide debris"
            ),
        );
        assert_unchanged(
            TITLE,
            &format!("{LEAD} A guard said: \"Huge boulders fell fast. Nobody got hurt badly.\""),
        );
        assert_unchanged(
            TITLE,
            &format!(
                "{LEAD}\nBuses replace trains until Friday.\nGeologists will inspect the slope."
            ),
        );
    }

    #[test]
    fn digest_keeps_only_the_item_of_its_title() {
        let body = format!(
            "{LEAD}\n{} in Lyon with a dark rye loaf.\n{} to Greece after a long legal dispute.",
            HEADLINES[0], HEADLINES[1]
        );
        assert_eq!(
            get_remaining_words(TITLE, &body),
            get_remaining_words(TITLE, LEAD)
        );
        assert_eq!(
            get_remaining_words("Evening summary", &body),
            "Evening summary"
        );
    }

    #[test]
    fn generic_trailing_hashtags_are_removed() {
        assert_eq!(
            get_remaining_words(
                "",
                &format!("{TITLE} #latest #TopStory #railway #wow https://example.org")
            ),
            TITLE
        );
        assert_eq!(
            get_remaining_words("", &format!("{TITLE} #latest #wow #AlpinePassClosure")),
            format!("{TITLE} AlpinePassClosure Alpine Pass Closure")
        );
        assert_unchanged("", "Look #landslide #railway #alps");
    }
}
