"""The archive of a run: a sink for the changes, and the source of `Ingest.archived_documents`."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textshoal._core import Batch, ChangeSet, update_archived_documents
from textshoal._support import logs
from textshoal.archive import Archive, queries
from textshoal.archive.history import OwnHistory, RunHistory, StoredHistory, WindowHistory
from textshoal.archive.importing import import_ledger
from textshoal.archive.store import copy_window
from textshoal.clusterer import Clusterer
from textshoal.commands import ConfigureOutputs, Ingest
from textshoal.connectors.sink import Sink
from textshoal.errors import StateError
from textshoal.persistence import Recovery
from textshoal.persistence.entries import LogEntry, Output
from textshoal.persistence.files import ARCHIVE_FILE, LEDGER_FILE
from textshoal.persistence.migration import PublishedOutput
from textshoal.runtime.options import RunOptions

_EXTRA_PENDING_ENTRIES = 8
"""Changes are kept for this many entries after their commit, for batches that were read before."""


class ArchiveSink(Sink):
    """Commits the log's sequence number with the rows, and skips the entries up to it.

    Without a state directory, the archive is temporary.
    """

    def __init__(self, options: RunOptions, recovery: Recovery[Clusterer]) -> None:
        self._directory = Path(options.state) if options.state else None
        path = self._directory and self._directory / ARCHIVE_FILE
        self._archive = Archive(path, retention_days=options.archive_days)
        self._pending: deque[tuple[int, ChangeSet]] = deque()
        try:
            self.attach_model(recovery)
        except BaseException:
            self._archive.close()
            raise

    def attach_model(self, recovery: Recovery[Clusterer]) -> None:
        """Prepare for the replay of `recovery`, whose model must still be that of its snapshot."""
        archive, progress = self._archive, self._archive.get_progress()
        if progress.owner not in ("", recovery.checkpoint.run_id):
            raise StateError(f"{archive.path} is the archive of another run: move it away")
        if recovery.get_log_hash(progress.sequence) != progress.log_hash or not progress.owner:
            self._fill_from_snapshot(recovery)
        if self._directory:
            archive.build_search_index()
            if (self._directory / LEDGER_FILE).exists():
                archive.sync()
                (self._directory / LEDGER_FILE).unlink()
        self._model = recovery.model
        self._model.set_history(RunHistory(archive))
        self._sequence = archive.get_progress().sequence

    def _fill_from_snapshot(self, recovery: Recovery[Clusterer]) -> None:
        """The archive is new, or the log cannot continue it, as after a run without it."""
        checkpoint, model = recovery.checkpoint, recovery.model
        if model.position:
            logs.info("filling the archive from the model", documents=model.stats().window)
        with self._archive.update() as transaction:
            progress = transaction.progress
            ledger_path = self._directory and self._directory / LEDGER_FILE
            if ledger_path and ledger_path.exists() and not progress.next_number:
                import_ledger(transaction, ledger_path, model)
            copy_window(transaction, model, is_same_stream=bool(progress.owner))
            transaction.update_progress(
                owner=checkpoint.run_id,
                sequence=checkpoint.position.sequence,
                log_hash=checkpoint.position.log_hash,
            )

    def add_consumer(self, outputs: ConfigureOutputs) -> ConfigureOutputs:
        """Ask for cluster rows, which have the descriptions."""
        name = self._archive.get_consumer_name()
        return replace(outputs, cluster_consumers=(*outputs.cluster_consumers, name))

    def look_up_batch(self, entry: LogEntry) -> LogEntry:
        """Add what the archive has committed on the ids of an `Ingest`. Called on any thread."""
        assert isinstance(entry.command, Ingest)
        batch: Batch = entry.command.batch
        archived, sequence = self._archive.find_documents(batch)
        return replace(entry, command=Ingest(batch, archived), archive_sequence=sequence)

    def update_entry(self, entry: LogEntry) -> LogEntry:
        """Add the effect of the entries since the look-up. Called on the model's thread.

        The result therefore does not depend on how far delivery is behind the model.
        """
        if not isinstance(entry.command, Ingest):
            return entry
        if self._pending and entry.archive_sequence + 1 < self._pending[0][0]:
            entry = self.look_up_batch(entry)
        command = entry.command
        assert isinstance(command, Ingest)
        pending = [changes for number, changes in self._pending if number > entry.archive_sequence]
        archived = update_archived_documents(
            command.archived_documents or b"[]", command.batch, pending
        )
        return replace(entry, command=Ingest(command.batch, archived))

    def add_pending_output(self, output: Output) -> None:
        """Remember the changes of an applied entry. Called on the model's thread."""
        self._pending.append((output.position.sequence, output.get_changes()))
        while self._pending[0][0] <= self._sequence - _EXTRA_PENDING_ENTRIES:
            self._pending.popleft()

    def write(self, outputs: Sequence[Output]) -> None:
        parts = [each.get_changes() for each in outputs if each.position.sequence > self._sequence]
        if parts:
            position = outputs[-1].position
            changes = parts[0] if len(parts) == 1 else ChangeSet.concatenate(parts)
            self._archive.write_changes(
                changes, sequence=position.sequence, log_hash=position.log_hash
            )
            self._sequence = position.sequence

    def skip_replay(self, published: PublishedOutput, last_event: int) -> None:
        """The archive may hold the other version's results, which the migration must not see.

        `attach_model` rolls them back afterwards.
        """
        self._model.set_history(WindowHistory())

    def erase_documents(self, document_ids: Sequence[str]) -> None:
        self._archive.erase_documents(document_ids)

    def create_checkpoint(self) -> None:
        self._archive.sync()

    def serialize_final_assignments(self) -> bytes:
        """Return the JSON Lines of `--final`."""
        with self._archive.read() as connection:
            lines = b"".join(queries.iter_final_lines(connection))
        if (missing_count := self._model.stats().documents - lines.count(b"\n")) > 0:
            logs.warning(
                "--final lacks documents that predate the archive or are past --archive-days",
                documents=missing_count,
            )
        return lines

    def close(self) -> None:
        """The model outlives the run, and keeps its history."""
        if self._archive.path:
            self._model.set_history(StoredHistory([self._archive.path], is_sharded=False))
            self._archive.close()
        else:
            self._model.set_history(OwnHistory(self._archive))
