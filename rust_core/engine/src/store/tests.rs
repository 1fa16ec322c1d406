use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::*;
use crate::ids::IdBounds;
use crate::test_support::create_proptest_config;

/// Follows the cluster of each distinct document from the notifications alone.
#[derive(Default)]
struct SlotObserver(BTreeMap<StreamPosition, ClusterSlot>);

impl MembershipObserver for SlotObserver {
    fn on_document_moved(&mut self, position: StreamPosition, target_slot: ClusterSlot) {
        assert!(self.0.insert(position, target_slot).is_some());
    }

    fn on_document_removed(&mut self, position: StreamPosition, _is_eviction: bool) {
        assert!(self.0.remove(&position).is_some());
    }

    fn on_duplicate_promoted(
        &mut self,
        position: StreamPosition,
        promoted_position: StreamPosition,
    ) {
        let slot = self.0.remove(&position).unwrap();
        assert!(self.0.insert(promoted_position, slot).is_none());
    }
}

struct Fixture {
    store: ClusterStore,
    observer: SlotObserver,
}

impl Fixture {
    fn new() -> Self {
        Self {
            store: ClusterStore::new(&Settings::default()),
            observer: SlotObserver::default(),
        }
    }

    fn insert_distinct(&mut self, slot: Option<ClusterSlot>) -> StreamPosition {
        let position = self.store.position();
        let features = DocumentFeatures {
            fingerprint: Some(position),
            ..DocumentFeatures::default()
        };
        let slot = slot.unwrap_or_else(|| self.store.create_cluster());
        self.observer.0.insert(position, slot);
        self.insert(StoredDocument {
            cluster_slot: Some(slot),
            features,
            ..StoredDocument::default()
        })
    }

    fn insert_duplicate(&mut self, canonical_position: StreamPosition) -> StreamPosition {
        let cluster_slot = self.store.window[canonical_position].cluster_slot;
        self.insert(StoredDocument {
            cluster_slot,
            canonical_position: Some(canonical_position),
            ..StoredDocument::default()
        })
    }

    fn insert(&mut self, document: StoredDocument) -> StreamPosition {
        let position = self.store.position();
        self.store.insert_document(StoredDocument {
            id: position.to_string().into(),
            ..document
        });
        position
    }

    fn drain_event_kinds(&mut self) -> Vec<EventKind> {
        let mut events = Vec::new();
        self.store.drain_events(&mut events);
        events.into_iter().map(|event| event.kind).collect()
    }

    /// `first` and `second` select the operands among those for which the operation is defined.
    fn apply_operation(&mut self, operation: u8, first: usize, second: usize) {
        fn select<T: Copy>(items: &[T], index: usize) -> Option<T> {
            items.get(index % items.len().max(1)).copied()
        }
        let Self { store, observer } = self;
        let slots: Vec<ClusterSlot> = store.clusters().map(|(slot, _)| slot).collect();
        let (slot, other_slot) = (select(&slots, second), select(&slots, first));
        let any_position = select(&store.window.select_positions(|_| true), first);
        let distinct_position = select(
            &store.window.select_positions(StoredDocument::is_distinct),
            first,
        );
        match (operation, slot.zip(distinct_position), any_position) {
            (0..=2, Some((slot, _)), _) => _ = self.insert_distinct(Some(slot)),
            (3 | 4, Some((_, position)), _) => _ = self.insert_duplicate(position),
            (5, _, Some(position)) => _ = store.apply_removal_record(position, observer),
            (6, _, Some(position)) => _ = store.remove_document(position, observer),
            (7, Some((slot, position)), _) => store.move_document(position, slot, observer),
            (8, Some((slot, _)), _) if other_slot != Some(slot) => {
                store.merge_clusters(other_slot.unwrap(), slot, observer)
            }
            (9, Some((_, position)), _) => {
                _ = store.split_cluster(
                    store.window[position].cluster_slot.unwrap(),
                    &[position],
                    observer,
                )
            }
            (10, Some((slot, _)), _) => store.expire_cluster(slot, observer),
            (11, ..) => store.evict_overflow(10 + first % 20, second % 3, observer),
            _ => _ = self.insert_distinct(None),
        }
        self.store.expire_empty_clusters(&mut self.observer);
    }

