//! Keeps the highest-scoring items of a sequence.

/// Up to `N` items with positive scores, best first. The earlier item wins a tie.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TopK<T, const N: usize> {
    entries: [(T, f32); N],
    len: usize,
}

impl<T: Copy + Default, const N: usize> Default for TopK<T, N> {
    fn default() -> Self {
        Self {
            entries: [(T::default(), 0.0); N],
            len: 0,
        }
    }
}

impl<T: Copy, const N: usize> TopK<T, N> {
    /// The score that a new item must exceed: 0 until there are `N` items.
    #[inline]
    pub fn get_threshold(&self) -> f32 {
        self.entries[N - 1].1
    }

    #[inline]
    pub fn push(&mut self, item: T, score: f32) {
        if score > self.get_threshold() {
            let mut index = self.len.min(N - 1);
            while index > 0 && self.entries[index - 1].1 < score {
                self.entries[index] = self.entries[index - 1];
                index -= 1;
            }
            self.entries[index] = (item, score);
            self.len = N.min(self.len + 1);
        }
    }

    /// Like `push`, but an item that is already there only has its score raised.
    #[inline]
    pub fn push_distinct(&mut self, item: T, score: f32)
    where
        T: PartialEq,
    {
        match self.as_slice().iter().position(|(other, _)| *other == item) {
            Some(index) if score > self.entries[index].1 => {
                self.entries[index].1 = score;
                self.entries[..=index].sort_by(|a, b| b.1.total_cmp(&a.1));
            }
            Some(_) => {}
            None => self.push(item, score),
        }
    }

    pub fn as_slice(&self) -> &[(T, f32)] {
        &self.entries[..self.len]
    }
}
