"""Finds the stories that are unlikely to be single events."""

from textshoal.report.contents import Contents
from textshoal.results import Cluster
from textshoal.views import ClusterQuality

DAY_MS = 86_400_000
MAX_EVENT_DAYS = 14
MAX_LONG_STORY_DAYS = 90
MAX_AFFECTED_SHARE = 0.1
MIN_CHECKED_SIZE = 5
MIN_COHERENCE = 0.5
MAX_STORY_SHARE = 0.05
MIN_BROAD_STORY_SIZE = 200


def get_duration_days(cluster: Cluster) -> float:
    return ((cluster.last_time or 0) - (cluster.first_time or 0)) / DAY_MS


def find_long_stories(contents: Contents) -> list[Cluster]:
    """Return the listed stories of over two weeks, if they are many or one lasts for months."""
    stories = [
        cluster
        for cluster in contents.clusters
        if cluster.size >= MIN_CHECKED_SIZE and get_duration_days(cluster) > MAX_EVENT_DAYS
    ]
    is_common = (
        sum(cluster.size for cluster in stories) > MAX_AFFECTED_SHARE * contents.stats.documents
    )
    is_extreme = any(get_duration_days(cluster) > MAX_LONG_STORY_DAYS for cluster in stories)
    return stories if is_common or is_extreme else []


def find_broad_stories(contents: Contents) -> list[ClusterQuality]:
    """Return the very large stories that a new clustering of the stream would take apart."""
    min_size = max(MIN_BROAD_STORY_SIZE, MAX_STORY_SHARE * contents.validation.documents)
    stories = [
        cluster
        for cluster in contents.validation.clusters
        if cluster.size >= min_size
        and min(cluster.stability or 0, cluster.coherence or 0) < MIN_COHERENCE
    ]
    return sorted(stories, key=lambda cluster: -cluster.size)


def find_incoherent_stories(contents: Contents) -> list[ClusterQuality]:
    """Return the stories whose documents probably report different events, if they are many."""
    stories = [
        cluster
        for cluster in contents.validation.clusters
        if cluster.coherence is not None and cluster.coherence < MIN_COHERENCE
    ]
    is_common = (
        sum(cluster.size for cluster in stories)
        > MAX_AFFECTED_SHARE * contents.validation.documents
    )
    return sorted(stories, key=lambda cluster: -cluster.size) if is_common else []
