-- The changes of sqlite/0006_controls.sql, where they are described.

ALTER TABLE log ADD COLUMN body BYTEA;

CREATE TABLE stamps (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    size BIGINT NOT NULL,
    token BYTEA NOT NULL,
    PRIMARY KEY (tenant, size)
);

CREATE TRIGGER stamps_no_update BEFORE UPDATE ON stamps EXECUTE FUNCTION refuse_change();
CREATE TRIGGER stamps_no_delete BEFORE DELETE OR TRUNCATE ON stamps EXECUTE FUNCTION refuse_change();
