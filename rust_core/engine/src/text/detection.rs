//! Detects a document's language from its stop words and its distinctive letters.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::chunks::hash_chunk;
use super::folding::fold_word;
use super::language::{DETECTED_LANGUAGE_COUNT, Language};
use super::token_cache::{CacheEntry, TokenCache};
use super::turkish;

const SAMPLE_CHUNK_COUNT: usize = 40;
/// Longer stop words are often content words of another language.
const MAX_STOP_WORD_CHARACTERS: usize = 5;
/// A longer chunk is not a word, and would pollute the cache.
const MAX_CHUNK_BYTES: usize = 32;
/// A language in the Latin script needs this many more votes than English, because English text
/// has many foreign names.
const MIN_LATIN_MARGIN: u8 = 2;
const CACHE_SEED: u64 = u64::MAX;

/// Lowercase letters that few other languages of the same script use.
const DISTINCTIVE_LETTERS: [(&str, &str); 11] = [
    ("tr", "ığşİ"),
    ("pl", "ąćęłńśźż"),
    ("cs", "ěřůťďňý"),
    ("hr", "ćđ"),
    ("vi", "ơưđạảấầẩẫậắằẳẵặẹẻẽếềểễệỉịọỏốồổỗộớờởỡợụủứừửữựỳỵỷỹ"),
    ("ru", "ыэё"),
    ("uk", "іїєґ"),
    ("sr", "ђјљњћџ"),
    ("ar", "ةىإأ"),
    ("fa", "پچژگکی"),
    ("de", "ß"),
];

/// Returns the language with the most votes among the leading chunks of the padded `text`.
pub fn detect_language(text: &str, spans: &[[u32; 2]], cache: &TokenCache) -> Language {
    // Each of the 32 bytes counts the votes of one language.
    let mut packed_counts = [0u64; 4];
    for &[start, end] in spans.iter().take(SAMPLE_CHUNK_COUNT) {
        let (start, end) = (start as usize, end as usize);
        // Lead bytes from 0xe3 start East Asian characters.
        if end - start > MAX_CHUNK_BYTES
            || text.as_bytes()[start] >= 0xe3
            || is_long_ascii_word(&text.as_bytes()[start..], end - start)
        {
            continue;
        }
        let hash = hash_chunk(text.as_bytes(), start, end, CACHE_SEED);
        let mut entry = cache.probe(hash);
        if !entry.matches(hash) {
            entry = CacheEntry::new(hash, compute_votes(&text[start..end]).into(), 0);
            cache.insert(hash, entry);
        }
        for (counts, votes) in packed_counts.iter_mut().zip(entry.value.to_le_bytes()) {
            *counts += BYTE_PER_BIT[usize::from(votes)];
        }
    }
    select_language(&packed_counts.map(u64::to_le_bytes).as_flattened()[..DETECTED_LANGUAGE_COUNT])
}

/// True if the first `length` bytes of `text` cannot vote: they are too long for a stop word, and
/// have neither a non-ASCII letter nor an apostrophe.
#[inline]
fn is_long_ascii_word(text: &[u8], length: usize) -> bool {
    let Some(&bytes) = text.first_chunk::<16>() else {
        return false;
    };
    // An ASCII letter has bit 0x40 set and bit 0x80 clear.
    let non_letters = (u128::from_le_bytes(bytes) ^ u128::from_le_bytes([0x40; 16]))
        & u128::from_le_bytes([0xc0; 16]);
    (length > MAX_STOP_WORD_CHARACTERS) & (non_letters.trailing_zeros() as usize / 8 >= length)
}

/// Expands each bit of the index to a byte.
const BYTE_PER_BIT: [u64; 256] = {
    let (mut table, mut index) = ([0; 256], 1);
    while index < 256 {
        table[index] = table[index >> 1] << 8 | index as u64 & 1;
        index += 1;
    }
    table
};

