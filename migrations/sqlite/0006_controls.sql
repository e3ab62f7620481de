-- The `leaf` of a new row is a header, and `body` names the blob that has the whole leaf. A row of
-- an earlier release has the whole leaf in `leaf`, and no body.
ALTER TABLE log ADD COLUMN body BLOB;

-- An RFC 3161 token for the text of the checkpoint of that size.
CREATE TABLE stamps (
    tenant TEXT NOT NULL REFERENCES tenants,
    size INTEGER NOT NULL,
    token BLOB NOT NULL,
    PRIMARY KEY (tenant, size)
) STRICT;

CREATE TRIGGER stamps_no_update BEFORE UPDATE ON stamps
BEGIN SELECT RAISE(ABORT, 'stamps is append-only'); END;
CREATE TRIGGER stamps_no_delete BEFORE DELETE ON stamps
BEGIN SELECT RAISE(ABORT, 'stamps is append-only'); END;
CREATE TRIGGER stamps_no_replace BEFORE INSERT ON stamps
WHEN EXISTS (SELECT 1 FROM stamps WHERE tenant = NEW.tenant AND size = NEW.size)
BEGIN SELECT RAISE(ABORT, 'stamps is append-only'); END;
