"""The content of a file or pipe as blocks of decompressed UTF-8."""

import codecs
import itertools
import os
import queue
import threading
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, BinaryIO

from textshoal.errors import InputError

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 16
MAGIC_NUMBER_BYTES = 4
MAX_COMPRESSION_RATIO = 900
"""Text compresses by a factor of about 3 to 30."""
RATIO_EXEMPT_BYTES = 1 << 30
"""`MAX_COMPRESSION_RATIO` applies only to output larger than this."""

type Blocks = Iterator[bytes]
"""An empty block means that a pipe has no data yet."""

_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_BOM_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class TruncatedError(InputError):
    """A compressed file ends early. The data before that point was read."""


def read_file(file: BinaryIO) -> Blocks:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


def read_pipe(path: str) -> Blocks:
    """Read on a separate thread, so that an idle pipe cannot block shutdown."""
    results: queue.Queue[bytes | OSError] = queue.Queue(64)

    def enqueue_blocks() -> None:
        try:
            with open(0 if path == "-" else path, "rb", 0, closefd=path != "-") as pipe:
                while block := os.read(pipe.fileno(), BLOCK_BYTES):
                    results.put(block)
            results.put(b"")
        except OSError as error:
            results.put(error)

    threading.Thread(target=enqueue_blocks, name="textshoal-pipe", daemon=True).start()
    is_active = False
    while True:
        try:
            block = results.get(timeout=0.002 if is_active else 0.1)
        except queue.Empty:
            is_active = False
            yield b""
            continue
        if isinstance(block, OSError):
            raise block
        if not block:
            return
        is_active = True
        yield block


def decompress_blocks(blocks: Blocks, name: str) -> Blocks:
    """Decompress `blocks` if they are gzip or zstd."""
    prefix, blocks = yield from _peek_prefix(blocks)
    if prefix.startswith((_GZIP_MAGIC, _ZSTD_MAGIC)):
        blocks = _decompress_members(blocks, name, prefix.startswith(_GZIP_MAGIC))
    yield from blocks


def decode_blocks(blocks: Blocks, name: str, encoding: str | None) -> Blocks:
    """Decompress `blocks`, and transcode them if a byte-order mark or `encoding` declares so."""
    prefix, blocks = yield from _peek_prefix(decompress_blocks(blocks, name))
    if encoding := get_bom_encoding(prefix) or encoding:
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        try:
            yield from (decoder.decode(block).encode(errors="replace") for block in blocks)
        except UnicodeError as error:
            raise InputError(f"{name} is not {encoding}: {error}") from None
    else:
        yield from blocks


def is_seekable(prefix: bytes, encoding: str | None) -> bool:
    """Return whether `decode_blocks` preserves the offsets of a file that starts with `prefix`."""
    is_compressed = prefix.startswith((_GZIP_MAGIC, _ZSTD_MAGIC))
    return not (encoding or is_compressed or get_bom_encoding(prefix))


def get_bom_encoding(prefix: bytes) -> str | None:
    return next((name for bom, name in _BOM_ENCODINGS.items() if prefix.startswith(bom)), None)


def _peek_prefix(blocks: Blocks) -> Generator[bytes, None, tuple[bytes, Blocks]]:
    """Return at least `MAGIC_NUMBER_BYTES` if there are that many, and the unconsumed blocks."""
    prefix = b""
    for block in blocks:
        prefix += block
        if len(prefix) >= MAGIC_NUMBER_BYTES:
            break
        yield b""
    return prefix, itertools.chain([prefix] if prefix else [], blocks)


def _decompress_members(blocks: Blocks, name: str, is_gzip: bool) -> Blocks:
    create_decompressor: Callable[[], Any] = partial(zlib.decompressobj, wbits=31)
    error_type: type[Exception] = zlib.error
    if not is_gzip:
        # Python can be built without this module, so only zstd input depends on it.
        from compression import zstd

        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
        create_decompressor = partial(zstd.ZstdDecompressor, options=options)
        error_type = zstd.ZstdError

    # A chunk of this size decompresses to at most 128 MiB.
    chunk_bytes = 1 << 17 if is_gzip else 1 << 12
    decompressor, input_bytes, output_bytes = create_decompressor(), 0, 0
    for block in blocks:
        if not block:
            yield block
        for chunk in _split_bytes(block, chunk_bytes):
            input_bytes += len(chunk)
            # A file may be a concatenation of members, padded with zeros.
            while chunk := chunk.lstrip(b"\0") if decompressor.eof else chunk:
                decompressor = create_decompressor() if decompressor.eof else decompressor
                try:
                    output = decompressor.decompress(chunk)
                except error_type as error:
                    raise InputError(f"{name} is a damaged archive: {error}") from None
                chunk = decompressor.unused_data
                output_bytes += len(output)
                if output_bytes > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * input_bytes):
                    raise InputError(
                        f"{name} decompresses to over {MAX_COMPRESSION_RATIO} times its size"
                    )
                yield from _split_bytes(output, BLOCK_BYTES)
    if not decompressor.eof:
        raise TruncatedError(f"{name} is a truncated archive")


def _split_bytes(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))
