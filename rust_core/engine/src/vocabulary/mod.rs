//! The vocabulary: an id, a surface form and a document frequency for each term.

mod erasure;
mod term;
mod weighting;

use std::cmp::Reverse;

use compact_str::CompactString;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Result, check_invariant};
use crate::ids::{TermId, TermKey};
use crate::schema;
use crate::text::{Analysis, Capitalization, to_display_form};

pub use term::{TermCount, UNKNOWN_TERM, remap_terms};
pub use weighting::{DocumentFrequencies, TermWeighter};

/// The per-term data that every document updates, kept small for the cache.
#[derive(Debug, Clone, Copy, Default)]
struct TermUsage {
    /// The value of `Vocabulary::document_counter` at the last occurrence.
    last_seen: u32,
    /// The leading inflection and its margin, by the Boyer-Moore majority vote.
    form_hash: u8,
    form_votes: u8,
    /// The recent documents that wrote the term capitalized, and in lowercase.
    capitalization_counts: [u8; 2],
}

/// Both counts are halved when one is full, so recent documents weigh more.
#[inline]
fn add_capitalization(counts: [u8; 2], capitalization: Capitalization) -> [u8; 2] {
    let [capitalized_count, lowercase_count] =
        counts.map(|count| count >> u8::from(counts.contains(&u8::MAX)));
    [
        capitalized_count + u8::from(capitalization == Capitalization::Capitalized),
        lowercase_count + u8::from(capitalization == Capitalization::Lowercase),
    ]
}

#[derive(Debug, Clone, Default)]
struct TermEntry {
    key: TermKey,
    /// Empty while the id is free or erased.
    surface_form: CompactString,
}

#[derive(Debug, Clone, Default)]
pub struct Vocabulary {
    usage: Vec<TermUsage>,
    entries: Vec<TermEntry>,
    /// The documents that have each term, saturating. Eviction from the window leaves it unchanged.
    reference_counts: Vec<u8>,
    free_ids: Vec<TermId>,
    frequencies: DocumentFrequencies,
    /// Wraps around.
    document_counter: u32,
    ids_by_key: HashTable<(TermKey, TermId)>,
}

impl Vocabulary {
    pub fn term_count(&self) -> usize {
        self.ids_by_key.len()
    }

    /// The exclusive upper bound of the term ids.
    pub fn id_bound(&self) -> usize {
        self.usage.len()
    }

    /// [`UNKNOWN_TERM`] if no term has this key.
    #[inline]
    pub fn find_id(&self, key: TermKey) -> TermId {
        self.ids_by_key
            .find(key, |entry| entry.0 == key)
            .map_or(UNKNOWN_TERM, |entry| entry.1)
    }

    pub fn get_key(&self, id: TermId) -> TermKey {
        self.entries[id as usize].key
    }

    /// The most frequent inflection of a term, as it was written.
    pub fn get_surface_form(&self, id: TermId) -> &str {
        &self.entries[id as usize].surface_form
    }

    /// The surface form of a term, normalized for labels.
    pub fn get_display_form(&self, id: TermId) -> String {
        to_display_form(self.get_surface_form(id))
    }

    pub fn frequencies(&self) -> &DocumentFrequencies {
        &self.frequencies
    }

    pub fn frequencies_mut(&mut self) -> &mut DocumentFrequencies {
        &mut self.frequencies
    }

    /// The ids in use, in ascending order.
    pub fn ids(&self) -> impl Iterator<Item = TermId> {
        (0..)
            .zip(&self.entries)
            .filter(|(_, entry)| !entry.surface_form.is_empty())
            .map(|(id, _)| id)
    }

    /// One entry for each token of `analysis`, with [`UNKNOWN_TERM`] for new terms.
    pub fn look_up_terms(&self, analysis: &Analysis) -> Vec<TermCount> {
        analysis
            .tokens
            .iter()
            .map(|token| TermCount::new(self.find_id(token.key), token.count))
            .collect()
    }

    /// Assigns ids to the unknown `terms` of a document, and updates each term's surface form.
    pub fn register_terms(&mut self, analysis: &Analysis, terms: &mut [TermCount]) {
        self.document_counter = self.document_counter.wrapping_add(1);
        for (token, term) in analysis.tokens.iter().zip(terms) {
            if term.id() == UNKNOWN_TERM {
                *term = term.with_id(self.insert_term(
                    token.key,
                    analysis.surface_form(token),
                    token.form,
                ));
            }
            self.add_references(term.id(), 1);
            let Some(usage) = self.usage.get_mut(term.id() as usize) else {
                continue;
            };
            usage.last_seen = self.document_counter;
            if usage.form_votes == 0 && usage.form_hash != token.form {
                usage.form_hash = token.form;
                self.entries[term.id() as usize].surface_form = analysis.surface_form(token).into();
            }
            let vote = if usage.form_hash == token.form { 1 } else { -1 };
            usage.form_votes = usage.form_votes.saturating_add_signed(vote);
        }
    }

