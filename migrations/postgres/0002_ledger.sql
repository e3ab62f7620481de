-- The tables of sqlite/0002_ledger.sql, where they are described.

CREATE TABLE closings (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    seq BIGINT NOT NULL,
    period TEXT COLLATE "C" NOT NULL,
    posted_in TEXT COLLATE "C" NOT NULL,
    basis BYTEA NOT NULL,
    PRIMARY KEY (tenant, seq)
);
CREATE UNIQUE INDEX one_close_for_a_period ON closings (tenant, period) WHERE period = posted_in;

CREATE TABLE postings (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    seq BIGINT NOT NULL,
    number BIGINT NOT NULL,
    posted_in TEXT COLLATE "C" NOT NULL,
    for_period TEXT COLLATE "C" NOT NULL,
    debit TEXT COLLATE "C" NOT NULL,
    credit TEXT COLLATE "C" NOT NULL CHECK (credit <> debit),
    amount TEXT COLLATE "C" NOT NULL CHECK (amount ~ '^[1-9][0-9]*$'),
    memo TEXT COLLATE "C" NOT NULL,
    line TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, seq, number)
);
CREATE INDEX postings_by_period ON postings (tenant, posted_in);

CREATE TABLE checkpoints (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    size BIGINT NOT NULL,
    note TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, size)
);

CREATE TABLE leases (
    tenant TEXT COLLATE "C" NOT NULL REFERENCES tenants,
    id TEXT COLLATE "C" NOT NULL,
    period TEXT COLLATE "C" NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);

CREATE TRIGGER closings_no_update BEFORE UPDATE ON closings EXECUTE FUNCTION refuse_change();
CREATE TRIGGER closings_no_delete BEFORE DELETE OR TRUNCATE ON closings EXECUTE FUNCTION refuse_change();

CREATE TRIGGER postings_no_update BEFORE UPDATE ON postings EXECUTE FUNCTION refuse_change();
CREATE TRIGGER postings_no_delete BEFORE DELETE OR TRUNCATE ON postings EXECUTE FUNCTION refuse_change();

CREATE TRIGGER checkpoints_no_update BEFORE UPDATE ON checkpoints EXECUTE FUNCTION refuse_change();
CREATE TRIGGER checkpoints_no_delete BEFORE DELETE OR TRUNCATE ON checkpoints EXECUTE FUNCTION refuse_change();

-- A closing's row is written after its postings, and seals them and its period.
CREATE FUNCTION refuse_sealed() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT 1 FROM closings WHERE tenant = NEW.tenant
        AND (seq >= NEW.seq OR (period = posted_in AND period >= NEW.posted_in))) THEN
        RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER closings_no_replace BEFORE INSERT ON closings
FOR EACH ROW EXECUTE FUNCTION refuse_sealed();
CREATE TRIGGER postings_no_replace BEFORE INSERT ON postings
FOR EACH ROW EXECUTE FUNCTION refuse_sealed();

CREATE FUNCTION refuse_earlier() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT 1 FROM checkpoints WHERE tenant = NEW.tenant AND size >= NEW.size) THEN
        RAISE EXCEPTION 'checkpoints is append-only';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER checkpoints_no_replace BEFORE INSERT ON checkpoints
FOR EACH ROW EXECUTE FUNCTION refuse_earlier();
