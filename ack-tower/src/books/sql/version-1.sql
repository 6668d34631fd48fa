CREATE TABLE ack_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO ack_schema VALUES ('books', 1);
CREATE TABLE books (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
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
INSERT INTO books VALUES (1, 'sale:p-1', 1800000000, 'top_up', 'p-1', 'default', 'did:web:caller.example', 'did:web:owner.example', 'did:web:payer.example', '{"amount":"1.000000 USDC","asset":"0xa55e7","balance":"default","caller":"did:web:caller.example","credited":"1.00 USD","id":"sale:p-1","kind":"top_up","network":"eip155:8453","owner":"did:web:owner.example","payer":"did:web:payer.example","payment":"p-1","proof":"signed","protocol":"x402","recipient":"0x5e11e7","route":"POST /chat","seller":"did:web:seller.example","settlement":"0x7a5","time":1800000000,"units":{},"v":1}');
INSERT INTO books VALUES (2, 'charge:c-1#2', 1800000001, 'charge', NULL, 'default', NULL, NULL, NULL, '{"amount":"0.000000600000000000 USD","balance":"default","id":"charge:c-1#2","kind":"charge","reason":"cut off","time":1800000001,"units":{"token":1},"v":1}');