    /// Counts how a document wrote its registered `terms`.
    pub fn record_capitalization(&mut self, analysis: &Analysis, terms: &[TermCount]) {
        for (token, term) in analysis.tokens.iter().zip(terms) {
            if let Some(usage) = self.usage.get_mut(term.id() as usize) {
                usage.capitalization_counts =
                    add_capitalization(usage.capitalization_counts, token.capitalization());
            }
        }
    }

    /// The probability that a term is a proper name, from how the stream and one further document
    /// wrote it. The stream's evidence covers headlines, in which every word is capitalized.
    #[inline]
    pub fn estimate_name_probability(&self, id: TermId, capitalization: Capitalization) -> f32 {
        let counts = self
            .usage
            .get(id as usize)
            .map_or([0; 2], |usage| usage.capitalization_counts);
        let [capitalized_count, lowercase_count] =
            add_capitalization(counts, capitalization).map(f32::from);
        (capitalized_count + 0.1) / (capitalized_count + lowercase_count + 0.25)
    }

    /// Adds the terms and frequencies of `other`. Returns the id in `self` for each id in `other`.
    pub fn merge_from(&mut self, other: &Self) -> Vec<TermId> {
        let mut id_mapping = vec![UNKNOWN_TERM; other.id_bound()];
        for other_id in other.ids() {
            let TermEntry { key, surface_form } = &other.entries[other_id as usize];
            id_mapping[other_id as usize] = match self.find_id(*key) {
                UNKNOWN_TERM => {
                    self.insert_term(*key, surface_form, other.usage[other_id as usize].form_hash)
                }
                existing_id => existing_id,
            };
            self.add_references(
                id_mapping[other_id as usize],
                other.reference_counts[other_id as usize],
            );
            if let Some(usage) = self.usage.get_mut(id_mapping[other_id as usize] as usize) {
                let counts = [
                    usage.capitalization_counts,
                    other.usage[other_id as usize].capitalization_counts,
                ];
                usage.capitalization_counts = counts
                    .into_iter()
                    .max_by_key(|[a, b]| u16::from(*a) + u16::from(*b))
                    .unwrap_or_default();
            }
        }
        self.frequencies.merge_from(&other.frequencies, &id_mapping);
        id_mapping
    }

