"""Reads inputs as the runner does, and returns the records as dicts."""

import json
import time

from textshoal.connectors.files import ReadOptions, open_files


def list_records(batch):
    """Return a dict of the non-empty fields of each record. A reject also has its `location`."""
    records = []
    for index, tagged_record in enumerate(json.loads(batch.to_json())):
        ((kind, fields),) = tagged_record.items()
        record = {name: value for name, value in fields.items() if value not in (None, "")}
        if kind == "Reject":
            record["location"] = batch.format_location(index)
        records.append(record)
    return records


class Reader:
    """A file source whose cursor passes through JSON, as a stored cursor does."""

    def __init__(self, *paths, cursor=None, follow=False, shard=(0, 1), **options):
        self.cursor = cursor
        names = [str(path) for path in paths]
        self.source = open_files(names, ReadOptions(**options), follow=follow, shard=shard)
        self.source.open(cursor)

    def read_chunk(self):
        chunk = self.source.read(0.01)
        if chunk is None:
            return None
        self.cursor = json.loads(json.dumps(chunk.cursor))
        return list_records(chunk.batch)

    def read_to_end(self):
        return [record for chunk in iter(self.read_chunk, None) for record in chunk]

    def wait_for_records(self, record_count):
        """Wait for `record_count` records, then read a little longer to detect extra ones."""
        records, deadline = [], time.monotonic() + 20
        while len(records) < record_count and time.monotonic() < deadline:
            records += self.read_chunk()
        for _ in range(10):
            records += self.read_chunk()
        return records


def read_records(*paths, **options):
    return Reader(*paths, **options).read_to_end()


def create_json_lines(start, stop, padding=0):
    """Return JSON Lines with the ids in `range(start, stop)`."""
    return "".join(
        f'{{"id": {number}, "text": "item {number}{" x" * padding}"}}\n'
        for number in range(start, stop)
    )


def list_ids(records):
    return [int(record["id"]) for record in records]


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def append_text(path, text):
    with path.open("a", encoding="utf-8", newline="") as file:
        file.write(text)
