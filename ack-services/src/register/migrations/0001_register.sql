-- Receipts and controller credentials. `number` is the place in the status lists.
CREATE TABLE issued (
    number AUTO_ID,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    -- Hashes: of what backs it (a settlement, a grant), and of what it says.
    basis TEXT NOT NULL,
    terms TEXT NOT NULL,
    -- The DIDs that may revoke it, with a space between.
    keepers TEXT NOT NULL,
    token TEXT,
    revoked_at BIGINT,
    UNIQUE (kind, basis)
);
CREATE INDEX issued_revoked ON issued (kind, number) WHERE revoked_at IS NOT NULL;
