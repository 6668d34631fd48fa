-- Rows in the form of version 0.1.0, after its tables.
CREATE TABLE ack_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO ack_schema (name, version) VALUES ('rail', 1), ('register', 1);
INSERT INTO rail_decisions (transfer, refused, detail) VALUES
    ('deposit/first', 0, '5.00 USD from house:cash to did:web:a.example'),
    ('withdrawal/refused', 1, '');
INSERT INTO ledger_accounts (owner, currency, debits, credits) VALUES
    ('house:cash', 'USD', '5000000000000000000', '0'),
    ('did:web:a.example', 'USD', '0', '5000000000000000000');
INSERT INTO ledger_entries (transfer, debit, credit, currency, amount) VALUES
    ('deposit/first', 'house:cash', 'did:web:a.example', 'USD', '5000000000000000000');
-- a was revoked and then vouched for itself, b changed its owner, and c has only had itself.
INSERT INTO issued (id, kind, basis, terms, keepers, revoked_at) VALUES
    ('1', 'credentials', '1', 'd3c86aac218c964d48e927c2b4a02ad2eb438ecdde023a14756dd978ad4dd75a',
     'did:web:a.example did:web:one.example%3A8443', 7),
    ('2', 'credentials', '2', 'd3c86aac218c964d48e927c2b4a02ad2eb438ecdde023a14756dd978ad4dd75a',
     'did:web:a.example did:web:a.example', NULL),
    ('3', 'credentials', '3', 'a76afd3d03e30e8cd7d634032815826cb78b3b69fa4a067dbeb17697455db3bc',
     'did:web:b.example did:web:one.example', NULL),
    ('4', 'credentials', '4', 'a76afd3d03e30e8cd7d634032815826cb78b3b69fa4a067dbeb17697455db3bc',
     'did:web:b.example did:web:two.example', NULL),
    ('5', 'credentials', '5', 'a76afd3d03e30e8cd7d634032815826cb78b3b69fa4a067dbeb17697455db3bc',
     'did:web:b.example did:web:three.example', 7),
    ('6', 'credentials', '6', '78452da720ae641112d1cafbb61e9a649cfb100f9dd6bcf3b2859090565f5777',
     'did:web:c.example did:web:c.example', NULL),
    ('7', 'receipts', '7', 'd', 'did:web:pay.example', NULL);
