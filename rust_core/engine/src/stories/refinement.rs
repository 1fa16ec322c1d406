//! Splits, merges and reassigns the stories that have changed.

use std::collections::{BTreeMap, BTreeSet};

use textshoal_algorithms::CancellationToken;

use super::matching::{Matcher, select_best};
use crate::error::Result;
use crate::ids::{ClusterSlot, StreamPosition};
use crate::scoring::Thresholds;

/// A document moves only to a story whose logit exceeds that of its own by this much.
const MOVE_MARGIN: f32 = 0.3;
/// A step takes whole stories until it has this many documents. Readers may run between steps.
const DOCUMENTS_PER_STEP: usize = 2_048;
/// Incremental refinement reassigns at most this many of a story's latest documents.
pub const MAX_INCREMENTAL_DOCUMENTS: usize = 1_000;
const FULL_REFINEMENT_ROUNDS: usize = 3;
const ESTABLISHED_SIZE: usize = 3;
const EARLY_MERGE_MARGIN: f32 = 0.8;

pub type Slots = BTreeSet<ClusterSlot>;
/// A document and its target. None is a new story.
type Move = (StreamPosition, Option<ClusterSlot>);

/// The owner of a graph, which can merge its stories.
pub trait StoryMerger {
    fn get_matcher(&self) -> Matcher<'_>;
    fn can_merge(&self, first: ClusterSlot, second: ClusterSlot) -> bool;
    /// Returns the slot that remains.
    fn merge_stories(&mut self, first: ClusterSlot, second: ClusterSlot) -> ClusterSlot;
}

/// The remaining membership changes of a refinement.
pub trait StoryEditor: StoryMerger {
    /// Moves `positions` to a new story, and returns its slot.
    fn split_story(&mut self, slot: ClusterSlot, positions: &[StreamPosition]) -> ClusterSlot;
    /// Moves documents out of `slot`, and returns the slot of each.
    fn move_documents(&mut self, slot: ClusterSlot, moves: &[Move]) -> Vec<ClusterSlot>;
}

/// The work that remains in a refinement. Each round revisits what the previous one changed.
#[derive(Debug, Clone, Default)]
pub struct RefinementQueue {
    current_slots: Slots,
    next_slots: Slots,
    remaining_rounds: usize,
    pub is_full: bool,
}

impl RefinementQueue {
    pub fn new(slots: Slots, is_full: bool) -> Self {
        Self {
            current_slots: Slots::new(),
            next_slots: slots,
            remaining_rounds: if is_full { FULL_REFINEMENT_ROUNDS } else { 1 },
            is_full,
        }
    }

    /// None when the refinement is finished.
    pub fn take_next_slots(&mut self, get_size: impl Fn(ClusterSlot) -> usize) -> Option<Slots> {
        if self.current_slots.is_empty() && self.remaining_rounds > 0 {
            self.current_slots = std::mem::take(&mut self.next_slots);
            self.remaining_rounds -= 1;
        }
        let (mut slots, mut document_count) = (Slots::new(), 0);
        while document_count < DOCUMENTS_PER_STEP
            && let Some(slot) = self.current_slots.pop_first()
        {
            document_count += get_size(slot);
            slots.insert(slot);
        }
        (!slots.is_empty()).then_some(slots)
    }

    pub fn add_changed_slots(&mut self, slots: Slots) {
        self.next_slots.extend(slots);
    }
}

pub struct StoryRefiner<'a, E> {
    pub editor: &'a mut E,
    pub thresholds: Thresholds,
    pub cancellation: &'a CancellationToken,
}

impl<E: StoryMerger> StoryRefiner<'_, E> {
    fn get_size(&self, slot: ClusterSlot) -> usize {
        self.editor.get_matcher().graph.get_size(slot)
    }

    /// A merged id cannot be restored by a later split. So while their stories may still grow, two
    /// ids that users are likely to have seen merge only on strong evidence.
    fn get_merge_threshold(
        &self,
        slot: ClusterSlot,
        other_slot: ClusterSlot,
        is_full: bool,
    ) -> f32 {
        match self.get_size(slot).min(self.get_size(other_slot)) {
            1 => self.thresholds.join,
            ESTABLISHED_SIZE.. if !is_full => self.thresholds.merge + EARLY_MERGE_MARGIN,
            _ => self.thresholds.merge,
        }
    }

    /// Agglomerates in passes, surest pairs first. A story merges once in a pass, and is then
    /// scored again. Returns the stories that grew.
    pub fn merge_stories(&mut self, mut slots: Slots, is_full: bool) -> Result<Slots> {
        let mut grown = Slots::new();
        while !slots.is_empty() {
            let mut proposals = Vec::new();
            for slot in std::mem::take(&mut slots) {
                self.cancellation.check()?;
                if self.get_size(slot) > 0 {
                    let matches = self
                        .editor
                        .get_matcher()
                        .score_merges(slot, is_full)
                        .into_iter();
                    let best = select_best(
                        matches.filter(|other| self.editor.can_merge(slot, other.slot)),
                    );
                    proposals.extend(
                        best.filter(|best| {
                            best.logit >= self.get_merge_threshold(slot, best.slot, is_full)
                        })
                        .map(|best| (slot, best)),
                    );
                }
            }
            proposals.sort_by(|a, b| b.1.logit.total_cmp(&a.1.logit));
            let mut merged = Slots::new();
            for (slot, other) in proposals {
                if merged.contains(&slot) || merged.contains(&other.slot) {
                    slots.insert(slot);
                } else {
                    merged.extend([slot, other.slot]);
                    let survivor = self.editor.merge_stories(slot, other.slot);
                    slots.insert(survivor);
                    grown.insert(survivor);
                }
            }
        }
        Ok(grown)
    }
}

