"""Checks that turn measures into findings. Each returns one finding or None."""

from statistics import median
from typing import Literal

import msgspec

from textshoal.report import story_checks
from textshoal.report.contents import Contents
from textshoal.report.formatting import format_count, format_percent
from textshoal.settings import Settings

MIN_DOCUMENTS_FOR_QUALITY_CHECKS = 50
"""With fewer documents, shares and means are too noisy to justify a warning."""
MAX_LARGEST_CLUSTER_SHARE = 0.4
MIN_K_RATIO = 1.5
MIN_K_SCORE_DROP = 0.05
MIN_DRIFT_SCORE_DROP = 0.25
DRIFT_WINDOW_DOCUMENTS = 200
MAX_UNCLUSTERED_SHARE = 0.05
MIN_DUPLICATE_SHARE = 0.2
MIN_SINGLETON_SHARE = 0.8
MAX_LOW_SILHOUETTE_SHARE = 0.25


class Finding(msgspec.Struct, frozen=True):
    level: Literal["warning", "note", "good"]
    code: str
    """A stable identifier, for alerting rules."""
    title: str
    detail: str
    clusters: list[int] = []


def compute_findings(contents: Contents, settings: Settings) -> list[Finding]:
    """Return warnings first. If there is none, the first finding states that."""
    if not contents.stats.documents:
        return [Finding("note", "empty", "No documents yet", "There is nothing to measure.")]
    checks = [
        _check_topic_count,
        _check_unclustered,
        _check_duplicates,
        _check_label_agreement,
        _check_vocabulary_size,
    ]
    has_enough_documents = contents.validation.documents >= MIN_DOCUMENTS_FOR_QUALITY_CHECKS
    if has_enough_documents:
        checks = [
            _check_largest_cluster,
            _check_broad_stories,
            _check_long_stories,
            _check_coherence,
            _check_k,
            _check_drift,
            _check_singletons,
            _check_silhouettes,
            *checks,
        ]
    findings = [finding for check in checks if (finding := check(contents, settings))]
    if not any(finding.level == "warning" for finding in findings):
        findings.insert(
            0,
            _create_healthy_finding(contents)
            if has_enough_documents
            else _create_too_few_documents_finding(contents),
        )
    return sorted(findings, key=lambda finding: ["warning", "good", "note"].index(finding.level))


def _create_healthy_finding(contents: Contents) -> Finding:
    largest = max((cluster.size for cluster in contents.validation.clusters), default=0)
    return Finding(
        "good",
        "healthy",
        "Nothing looks wrong",
        f"The latest {format_count(contents.validation.documents, 'distinct document')} fall into "
        f"{format_count(len(contents.validation.clusters), 'cluster')}, and the largest holds "
        f"{format_percent(largest / contents.validation.documents)} of them.",
    )


def _create_too_few_documents_finding(contents: Contents) -> Finding:
    return Finding(
        "note",
        "too_few_documents",
        "Too few documents to judge",
        f"Quality checks start at {MIN_DOCUMENTS_FOR_QUALITY_CHECKS} distinct documents in "
        f"clusters; so far there are {contents.validation.documents}.",
    )


def _check_largest_cluster(contents: Contents, settings: Settings) -> Finding | None:
    largest = max(contents.validation.clusters, key=lambda cluster: cluster.size)
    share = largest.size / contents.validation.documents
    k = contents.stats.k
    # With a small k, large shares are expected, so the threshold adds the uniform share.
    if share <= MAX_LARGEST_CLUSTER_SHARE + (1 / k if k else 0):
        return None
    advice = "try a larger k" if k else "raise strictness for narrower stories"
    return Finding(
        "warning",
        "swallowing",
        "One cluster is swallowing the stream",
        f"{_describe_cluster(contents, largest.cluster)} holds {format_percent(share)} of the "
        f"latest distinct documents. If they are not all about one thing, {advice}, or make the "
        "words that they share stop words.",
        [largest.cluster],
    )


