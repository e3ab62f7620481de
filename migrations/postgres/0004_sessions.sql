CREATE TABLE sessions (
    hash BYTEA NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    record TEXT COLLATE "C" NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
