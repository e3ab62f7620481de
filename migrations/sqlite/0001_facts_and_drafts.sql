-- Every row belongs to a tenant. `seq` is the index of the log leaf that made a row, so reading
-- with `seq < N` shows the tenant exactly as it was when its log had N leaves.

CREATE TABLE tenants (
    tenant TEXT PRIMARY KEY,
    -- Random, so that no other log's checkpoint can pass for this one's.
    log_id TEXT NOT NULL
) STRICT;

CREATE TABLE log (
    tenant TEXT NOT NULL REFERENCES tenants,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    leaf BLOB NOT NULL,
    PRIMARY KEY (tenant, seq)
) STRICT;
CREATE INDEX log_by_kind ON log (tenant, kind, seq);

-- Keyed by the BLAKE3 hash of the plain bytes, and held as one zstd frame.
CREATE TABLE blobs (
    tenant TEXT NOT NULL REFERENCES tenants,
    hash BLOB NOT NULL,
    -- 'input' is kept for ever. 'result' is kept while a run needs it.
    kind TEXT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (tenant, hash)
) STRICT;

CREATE TABLE rule_versions (
    tenant TEXT NOT NULL REFERENCES tenants,
    seq INTEGER NOT NULL,
    rules BLOB NOT NULL,
    -- The text of book.toml, which also has the settings that decide no amount.
    book BLOB NOT NULL,
    PRIMARY KEY (tenant, seq)
) STRICT;

-- The module that each standard policy's name stands for.
CREATE TABLE pins (
    tenant TEXT NOT NULL REFERENCES tenants,
    policy TEXT NOT NULL,
    module BLOB NOT NULL,
    PRIMARY KEY (tenant, policy)
) STRICT;

-- Each source's latest load.
CREATE TABLE sources (
    tenant TEXT NOT NULL REFERENCES tenants,
    source TEXT NOT NULL,
    -- The hash of its bytes and of the settings that they were read with.
    fingerprint BLOB NOT NULL,
    -- Whether one of the book's globs named it.
    in_book INTEGER NOT NULL,
    void INTEGER NOT NULL,
    PRIMARY KEY (tenant, source)
) STRICT;

