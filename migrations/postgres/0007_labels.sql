-- The tables of sqlite/0007_labels.sql, where they are described.

CREATE TABLE label_keys (
    tenant TEXT COLLATE "C" NOT NULL PRIMARY KEY REFERENCES tenants,
    key_id TEXT COLLATE "C" NOT NULL
);

CREATE TABLE pseudonyms (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    pseudonym TEXT COLLATE "C" NOT NULL,
    lookup BYTEA NOT NULL,
    PRIMARY KEY (tenant, pseudonym)
);
CREATE INDEX pseudonyms_by_lookup ON pseudonyms (tenant, lookup);

CREATE TABLE treated_labels (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    label TEXT COLLATE "C" NOT NULL,
    is_hashed BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, label, is_hashed)
);
