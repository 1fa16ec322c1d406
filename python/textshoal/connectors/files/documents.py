"""Files that are one document each, with the path as the id."""

import hashlib
import html
import re

from textshoal._core import MAX_RECORD_BYTES, Batch, decode_text
from textshoal.connectors.files import blocks
from textshoal.connectors.files.cursor import Signature
from textshoal.connectors.files.format_detection import is_binary
from textshoal.errors import InputError

KEY_LENGTH = 16

_TITLE = re.compile(r"<title[^<>]*>([^<]{1,1000})</title", re.IGNORECASE)
_MARKUP_START = re.compile(rb"\s*<")
_CHARSET_DECLARATION = re.compile(
    rb"""<(?:meta\s[^<>]{0,500}?charset|\?xml\s[^<>]{0,100}?encoding)\s*=\s*["']?\s*([\w:.-]+)""",
    re.IGNORECASE,
)


def compute_key(path: str, signature: Signature) -> str:
    """Return the cursor's only record of a document, since a directory may hold millions."""
    identity = ascii((path, signature)).encode()
    return hashlib.blake2b(identity, digest_size=KEY_LENGTH // 2).hexdigest()


def read_document(path: str, encoding: str | None) -> Batch:
    """Return a batch of one document, or of one reject if the file is not readable text."""
    name = escape_surrogates(path)
    try:
        text = _decode_document(_read_content(path), encoding)
    except (InputError, OSError, UnicodeError) as error:
        return Batch.from_reject(name, escape_surrogates(str(error)))
    title = _TITLE.search(text)
    record = {"id": name, "text": text, "title": title and html.unescape(title[1]).strip()}
    return Batch.from_objects(record, None, name, None)


def _read_content(path: str) -> bytes:
    content = bytearray()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (constructing a Path is slow)
        for block in blocks.decompress_blocks(blocks.read_file(file), "the file"):
            content += block
            if len(content) > MAX_RECORD_BYTES:
                raise InputError(f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")
    return bytes(content)


def _decode_document(content: bytes, encoding: str | None) -> str:
    if encoding := blocks.get_bom_encoding(content) or encoding:
        content = content.decode(encoding, "replace").encode(errors="replace")
    if is_binary(content):
        raise InputError("not a text file")
    is_markup = not encoding and _MARKUP_START.match(content)
    if is_markup and (declaration := _CHARSET_DECLARATION.search(content)):
        return decode_text(content, declaration[1].decode())
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            "not UTF-8: set the encoding option, for example to windows-1252"
        ) from None


def escape_surrogates(text: str) -> str:
    """Make text with a file name encodable, since a file name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()
