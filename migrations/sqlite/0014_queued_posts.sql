-- Small posts of usage that have been taken in, and wait to share a leaf of the log.
CREATE TABLE queued_posts (
    tenant TEXT NOT NULL REFERENCES tenants,
    number INTEGER NOT NULL,
    posted_at INTEGER NOT NULL,
    -- The extent of its records.
    starts_at INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    -- The hash of each record's id, in eight bytes.
    ids BLOB NOT NULL,
    post BLOB NOT NULL,
    PRIMARY KEY (tenant, number)
) STRICT;

-- What a run charged each workload in its whole month, so that a query need not read its days.
CREATE TABLE cost_summaries (
    tenant TEXT NOT NULL REFERENCES tenants,
    run BLOB NOT NULL,
    hash BLOB NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (tenant, run)
) STRICT;
