-- The owner, for a payment that an agent ordered under an allowance.
ALTER TABLE payments ADD COLUMN allowed_by TEXT;
CREATE INDEX payments_waiting ON payments (allowed_by) WHERE step IN ('screening', 'held');

-- What was or may be charged under each grant, and under all that stem from it.
CREATE TABLE allowance_totals (
    number AUTO_ID,
    -- A hash of the owner and of every link down to this grant.
    link_key TEXT NOT NULL,
    currency TEXT NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    grant_id TEXT NOT NULL,
    -- Those links, as JSON.
    links TEXT NOT NULL,
    spent TEXT NOT NULL,
    UNIQUE (link_key, currency)
);
CREATE INDEX allowance_totals_by_owner ON allowance_totals (owner, number);
CREATE INDEX allowance_totals_by_agent ON allowance_totals (agent);

-- Who may no longer spend an owner's money. `name` is `agent DID` or `grant ID`.
CREATE TABLE allowance_cut_offs (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    cut_off_at BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);
