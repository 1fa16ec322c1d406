"""Decides which items of a poll are new, and keeps the cursor that records the others.

Guids alone are unreliable: feeds omit them, or give different items the same one. So an item is
stored as a fingerprint: the digest of its identifier, then digests of four fields. Two items with
one identifier are the same if they agree on a field that tells the feed's items apart.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from textshoal.connectors.feeds.address import FeedAddress, compute_digest
from textshoal.connectors.feeds.parsing import Item, is_uri
from textshoal.connectors.source import Cursor

MAX_UNLISTED_ITEMS = 500
"""How many items that a feed no longer lists are still recognized."""

_IDENTIFIER_LENGTH, _FIELD_LENGTH = 8, 4
_EMPTY_FIELD = "." * _FIELD_LENGTH
_LINK, _TITLE, _TEXT, _PUBLISHED = range(4)

Field = tuple[int, str]
"""A field's index and digest."""


class FeedState(msgspec.Struct):
    """One feed's part of the cursor. The JSON names are a stored format."""

    conditional_headers: dict[str, str] = msgspec.field(default_factory=dict, name="conditions")
    fingerprints: list[str] = msgspec.field(default_factory=list, name="seen")
    """Oldest first. In format 1, a fingerprint is only the digest of the document id."""
    id_prefix: str = ""


class NewItem(NamedTuple):
    id: str
    item: Item


class ItemHistory:
    def __init__(self, cursor: Cursor | None) -> None:
        self.cursor: Cursor = cursor or {}
        """Replaced on each change. The parts of unchanged feeds are shared."""
        self._states = msgspec.convert(self.cursor, dict[str, FeedState])
        self._index: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each identifier digest, the feed key and fingerprint of its items."""
        for key, state in self._states.items():
            self._add_to_index(key, state.fingerprints)

    def __len__(self) -> int:
        return len(self._index)

    def get_conditional_headers(self) -> dict[str, dict[str, str]]:
        return {key: state.conditional_headers for key, state in self._states.items()}

    def update(
        self,
        address: FeedAddress,
        items: Sequence[Item],
        conditional_headers: dict[str, str],
        active_keys: Collection[str],
    ) -> list[NewItem]:
        """Record a response's `items`, oldest first, and return the new ones."""
        if address.key not in self._states:
            self._adopt_state(address, active_keys)
        previous = self._states.get(address.key, FeedState()).fingerprints
        items = list(
            {(item.guid, item.link, item.title, item.text): item for item in items}.values()
        )
        fingerprints = [_compute_fingerprints(address, item) for item in items]
        listed = [fingerprint for group in fingerprints for fingerprint in group]
        matcher = _Matcher(self._index, address.key, listed, len(items))

        new_items, superseded = [], set(listed)
        used_identifiers: set[str] = set()
        for item, group in zip(items, fingerprints, strict=True):
            identifier = _get_identifier(group[0])
            matches = [match for fingerprint in group for match in matcher.find(fingerprint, item)]
            if (format_1_digest := compute_digest(_build_id(address.key, item))) in self._index:
                matches.append(format_1_digest)
            superseded.update(matches)
            if not matches:
                document_id = _build_id(address.id_prefix, item)
                if identifier in used_identifiers or matcher.is_used(identifier, item):
                    document_id += f"#{compute_digest(f'{item.link}\n{item.title}\n{item.text}')}"
                new_items.append(NewItem(document_id, item))
            used_identifiers.add(identifier)

        unlisted = [fingerprint for fingerprint in previous if fingerprint not in superseded]
        # A response that is briefly shorter must not evict the feed's usual items.
        capacity = max(MAX_UNLISTED_ITEMS, len(previous) - len(listed))
        retained = unlisted[-capacity:] + list(dict.fromkeys(listed))
        self._set_state(address.key, FeedState(conditional_headers, retained, address.id_prefix))
        return new_items

    def _adopt_state(self, address: FeedAddress, active_keys: Collection[str]) -> None:
        """Take over the history that the feed had before a credential in its URL changed."""
        for key, state in self._states.items():
            if state.id_prefix == address.id_prefix and key not in active_keys:
                self._set_state(key, None)
                self._set_state(address.key, FeedState({}, state.fingerprints, state.id_prefix))
                return

    def _set_state(self, key: str, state: FeedState | None) -> None:
        previous = self._states.get(key)
        if state == previous:
            return
        old, new = (set(each.fingerprints if each else ()) for each in (previous, state))
        for fingerprint in old - new:
            identifier = _get_identifier(fingerprint)
            self._index[identifier].remove((key, fingerprint))
            if not self._index[identifier]:
                del self._index[identifier]
        self._add_to_index(key, new - old)
        self.cursor = dict(self.cursor)
        if state is None:
            del self._states[key], self.cursor[key]
        else:
            self._states[key], self.cursor[key] = state, msgspec.to_builtins(state)

    def _add_to_index(self, key: str, fingerprints: Iterable[str]) -> None:
        for fingerprint in set(fingerprints):
            self._index[_get_identifier(fingerprint)].append((key, fingerprint))


