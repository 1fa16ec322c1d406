//! Month, weekday and AM/PM names, from the locale data of `pure-rust-locales`.

use std::sync::LazyLock;

use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The minimum length of an abbreviation that the locale data does not list, such as `Sept`.
const MIN_PREFIX_CHARS: usize = 3;
/// The maximum length of a case ending after a month name, as in Finnish `helmikuuta`.
const MAX_SUFFIX_CHARS: usize = 2;

pub(super) struct Locale {
    name: &'static str,
    months: [Option<&'static [&'static str]>; 4],
    weekdays: [&'static [&'static str]; 2],
    meridiems: &'static [&'static str],
    format: &'static str,
}

macro_rules! locales {
    ($($name:ident)*) => {
        &[$({
            use pure_rust_locales::$name::LC_TIME::*;
            Locale {
                name: stringify!($name),
                months: [Some(MON), Some(ABMON), ALT_MON, AB_ALT_MON],
                weekdays: [DAY, ABDAY],
                meridiems: AM_PM,
                format: D_T_FMT,
            }
        }),*]
    };
}

static LOCALES: &[Locale] = locales!(
    en_US af_ZA ar_EG ar_MA az_AZ be_BY bg_BG bn_BD bs_BA ca_ES cs_CZ cy_GB da_DK de_AT de_DE
    el_GR es_ES es_PE et_EE eu_ES fa_IR fi_FI fil_PH fr_FR gl_ES he_IL hi_IN hr_HR hu_HU hy_AM
    id_ID is_IS it_IT ja_JP ka_GE kk_KZ ko_KR lt_LT lv_LV mk_MK ms_MY nb_NO nl_NL pl_PL pt_BR
    ro_RO ru_RU sk_SK sl_SI sq_AL sr_RS sr_RS_latin sv_SE sw_KE ta_IN th_TH tr_TR uk_UA ur_PK
    vi_VN zh_CN
);

impl Locale {
    pub fn is_english(&self) -> bool {
        self.has_language("en")
    }

    pub fn has_language(&self, tag: &str) -> bool {
        let extract = |tag| str::split(tag, ['_', '-']).next().unwrap_or_default();
        extract(self.name).eq_ignore_ascii_case(extract(tag))
    }

    /// Whether the day is an ordinal with a period, as in `17. listopada`.
    pub fn has_period_after_day(&self) -> bool {
        self.format.contains("d.") || self.format.contains("e.")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Month(i8),
    Weekday,
    Meridiem { is_pm: bool },
}

struct Entry {
    name: CompactString,
    meaning: Meaning,
    locale: &'static Locale,
}

/// Sorted by name, for prefix search.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for locale in LOCALES {
        let mut insert = |name: &str, meaning| {
            entries.push(Entry {
                name: fold_name(name),
                meaning,
                locale,
            });
        };
        for names in locale.months.iter().flatten() {
            for (month, name) in (1..).zip(*names).filter(|(_, name)| !name.contains(' ')) {
                insert(name, Meaning::Month(month));
            }
        }
        for name in locale.weekdays.into_iter().flatten() {
            insert(name, Meaning::Weekday);
        }
        // Latin-script markers are also prepositions: Hungarian `du.` is PM, French `du` is "of".
        for (is_pm, name) in [false, true].into_iter().zip(locale.meridiems) {
            if !fold_name(name).is_ascii() {
                insert(name, Meaning::Meridiem { is_pm });
            }
        }
    }
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    entries
});

/// Removes case, diacritics and punctuation.
fn fold_name(name: &str) -> CompactString {
    if name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return CompactString::from(name).to_ascii_lowercase();
    }
    let letters = (name.nfkd()).filter(|&c| c.is_alphanumeric() && !is_combining_mark(c));
    // The round trip through uppercase unifies Turkish dotless i and Greek final sigma.
    let uppercase = letters.flat_map(char::to_uppercase);
    uppercase.flat_map(char::to_lowercase).collect()
}

fn find_by_prefix(prefix: &str) -> impl Iterator<Item = &'static Entry> {
    let start = ENTRIES.partition_point(|entry| entry.name.as_str() < prefix);
    (ENTRIES[start..].iter()).take_while(move |entry| entry.name.starts_with(prefix))
}

fn find_exact(name: &str) -> impl Iterator<Item = &'static Entry> {
    find_by_prefix(name).take_while(move |entry| entry.name.len() == name.len())
}

pub(super) type MonthCandidate = (i8, &'static Locale);

/// Returns the months that `word` names, abbreviates or inflects, each with its locale.
pub(super) fn find_months(word: &str) -> Vec<MonthCandidate> {
    fn collect(entries: impl Iterator<Item = &'static Entry>) -> Vec<MonthCandidate> {
        let months = entries.filter_map(|entry| match entry.meaning {
            Meaning::Month(month) => Some((month, entry.locale)),
            _ => None,
        });
        months.collect()
    }
    let mut name = fold_name(word);
    // The abbreviation of März on Windows.
    if name == "mrz" {
        name = "marz".into();
    }
    let mut months = collect(find_exact(&name));
    if months.is_empty() && name.chars().count() >= MIN_PREFIX_CHARS {
        months = collect(find_by_prefix(&name));
    }
    for (end, _) in name.char_indices().rev().take(MAX_SUFFIX_CHARS) {
        if months.is_empty() && name[..end].chars().count() > MIN_PREFIX_CHARS + 1 {
            months = collect(find_exact(&name[..end]));
        }
    }
    months
}

pub(super) fn is_weekday(word: &str) -> bool {
    find_exact(&fold_name(word)).any(|entry| entry.meaning == Meaning::Weekday)
}

/// Returns whether a non-Latin AM/PM marker means PM, or `None` for any other word.
pub(super) fn find_meridiem(word: &str) -> Option<bool> {
    if word.is_ascii() {
        return None;
    }
    find_exact(&fold_name(word)).find_map(|entry| match entry.meaning {
        Meaning::Meridiem { is_pm } => Some(is_pm),
        _ => None,
    })
}
