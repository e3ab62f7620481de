-- What the service keeps. A `record` is JSON, and the other columns are those that queries need.

CREATE TABLE tokens (
    tenant TEXT NOT NULL REFERENCES tenants,
    id INTEGER NOT NULL,
    -- Of the secret, which is never stored.
    hash BLOB NOT NULL UNIQUE,
    record TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;

-- The latest module that a person sent under a name. Nobody else's proposal can pick it up.
CREATE TABLE uploads (
    tenant TEXT NOT NULL REFERENCES tenants,
    sender TEXT NOT NULL,
    name TEXT NOT NULL,
    module BLOB NOT NULL,
    PRIMARY KEY (tenant, sender, name)
) STRICT;

CREATE TABLE proposals (
    tenant TEXT NOT NULL REFERENCES tenants,
    id INTEGER NOT NULL,
    scope TEXT NOT NULL,
    record TEXT NOT NULL,
    -- JSON: its latest what-if, or null.
    effect TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;

CREATE TABLE jobs (
    tenant TEXT NOT NULL REFERENCES tenants,
    id INTEGER NOT NULL,
    -- For a scheduled job, its time, so that only one replica starts it. Else its id.
    slot TEXT NOT NULL,
    -- 0 until it has ended.
    ended_at INTEGER NOT NULL,
    record TEXT NOT NULL,
    result BLOB NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, slot)
) STRICT;
CREATE INDEX jobs_by_end ON jobs (ended_at, tenant, id);

-- Requests that came with an Idempotency-Key. A row is written with the request's effect.
CREATE TABLE requests (
    tenant TEXT NOT NULL REFERENCES tenants,
    -- The hash of the caller and the key.
    key BLOB NOT NULL,
    fingerprint BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    -- Empty until it has been answered.
    response BLOB NOT NULL,
    PRIMARY KEY (tenant, key)
) STRICT;
CREATE INDEX requests_by_age ON requests (tenant, created_at);

CREATE TABLE disputes (
    tenant TEXT NOT NULL REFERENCES tenants,
    id INTEGER NOT NULL,
    period TEXT NOT NULL,
    line TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX disputes_by_line ON disputes (tenant, line);

CREATE TABLE alerts (
    tenant TEXT NOT NULL REFERENCES tenants,
    -- The hash of what makes it the event that it is.
    id BLOB NOT NULL,
    attempts INTEGER NOT NULL,
    -- 0 once it has been sent, or given up.
    due_at INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;
CREATE INDEX alerts_by_time ON alerts (tenant, due_at);