    /// Frees `count` ids: the erased ones, then the terms with the lowest frequency for their age.
    /// Returns a flag for each id.
    pub fn evict_terms(&mut self, count: usize) -> Vec<bool> {
        let count = count.saturating_sub(self.allocated_count() - self.term_count());
        let compute_priority = |id: TermId| {
            let age = self
                .document_counter
                .wrapping_sub(self.usage[id as usize].last_seen);
            (self.frequencies.get_frequency(id).max(1) as f32 / (age as f32 + 1.0)).to_bits()
        };
        let mut ranked: Vec<(u32, TermId)> =
            self.ids().map(|id| (compute_priority(id), id)).collect();
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
        }
        let mut is_evicted = self.list_erased_ids();
        for &(_, id) in ranked.iter().take(count) {
            is_evicted[id as usize] = true;
        }
        self.ids_by_key
            .retain(|entry| !is_evicted[entry.1 as usize]);
        for id in (0..is_evicted.len()).rev().filter(|&id| is_evicted[id]) {
            self.usage[id] = TermUsage::default();
            self.entries[id] = TermEntry::default();
            self.reference_counts[id] = 0;
            self.free_ids.push(id as TermId);
        }
        is_evicted
    }

    /// Gives each term the key at its id in `new_keys`. Returns the id that replaces each id.
    ///
    /// Of several terms with one key, the most frequent replaces the others. These keep their ids
    /// under an unreachable key until they are evicted.
    pub fn replace_keys(&mut self, new_keys: &[TermKey]) -> Vec<TermId> {
        let mut id_mapping: Vec<TermId> = (0..self.id_bound() as TermId).collect();
        let mut ids: Vec<TermId> = self.ids().collect();
        ids.sort_by_key(|&id| Reverse(self.frequencies.get_frequency(id)));
        self.ids_by_key.clear();
        for id in ids {
            let mut key = new_keys[id as usize];
            let existing_id = self.find_id(key);
            if existing_id != UNKNOWN_TERM {
                id_mapping[id as usize] = existing_id;
                self.frequencies.transfer_frequency(id, existing_id);
                self.add_references(existing_id, self.reference_counts[id as usize]);
                key = xxh3_64_with_seed(&id.to_le_bytes(), key);
            }
            self.entries[id as usize].key = key;
            self.ids_by_key
                .insert_unique(key, (key, id), |entry| entry.0);
        }
        id_mapping
    }

    /// Returns [`UNKNOWN_TERM`] if the id space is exhausted.
    fn insert_term(&mut self, key: TermKey, surface_form: &str, form_hash: u8) -> TermId {
        let id = self.free_ids.pop().unwrap_or(self.usage.len() as TermId);
        if id == UNKNOWN_TERM {
            return UNKNOWN_TERM;
        }
        if id as usize == self.usage.len() {
            self.usage.push(TermUsage::default());
            self.entries.push(TermEntry::default());
            self.reference_counts.push(0);
        }
        self.usage[id as usize] = TermUsage {
            last_seen: self.document_counter,
            form_hash,
            ..TermUsage::default()
        };
        self.entries[id as usize] = TermEntry {
            key,
            surface_form: surface_form.into(),
        };
        self.frequencies.reset_term(id);
        self.ids_by_key
            .insert_unique(key, (key, id), |entry| entry.0);
        id
    }

    pub fn to_schema(&self) -> schema::Vocabulary {
        let usage = self.usage.iter().map(
            |&TermUsage {
                 last_seen,
                 form_hash,
                 form_votes,
                 ..
             }| schema::TermUsage {
                last_seen,
                form_hash,
                form_votes,
            },
        );
        let entries = self
            .entries
            .iter()
            .map(|entry| (schema::FixedU64(entry.key), entry.surface_form.clone()));
        let terms = schema::v1::Vocabulary {
            usage: usage.collect(),
            entries: entries.collect(),
            free_ids: self.free_ids.clone(),
            frequencies: self.frequencies.to_schema(),
            document_counter: self.document_counter,
        };
        schema::Vocabulary {
            terms,
            reference_counts: self.reference_counts.clone(),
            capitalization_counts: self
                .usage
                .iter()
                .map(|usage| usage.capitalization_counts)
                .collect(),
        }
    }

    pub fn from_schema(stored: schema::Vocabulary) -> Result<Self> {
        let schema::Vocabulary {
            terms: stored,
            reference_counts,
            capitalization_counts,
        } = stored;
        let usage = stored.usage.into_iter().zip(capitalization_counts).map(
            |(
                schema::TermUsage {
                    last_seen,
                    form_hash,
                    form_votes,
                },
                capitalization_counts,
            )| TermUsage {
                last_seen,
                form_hash,
                form_votes,
                capitalization_counts,
            },
        );
        let entries = stored
            .entries
            .into_iter()
            .map(|(key, surface_form)| TermEntry {
                key: key.0,
                surface_form,
            });
        let mut vocabulary = Self {
            usage: usage.collect(),
            entries: entries.collect(),
            reference_counts,
            free_ids: stored.free_ids,
            frequencies: DocumentFrequencies::from_schema(stored.frequencies),
            document_counter: stored.document_counter,
            ids_by_key: HashTable::new(),
        };
        let id_bound = vocabulary.id_bound();
        check_invariant(
            vocabulary.entries.len() == id_bound
                && vocabulary.reference_counts.len() == id_bound
                && vocabulary.frequencies.id_bound() == id_bound,
            "the vocabulary's arrays have one length",
        )?;
        let is_free =
            |&id: &TermId| (id as usize) < id_bound && vocabulary.get_surface_form(id).is_empty();
        check_invariant(
            vocabulary.free_ids.iter().all(is_free)
                && vocabulary.free_ids.len() + vocabulary.ids().count() <= id_bound,
            "free term ids are unused",
        )?;
        let mut ids_by_key = HashTable::with_capacity(id_bound);
        for id in vocabulary.ids() {
            let key = vocabulary.get_key(id);
            ids_by_key.insert_unique(key, (key, id), |entry| entry.0);
        }
        vocabulary.ids_by_key = ids_by_key;
        Ok(vocabulary)
    }
}

#[cfg(test)]
mod tests;
