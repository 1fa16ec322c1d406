//! One analyzer for each thread, and the pipeline that analyzes records ahead of their use.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use textshoal_input::Record;

use crate::config::Settings;
use crate::error::Result;
use crate::text::{Analysis, Analyzer, TermNormalizer, TextSettings};

/// A streamed document keeps at most this many distinct terms, in order of first occurrence.
const MAX_TERMS_PER_DOCUMENT: usize = 600;
/// The size of one pipeline chunk: enough to divide among threads, and small enough for the cache.
const CHUNK_BYTES: usize = 1 << 18;
const MAX_CHUNK_RECORDS: usize = 1_024;
/// For less text than this, waking other threads costs more than it saves.
const MIN_PARALLEL_BYTES: usize = 1 << 14;
const MIN_PARALLEL_ITEMS: usize = 32;
const RECORD_OVERHEAD_BYTES: usize = 64;

pub struct AnalyzerPool {
    analyzers: Vec<Mutex<Analyzer>>,
    thread_pool: OnceLock<Option<ThreadPool>>,
    /// A forked child inherits the thread pool without its threads.
    process_id: u32,
}

impl AnalyzerPool {
    /// `thread_count` defaults to the number of cores.
    pub fn new(
        settings: &TextSettings,
        max_term_count: usize,
        thread_count: Option<usize>,
    ) -> Result<Self> {
        let normalizer = Arc::new(TermNormalizer::new(settings)?);
        let thread_count = thread_count
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let analyzers = (0..thread_count.max(1))
            .map(|_| Mutex::new(Analyzer::new(normalizer.clone(), max_term_count)));
        Ok(Self {
            analyzers: analyzers.collect(),
            thread_pool: OnceLock::new(),
            process_id: std::process::id(),
        })
    }

    pub fn for_model(settings: &Settings, thread_count: Option<usize>) -> Result<Self> {
        let text_settings = TextSettings {
            lang: settings.lang.clone(),
            stop_words: settings.stop_words.clone(),
            synonyms: settings.synonyms.clone(),
        };
        Self::new(
            &text_settings,
            MAX_TERMS_PER_DOCUMENT.min(settings.max_terms / 4),
            thread_count,
        )
    }

    pub fn thread_count(&self) -> usize {
        self.analyzers.len()
    }

    pub fn analyze_text(&self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        self.lock_analyzer().analyze(title, body, lang)
    }

    /// See [`Analyzer::analyze_terms`].
    pub fn analyze_terms(&self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        self.lock_analyzer().analyze_terms(title, body, lang)
    }

    /// See [`Analyzer::analyze_words`].
    pub fn analyze_words(&self, title: &str, body: &str, lang: Option<&str>) -> Analysis {
        self.lock_analyzer().analyze_words(title, body, lang)
    }

    fn lock_analyzer(&self) -> MutexGuard<'_, Analyzer> {
        self.analyzers[rayon::current_thread_index().unwrap_or(0) % self.thread_count()].lock()
    }

    /// Calls `prepare` in parallel and ahead, and `consume` in order until it breaks.
    pub fn run_pipeline<T: Send>(
        &self,
        records: &[Record],
        prepare: impl Fn(&Record) -> T + Sync,
        mut consume: impl FnMut(&Record, T) -> ControlFlow<()> + Send,
    ) {
        let is_large = compute_chunk_length(records, MIN_PARALLEL_BYTES) < records.len();
        let Some(thread_pool) = is_large.then(|| self.get_thread_pool()).flatten() else {
            let _ = records
                .iter()
                .try_for_each(|record| consume(record, prepare(record)));
            return;
        };
        thread_pool.install(|| {
            let (mut current, mut prepared, mut remaining): (&[Record], Vec<T>, _) =
                (&[], Vec::new(), records);
            while !(current.is_empty() && remaining.is_empty()) {
                let (next, flow);
                (next, remaining) =
                    remaining.split_at(compute_chunk_length(remaining, CHUNK_BYTES));
                (flow, prepared) = rayon::join(
                    || {
                        current
                            .iter()
                            .zip(prepared)
                            .try_for_each(|(record, item)| consume(record, item))
                    },
                    || {
                        next.par_iter()
                            .with_max_len(next.len() / 32 + 1)
                            .map(&prepare)
                            .collect()
                    },
                );
                if flow.is_break() {
                    return;
                }
                current = next;
            }
        });
    }

    /// Maps `items` in order, on all threads if there are enough of them.
    pub fn map_in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        convert: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let is_large = items.len() >= MIN_PARALLEL_ITEMS;
        match is_large.then(|| self.get_thread_pool()).flatten() {
            Some(thread_pool) => thread_pool.install(|| items.par_iter().map(&convert).collect()),
            None => items.iter().map(convert).collect(),
        }
    }

    fn get_thread_pool(&self) -> Option<&ThreadPool> {
        if self.thread_count() == 1 || self.process_id != std::process::id() {
            return None;
        }
        self.thread_pool
            .get_or_init(|| {
                ThreadPoolBuilder::new()
                    .num_threads(self.thread_count())
                    .build()
                    .ok()
            })
            .as_ref()
    }
}

/// The number of leading records that hold about `target_bytes` of text.
fn compute_chunk_length(records: &[Record], target_bytes: usize) -> usize {
    let mut total_bytes = 0;
    let chunk = records.iter().take(MAX_CHUNK_RECORDS).take_while(|record| {
        let is_within_target = total_bytes < target_bytes;
        total_bytes += RECORD_OVERHEAD_BYTES;
        if let Record::Document(document) = record {
            total_bytes += document.title.len() + document.text.len();
        }
        is_within_target
    });
    chunk.count()
}
