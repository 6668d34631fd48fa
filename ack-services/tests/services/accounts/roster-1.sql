-- Rows of the first version of the tables "roster" and "ledger".
INSERT INTO agents (agent, owner, name, standing, changed_at) VALUES
    ('did:web:a.example', 'did:web:one.example', 'intern', 'stopped', 1798761600);
INSERT INTO moved_accounts (former, present) VALUES ('did:web:b.example', 'did:web:c.example');
INSERT INTO ledger_payouts (id, holder, reference, is_waiting, record) VALUES
    ('6f1c2b1e-8a55-4a39-9f0e-0c6d7c1d2e3f', 'did:web:c.example', 'january', 1,
     '{"id":"6f1c2b1e-8a55-4a39-9f0e-0c6d7c1d2e3f","state":"waiting","holder":"did:web:c.example","askedBy":"did:web:c.example","askedAt":"2027-01-01T00:00:00Z","amount":{"amount":"250","decimals":2,"currency":"USD"},"to":"IBAN 1","reference":"january","decidedAt":null,"note":null}');
