//! The exact sum of sparse vectors with `N` channels.

use std::sync::Arc;

use hashbrown::HashMap;

use super::vector::Entry;

/// Most stories have one document, and share its entries instead of building a table.
#[derive(Debug, Clone)]
enum Entries<const N: usize> {
    Shared(Arc<[Entry<N>]>),
    Table(HashMap<u32, [i32; N]>),
}

#[derive(Debug, Clone)]
pub struct SparseSum<const N: usize> {
    entries: Entries<N>,
    /// The squared length of each channel.
    pub squares: [i64; N],
}

impl<const N: usize> Default for SparseSum<N> {
    fn default() -> Self {
        Self {
            entries: Entries::Table(HashMap::new()),
            squares: [0; N],
        }
    }
}

/// What two sums have in common, for each channel.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlap<const N: usize> {
    pub dots: [i64; N],
    /// The squared length of each sum over the shared keys.
    pub shared_squares: [[i64; N]; 2],
    /// The squared length of each sum.
    pub squares: [[i64; N]; 2],
    pub shared_count: u32,
    /// The largest contribution of one key to the dot product of channel 0.
    pub max_product: i64,
}

impl<const N: usize> SparseSum<N> {
    pub fn len(&self) -> usize {
        match &self.entries {
            Entries::Shared(entries) => entries.len(),
            Entries::Table(table) => table.len(),
        }
    }

    /// Visits the entries in no particular order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(u32, [i32; N])) {
        match &self.entries {
            Entries::Shared(entries) => entries
                .iter()
                .for_each(|&(key, weights)| visit(key, weights.map(i32::from))),
            Entries::Table(table) => table
                .iter()
                .for_each(|(&key, &weights)| visit(key, weights)),
        }
    }

    /// Adds `multiplier` copies of a vector with distinct keys. A negative multiplier removes them.
    pub fn add(&mut self, entries: &Arc<[Entry<N>]>, multiplier: i32) {
        if self.len() == 0 && multiplier == 1 {
            self.squares = std::array::from_fn(|channel| {
                entries
                    .iter()
                    .map(|(_, weights)| i64::from(weights[channel]).pow(2))
                    .sum()
            });
            self.entries = Entries::Shared(entries.clone());
            return;
        }
        self.build_table();
        let Entries::Table(table) = &mut self.entries else {
            return;
        };
        for (key, weights) in entries.iter() {
            let sums = table.entry(*key).or_insert([0; N]);
            for ((sum, square), &weight) in sums.iter_mut().zip(&mut self.squares).zip(weights) {
                let previous = i64::from(*sum);
                *sum = sum.wrapping_add(i32::from(weight).wrapping_mul(multiplier));
                *square = square.wrapping_add(i64::from(*sum).pow(2) - previous.pow(2));
            }
            if *sums == [0; N] {
                table.remove(key);
            }
        }
    }

    /// Makes look-ups quick, for a sum that is compared with several others.
    pub fn build_table(&mut self) {
        if let Entries::Shared(entries) = &self.entries {
            let mut table = HashMap::with_capacity(2 * entries.len());
            table.extend(
                entries
                    .iter()
                    .map(|&(key, weights)| (key, weights.map(i32::from))),
            );
            self.entries = Entries::Table(table);
        }
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<[i32; N]> {
        match &self.entries {
            Entries::Shared(entries) => entries
                .iter()
                .find(|entry| entry.0 == key)
                .map(|entry| entry.1.map(i32::from)),
            Entries::Table(table) => table.get(&key).copied(),
        }
    }

    /// With `is_subset`, `other` contains this sum, which is compared with the remainder.
    pub fn compute_overlap(&self, other: &Self, is_subset: bool) -> Overlap<N> {
        let mut overlap = Overlap {
            dots: [0; N],
            shared_squares: [[0; N]; 2],
            squares: [self.squares, other.squares],
            shared_count: 0,
            max_product: 0,
        };
        let mut add_key = |first: [i32; N], mut second: [i32; N]| {
            if is_subset {
                second =
                    std::array::from_fn(|channel| second[channel].wrapping_sub(first[channel]));
                if second == [0; N] {
                    return;
                }
            }
            let [first, second] = [first, second].map(|weights| weights.map(i64::from));
            let add_products = |totals: &mut [i64; N], a: [i64; N], b: [i64; N]| {
                (0..N).for_each(|channel| {
                    totals[channel] = totals[channel].wrapping_add(a[channel] * b[channel])
                });
            };
            add_products(&mut overlap.dots, first, second);
            add_products(&mut overlap.shared_squares[0], first, first);
            add_products(&mut overlap.shared_squares[1], second, second);
            overlap.shared_count += 1;
            overlap.max_product = overlap.max_product.max(first[0] * second[0]);
        };
        let get_scan_cost = |sum: &Self| (matches!(sum.entries, Entries::Table(_)), sum.len());
        if get_scan_cost(self) <= get_scan_cost(other) {
            self.for_each(|key, first| {
                other
                    .get(key)
                    .into_iter()
                    .for_each(|second| add_key(first, second))
            });
        } else {
            other.for_each(|key, second| {
                self.get(key)
                    .into_iter()
                    .for_each(|first| add_key(first, second))
            });
        }
        if is_subset {
            overlap.squares[1] = std::array::from_fn(|channel| {
                let removed = overlap.dots[channel]
                    .wrapping_mul(2)
                    .wrapping_add(self.squares[channel]);
                other.squares[channel].wrapping_sub(removed)
            });
        }
        overlap
    }
}