class _Matcher:
    """Finds the stored fingerprints of the items in one response of the feed `feed_key`."""

    def __init__(
        self,
        index: dict[str, list[tuple[str, str]]],
        feed_key: str,
        listed: Sequence[str],
        item_count: int,
    ) -> None:
        self._index = index
        self._feed_key = feed_key
        self._item_count = item_count
        self._identifier_counts = Counter(map(_get_identifier, listed))
        self._field_counts = Counter(
            (_get_identifier(fingerprint), field)
            for fingerprint in listed
            for field in _get_fields(fingerprint)
        )

    def is_used(self, identifier: str, item: Item) -> bool:
        """Return whether a different item already has the id that `item` would get."""
        entries = self._index.get(identifier, ())
        return any(key == self._feed_key or is_uri(item.guid) for key, _ in entries)

    def find(self, fingerprint: str, item: Item) -> list[str]:
        identifier = _get_identifier(fingerprint)
        entries = self._index.get(identifier, ())
        if any(stored == fingerprint for _, stored in entries):
            return [fingerprint]
        own = [stored for key, stored in entries if key == self._feed_key]
        is_unique = self._identifier_counts[identifier] == 1 and len(own) <= 1
        if is_unique and own and item.guid and not (item.link or item.published):
            return own
        if is_unique and entries and not own and is_uri(item.guid):
            return [stored for _, stored in entries]

        stored_counts = Counter(field for stored in own for field in _get_fields(stored))
        fields = {
            field
            for field in _get_fields(fingerprint)
            if self._field_counts[identifier, field] == 1 and stored_counts[field] <= 1
        }
        # Unrelated items often have one date, so it confirms only a feed's own guid or link.
        if not (is_unique and own and (item.guid or item.link)):
            fields = {field for field in fields if field[0] != _PUBLISHED}
        # A feed that lists one item at a time may link each to the same page.
        if not item.guid and self._item_count == 1 and item.published:
            fields = {field for field in fields if field[0] != _LINK}
        return [stored for _, stored in entries if fields & _get_fields(stored)]


def _build_id(prefix: str, item: Item) -> str:
    if is_uri(item.guid):
        return item.guid
    content = f"{item.link or None}\n{item.title or item.text}"
    return f"{prefix}:{item.guid or compute_digest(content)}"


def _compute_fingerprints(address: FeedAddress, item: Item) -> list[str]:
    """An item with neither a guid nor a link is identified both by its title and by its text."""
    scope = "" if is_uri(item.guid) else address.path_key
    identifiers = [item.guid or item.link] if item.guid or item.link else [item.title, item.text]
    fields = "".join(
        compute_digest(value, 3) if value else _EMPTY_FIELD
        for value in (item.link, item.title, item.text, item.published)
    )
    return [
        compute_digest(f"{scope}\n{identifier}") + fields
        for identifier in dict.fromkeys(filter(None, identifiers)) or [""]
    ]


def _get_identifier(fingerprint: str) -> str:
    return fingerprint[:_IDENTIFIER_LENGTH]


def _get_fields(fingerprint: str) -> set[Field]:
    starts = range(_IDENTIFIER_LENGTH, len(fingerprint), _FIELD_LENGTH)
    digests = (fingerprint[start : start + _FIELD_LENGTH] for start in starts)
    return {(index, digest) for index, digest in enumerate(digests) if digest != _EMPTY_FIELD}