impl<E: StoryEditor> StoryRefiner<'_, E> {
    /// Merges, splits and reassigns `slots`. Returns the stories that this changed.
    pub fn refine_stories(&mut self, mut slots: Slots, is_full: bool) -> Result<Slots> {
        let mut changed = self.merge_stories(slots.clone(), is_full)?;
        slots.extend(&changed);
        changed.extend(self.split_stories(&slots)?);
        slots.extend(&changed);
        for slot in slots {
            if self.get_size(slot) > 1 {
                let moves = self.propose_moves(slot, is_full)?;
                changed.extend(self.apply_moves(slot, moves));
            }
        }
        Ok(changed)
    }

    /// Bisects each story, and its parts, until the parts belong together. Returns the parts.
    fn split_stories(&mut self, slots: &Slots) -> Result<Slots> {
        let mut parts = Slots::new();
        let mut pending: Vec<ClusterSlot> = slots.iter().rev().copied().collect();
        while let Some(slot) = pending.pop() {
            self.cancellation.check()?;
            let split = self.editor.get_matcher().find_split(slot);
            if let Some(split) = split.filter(|split| split.logit < self.thresholds.split) {
                let new_slot = self.editor.split_story(slot, &split.positions);
                parts.extend([slot, new_slot]);
                pending.extend([slot, new_slot]);
            }
        }
        Ok(parts)
    }

    /// The documents that have a better story, or that belong in none, latest first.
    fn propose_moves(&self, slot: ClusterSlot, is_full: bool) -> Result<Vec<Move>> {
        let (matcher, thresholds) = (self.editor.get_matcher(), self.thresholds);
        let members = &matcher.graph.get_story(slot).members;
        let mut moves = Vec::new();
        for &position in members
            .iter()
            .rev()
            .take(if is_full {
                usize::MAX
            } else {
                MAX_INCREMENTAL_DOCUMENTS
            })
            .filter(|&&position| is_full || !matcher.is_settled(position))
        {
            self.cancellation.check()?;
            let Some((own, other)) = matcher.score_member(position) else {
                continue;
            };
            match other.filter(|other| other.logit >= thresholds.join.max(own.logit + MOVE_MARGIN))
            {
                Some(other) => moves.push((position, Some(other.slot))),
                None if own.logit < thresholds.detach => moves.push((position, None)),
                None => {}
            }
        }
        Ok(moves)
    }

    /// An id keeps its subject: if most of a story moves to one other story, the id resolves to
    /// that story, and otherwise most of the story stays. The first document breaks a tie.
    fn apply_moves(&mut self, slot: ClusterSlot, mut moves: Vec<Move>) -> Vec<ClusterSlot> {
        let members = &self.editor.get_matcher().graph.get_story(slot).members;
        let (size, first_position) = (members.len(), members.first().copied());
        let get_votes =
            |position: StreamPosition| 2 + usize::from(Some(position) == first_position);
        let mut votes_by_target = BTreeMap::<ClusterSlot, usize>::new();
        for (position, target) in moves
            .iter()
            .filter_map(|&(position, target)| Some((position, target?)))
        {
            *votes_by_target.entry(target).or_default() += get_votes(position);
        }
        if let Some((&target, _)) = votes_by_target.iter().find(|&(_, &votes)| votes > size) {
            let followers: BTreeSet<StreamPosition> = moves
                .iter()
                .filter(|(_, other)| *other == Some(target))
                .map(|&(position, _)| position)
                .collect();
            let rest: Vec<StreamPosition> = members.difference(&followers).copied().collect();
            if !self.editor.can_merge(slot, target) {
                return Vec::new();
            }
            let rest_slot = (!rest.is_empty()).then(|| self.editor.split_story(slot, &rest));
            return rest_slot
                .into_iter()
                .chain([self.editor.merge_stories(slot, target)])
                .collect();
        }
        let mut departed_votes = 0;
        moves.retain(|&(position, _)| {
            departed_votes += get_votes(position);
            departed_votes <= size
        });
        if moves.is_empty() {
            return Vec::new();
        }
        [vec![slot], self.editor.move_documents(slot, &moves)].concat()
    }
}
