-- What a rail settled on for a transfer. The first writer wins, so instances that race agree.
CREATE TABLE rail_decisions (
    transfer TEXT PRIMARY KEY,
    refused BIGINT NOT NULL,
    detail TEXT NOT NULL
);

-- Amounts are decimal text, in units of 10^-18.
CREATE TABLE ledger_accounts (
    owner TEXT NOT NULL,
    currency TEXT NOT NULL,
    debits TEXT NOT NULL,
    credits TEXT NOT NULL,
    PRIMARY KEY (owner, currency)
);

CREATE TABLE ledger_entries (
    number AUTO_ID,
    transfer TEXT NOT NULL,
    debit TEXT NOT NULL,
    credit TEXT NOT NULL,
    currency TEXT NOT NULL,
    amount TEXT NOT NULL
);

-- Every transaction that was signed, written before it is sent. Those of one transfer share a nonce.
CREATE TABLE evm_transactions (
    hash TEXT PRIMARY KEY,
    transfer TEXT NOT NULL,
    network TEXT NOT NULL,
    sender TEXT NOT NULL,
    nonce BIGINT NOT NULL,
    gas BIGINT NOT NULL,
    max_fee BIGINT NOT NULL,
    tip BIGINT NOT NULL,
    raw TEXT NOT NULL
);
CREATE INDEX evm_transactions_by_transfer ON evm_transactions (transfer);
CREATE INDEX evm_transactions_by_sender ON evm_transactions (network, sender, nonce);
