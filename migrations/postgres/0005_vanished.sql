-- The tables of sqlite/0005_vanished.sql, where they are described.

CREATE TABLE listings (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    source TEXT COLLATE "C" NOT NULL,
    has_lost BIGINT NOT NULL,
    listing BYTEA NOT NULL,
    PRIMARY KEY (tenant, source)
);
CREATE INDEX listings_by_loss ON listings (tenant, has_lost);

CREATE TABLE sheet_parts (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    source TEXT COLLATE "C" NOT NULL,
    file TEXT COLLATE "C" NOT NULL,
    standing TEXT COLLATE "C" NOT NULL,
    sheet BYTEA NOT NULL,
    PRIMARY KEY (tenant, source, file, standing)
);
