-- The tables of sqlite/0003_service.sql, where they are described.

CREATE TABLE tokens (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BIGINT NOT NULL,
    hash BYTEA NOT NULL UNIQUE,
    record TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE uploads (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    sender TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    module BYTEA NOT NULL,
    PRIMARY KEY (tenant, sender, name)
);

CREATE TABLE proposals (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BIGINT NOT NULL,
    scope TEXT COLLATE "C" NOT NULL,
    record TEXT COLLATE "C" NOT NULL,
    effect TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TABLE jobs (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BIGINT NOT NULL,
    slot TEXT COLLATE "C" NOT NULL,
    ended_at BIGINT NOT NULL,
    record TEXT COLLATE "C" NOT NULL,
    result BYTEA NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, slot)
);
CREATE INDEX jobs_by_end ON jobs (ended_at, tenant, id);

CREATE TABLE requests (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    key BYTEA NOT NULL,
    fingerprint BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    response BYTEA NOT NULL,
    PRIMARY KEY (tenant, key)
);
CREATE INDEX requests_by_age ON requests (tenant, created_at);

CREATE TABLE disputes (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BIGINT NOT NULL,
    period TEXT COLLATE "C" NOT NULL,
    line TEXT COLLATE "C" NOT NULL,
    record TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX disputes_by_line ON disputes (tenant, line);

CREATE TABLE alerts (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id BYTEA NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    body TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX alerts_by_time ON alerts (tenant, due_at);
