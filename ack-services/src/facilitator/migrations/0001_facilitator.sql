-- Each authorisation for which a transaction was signed. `id` is that job's in `evm_transactions`.
CREATE TABLE x402_settlements (
    id TEXT PRIMARY KEY,
    -- A hash of the rest of the authorisation, since a payer can sign one nonce twice.
    terms TEXT NOT NULL,
    -- The token and the payer, and how many subunits leave that balance.
    account TEXT NOT NULL,
    amount TEXT NOT NULL,
    begun_at BIGINT NOT NULL,
    -- When a caller was told of its success, which happens once.
    told_at BIGINT
);
