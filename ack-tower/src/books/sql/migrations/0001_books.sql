-- `record` is the entry, as JSON. The other columns repeat parts of it for look-up.
CREATE TABLE books (
    number AUTO_ID,
    id TEXT NOT NULL UNIQUE,
    -- In Unix seconds.
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    payment TEXT,
    balance TEXT,
    caller TEXT,
    owner TEXT,
    payer TEXT,
    record TEXT NOT NULL
);
CREATE INDEX books_by_kind ON books (kind, at, number);
CREATE INDEX books_by_payment ON books (payment) WHERE payment IS NOT NULL;
CREATE INDEX books_by_caller ON books (caller, kind, at, number) WHERE caller IS NOT NULL;
CREATE INDEX books_by_owner ON books (owner, kind, at, number) WHERE owner IS NOT NULL;
CREATE INDEX books_by_payer ON books (payer, kind, at, number) WHERE payer IS NOT NULL;
