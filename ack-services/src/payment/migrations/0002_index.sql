-- Whether `payment_index` and `payment_days` hold the payment. The service adds the rest at its start.
ALTER TABLE payments ADD COLUMN is_indexed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX payments_unindexed ON payments (number) WHERE is_indexed = 0;
DROP INDEX payments_by_step;
DROP INDEX payments_exceptions;

-- One row for each term under which a payment is listed. `term` is a hash.
CREATE TABLE payment_index (
    term BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    number BIGINT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (term, created_at, number)
) WITHOUT ROWID;
CREATE INDEX payment_index_by_state ON payment_index (term, state, created_at, number);

-- What was paid and refunded of the payments that were ordered on each day in UTC. `sums` is JSON.
CREATE TABLE payment_days (
    day BIGINT NOT NULL,
    currency TEXT NOT NULL,
    payments BIGINT NOT NULL,
    sums TEXT NOT NULL,
    PRIMARY KEY (day, currency)
);
