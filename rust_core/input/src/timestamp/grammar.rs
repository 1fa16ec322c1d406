//! The grammar of written dates: a date, an optional time of day and an optional zone, in any order.
//!
//! Connecting words (`de`, `um`, `at`) are skipped, so no language needs its own pattern. An
//! unrecognized word after the time of day is an error, since it may name a zone.

use compact_str::CompactString;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

use super::locales::{self, MonthCandidate};
use super::tokenizer::{self, Token, TokenKind};
use super::{DateErrorKind, DateStyle, TimestampParser, zones};

const HOUR_UNITS: &[&str] = &[
    "h", "hs", "hrs", "horas", "uhr", "u", "uur", "ч", "時", "时", "点", "시", "giờ",
];
const MINUTE_UNITS: &[&str] = &["min", "分", "분"];
const SECOND_UNITS: &[&str] = &["秒", "초"];
const DAY_UNITS: &[&str] = &["日", "号", "일"];
const UTC_NAMES: &[&str] = &["utc", "gmt", "ut"];
const ZONE_NAME_SUFFIXES: &[&str] = &["standard", "daylight", "time"];
const MAX_OFFSET_HOURS: i32 = 14;
/// Two-digit years below this are in the 21st century, as in POSIX.
const CENTURY_PIVOT: i32 = 69;

pub(super) fn parse_datetime(
    text: &str,
    language: Option<&str>,
    parser: &TimestampParser,
) -> Result<i64, DateErrorKind> {
    let text = tokenizer::normalize(text);
    let mut scanner = Scanner {
        tokens: tokenizer::tokenize(&text),
        ..Scanner::default()
    };
    scanner.scan().ok_or(DateErrorKind::Invalid)?;
    let date = scanner.resolve_date(parser.style, language)?;
    let zone = match (&scanner.zone, &scanner.abbreviation) {
        (None, Some(name)) => Some(zones::resolve_abbreviation(
            name,
            parser.timezone.as_ref(),
            scanner.is_american_format,
        )?),
        (zone, _) => zone.clone(),
    };
    let datetime = date.to_datetime(scanner.time.unwrap_or_default());
    parser.convert_local(datetime, zone.as_ref())
}

/// A day, month or year number.
#[derive(Clone, Copy)]
struct DateNumber<'a> {
    value: i32,
    digit_count: usize,
    next_token: Token<'a>,
}

impl DateNumber<'_> {
    fn to_year(self) -> Option<i32> {
        match self.digit_count {
            2 if self.value < CENTURY_PIVOT => Some(2000 + self.value),
            2 => Some(1900 + self.value),
            4 => Some(self.value),
            _ => None,
        }
    }
}

struct MonthWord<'a> {
    text: &'a str,
    candidates: Vec<MonthCandidate>,
    preceding_number_count: usize,
}

/// Collects the components of a timestamp. Methods return `None` for invalid syntax.
#[derive(Default)]
struct Scanner<'a> {
    tokens: Vec<Token<'a>>,
    index: usize,
    numbers: Vec<DateNumber<'a>>,
    month_words: Vec<MonthWord<'a>>,
    time: Option<Time>,
    time_end_index: usize,
    /// From an offset or an IANA name, which have precedence over `abbreviation`.
    zone: Option<TimeZone>,
    abbreviation: Option<CompactString>,
    is_american_format: bool,
}

