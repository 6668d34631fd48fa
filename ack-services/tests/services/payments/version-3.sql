-- A payment under an allowance, whose agent was then cut off. Its tokens are left out.
CREATE TABLE IF NOT EXISTS ack_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL);
INSERT INTO ack_schema (name, version) VALUES ('payment', 3);
INSERT INTO payments (number, id, request_key, step, uncharged, exception, due_at, record, is_indexed, allowed_by) VALUES
    (1, '1022b3fd-4fb6-468b-852e-d0192be8c84b', '191d13109eaac6f5341f77e49ca2721fe1ba32fe35903c9c48de7c1fe1bc03fe', 'paid', 0, 0, NULL, '{"allowance":{"links":[{"agent":"did:key:z6MkvRXNYcE7MMduynWTgeKbDaT1iijDSC8pZqXZc8rHPrf2","expires_at":1798619384,"id":"37453532-c7b6-493f-8419-5bff2e28d9cf","max_payment":null,"max_total":{"amount":"100","currency":"USD","decimals":2}}],"owner":"did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX"},"conversion":null,"created_at":1798615784,"day_total":{"amount":"1","currency":"USD","decimals":2},"expires_at":1798616684,"owner":null,"progress":{"attempts":0,"exception":null,"failure":null,"history":[{"action":"allowed","at":1798615784,"by":"service","note":null},{"action":"charged","at":1798615784,"by":"service","note":"1022b3fd-4fb6-468b-852e-d0192be8c84b"},{"action":"receipt issued","at":1798615784,"by":"service","note":null}],"is_revoked":false,"notified":false,"reason":null,"receipt":"RECEIPT","refund_list":[],"refunds":0,"setbacks":[],"settlement":"1022b3fd-4fb6-468b-852e-d0192be8c84b"},"rail":"ledger","receipt_service":"did:web:localhost%3A32400","request":{"callback":null,"description":null,"id":"f388b3de-03bb-46bb-a16c-8ffc709a0b39","issuer":"did:web:localhost%3A32401","option_id":"usd","reference":null,"token":"TOKEN"},"step":"paid","transfer":{"amount":{"amount":"1","currency":"USD","decimals":2},"charge":{"amount":"1","currency":"USD","decimals":2},"id":"1022b3fd-4fb6-468b-852e-d0192be8c84b","network":null,"payer":"did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX","recipient":"did:web:localhost%3A32401"}}', 1, 'did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX');
INSERT INTO payment_orders (order_key, payment) VALUES
    ('22f18601f6150175fb61812ceee929bc871240b83d5ded7d4779ea37a2aadf93', '1022b3fd-4fb6-468b-852e-d0192be8c84b');
INSERT INTO payment_totals (payer, day, currency, total) VALUES
    ('did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX', 20817, 'USD', '{"amount":"1","currency":"USD","decimals":2}');
INSERT INTO payment_days (day, currency, payments, sums) VALUES
    (20817, 'USD', 1, '{"paid":{"amount":"1","currency":"USD","decimals":2},"refunded":{"amount":"0","currency":"USD","decimals":2}}');
INSERT INTO payment_index (term, created_at, number, state) VALUES
    (-8798951193918799898, 1798615784, 1, 'paid'),
    (-7080907935379268973, 1798615784, 1, 'paid'),
    (-5968618781526472138, 1798615784, 1, 'paid'),
    (-5796080611194843775, 1798615784, 1, 'paid'),
    (-5523769410826064429, 1798615784, 1, 'paid'),
    (-3752339168150458632, 1798615784, 1, 'paid'),
    (-2498853718848592092, 1798615784, 1, 'paid'),
    (-1925316342573978029, 1798615784, 1, 'paid'),
    (88778752217219271, 1798615784, 1, 'paid'),
    (110768770355273915, 1798615784, 1, 'paid'),
    (2209418272189705853, 1798615784, 1, 'paid'),
    (2983025093378222168, 1798615784, 1, 'paid'),
    (7836418642599561055, 1798615784, 1, 'paid'),
    (-644700523365422802, 1798615784, 1, 'paid');
INSERT INTO allowance_totals (number, link_key, currency, owner, agent, grant_id, links, spent) VALUES
    (1, 'eee086e6186a41e428e125b8e74ec85c8fb220e934a3c28401735d8ecdd5369d', 'USD', 'did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX', 'did:key:z6MkvRXNYcE7MMduynWTgeKbDaT1iijDSC8pZqXZc8rHPrf2', '37453532-c7b6-493f-8419-5bff2e28d9cf', '[{"agent":"did:key:z6MkvRXNYcE7MMduynWTgeKbDaT1iijDSC8pZqXZc8rHPrf2","expires_at":1798619384,"id":"37453532-c7b6-493f-8419-5bff2e28d9cf","max_payment":null,"max_total":{"amount":"100","currency":"USD","decimals":2}}]', '{"amount":"1","currency":"USD","decimals":2}');
INSERT INTO allowance_cut_offs (owner, name, cut_off_at) VALUES
    ('did:key:z6Mkon3Necd6NkkyfoGoHxid2znGc59LU3K7mubaRcFbLfLX', 'agent did:key:z6MkvRXNYcE7MMduynWTgeKbDaT1iijDSC8pZqXZc8rHPrf2', 1798615784);
