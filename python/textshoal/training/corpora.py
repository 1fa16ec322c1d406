"""Reads training corpora from files, with the same readers as a run."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from textshoal._core import Batch
from textshoal.connectors.files import ReadOptions, open_files
from textshoal.errors import InputError
from textshoal.training.streams import UNLABELLED, Stream


def read_corpora(
    paths: Iterable[str | Path], options: ReadOptions | None = None
) -> dict[str, Stream]:
    """Read each file as one stream, in file order, and return the streams by path.

    Documents of one file that have the same `label` report one event.

    Args:
        paths: Files, or directories whose files are each a stream.
        options: How to read the files, as in a run.
    """
    corpora = {}
    for path in map(Path, paths):
        files = (
            sorted(file for file in path.glob("[!.]*") if file.is_file())
            if path.is_dir()
            else [path]
        )
        if not files:
            raise InputError(f"{path} contains no files")
        for file in files:
            corpora[str(file)] = _create_stream(
                file, _read_documents(file, options or ReadOptions())
            )
    return corpora


def _read_documents(path: Path, options: ReadOptions) -> list[dict[str, Any]]:
    documents = []
    with closing(open_files([str(path)], options)) as source:
        source.open(None)
        while chunk := source.read(0.1):
            documents += _decode_documents(chunk.batch)
    return documents


def _decode_documents(batch: Batch) -> list[dict[str, Any]]:
    records = msgspec.json.decode(batch.to_json())
    for index, record in enumerate(records):
        if "Reject" in record:
            raise InputError(f"{batch.format_location(index)}: {record['Reject']['reason']}")
    return [record["Document"] for record in records if "Document" in record]


def _create_stream(path: Path, documents: Sequence[dict[str, Any]]) -> Stream:
    if not documents:
        raise InputError(f"{path} contains no documents")
    numbers: dict[str, int] = {}
    labels = [
        numbers.setdefault(label, len(numbers)) if (label := document["label"]) else UNLABELLED
        for document in documents
    ]
    titles, texts = (
        np.array([document[name] for document in documents], object) for name in ("title", "text")
    )
    vector_lengths = {len(document["vector"] or ()) for document in documents}
    if len(vector_lengths) > 1:
        raise InputError(f"{path}: the vectors differ in length: {sorted(vector_lengths)}")
    vectors = (
        np.array([document["vector"] for document in documents], np.float32)
        if any(vector_lengths)
        else None
    )
    # As in a run, an undated document of a dated stream takes the time of the stream.
    time = next((document["time"] for document in documents if document["time"] is not None), None)
    times = (
        None
        if time is None
        else np.array([(time := document["time"] or time) for document in documents])
    )
    return Stream(titles, texts, np.array(labels), times, vectors)
