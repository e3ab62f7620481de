-- The ledger, its signed checkpoints, and what keeps a running job's blobs.

-- A close or a restatement. Its leaf has the rest.
CREATE TABLE closings (
    tenant TEXT NOT NULL REFERENCES tenants,
    seq INTEGER NOT NULL,
    period TEXT NOT NULL,
    -- The same as `period` for a close, and later for a restatement.
    posted_in TEXT NOT NULL,
    basis BLOB NOT NULL,
    PRIMARY KEY (tenant, seq)
) STRICT;
CREATE UNIQUE INDEX one_close_for_a_period ON closings (tenant, period) WHERE period = posted_in;

-- One row is both sides of a posting, so the ledger cannot fail to balance.
CREATE TABLE postings (
    tenant TEXT NOT NULL REFERENCES tenants,
    seq INTEGER NOT NULL,
    number INTEGER NOT NULL,
    posted_in TEXT NOT NULL,
    for_period TEXT NOT NULL,
    debit TEXT NOT NULL,
    credit TEXT NOT NULL CHECK (credit <> debit),
    -- Positive minor units, as text because they may not fit in 64 bits.
    amount TEXT NOT NULL CHECK (amount GLOB '[1-9]*' AND amount NOT GLOB '*[^0-9]*'),
    memo TEXT NOT NULL,
    line TEXT NOT NULL,
    PRIMARY KEY (tenant, seq, number)
) STRICT;
CREATE INDEX postings_by_period ON postings (tenant, posted_in);

CREATE TABLE checkpoints (
    tenant TEXT NOT NULL REFERENCES tenants,
    size INTEGER NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (tenant, size)
) STRICT;

-- While a period has a lease, all its days are kept.
CREATE TABLE leases (
    tenant TEXT NOT NULL REFERENCES tenants,
    id TEXT NOT NULL,
    period TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;

-- A closing's row is written after its postings, and seals them.
CREATE TRIGGER closings_no_update BEFORE UPDATE ON closings
BEGIN SELECT RAISE(ABORT, 'closings is append-only'); END;
CREATE TRIGGER closings_no_delete BEFORE DELETE ON closings
BEGIN SELECT RAISE(ABORT, 'closings is append-only'); END;
CREATE TRIGGER closings_no_replace BEFORE INSERT ON closings
WHEN EXISTS (SELECT 1 FROM closings WHERE tenant = NEW.tenant
    AND (seq = NEW.seq OR (period = posted_in AND period >= NEW.posted_in)))
BEGIN SELECT RAISE(ABORT, 'closings is append-only'); END;

CREATE TRIGGER postings_no_update BEFORE UPDATE ON postings
BEGIN SELECT RAISE(ABORT, 'postings is append-only'); END;
CREATE TRIGGER postings_no_delete BEFORE DELETE ON postings
BEGIN SELECT RAISE(ABORT, 'postings is append-only'); END;
CREATE TRIGGER postings_no_replace BEFORE INSERT ON postings
WHEN EXISTS (SELECT 1 FROM closings WHERE tenant = NEW.tenant
    AND (seq >= NEW.seq OR (period = posted_in AND period >= NEW.posted_in)))
BEGIN SELECT RAISE(ABORT, 'postings is append-only'); END;

CREATE TRIGGER checkpoints_no_update BEFORE UPDATE ON checkpoints
BEGIN SELECT RAISE(ABORT, 'checkpoints is append-only'); END;
CREATE TRIGGER checkpoints_no_delete BEFORE DELETE ON checkpoints
BEGIN SELECT RAISE(ABORT, 'checkpoints is append-only'); END;
CREATE TRIGGER checkpoints_no_replace BEFORE INSERT ON checkpoints
WHEN EXISTS (SELECT 1 FROM checkpoints WHERE tenant = NEW.tenant AND size >= NEW.size)
BEGIN SELECT RAISE(ABORT, 'checkpoints is append-only'); END;
