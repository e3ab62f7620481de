-- What each file had at its latest load, and what it has lost since. These rows change no amount:
-- they only decide whether the blocker `vanished` is raised.

-- For a usage file: which rows of its segments it still has, and which it has lost.
CREATE TABLE listings (
    tenant TEXT NOT NULL REFERENCES tenants,
    source TEXT NOT NULL,
    has_lost INTEGER NOT NULL,
    listing BLOB NOT NULL,
    PRIMARY KEY (tenant, source)
) STRICT;
CREATE INDEX listings_by_loss ON listings (tenant, has_lost);

-- The costs and monthly drivers of a source's latest sheet, split by the file that gave them and by
-- whether it still does.
CREATE TABLE sheet_parts (
    tenant TEXT NOT NULL REFERENCES tenants,
    source TEXT NOT NULL,
    file TEXT NOT NULL,
    standing TEXT NOT NULL,
    sheet BLOB NOT NULL,
    PRIMARY KEY (tenant, source, file, standing)
) STRICT;
