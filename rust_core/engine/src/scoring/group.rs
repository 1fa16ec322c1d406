//! A group of documents, summed: a story, part of one, or a single document.

use super::sparse_sum::SparseSum;
use super::vector::{INFORMATION, StoryVector};

/// Minutes since 1970.
pub type Minute = i32;

/// The sum of the documents is the MacQueen center, up to scale.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub count: i32,
    pub terms: SparseSum<4>,
    pub phrases: SparseSum<2>,
    pub dense: Vec<i32>,
    /// The number of terms, and their total information, over all documents.
    pub term_count: i64,
    pub information: i64,
    /// The times of the dated documents, ascending.
    pub times: Vec<Minute>,
}

impl Group {
    /// A group of one document, ready to be compared with several stories.
    pub fn from_document(vector: &StoryVector, time: Option<Minute>) -> Self {
        let mut group = Self::default();
        group.insert(vector, time);
        group.build_tables();
        group
    }

    /// Makes look-ups quick, for a group that is compared with several others.
    pub fn build_tables(&mut self) {
        self.terms.build_table();
        self.phrases.build_table();
    }

    pub fn insert(&mut self, vector: &StoryVector, time: Option<Minute>) {
        self.add_vector(vector, 1);
        self.insert_time(time);
    }

    pub fn insert_time(&mut self, time: Option<Minute>) {
        if let Some(time) = time {
            self.times
                .insert(self.times.partition_point(|&other| other <= time), time);
        }
    }

    pub fn remove(&mut self, vector: &StoryVector, time: Option<Minute>) {
        if self.count == 1 {
            *self = Self::default();
            return;
        }
        self.add_vector(vector, -1);
        if let Some(Ok(index)) = time.map(|time| self.times.binary_search(&time)) {
            self.times.remove(index);
        }
    }

    /// Adds `multiplier` copies of a vector, without times.
    pub fn add_vector(&mut self, vector: &StoryVector, multiplier: i32) {
        self.count += multiplier;
        self.terms.add(&vector.terms, multiplier);
        self.phrases.add(&vector.phrases, multiplier);
        self.dense
            .resize(self.dense.len().max(vector.dense.len()), 0);
        for (sum, &value) in self.dense.iter_mut().zip(vector.dense.iter()) {
            *sum = sum.wrapping_add(i32::from(value).wrapping_mul(multiplier));
        }
        let information = vector
            .terms
            .iter()
            .map(|(_, weights)| i64::from(weights[INFORMATION]));
        self.term_count += i64::from(multiplier) * vector.terms.len() as i64;
        self.information += i64::from(multiplier) * information.sum::<i64>();
    }
}