def _check_broad_stories(contents: Contents, settings: Settings) -> Finding | None:
    if settings.k or not (stories := story_checks.find_broad_stories(contents)):
        return None
    return Finding(
        "warning",
        "stories_too_broad",
        "Some stories are too broad to be events",
        f"{_describe_cluster(contents, stories[0].cluster)} holds {stories[0].size:,} of the "
        "latest distinct documents, which do not hold together as one event. Raise strictness.",
        [story.cluster for story in stories[:20]],
    )


def _check_long_stories(contents: Contents, settings: Settings) -> Finding | None:
    if settings.k or not (stories := story_checks.find_long_stories(contents)):
        return None
    longest = max(stories, key=story_checks.get_duration_days)
    return Finding(
        "warning",
        "stories_too_long",
        "Some stories last too long to be events",
        f"{sum(story.size for story in stories):,} documents are in stories of over "
        f"{story_checks.MAX_EVENT_DAYS} days. {_describe_cluster(contents, longest.id)} lasts "
        f"{story_checks.get_duration_days(longest):,.0f}. Unless these are running affairs, check "
        "the documents' times, or raise strictness.",
        [story.id for story in stories[:20]],
    )


def _check_coherence(contents: Contents, settings: Settings) -> Finding | None:
    if not (stories := story_checks.find_incoherent_stories(contents)):
        return None
    share = sum(story.size for story in stories) / contents.validation.documents
    return Finding(
        "warning",
        "stories_incoherent",
        "Many stories mix different events",
        f"{format_percent(share)} of the latest distinct documents are in stories whose members "
        f"probably report different events. {_describe_cluster(contents, stories[0].cluster)} is "
        "the largest. Raise strictness, or train the scorer on this stream.",
        [story.cluster for story in stories[:20]],
    )


def _check_k(contents: Contents, settings: Settings) -> Finding | None:
    check = contents.k_check
    if not check or not check.current or not check.curve:
        return None
    best, current = check.best, check.current
    best_score, current_score = (
        min(check.curve, key=lambda point: abs(point.k - k)).score for k in (best, current)
    )
    if (
        max(best, current) < MIN_K_RATIO * min(best, current)
        or current_score >= (1 - MIN_K_SCORE_DROP) * best_score
    ):
        return None
    direction = "low" if current < best else "high"
    is_auto_k = settings.k == "auto"
    advice = "k will follow if the evidence repeats." if is_auto_k else f"Try k={best}, or auto."
    return Finding(
        "note" if is_auto_k else "warning",
        f"k_too_{direction}",
        f"k looks too {direction}",
        f"The documents support {format_count(best, 'topic')} (a score of {best_score:.3f}) "
        f"better than {current} ({current_score:.3f}). {advice}",
    )


def _check_drift(contents: Contents, settings: Settings) -> Finding | None:
    # Skip the warm-up, during which scores change as clusters fill.
    samples = [
        sample
        for previous, sample in zip(contents.history, contents.history[1:], strict=False)
        if sample.mean_score > 0 and previous.position >= DRIFT_WINDOW_DOCUMENTS
    ]
    if len(samples) < 3:
        return None
    start = samples[-1].position - DRIFT_WINDOW_DOCUMENTS
    recent_scores = [sample.mean_score for sample in samples if sample.position > start]
    earlier_scores = [sample.mean_score for sample in samples if sample.position <= start]
    if len(earlier_scores) < 2:
        return None
    recent_score, earlier_score = median(recent_scores), median(earlier_scores)
    if recent_score > (1 - MIN_DRIFT_SCORE_DROP) * earlier_score:
        return None
    advice = " If new subjects have appeared, try a larger k, or auto." if settings.k else ""
    return Finding(
        "warning",
        "drifting",
        "Quality is drifting",
        f"New documents fit their clusters less well: a mean score of {recent_score:.2f}, "
        f"down from {earlier_score:.2f}. Check whether the sources, the language or the length "
        f"of the texts has changed.{advice}",
    )


