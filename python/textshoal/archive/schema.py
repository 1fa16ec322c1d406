"""The archive's tables. `docs/archive.md` documents the public columns."""

APPLICATION_ID = int.from_bytes(b"TXSA")
VERSION = 1

TABLES = f"""
CREATE TABLE documents (
    number INTEGER PRIMARY KEY,  -- the arrival order of the current version
    first_number INTEGER,        -- that of the first version, if the document was updated
    id TEXT NOT NULL UNIQUE,
    cluster INTEGER,
    time INTEGER,
    is_dated INTEGER NOT NULL,
    source TEXT,
    url TEXT,
    headline TEXT NOT NULL,
    score REAL NOT NULL,
    duplicate_of TEXT,
    position INTEGER NOT NULL,
    content_hash INTEGER
);
CREATE INDEX documents_by_cluster ON documents (cluster, time);
CREATE INDEX documents_by_time ON documents (time) WHERE time IS NOT NULL;
CREATE INDEX documents_by_source ON documents (source, time) WHERE source IS NOT NULL;

CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    size INTEGER NOT NULL DEFAULT 0,
    distinct_count INTEGER NOT NULL DEFAULT 0,
    first_time INTEGER,
    last_time INTEGER,
    is_expired INTEGER NOT NULL DEFAULT 0,
    merged_into INTEGER,
    status TEXT AS (CASE
        WHEN merged_into IS NOT NULL THEN 'merged'
        WHEN size = 0 THEN 'removed'
        WHEN is_expired THEN 'expired'
        ELSE 'active'
    END)
);
CREATE INDEX clusters_by_size ON clusters (size DESC);

CREATE TABLE descriptions (
    id INTEGER PRIMARY KEY,
    headline_id TEXT,
    summary TEXT NOT NULL,
    label TEXT NOT NULL,
    terms TEXT NOT NULL
);

CREATE VIEW cluster_rows AS
SELECT clusters.id, status, merged_into, size, distinct_count, first_time, last_time,
    headline, headline_id, url, summary, label, terms
FROM clusters LEFT JOIN descriptions USING (id) LEFT JOIN documents ON documents.id = headline_id;

-- The rowid is documents.number. The index stores no copy of the text.
CREATE VIRTUAL TABLE headline_index USING fts5 (
    headline, content = '', columnsize = 0,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
INSERT INTO headline_index (headline_index, rank) VALUES ('automerge', 8);

-- One row, which changes in the same transaction as the others.
CREATE TABLE progress (
    owner TEXT NOT NULL DEFAULT '',
    sequence INTEGER NOT NULL DEFAULT 0,
    log_hash TEXT NOT NULL DEFAULT '',
    position INTEGER NOT NULL DEFAULT 0,
    event_count INTEGER NOT NULL DEFAULT 0,
    next_number INTEGER NOT NULL DEFAULT 0,
    cluster_count INTEGER NOT NULL DEFAULT 0,
    has_search_index INTEGER NOT NULL DEFAULT 0,
    copy_position INTEGER NOT NULL DEFAULT 0
);
INSERT INTO progress DEFAULT VALUES;

PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
"""

# The triggers collect the side effects of a transaction, which it applies in bulk at its end.
WRITER_TABLES = """
CREATE TEMP TABLE size_changes (cluster INTEGER, size INTEGER, distinct_count INTEGER);
CREATE TEMP TABLE deleted_versions (number INTEGER PRIMARY KEY, cluster INTEGER, headline TEXT);
CREATE TEMP TABLE merges (source_id INTEGER PRIMARY KEY, target_id INTEGER);

CREATE TEMP TRIGGER on_document_deleted AFTER DELETE ON documents BEGIN
    INSERT INTO size_changes VALUES (old.cluster, -1, -(old.duplicate_of IS NULL));
    INSERT INTO deleted_versions VALUES (old.number, old.cluster, old.headline);
END;
CREATE TEMP TRIGGER on_document_replaced AFTER UPDATE OF number ON documents BEGIN
    INSERT INTO size_changes VALUES (old.cluster, -1, -(old.duplicate_of IS NULL));
    INSERT INTO deleted_versions VALUES (old.number, old.cluster, old.headline);
END;
CREATE TEMP TRIGGER on_document_moved AFTER UPDATE OF cluster ON documents
WHEN old.number = new.number BEGIN
    INSERT INTO size_changes VALUES
        (old.cluster, -1, -(old.duplicate_of IS NULL)), (new.cluster, 1, new.duplicate_of IS NULL);
END;
"""

DOCUMENT_COLUMN_COUNT = 13
DESCRIPTION_COLUMN_COUNT = 5
