-- The tables of the SQLite migration of this name, where they are described.

CREATE TABLE queued_posts (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    number BIGINT NOT NULL,
    posted_at BIGINT NOT NULL,
    starts_at BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    ids BYTEA NOT NULL,
    post BYTEA NOT NULL,
    PRIMARY KEY (tenant, number)
);

CREATE TABLE cost_summaries (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    run BYTEA NOT NULL,
    hash BYTEA NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (tenant, run)
);
ALTER TABLE cost_summaries ALTER COLUMN packed SET STORAGE EXTERNAL;
