"""A version mismatch is reported as such, and never as damage or by a silent fallback."""

from pathlib import Path

import msgspec
import pytest
from support.corpora import generate_documents
from support.runs import run_to_completion, write_lines

from textshoal import Clusterer
from textshoal.errors import FormatVersionError, StateError
from textshoal.persistence.frames import encode_frame_prefix
from textshoal.persistence.snapshots import read_snapshot, write_snapshot


@pytest.fixture
def snapshot_path():
    """The newer of two valid snapshots."""
    run_to_completion(write_lines("in.jsonl", generate_documents(20)), state="state")
    _, path = sorted(Path("state").glob("snapshot-*"))
    return path


def assert_version_error(message):
    for open_state in (
        lambda: Clusterer.load("state"),
        lambda: run_to_completion("in.jsonl", state="state"),
    ):
        with pytest.raises(FormatVersionError, match=message) as error:
            open_state()
        assert "damaged" not in str(error.value)
        assert "backup" not in str(error.value)


@pytest.mark.parametrize(
    ("version", "message"), [(99, "format 99.*needs a newer textshoal"), (0, "format 0.*1 to 2$")]
)
def test_unknown_snapshot_format(snapshot_path, version, message):
    data = bytearray(snapshot_path.read_bytes())
    data[16] = version
    snapshot_path.write_bytes(data)
    assert_version_error(message)


def test_newer_model_inside_snapshot(snapshot_path):
    snapshot = read_snapshot(snapshot_path)
    model = bytearray(snapshot.model)
    model[8] = 99
    write_snapshot(Path("state"), snapshot.checkpoint, bytes(model))
    assert_version_error("version 99")


def test_unknown_command_in_log(snapshot_path):
    log_hash = read_snapshot(snapshot_path).checkpoint.position.log_hash
    header = b'{"command":{"type":"future"},"cursors":{},"output_checksum":0,"event_count":0}'
    prefix, _ = encode_frame_prefix(log_hash, header, b"")
    max(Path("state").glob("log-*")).write_bytes(prefix + header)
    assert_version_error("needs a newer textshoal.*future")


def test_newer_manifest_with_unknown_fields():
    Path("state").mkdir()
    write_lines("in.jsonl", [])
    Path("state/shards.msgpack").write_bytes(msgspec.msgpack.encode({"format": 3, "shards": 5}))
    assert_version_error("format 3")


def test_truncated_manifest_is_damage():
    Path("state").mkdir()
    Path("state/shards.msgpack").write_bytes(msgspec.msgpack.encode({"format": 2})[:-1])
    with pytest.raises(StateError, match="damaged"):
        Clusterer.load("state")
