-- When an entry was booked, in Unix seconds, and on whose word. Those of version 0.1.0 have neither.
ALTER TABLE ledger_entries ADD COLUMN booked_at BIGINT;
ALTER TABLE ledger_entries ADD COLUMN operator TEXT;
CREATE INDEX ledger_entries_by_debit ON ledger_entries (debit, number);
CREATE INDEX ledger_entries_by_credit ON ledger_entries (credit, number);
CREATE INDEX ledger_entries_by_time ON ledger_entries (booked_at, number);

-- `record` is the payout, as JSON. The other columns repeat parts of it for look-up.
CREATE TABLE ledger_payouts (
    number AUTO_ID,
    id TEXT NOT NULL UNIQUE,
    holder TEXT NOT NULL,
    reference TEXT NOT NULL,
    is_waiting BIGINT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (holder, reference)
);
CREATE INDEX ledger_payouts_waiting ON ledger_payouts (number) WHERE is_waiting = 1;

-- Version 0.1.0 let a refusal use up its reference.
DELETE FROM rail_decisions
WHERE refused <> 0 AND (transfer LIKE 'withdrawal/%' OR transfer LIKE 'deposit/%');