    fn assert_invariants(&self) {
        let (store, window) = (&self.store, &self.store.window);

        for (slot, cluster) in store.clusters() {
            let positions = window.select_positions(|document| document.cluster_slot == Some(slot));
            assert!(!positions.is_empty() && cluster.members.iter().eq(&positions));
            assert!(cluster.size >= positions.len() as u64);
            assert_eq!(store.find_slot(cluster.id), Some(slot));
        }
        let expected_slots = window
            .distinct_documents()
            .map(|(position, document)| (position, document.cluster_slot.unwrap()));
        assert_eq!(self.observer.0, expected_slots.collect());
        assert_eq!(window.document_count(), window.documents().count());
        for (position, document) in window.documents() {
            assert_eq!(window.find_by_id(&document.id), Some(position));
            let duplicates =
                window.select_positions(|other| other.canonical_position == Some(position));
            assert!(document.duplicate_positions.iter().eq(&duplicates));
            if let Some(fingerprint) = document.features.fingerprint {
                assert_eq!(window.find_by_fingerprint(fingerprint), Some(position));
            }
        }
        let documents = window
            .documents()
            .map(|(position, document)| (position, document.to_schema()))
            .collect();
        ClusterStore::from_schema(store.to_schema(), documents, store.events.to_schema()).unwrap();
    }
}

fn generate_operations() -> impl Strategy<Value = Vec<(u8, usize, usize)>> {
    prop::collection::vec((0u8..14, 0usize..1000, 0usize..1000), 1..120)
}

proptest! {
    #![proptest_config(create_proptest_config(48))]

    #[test]
    fn invariants_hold_after_any_sequence_of_operations(operations in generate_operations()) {
        let mut fixture = Fixture::new();
        for (operation, first, second) in operations {
            fixture.apply_operation(operation, first, second);
            fixture.assert_invariants();
        }
    }

    #[test]
    fn events_reproduce_every_membership(operations in generate_operations()) {
        let mut fixture = Fixture::new();
        let mut published: BTreeMap<String, Option<ClusterId>> = BTreeMap::new();
        let mut born_ids = BTreeSet::new();
        for (operation, first, second) in operations {
            fixture.apply_operation(operation, first, second);
            let mut events = Vec::new();
            fixture.store.drain_events(&mut events);
            for Event { cluster_id, kind, .. } in events {
                match kind {
                    EventKind::Born => prop_assert!(born_ids.insert(cluster_id)),
                    EventKind::Moved { document_id, previous_id } => {
                        prop_assert_eq!(published.insert(document_id.into(), cluster_id), Some(previous_id));
                    }
                    EventKind::Merged { target_id } => {
                        for id in published.values_mut().filter(|id| **id == cluster_id) {
                            *id = Some(target_id);
                        }
                    }
                    _ => {}
                }
            }
            for (_, document) in fixture.store.window.documents() {
                let id = fixture.store.get_cluster_id(document);
                prop_assert_eq!(*published.entry(document.id.to_string()).or_insert(id), id);
            }
        }
    }
}

#[test]
fn removal_promotes_the_oldest_duplicate() {
    let mut fixture = Fixture::new();
    let canonical = fixture.insert_distinct(None);
    let [older, newer] = [(); 2].map(|()| fixture.insert_duplicate(canonical));
    fixture
        .store
        .remove_document(canonical, &mut fixture.observer);
    let window = fixture.store.window();
    assert!(window[older].is_distinct());
    assert_eq!(window[newer].canonical_position, Some(older));
    assert_eq!(window.find_by_fingerprint(canonical), Some(older));
    assert_eq!(
        (fixture.store[0].size, fixture.store[0].distinct_count),
        (2, 1)
    );
}

#[test]
fn eviction_promotes_the_newest_duplicate_and_keeps_the_size() {
    let mut fixture = Fixture::new();
    let canonical = fixture.insert_distinct(None);
    let [older, newer] = [(); 2].map(|()| fixture.insert_duplicate(canonical));
    fixture.store.evict_overflow(2, 0, &mut fixture.observer);
    assert_eq!(
        fixture.store.window()[older].canonical_position,
        Some(newer)
    );
    assert_eq!(
        (fixture.store[0].size, fixture.store[0].members.len()),
        (3, 2)
    );
}