def _check_singletons(contents: Contents, settings: Settings) -> Finding | None:
    singleton_count = sum(cluster.size == 1 for cluster in contents.validation.clusters)
    share = singleton_count / contents.validation.documents
    if settings.k or share < MIN_SINGLETON_SHARE:
        return None
    return Finding(
        "note",
        "lone_documents",
        "Most documents stand alone",
        f"{format_percent(share)} of the latest distinct documents are the only one in their "
        "story. That is right if each event is reported once. For broader groups, lower "
        "strictness or give k.",
    )


def _check_silhouettes(contents: Contents, settings: Settings) -> Finding | None:
    clusters = [
        cluster
        for cluster in contents.validation.clusters
        # One nearby outlier can give a good story a negative silhouette, so check stability too.
        if cluster.size >= 10 and cluster.silhouette < 0 and (cluster.stability or 0) < 0.5
    ]
    if not clusters:
        return None
    clusters.sort(key=lambda cluster: -cluster.size)
    share = sum(cluster.size for cluster in clusters) / contents.validation.documents
    return Finding(
        "warning" if share > MAX_LOW_SILHOUETTE_SHARE else "note",
        "doubtful_clusters",
        f"{format_count(len(clusters), 'cluster')} may be mixed",
        f"{format_percent(share)} of the latest distinct documents are in clusters whose members "
        f"lie nearer to another cluster. {_describe_cluster(contents, clusters[0].cluster)} is "
        "the largest.",
        [cluster.cluster for cluster in clusters[:20]],
    )


def _check_topic_count(contents: Contents, settings: Settings) -> Finding | None:
    stats = contents.stats
    if not isinstance(settings.k, int) or stats.clusters >= settings.k or not stats.clusters:
        return None
    distinct_count = contents.validation.documents
    if distinct_count < settings.k <= sum(cluster.size for cluster in contents.clusters):
        cause = "The documents are identical or nearly so, and copies always share a topic."
    elif distinct_count < settings.k:
        cause = f"Each topic needs a document of its own, and there are {distinct_count} so far."
    else:
        cause = "The documents differ too little to fill the others, or those in them were removed."
    return Finding(
        "warning",
        "fewer_topics",
        f"Fewer topics than asked for: {stats.clusters} of {settings.k}",
        cause,
    )


def _check_unclustered(contents: Contents, settings: Settings) -> Finding | None:
    stats = contents.stats
    if stats.unclustered <= MAX_UNCLUSTERED_SHARE * stats.documents:
        return None
    return Finding(
        "warning",
        "unclustered",
        "Many documents have no usable words",
        f"{stats.unclustered:,} of {format_count(stats.documents, 'document')} are in no cluster: "
        "they hold only stop words, numbers or markup. Check that the right field is read as the "
        "text.",
    )


def _check_duplicates(contents: Contents, settings: Settings) -> Finding | None:
    share = contents.stats.duplicates / contents.stats.documents
    if share < MIN_DUPLICATE_SHARE:
        return None
    return Finding(
        "note",
        "reprints",
        f"{format_percent(share)} of the documents are reprints",
        "They count towards the size of their cluster, but do not shape it.",
    )


def _check_label_agreement(contents: Contents, settings: Settings) -> Finding | None:
    external = contents.validation.external
    if not external:
        return None
    return Finding(
        "note",
        "labels",
        f"Agreement with the records' labels: NMI {external['nmi']:.2f}",
        f"On average, {format_percent(external['bcubed_precision'])} of a document's cluster "
        f"shares its label, and {format_percent(external['bcubed_recall'])} of the documents with "
        "its label are in its cluster.",
    )


def _check_vocabulary_size(contents: Contents, settings: Settings) -> Finding | None:
    if contents.stats.terms < 0.9 * settings.max_terms:
        return None
    return Finding(
        "note",
        "full_vocabulary",
        "The vocabulary is near its cap",
        f"It holds {contents.stats.terms:,} of {settings.max_terms:,} terms, and the least useful "
        "give way to new ones. Raise max_terms to keep rare names for longer.",
    )


def _describe_cluster(contents: Contents, cluster_id: int) -> str:
    label = next((cluster.label for cluster in contents.clusters if cluster.id == cluster_id), "")
    return f"Cluster {cluster_id} ({label})" if label else f"Cluster {cluster_id}"
