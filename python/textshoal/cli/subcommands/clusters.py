"""`textshoal clusters`: a list of clusters, or the documents of one."""

import argparse
from typing import Any, get_args

from textshoal.archive.filters import create_filter, parse_interval
from textshoal.archive.model import ClusterOrder, MemberOrder
from textshoal.cli import flags, loading, output
from textshoal.clusterer import Clusterer
from textshoal.errors import InputError
from textshoal.report.formatting import format_datetime
from textshoal.results import Cluster

DEFAULT_LIMIT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--limit",
        type=flags.parse_positive_int,
        metavar="N",
        help=f"Default: {DEFAULT_LIMIT}, or all as JSON.",
    )
    add(
        "--min-size",
        type=flags.parse_positive_int,
        default=1,
        metavar="N",
        help="Omit smaller clusters.",
    )
    add("--offset", type=int, default=0, metavar="N", help="Skip this many, for paging.")
    add(
        "--order",
        choices=[*get_args(ClusterOrder), *get_args(MemberOrder)],
        metavar="NAME",
        help="Of clusters: size, recent, rising or relevance. Of documents: latest or oldest. "
        "Default: size, or relevance with --search; latest.",
    )
    add("--search", metavar="QUERY", help='Select documents by words, "phrases", OR and -word.')
    add("--since", metavar="DATE", help="Select documents from this ISO 8601 date or time on.")
    add("--until", metavar="DATE", help="Select documents before this date or time.")
    add("--source", metavar="NAME", help="Select the documents of this source.")
    add("--live", action="store_true", help="Omit expired stories.")
    add("--id", type=int, metavar="N", help="List the documents of this cluster.")
    add("--document", metavar="ID", help="List the documents of this document's cluster.")
    add(
        "--interval",
        metavar="LENGTH",
        help="With --id or --document: count the documents of each hour, day, week, 15m, ...",
    )
    loading.add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_one_cluster = args.id is not None or args.document is not None
    _check_arguments(args, is_one_cluster)
    model = loading.load_model(args)
    document_filter = {
        "query": args.search,
        "since": args.since,
        "until": args.until,
        "source": args.source,
    }
    if args.interval:
        _print_timeline(model, args, document_filter)
    elif is_one_cluster:
        _print_members(model, args, document_filter)
    else:
        _print_clusters(model, args, document_filter)


def _check_arguments(args: argparse.Namespace, is_one_cluster: bool) -> None:
    """Fail before the inputs are clustered, which can take long."""
    create_filter(args.since, args.until, args.source, None)
    if args.offset < 0:
        raise InputError(f"--offset must not be negative, and is {args.offset}")
    if args.interval:
        parse_interval(args.interval)
    if not is_one_cluster and args.interval:
        raise InputError("--interval needs --id or --document")
    if not is_one_cluster and args.order in get_args(MemberOrder):
        raise InputError(f"--order {args.order} orders documents, and needs --id or --document")


def _print_clusters(
    model: Clusterer, args: argparse.Namespace, document_filter: dict[str, Any]
) -> None:
    from textshoal.cli import display

    clusters = model.clusters(
        args.limit or (None if args.json else DEFAULT_LIMIT),
        offset=args.offset,
        min_size=args.min_size,
        order=args.order,
        expired=not args.live,
        **document_filter,
    )
    if args.json:
        output.print_json(clusters)
    elif clusters:
        display.print_clusters(clusters)
    else:
        output.print_message("no cluster matches")


def _print_members(
    model: Clusterer, args: argparse.Namespace, document_filter: dict[str, Any]
) -> None:
    from textshoal.cli import display

    cluster = _resolve_cluster(model, args)
    order: MemberOrder = "oldest" if args.order == "oldest" else "latest"
    members = model.members(
        cluster.id, args.limit, offset=args.offset, order=order, **document_filter
    )
    if args.json:
        output.print_json(members)
    else:
        display.print_lines(
            [*display.format_cluster(cluster, 0), *map(display.format_member, members)]
        )


def _print_timeline(
    model: Clusterer, args: argparse.Namespace, document_filter: dict[str, Any]
) -> None:
    from textshoal.cli import display

    cluster_id = _resolve_cluster(model, args).id
    timeline = model.timeline([cluster_id], interval=args.interval, **document_filter)
    if args.json:
        output.print_json([timeline])
        return
    rows = (
        (format_datetime(timeline.start + index * timeline.step), count)
        for index, count in enumerate(timeline.counts[cluster_id])
    )
    display.print_table(("from", "documents"), rows)


def _resolve_cluster(model: Clusterer, args: argparse.Namespace) -> Cluster:
    cluster_id = args.id if args.document is None else model.cluster_of(args.document)
    if cluster_id is None:
        raise InputError(f"--document {args.document}: no cluster contains this document")
    cluster = model.cluster(cluster_id) if 0 <= cluster_id < 2**63 else None
    if cluster is None:
        raise InputError(f"there is no cluster {cluster_id}")
    return cluster