#[test]
fn window_retains_the_newest_documents_of_a_small_cluster() {
    let mut fixture = Fixture::new();
    for slot in [
        None,
        Some(0),
        Some(0),
        None,
        Some(1),
        Some(1),
        Some(1),
        Some(1),
    ] {
        fixture.insert_distinct(slot);
        fixture.store.evict_overflow(3, 2, &mut fixture.observer);
    }
    let window = fixture.store.window();
    assert_eq!((window.start(), window.end()), (5, 8));
    assert_eq!(window.select_positions(|_| true), [1, 2, 5, 6, 7]);
}

#[test]
fn removal_record_takes_a_position_and_expires_an_emptied_cluster() {
    let mut fixture = Fixture::new();
    fixture.insert_distinct(None);
    fixture.store.apply_removal_record(0, &mut fixture.observer);
    let moved = EventKind::Moved {
        document_id: "0".into(),
        previous_id: Some(0),
    };
    assert_eq!(
        fixture.drain_event_kinds(),
        [EventKind::Born, moved, EventKind::Expired]
    );
    assert_eq!(
        (
            fixture.store.position(),
            fixture.store.window().document_count()
        ),
        (2, 0)
    );
}

#[test]
fn slots_are_reused_but_ids_are_not() {
    let mut fixture = Fixture::new();
    fixture.insert_distinct(None);
    fixture.store.remove_document(0, &mut fixture.observer);
    let slot = fixture.store.create_cluster();
    assert_eq!((slot, fixture.store[slot].id), (0, 1));
    assert_eq!(fixture.store.find_slot(0), None);
}

#[test]
fn merged_ids_resolve_transitively_and_confirm_the_target_once() {
    let mut fixture = Fixture::new();
    for _ in 0..4 {
        fixture.insert_distinct(None);
    }
    for source_slot in 0..2 {
        fixture
            .store
            .merge_clusters(source_slot, source_slot + 1, &mut fixture.observer);
    }
    fixture.store.merge_clusters(3, 2, &mut fixture.observer);
    assert_eq!(
        [0, 1, 2, 3].map(|id| fixture.store.resolve_alias(id)),
        [2; 4]
    );
    let kinds = fixture.drain_event_kinds();
    assert_eq!(
        kinds
            .iter()
            .filter(|&kind| *kind == EventKind::Confirmed)
            .count(),
        1
    );
}

#[test]
fn shared_cluster_expires_only_when_a_plan_confirms_it() {
    let mut fixture = Fixture::new();
    fixture.insert_distinct(None);
    fixture
        .store
        .join_shared_cluster(0, 41, &mut fixture.observer);
    fixture.store.expire_cluster(0, &mut fixture.observer);
    assert_eq!(
        fixture.drain_event_kinds(),
        [EventKind::Born, EventKind::Merged { target_id: 41 }]
    );
    fixture.store.confirm_shared_expiry(41, true);
    fixture.store.confirm_shared_expiry(41, true);
    assert_eq!(fixture.drain_event_kinds(), [EventKind::Expired]);
}

#[test]
fn joining_an_expired_shared_cluster_reactivates_it() {
    let mut fixture = Fixture::new();
    fixture.insert_distinct(None);
    fixture.insert_distinct(None);
    fixture
        .store
        .join_shared_cluster(0, 0, &mut fixture.observer);
    fixture.store.expire_cluster(0, &mut fixture.observer);
    fixture
        .store
        .join_shared_cluster(1, 0, &mut fixture.observer);
    assert!(fixture.store.is_live(0));
    assert_eq!(fixture.store.locally_expired_ids().count(), 0);
    fixture.assert_invariants();
}

#[test]
fn skipping_ids_keeps_the_residue_class_of_the_shard() {
    let mut store = ClusterStore::new(&Settings {
        shard: 1,
        shards: 3,
        ..Settings::default()
    });
    store.skip_issued_ids(IdBounds {
        cluster_id: 11,
        document_number: 20,
    });
    let slot = store.create_cluster();
    assert_eq!((store[slot].id, store.position()), (13, 7));
}

#[test]
fn stored_document_of_a_missing_cluster_is_rejected() {
    let mut fixture = Fixture::new();
    fixture.insert_distinct(None);
    let store = &fixture.store;
    let mut document = store.window[0].to_schema();
    document.cluster_slot = Some(9);
    let error = ClusterStore::from_schema(
        store.to_schema(),
        vec![(0, document)],
        store.events.to_schema(),
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("every document's cluster exists"),
        "{error}"
    );
}
