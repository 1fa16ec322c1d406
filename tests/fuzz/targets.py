"""Fuzz targets for text analysis and stored state, and the table of all targets.

A Rust panic is a `BaseException`, so no `suppress` here hides member.
"""

import zlib
from contextlib import suppress
from functools import cache

from fuzz.input_targets import INPUT_TARGETS
from fuzz.support import DOCUMENTS, LINES, Target, get_temporary_path, write_temporary_file

from textshoal import Clusterer, InputError, StateError
from textshoal._core import Batch, decode_text
from textshoal.consumers import Runner, RunOptions
from textshoal.records import as_batch

SNAPSHOT_HEADER_BYTES = 16


@cache
def _get_trained_model():
    model = Clusterer(threads=1, refine=False)
    model.add(DOCUMENTS)
    return model


def check_text(data):
    text = decode_text(data)
    documents = [text, {"title": text, "lang": text[:2]}]
    assert len(_get_trained_model().predict(documents)) == 2
    model = Clusterer(threads=1, refine=False, window=10, max_terms=100)
    assert len(model.add(documents)) == 2
    model.clusters(query=text)


def create_text_seeds():
    texts = [
        "<html><script>x</script><p>U.S. F-16s &amp; COVID-19&#x27;s <b>toll</b></p><!-- c -->",
        "Zürich Zu\u0308rich İstanbul STRASSE ﬁ l'été https://a.example/b @name #tag 3.5%",
        "大雨で川があふれ 洪水淹没了街道 बाढ़ से सड़कें น้ำท่วมถนน فيضان Паводок 홍수 👩\u200d🚒",
    ]
    return [text.encode() for text in texts]


def check_snapshot(data):
    """The checksum is recomputed first, since almost no mutation would otherwise pass it."""
    body = data[SNAPSHOT_HEADER_BYTES:]
    try:
        model = Clusterer.from_bytes(data[:12] + zlib.crc32(body).to_bytes(4, "little") + body, 1)
    except StateError:
        return
    with suppress(InputError):
        model.clusters(expired=True)
        model.add([*DOCUMENTS[:2], "The Wenlow floods Aldermoor again"])
        model.remove([DOCUMENTS[2]["id"]])
        model.refine()
        model.to_bytes()


def create_snapshot_seeds():
    models = [Clusterer(k, threads=1, window=10, max_terms=100) for k in (None, 2)]
    for model in models:
        model.add(DOCUMENTS)
        model.refine()
    return [model.to_bytes() for model in models]


def check_stored_batch(data):
    with suppress(StateError):
        batch = Batch.from_bytes(data)
        assert len(Clusterer(threads=1).add(Batch.concat([batch, batch]))) == 2 * len(batch)


def create_stored_batch_seeds():
    unusual_records = as_batch([{"text": "t", "vector": [1, 2]}, 5])
    return [
        Batch.concat(
            [as_batch(DOCUMENTS[:3]), unusual_records, Batch.from_removals(["n001"])]
        ).to_bytes()
    ]


@cache
def _get_log_file():
    """Create a state whose documents are all in its log. Return the log's path and content."""
    directory = get_temporary_path("state")
    inputs = [str(write_temporary_file("news.jsonl", b"".join(LINES)))]
    with Runner({"threads": 1}, RunOptions(inputs=inputs, state=str(directory))) as runner:
        runner.run()
    max(directory.glob("snapshot-*")).unlink()
    first_path, *later_paths = sorted(directory.glob("log-*"))
    for path in later_paths:
        path.unlink()
    assert Clusterer.load(directory).stats().documents == len(LINES)
    return first_path, first_path.read_bytes()


def check_log(data):
    """A corrupt log gives a prefix of the logged documents, or an error."""
    path, _ = _get_log_file()
    path.write_bytes(data)
    with suppress(StateError):
        model = Clusterer.load(path.parent, 1)
        members = (model.document(item["id"]) for item in DOCUMENTS[: model.stats().documents])
        assert all(
            member.headline == item["title"]
            for member, item in zip(members, DOCUMENTS, strict=False)
        )


TARGETS = INPUT_TARGETS | {
    "text": Target(check_text, create_text_seeds),
    "snapshot": Target(check_snapshot, create_snapshot_seeds),
    "batch": Target(check_stored_batch, create_stored_batch_seeds),
    "log": Target(check_log, lambda: [_get_log_file()[1]]),
}