impl<'a> Scanner<'a> {
    fn peek(&self, distance: isize) -> Token<'a> {
        let index = self.index.checked_add_signed(distance);
        *(index.and_then(|index| self.tokens.get(index))).unwrap_or(&Token::END)
    }

    fn skip_if_any_of(&mut self, texts: &[&str]) -> bool {
        let is_match = self.peek(0).is_any_of(texts);
        self.index += usize::from(is_match);
        is_match
    }

    fn has_date(&self) -> bool {
        self.numbers.len() + usize::from(!self.month_words.is_empty()) >= 3
    }

    fn scan(&mut self) -> Option<()> {
        loop {
            match self.peek(0).kind {
                TokenKind::End => return Some(()),
                TokenKind::Number if self.is_at_time() => self.scan_time()?,
                TokenKind::Number => self.scan_date_number()?,
                TokenKind::Word => self.scan_word()?,
                TokenKind::Symbol if self.is_at_offset() => self.scan_offset()?,
                TokenKind::Symbol => self.index += 1,
            }
        }
    }

    fn scan_date_number(&mut self) -> Option<()> {
        let (digits, next_token) = (self.peek(0).text, self.peek(1));
        let follows_first_word = self.index == 1 && self.peek(-1).kind == TokenKind::Word;
        let parts = match digits.len() {
            // A numbered weekday, as in Vietnamese `Thứ 4,`.
            1 if follows_first_word && self.month_words.is_empty() && next_token.text == "," => {
                vec![]
            }
            8 if self.numbers.is_empty() => vec![&digits[..4], &digits[4..6], &digits[6..]],
            1 | 2 | 4 => vec![digits],
            _ => return None,
        };
        for part in parts {
            self.numbers.push(DateNumber {
                value: part.parse().ok()?,
                digit_count: part.len(),
                next_token,
            });
        }
        self.index += 1;
        Some(())
    }

    fn is_at_time(&self) -> bool {
        let next = self.peek(1);
        match self.peek(0).text.len() {
            _ if self.time.is_some() => false,
            1 | 2 if next.text == ":" => self.peek(2).kind == TokenKind::Number,
            // `14.30` is a time only where it cannot be part of the date.
            1 | 2 if next.text == "." && self.peek(2).to_number(2..=2).is_some() => {
                (self.has_date() && self.peek(3).text != "/") || self.peek_meridiem(3).is_some()
            }
            1 | 2 => next.is_any_of(HOUR_UNITS) || self.peek_meridiem(1).is_some(),
            4 | 6 => self.numbers.len() == 3,
            _ => false,
        }
    }

    /// Returns whether an AM/PM marker at `distance` means PM, and its token count.
    fn peek_meridiem(&self, distance: isize) -> Option<(bool, usize)> {
        let token = self.peek(distance);
        let is_dotted =
            self.peek(distance + 1).text == "." && self.peek(distance + 2).is_any_of(&["m"]);
        if token.is_any_of(&["am", "pm"]) {
            Some((token.is_any_of(&["pm"]), 1))
        } else if token.is_any_of(&["a", "p"]) && is_dotted {
            Some((token.is_any_of(&["p"]), 3))
        } else {
            Some((locales::find_meridiem(token.text)?, 1))
        }
    }

    fn scan_time(&mut self) -> Option<()> {
        let (previous, digits) = (self.peek(-1), self.peek(0).text);
        let mut parts = [0; 3];
        for (part, pair) in parts.iter_mut().zip(digits.as_bytes().chunks(2)) {
            *part = std::str::from_utf8(pair).ok()?.parse().ok()?;
        }
        self.index += 1;
        let mut nanoseconds = 0;
        if digits.len() <= 2 && self.skip_if_any_of(HOUR_UNITS) {
            self.scan_time_with_units(&mut parts);
        } else if digits.len() <= 2 {
            nanoseconds = self.scan_time_with_separators(&mut parts)?;
        }
        let [mut hour, minute, second] = parts;
        let mut is_pm = self.peek_meridiem(0).map(|(is_pm, token_count)| {
            self.is_american_format |= self.peek(0).text.is_ascii();
            self.index += token_count;
            is_pm
        });
        // In Chinese, Japanese and Korean the marker precedes the time.
        if previous.text.starts_with(tokenizer::is_cjk) {
            is_pm = is_pm.or(locales::find_meridiem(previous.text));
            let is_date_word = previous.is_any_of(DAY_UNITS) || locales::is_weekday(previous.text);
            if is_pm.is_none() && !is_date_word && hour <= 12 {
                return None;
            }
        }
        if let Some(is_pm) = is_pm.filter(|_| hour <= 12) {
            hour = hour % 12 + 12 * i32::from(is_pm);
        }
        self.skip_if_any_of(HOUR_UNITS);
        let second = if second == 60 { 59 } else { second };
        self.time = Some(Time::new(hour as i8, minute as i8, second as i8, nanoseconds).ok()?);
        self.time_end_index = self.index;
        Some(())
    }

    /// Scans what follows the hour unit in `14h30` or `14時30分15秒`.
    fn scan_time_with_units(&mut self, parts: &mut [i32; 3]) {
        for (part, units) in parts[1..].iter_mut().zip([MINUTE_UNITS, SECOND_UNITS]) {
            let token = self.peek(0);
            let is_part = !token.follows_space || self.has_date() || self.peek(1).is_any_of(units);
            if let Some(value) = token.to_number(1..=2).filter(|_| is_part) {
                *part = value;
                self.index += 1;
                self.skip_if_any_of(units);
            }
        }
    }

    /// Scans what follows the hour in `14:30:15.250` or `14.30`. Returns the nanoseconds.
    fn scan_time_with_separators(&mut self, parts: &mut [i32; 3]) -> Option<i32> {
        let separator = self.peek(0).text;
        let is_at = |scanner: &Self, separators: &[&str]| {
            let number = scanner.peek(1);
            scanner.peek(0).is_any_of(separators)
                && number.kind == TokenKind::Number
                && !number.follows_space
        };
        for part in &mut parts[1..] {
            if !matches!(separator, ":" | ".") || !is_at(self, &[separator]) {
                return Some(0);
            }
            *part = self.peek(1).to_number(1..=2)?;
            self.index += 2;
        }
        if !is_at(self, &[".", ",", ":"]) {
            return Some(0);
        }
        self.index += 2;
        format!("{:0<9.9}", self.peek(-1).text).parse().ok()
    }

    fn is_at_offset(&self) -> bool {
        let (sign, number) = (self.peek(0).text, self.peek(1));
        if !matches!(sign, "+" | "-") || number.kind != TokenKind::Number {
            return false;
        }
        let follows_time =
            self.time.is_some() && (self.index == self.time_end_index || self.has_date());
        sign == "+" || self.peek(-1).is_any_of(UTC_NAMES) || (follows_time && !number.follows_space)
    }

    /// Scans `+2`, `+0530` or `-03:30`.
    fn scan_offset(&mut self) -> Option<()> {
        let sign = if self.peek(0).text == "-" { -1 } else { 1 };
        let (hours, minutes, token_count) = match self.peek(1).to_number(3..=4) {
            Some(value) => (value / 100, value % 100, 2),
            None if self.peek(2).is_any_of(&[":", "."])
                && self.peek(3).kind == TokenKind::Number =>
            {
                let hours = self.peek(1).to_number(1..=2)?;
                (hours, self.peek(3).to_number(2..=2)?, 4)
            }
            None => (self.peek(1).to_number(1..=2)?, 0, 2),
        };
        if hours > MAX_OFFSET_HOURS || minutes >= 60 || self.zone.is_some() {
            return None;
        }
        let offset = Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()?;
        self.zone = Some(offset.to_time_zone());
        self.index += token_count;
        Some(())
    }

    fn scan_word(&mut self) -> Option<()> {
        if self.scan_iana_name() {
            return Some(());
        }
        if self.abbreviation.is_some() && self.skip_if_any_of(ZONE_NAME_SUFFIXES) {
            return Some(());
        }
        let (text, has_date, has_time) = (self.peek(0).text, self.has_date(), self.time.is_some());
        let word = &*self.scan_dotted_word();
        let is_trailing = has_date && has_time;
        // An offset may be followed by a comment: `GMT+0100 (Central European Time)`.
        if is_trailing && self.zone.is_some() {
            return Some(());
        }
        let may_be_zone =
            is_trailing || ((has_date || has_time) && zones::has_abbreviation_syntax(word));
        if !(may_be_zone && zones::is_known_abbreviation(word)) {
            let candidates = locales::find_months(word);
            if !candidates.is_empty() && !is_trailing {
                self.month_words.push(MonthWord {
                    text,
                    candidates,
                    preceding_number_count: self.numbers.len(),
                });
                return Some(());
            }
            // Weekdays of one or two ASCII letters exist in some language for most initials.
            if !(may_be_zone && has_time) || (word.len() > 2 && locales::is_weekday(word)) {
                return Some(());
            }
        }
        let mut candidates = self.month_words.iter().flat_map(|word| &word.candidates);
        self.is_american_format |= has_date && candidates.any(|(_, locale)| locale.is_english());
        // A second zone is a conflict, unless the first is reported as unknown.
        let first = self.abbreviation.get_or_insert_with(|| word.into());
        (first == word || !zones::is_known_abbreviation(first)).then_some(())
    }

    /// Scans a word, or capitals with periods such as `E.T.`, which are returned as `ET`.
    fn scan_dotted_word(&mut self) -> CompactString {
        let is_capital = |token: Token| matches!(token.text.as_bytes(), [b'A'..=b'Z']);
        let mut word = CompactString::from(self.peek(0).text);
        while is_capital(self.peek(0)) && self.peek(1).text == "." && is_capital(self.peek(2)) {
            self.index += 2;
            word.push_str(self.peek(0).text);
        }
        self.index += 1;
        word
    }

    /// Scans a name such as `Europe/Paris`, and returns whether there was one.
    fn scan_iana_name(&mut self) -> bool {
        if self.peek(1).text != "/" || self.peek(2).kind != TokenKind::Word {
            return false;
        }
        let remainder = self.peek(0).remainder;
        let name = remainder.split([' ', ',', ']', ')']).next();
        let Some((name, zone)) = name.and_then(|name| Some((name, zones::find_iana_zone(name)?)))
        else {
            return false;
        };
        self.zone.get_or_insert(zone);
        while self.peek(0).remainder.len() > remainder.len() - name.len() {
            self.index += 1;
        }
        true
    }

    fn resolve_date(
        &self,
        style: DateStyle,
        language: Option<&str>,
    ) -> Result<Date, DateErrorKind> {
        let date = match self.numbers[..] {
            [first, second] => self.resolve_named_date(first, second, language),
            [first, second, third] if self.find_month_words().next().is_none() => {
                resolve_numeric_date([first, second, third], style)?
            }
            _ => None,
        };
        date.ok_or(DateErrorKind::Invalid)
    }

    /// Excludes words that are also weekdays: `mar.` is Tuesday in French, Italian and Spanish.
    fn find_month_words(&self) -> impl Iterator<Item = &MonthWord<'a>> {
        let is_required = self.numbers.len() + self.month_words.len() == 3;
        let words = self.month_words.iter().enumerate();
        words.filter_map(move |(index, word)| {
            let is_weekday = index == 0 && !is_required && locales::is_weekday(word.text);
            (!is_weekday).then_some(word)
        })
    }

    fn resolve_named_date(
        &self,
        first: DateNumber,
        second: DateNumber,
        language: Option<&str>,
    ) -> Option<Date> {
        let (year, day) = match first.digit_count {
            4 => (first, second),
            _ => (second, first),
        };
        // The month precedes the last number; `ago` in `2 hours 15 minutes ago` is not August.
        let words = self.find_month_words();
        let word = words
            .filter(|word| word.preceding_number_count < 2)
            .last()?;
        let month = select_month(&word.candidates, language, day.next_token.text == ".")?;
        create_date(year.to_year()?, month.into(), day.value)
    }
}

