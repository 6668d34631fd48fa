-- A converted payment that was refunded in two parts. Its tokens are left out.
CREATE TABLE IF NOT EXISTS ack_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO ack_schema (name, version) VALUES ('payment', 2);
INSERT INTO payments (number, id, request_key, step, uncharged, exception, due_at, record, is_indexed) VALUES (1, 'e168631e-5ebc-4e21-b362-e6c0416007da', '7d22ededf5595169db2d7572493a0989a3385accabf22727216cd8719cd15ae9', 'refunded', 0, 0, NULL, '{"conversion":{"rate":"100.00 EUR = 108.31 USD","rounding":"up"},"created_at":1798353035,"day_total":{"amount":"325","currency":"USD","decimals":2},"expires_at":1798353935,"owner":null,"progress":{"attempts":0,"exception":null,"failure":null,"history":[{"action":"allowed","at":1798353035,"by":"service","note":null},{"action":"charged","at":1798353035,"by":"service","note":"e168631e-5ebc-4e21-b362-e6c0416007da"},{"action":"receipt issued","at":1798353035,"by":"service","note":null},{"action":"refund ordered","at":1798353035,"by":"did:key:z6MkqK4q8vLBStPQVKwDviDotUcakerqFgqWUVou3DHbySXB","note":"1.00 EUR"},{"action":"money returned","at":1798353035,"by":"service","note":"e168631e-5ebc-4e21-b362-e6c0416007da/refund/1"},{"action":"refund ordered","at":1798353035,"by":"treasury","note":null},{"action":"money returned","at":1798353035,"by":"service","note":"e168631e-5ebc-4e21-b362-e6c0416007da/refund/2"},{"action":"receipt revoked","at":1798353035,"by":"service","note":null}],"is_revoked":true,"notified":false,"reason":null,"receipt":"RECEIPT","refund_list":[{"amount":{"amount":"100","currency":"EUR","decimals":2},"charge":{"amount":"108","currency":"USD","decimals":2},"is_final":false,"key":"a","outcome":{"done":"e168631e-5ebc-4e21-b362-e6c0416007da/refund/1"}},{"amount":{"amount":"200","currency":"EUR","decimals":2},"charge":{"amount":"217","currency":"USD","decimals":2},"is_final":true,"key":null,"outcome":{"done":"e168631e-5ebc-4e21-b362-e6c0416007da/refund/2"}}],"refunds":2,"setbacks":[],"settlement":"e168631e-5ebc-4e21-b362-e6c0416007da"},"rail":"ledger","receipt_service":"did:web:127.0.0.1%3A45621","request":{"callback":null,"description":null,"id":"6af62cc5-0b6b-4e60-b8b4-b0c784058dfc","issuer":"did:key:z6MkqK4q8vLBStPQVKwDviDotUcakerqFgqWUVou3DHbySXB","option_id":"one","reference":null,"token":"TOKEN"},"step":"refunded","transfer":{"amount":{"amount":"300","currency":"EUR","decimals":2},"charge":{"amount":"325","currency":"USD","decimals":2},"id":"e168631e-5ebc-4e21-b362-e6c0416007da","network":null,"payer":"did:key:z6MktCb1MZoCDStwmU4HP4UkUFXpkdwXGZrefKLKpw54euac","recipient":"did:key:z6MkqK4q8vLBStPQVKwDviDotUcakerqFgqWUVou3DHbySXB"}}', 1);
INSERT INTO payment_days (day, currency, payments, sums) VALUES (20814, 'EUR', 1, '{"paid":{"amount":"300","currency":"EUR","decimals":2},"refunded":{"amount":"300","currency":"EUR","decimals":2}}');
INSERT INTO payment_index (term, created_at, number, state) VALUES
    (-8840765710513517811, 1798353035, 1, 'refunded'),
    (-8798951193918799898, 1798353035, 1, 'refunded'),
    (-7658651354115120379, 1798353035, 1, 'refunded'),
    (-7202009130324061121, 1798353035, 1, 'refunded'),
    (-4874183923427341704, 1798353035, 1, 'refunded'),
    (-3982421028602752869, 1798353035, 1, 'refunded'),
    (-1862323707383709093, 1798353035, 1, 'refunded'),
    (-579500952135002842, 1798353035, 1, 'refunded'),
    (467594069588477450, 1798353035, 1, 'refunded'),
    (2053232914750017232, 1798353035, 1, 'refunded'),
    (2384500296388847908, 1798353035, 1, 'refunded'),
    (6215464678161408619, 1798353035, 1, 'refunded'),
    (7140788910029732493, 1798353035, 1, 'refunded');
