//! Keeps the window, the document frequencies and the vocabulary within their bounds.

use super::ModelState;

/// The frequencies are halved at this many documents, or at four windows if that is more.
const MIN_FREQUENCY_HORIZON: usize = 100_000;

impl ModelState {
    /// Runs after every change of the stream position.
    pub(super) fn enforce_retention(&mut self) {
        let window_size = self.settings().window;
        let min_retained_count = self.strategy.min_retained_documents();
        self.store.evict_overflow(
            window_size,
            min_retained_count,
            self.strategy.observer_mut(),
        );
        let frequencies = self.space.vocabulary_mut().frequencies_mut();
        if frequencies.document_count() as usize >= (4 * window_size).max(MIN_FREQUENCY_HORIZON) {
            frequencies.halve_counts();
        }
        let (strategy, context) = self.borrow_strategy();
        strategy.run_periodic_tasks(context);
    }

    /// Evicts the least useful terms from the vocabulary, the documents and the strategy.
    pub(super) fn evict_terms(&mut self) {
        let is_evicted = self.space.evict_terms();
        let is_retained = |id: u32| !is_evicted[id as usize];
        let affected_positions = self.store.window().select_positions(|document| {
            !document
                .features
                .terms
                .iter()
                .all(|term| is_retained(term.id()))
        });
        for position in affected_positions {
            let features = &self.store.window()[position].features;
            let terms = features
                .terms
                .iter()
                .copied()
                .filter(|term| is_retained(term.id()))
                .collect();
            self.store.replace_terms(position, terms);
        }
        self.strategy.on_terms_evicted(&is_evicted, &self.space);
    }
}