/// Returns a bit for each language that `chunk` is evidence of.
#[cold]
fn compute_votes(chunk: &str) -> u32 {
    static STOP_WORD_VOTES: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
        let mut votes = HashMap::new();
        for language in (0..DETECTED_LANGUAGE_COUNT as u8).map(Language) {
            for word in language
                .rules()
                .stop_words
                .iter()
                .filter(|word| is_indicative(word, language))
            {
                *votes.entry(word.as_str()).or_default() |= 1 << language.0;
            }
        }
        votes
    });
    static LETTER_VOTES: LazyLock<HashMap<char, u32>> = LazyLock::new(|| {
        let mut votes = HashMap::new();
        for (code, letters) in DISTINCTIVE_LETTERS {
            let bit = Language::from_name(code).map_or(0, |language| 1 << language.0);
            for letter in letters
                .chars()
                .flat_map(|letter| letter.to_uppercase().chain([letter]))
            {
                *votes.entry(letter).or_default() |= bit;
            }
        }
        votes
    });
    let folded = fold_word(chunk);
    let letter_votes = chunk
        .chars()
        .filter(|c| !c.is_ascii())
        .filter_map(|letter| LETTER_VOTES.get(&letter));
    letter_votes
        .chain(STOP_WORD_VOTES.get(folded.as_str()))
        .fold(0, |votes, bits| votes | bits)
        | u32::from(turkish::has_name_suffix(&folded)) << Language::TURKISH.0
}

fn is_indicative(stop_word: &str, language: Language) -> bool {
    match stop_word.chars().count() {
        // Vietnamese syllables without diacritics collide with English words.
        _ if language.code() == "vi" && stop_word.is_ascii() => false,
        1 => matches!(stop_word, "w" | "z" | "v" | "k") || !language.is_latin(),
        length => length <= MAX_STOP_WORD_CHARACTERS,
    }
}

/// Ties go to the lower index, so the default language of a script wins a tie within that script.
fn select_language(counts: &[u8]) -> Language {
    let best_index = (0..counts.len())
        .rev()
        .max_by_key(|&index| counts[index])
        .unwrap_or(0);
    let best = Language(best_index as u8);
    if best.is_latin() && counts[best_index] < counts[0] + MIN_LATIN_MARGIN {
        Language::ENGLISH
    } else {
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::chunks::{PADDING, find_boundaries};

    /// The sentences are model-written.
    #[test]
    fn stop_words_and_letters_identify_the_language() {
        let cache = TokenCache::default();
        for (expected, sentence) in [
            ("en", "The bridge is closed and the ferry is late"),
            ("en", "Die Hard returns"),
            ("en", "Erdoğan meets Wałęsa"),
            ("de", "Die Brücke ist zu und die Fähre kommt nicht"),
            ("fr", "Le pont est fermé et nous ne passons pas"),
            ("es", "El puente está cerrado por las lluvias y los vientos"),
            ("tr", "Bursa'da otobüs seferleri Mudanya'ya uzandı"),
            ("pl", "Most w Toruniu będzie zamknięty do piątku"),
            ("cs", "Most přes řeku bude v pátek uzavřen"),
            ("hr", "Most će biti zatvoren jer se ne može popraviti"),
            ("vi", "Cây cầu sẽ được sửa chữa"),
            ("ru", "Мост через реку был закрыт на ремонт"),
            ("uk", "Міст через річку закрили на ремонт"),
            ("sr", "Мост је затворен због радова"),
            ("ar", "إغلاق الجسر في المدينة"),
            ("fa", "پل شهر بسته شد"),
        ] {
            let (text, mut boundaries) = (format!(" {sentence}{PADDING}"), Vec::new());
            find_boundaries(text.as_bytes(), &mut boundaries);
            assert_eq!(
                detect_language(&text, boundaries.as_chunks().0, &cache).code(),
                expected,
                "{sentence}"
            );
        }
    }
}
