"""Reference implementations, and invariants that every model must satisfy."""

from collections import Counter

from textshoal import Clusterer


def rebuild_from_results(*results):
    """Compute each document's cluster by applying assignments and events in stream order."""
    changes = []
    for result in results:
        changes += [(row["position"], 1, 0, row) for row in result if "reason" not in row]
        changes += [(event.position, 0, event.seq, event) for event in result.events]
    clusters = {}
    for _, is_assignment, _, change in sorted(changes, key=lambda change: change[:3]):
        if is_assignment:
            if not change.get("removed"):
                clusters[change["id"]] = change["cluster"]
        elif change.type == "moved":
            clusters[change.id] = change.cluster
        elif change.type == "merged":
            clusters = {
                document_id: change.into if current == change.cluster else current
                for document_id, current in clusters.items()
            }
    return clusters


def compute_bcubed_f1(labels, clusters):
    pair_counts = Counter(zip(labels, clusters, strict=True))
    label_sizes, cluster_sizes = Counter(labels), Counter(clusters)
    precision = sum(n * n / cluster_sizes[cluster] for (_, cluster), n in pair_counts.items())
    recall = sum(n * n / label_sizes[label] for (label, _), n in pair_counts.items())
    return 2 * precision * recall / (precision + recall) / len(labels)


def score_clustering(model, documents):
    labels = [document["label"] for document in documents]
    return compute_bcubed_f1(labels, [model.cluster_of(document["id"]) for document in documents])


def find_majority_cluster(model, documents):
    """Return the cluster that holds the most of `documents`."""
    return Counter(model.cluster_of(document["id"]) for document in documents).most_common(1)[0][0]


def check_events(events):
    """Check that each id is born once and used only while live. Return the live ids."""
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    born_ids, ended_ids, merged_ids = set(), set(), set()
    for event in events:
        if event.type == "born":
            assert event.cluster not in born_ids
            born_ids.add(event.cluster)
        if event.type == "reopened":
            assert event.cluster in ended_ids - merged_ids, event
            ended_ids.remove(event.cluster)
        elif event.type == "merged":
            merged_ids.add(event.cluster)
        referenced_ids = {event.cluster, event.into, event.parent} - {None}
        assert referenced_ids <= born_ids - ended_ids, event
        if event.type in ("merged", "expired"):
            ended_ids.add(event.cluster)
    return born_ids - ended_ids


def serialize_and_reload(model):
    return Clusterer.from_bytes(model.to_bytes())
