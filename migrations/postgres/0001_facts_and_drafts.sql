-- The tables of sqlite/0001_facts_and_drafts.sql, where they are described.

CREATE TABLE tenants (
    tenant TEXT COLLATE "C" PRIMARY KEY,
    log_id TEXT COLLATE "C" NOT NULL
);

CREATE TABLE log (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    seq BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    leaf BYTEA NOT NULL,
    PRIMARY KEY (tenant, seq)
);
CREATE INDEX log_by_kind ON log (tenant, kind, seq);

CREATE TABLE blobs (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    hash BYTEA NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (tenant, hash)
);

CREATE TABLE rule_versions (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    seq BIGINT NOT NULL,
    rules BYTEA NOT NULL,
    book BYTEA NOT NULL,
    PRIMARY KEY (tenant, seq)
);

CREATE TABLE pins (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    policy TEXT COLLATE "C" NOT NULL,
    module BYTEA NOT NULL,
    PRIMARY KEY (tenant, policy)
);

CREATE TABLE sources (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    source TEXT COLLATE "C" NOT NULL,
    fingerprint BYTEA NOT NULL,
    in_book BIGINT NOT NULL,
    void BIGINT NOT NULL,
    PRIMARY KEY (tenant, source)
);

CREATE TABLE segments (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    blob BYTEA NOT NULL,
    records BIGINT NOT NULL,
    starts_at BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX segments_by_end ON segments (tenant, ends_at);
CREATE INDEX segments_by_source ON segments (tenant, source);

CREATE TABLE source_voids (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    source TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (tenant, source, seq)
);

CREATE TABLE id_runs (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    first_segment BIGINT NOT NULL,
    entries BIGINT NOT NULL,
    page_bits BIGINT NOT NULL,
    PRIMARY KEY (tenant, first_segment)
);

CREATE TABLE id_pages (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    first_segment BIGINT NOT NULL,
    page BIGINT NOT NULL,
    entries BYTEA NOT NULL,
    PRIMARY KEY (tenant, first_segment, page)
);

CREATE TABLE sku_spellings (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    sku TEXT COLLATE "C" NOT NULL,
    spelling TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, sku)
);

CREATE TABLE sheets (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    source TEXT COLLATE "C" NOT NULL,
    seq BIGINT NOT NULL,
    sheet BYTEA NOT NULL,
    PRIMARY KEY (tenant, source, seq)
);

CREATE TABLE days (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    key BYTEA NOT NULL,
    period TEXT COLLATE "C" NOT NULL,
    totals BYTEA NOT NULL,
    PRIMARY KEY (tenant, key)
);

CREATE TABLE drafts (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    period TEXT COLLATE "C" NOT NULL,
    log_size BIGINT NOT NULL,
    run BYTEA NOT NULL,
    basis BYTEA NOT NULL,
    PRIMARY KEY (tenant, period)
);

-- Blobs are compressed already, and hashes do not compress.
ALTER TABLE blobs ALTER COLUMN packed SET STORAGE EXTERNAL;
ALTER TABLE id_pages ALTER COLUMN entries SET STORAGE EXTERNAL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;

CREATE TRIGGER log_no_update BEFORE UPDATE ON log EXECUTE FUNCTION refuse_change();
CREATE TRIGGER log_no_delete BEFORE DELETE OR TRUNCATE ON log EXECUTE FUNCTION refuse_change();

CREATE TRIGGER rule_versions_no_update BEFORE UPDATE ON rule_versions EXECUTE FUNCTION refuse_change();
CREATE TRIGGER rule_versions_no_delete BEFORE DELETE OR TRUNCATE ON rule_versions EXECUTE FUNCTION refuse_change();

CREATE TRIGGER segments_no_update BEFORE UPDATE ON segments EXECUTE FUNCTION refuse_change();
CREATE TRIGGER segments_no_delete BEFORE DELETE OR TRUNCATE ON segments EXECUTE FUNCTION refuse_change();

CREATE TRIGGER source_voids_no_update BEFORE UPDATE ON source_voids EXECUTE FUNCTION refuse_change();
CREATE TRIGGER source_voids_no_delete BEFORE DELETE OR TRUNCATE ON source_voids EXECUTE FUNCTION refuse_change();

CREATE TRIGGER sheets_no_update BEFORE UPDATE ON sheets EXECUTE FUNCTION refuse_change();
CREATE TRIGGER sheets_no_delete BEFORE DELETE OR TRUNCATE ON sheets EXECUTE FUNCTION refuse_change();
