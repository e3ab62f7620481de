-- Who is signed in to the console. A person may have roles in several tenants, so it names none.
CREATE TABLE sessions (
    -- The hash of the cookie.
    hash BLOB NOT NULL PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