-- Usage records, thousands to a blob. A 'voided' or 'amended' segment holds records that it
-- withdraws from every segment with a lower id.
CREATE TABLE segments (
    tenant TEXT NOT NULL REFERENCES tenants,
    id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    blob BLOB NOT NULL,
    records INTEGER NOT NULL,
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX segments_by_end ON segments (tenant, ends_at);
CREATE INDEX segments_by_source ON segments (tenant, source);

-- Withdraws the usage that the source had sent until then.
CREATE TABLE source_voids (
    tenant TEXT NOT NULL REFERENCES tenants,
    source TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (tenant, source, seq)
) STRICT;

-- The id index: sorted runs of hashes, each cut into 2^page_bits pages.
CREATE TABLE id_runs (
    tenant TEXT NOT NULL REFERENCES tenants,
    first_segment INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    page_bits INTEGER NOT NULL,
    PRIMARY KEY (tenant, first_segment)
) STRICT;

CREATE TABLE id_pages (
    tenant TEXT NOT NULL REFERENCES tenants,
    first_segment INTEGER NOT NULL,
    page INTEGER NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (tenant, first_segment, page)
) STRICT;

CREATE TABLE sku_spellings (
    tenant TEXT NOT NULL REFERENCES tenants,
    sku TEXT NOT NULL,
    spelling TEXT NOT NULL,
    PRIMARY KEY (tenant, sku)
) STRICT;

-- Each version of a source's costs, drivers, capacity and tables.
CREATE TABLE sheets (
    tenant TEXT NOT NULL REFERENCES tenants,
    source TEXT NOT NULL,
    seq INTEGER NOT NULL,
    sheet BLOB NOT NULL,
    PRIMARY KEY (tenant, source, seq)
) STRICT;

-- Days that have been computed, keyed by all that went into them.
CREATE TABLE days (
    tenant TEXT NOT NULL REFERENCES tenants,
    key BLOB NOT NULL,
    period TEXT NOT NULL,
    totals BLOB NOT NULL,
    PRIMARY KEY (tenant, key)
) STRICT;

-- Each period's latest draft. Writing this row is what makes a run visible.
CREATE TABLE drafts (
    tenant TEXT NOT NULL REFERENCES tenants,
    period TEXT NOT NULL,
    log_size INTEGER NOT NULL,
    run BLOB NOT NULL,
    basis BLOB NOT NULL,
    PRIMARY KEY (tenant, period)
) STRICT;

-- History is only added to. REPLACE deletes without firing a delete trigger, hence the third guard.
CREATE TRIGGER log_no_update BEFORE UPDATE ON log
BEGIN SELECT RAISE(ABORT, 'log is append-only'); END;
CREATE TRIGGER log_no_delete BEFORE DELETE ON log
BEGIN SELECT RAISE(ABORT, 'log is append-only'); END;
CREATE TRIGGER log_no_replace BEFORE INSERT ON log
WHEN EXISTS (SELECT 1 FROM log WHERE tenant = NEW.tenant AND seq = NEW.seq)
BEGIN SELECT RAISE(ABORT, 'log is append-only'); END;

CREATE TRIGGER rule_versions_no_update BEFORE UPDATE ON rule_versions
BEGIN SELECT RAISE(ABORT, 'rule_versions is append-only'); END;
CREATE TRIGGER rule_versions_no_delete BEFORE DELETE ON rule_versions
BEGIN SELECT RAISE(ABORT, 'rule_versions is append-only'); END;
CREATE TRIGGER rule_versions_no_replace BEFORE INSERT ON rule_versions
WHEN EXISTS (SELECT 1 FROM rule_versions WHERE tenant = NEW.tenant AND seq = NEW.seq)
BEGIN SELECT RAISE(ABORT, 'rule_versions is append-only'); END;

CREATE TRIGGER segments_no_update BEFORE UPDATE ON segments
BEGIN SELECT RAISE(ABORT, 'segments is append-only'); END;
CREATE TRIGGER segments_no_delete BEFORE DELETE ON segments
BEGIN SELECT RAISE(ABORT, 'segments is append-only'); END;
CREATE TRIGGER segments_no_replace BEFORE INSERT ON segments
WHEN EXISTS (SELECT 1 FROM segments WHERE tenant = NEW.tenant AND id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'segments is append-only'); END;

CREATE TRIGGER source_voids_no_update BEFORE UPDATE ON source_voids
BEGIN SELECT RAISE(ABORT, 'source_voids is append-only'); END;
CREATE TRIGGER source_voids_no_delete BEFORE DELETE ON source_voids
BEGIN SELECT RAISE(ABORT, 'source_voids is append-only'); END;
CREATE TRIGGER source_voids_no_replace BEFORE INSERT ON source_voids
WHEN EXISTS (SELECT 1 FROM source_voids WHERE tenant = NEW.tenant AND source = NEW.source AND seq = NEW.seq)
BEGIN SELECT RAISE(ABORT, 'source_voids is append-only'); END;

CREATE TRIGGER sheets_no_update BEFORE UPDATE ON sheets
BEGIN SELECT RAISE(ABORT, 'sheets is append-only'); END;
CREATE TRIGGER sheets_no_delete BEFORE DELETE ON sheets
BEGIN SELECT RAISE(ABORT, 'sheets is append-only'); END;
CREATE TRIGGER sheets_no_replace BEFORE INSERT ON sheets
WHEN EXISTS (SELECT 1 FROM sheets WHERE tenant = NEW.tenant AND source = NEW.source AND seq = NEW.seq)
BEGIN SELECT RAISE(ABORT, 'sheets is append-only'); END;
