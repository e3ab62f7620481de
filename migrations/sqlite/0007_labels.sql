-- What `[labels]` needs. No row here is hashed, logged or bundled, so changing one alters no replay.

-- Which file of the keys folder holds the tenant's label key.
CREATE TABLE label_keys (
    tenant TEXT NOT NULL PRIMARY KEY REFERENCES tenants,
    key_id TEXT NOT NULL
) STRICT;

-- The only link between a person and the random pseudonym that their records hold.
CREATE TABLE pseudonyms (
    tenant TEXT NOT NULL REFERENCES tenants,
    pseudonym TEXT NOT NULL,
    -- The keyed hash of the plain value. Erasing the person empties it.
    lookup BLOB NOT NULL,
    PRIMARY KEY (tenant, pseudonym)
) STRICT;
CREATE INDEX pseudonyms_by_lookup ON pseudonyms (tenant, lookup);

-- Each label that has ever been dropped or hashed, and when the last such record ends.
CREATE TABLE treated_labels (
    tenant TEXT NOT NULL REFERENCES tenants,
    label TEXT NOT NULL,
    is_hashed INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, label, is_hashed)
) STRICT;