/// Resolves a name whose month depends on the language: `listopada` is November in Polish and
/// October in Croatian.
fn select_month(
    candidates: &[MonthCandidate],
    language: Option<&str>,
    has_period_after_day: bool,
) -> Option<i8> {
    let filters: [&dyn Fn(&locales::Locale) -> bool; 4] = [
        &|_| true,
        &|locale| locale.is_english(),
        &|locale| language.is_some_and(|tag| locale.has_language(tag)),
        &|locale| locale.has_period_after_day() == has_period_after_day,
    ];
    filters.iter().find_map(|filter| {
        let mut matches = candidates.iter().filter(|(_, locale)| filter(locale));
        let &(month, _) = matches.next()?;
        matches.all(|other| other.0 == month).then_some(month)
    })
}

fn resolve_numeric_date(
    [first, second, third]: [DateNumber; 3],
    style: DateStyle,
) -> Result<Option<Date>, DateErrorKind> {
    if first.digit_count == 4 {
        return Ok(create_date(first.value, second.value, third.value));
    }
    let separator = first.next_token;
    let is_punctuated = separator.is_any_of(&["/", "-", "."]);
    let is_consistent = is_punctuated && separator.text == second.next_token.text;
    let Some(year) = (third.to_year()).filter(|_| is_consistent || third.digit_count == 4) else {
        return Ok(None);
    };
    let day_first = create_date(year, second.value, first.value);
    let month_first = create_date(year, first.value, second.value);
    // `25.03.2026` and `25 tháng 3 năm 2026` are day-first by convention.
    let is_day_first_syntax = separator.text == "." || separator.kind == TokenKind::Word;
    Ok(match (style, day_first, month_first) {
        (DateStyle::MonthFirst, ..) if is_day_first_syntax => month_first.or(day_first),
        (DateStyle::MonthFirst, ..) => month_first,
        (DateStyle::DayFirst, ..) => day_first,
        _ if is_day_first_syntax => day_first,
        (_, Some(left), Some(right)) if left != right => return Err(DateErrorKind::AmbiguousOrder),
        _ => day_first.or(month_first),
    })
}

fn create_date(year: i32, month: i32, day: i32) -> Option<Date> {
    let (month, day) = (month.try_into().ok()?, day.try_into().ok()?);
    Date::new(year.try_into().ok()?, month, day).ok()
}
