//! Reconstructs every document's final cluster from serialized assignments and events.

use compact_str::CompactString;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::result::{deserialize_json_lines, serialize_json_lines};
use crate::error::Result;
use crate::ids::{ClusterId, StreamPosition};

/// The keys of an assignment or an event that affect a document's cluster.
#[derive(Deserialize)]
struct InputRow {
    r#type: Option<CompactString>,
    id: Option<CompactString>,
    position: StreamPosition,
    cluster: Option<ClusterId>,
    into: Option<ClusterId>,
    removed: Option<bool>,
}

#[derive(Serialize)]
struct FinalRow<'a> {
    id: &'a str,
    cluster: Option<ClusterId>,
}

#[derive(Debug, Clone, Copy)]
struct Membership {
    /// The position, and whether the row was an assignment. At one position, events come first.
    version: (StreamPosition, bool),
    cluster_id: Option<ClusterId>,
}

impl Membership {
    fn update_if_newer(&mut self, other: Self) {
        if other.version >= self.version {
            *self = other;
        }
    }
}

/// Assignments and events may be interleaved in any way, provided that each kind is in order.
#[derive(Debug, Default)]
pub struct AssignmentTracker {
    /// With each document's index in the output.
    documents: HashMap<CompactString, (usize, Membership)>,
    next_index: usize,
    /// Moves of documents whose assignment has not been read, and may belong to an earlier run.
    early_moves: HashMap<CompactString, Membership>,
    merges: Vec<(ClusterId, ClusterId)>,
}

impl AssignmentTracker {
    pub fn read_lines(&mut self, lines: &[u8]) -> Result<()> {
        for row in deserialize_json_lines::<InputRow>(lines) {
            let row = row?;
            self.merges.extend(row.cluster.zip(row.into));
            let Some(id) = row.id else { continue };
            if row.removed.is_some() {
                self.documents.remove(&id);
                continue;
            }
            let is_assignment = row.r#type.is_none();
            let mut membership = Membership {
                version: (row.position, is_assignment),
                cluster_id: row.cluster,
            };
            match self.documents.get_mut(&id) {
                Some((_, existing)) => existing.update_if_newer(membership),
                None if is_assignment => {
                    if let Some(early_move) = self.early_moves.remove(&id) {
                        membership.update_if_newer(early_move);
                    }
                    self.documents.insert(id, (self.next_index, membership));
                    self.next_index += 1;
                }
                None => _ = self.early_moves.insert(id, membership),
            }
        }
        Ok(())
    }

    /// JSON Lines with the `id` and `cluster` of each document, in order of first assignment.
    pub fn serialize_final_assignments(&self) -> Vec<u8> {
        let mut aliases: HashMap<ClusterId, ClusterId> = HashMap::new();
        for &(merged_id, target_id) in &self.merges {
            let [merged_id, target_id] =
                [merged_id, target_id].map(|id| find_root(&mut aliases, id));
            if merged_id != target_id {
                aliases.insert(merged_id, target_id);
            }
        }
        let mut documents: Vec<_> = self.documents.iter().collect();
        documents.sort_unstable_by_key(|(_, (index, _))| *index);
        serialize_json_lines(documents.into_iter().map(|(id, (_, membership))| FinalRow {
            id,
            cluster: membership.cluster_id.map(|id| find_root(&mut aliases, id)),
        }))
    }
}

/// The union-find lookup, which also shortens the path from `id`.
fn find_root(aliases: &mut HashMap<ClusterId, ClusterId>, id: ClusterId) -> ClusterId {
    let root_id = crate::store::resolve_alias(aliases, id);
    if root_id != id {
        aliases.insert(id, root_id);
    }
    root_id
}
