-- `record` is the payment, as JSON. The other columns repeat parts of it for look-up.
CREATE TABLE payments (
    number AUTO_ID,
    id TEXT NOT NULL UNIQUE,
    -- A hash of payer, issuer and request id.
    request_key TEXT NOT NULL,
    step TEXT NOT NULL,
    uncharged BIGINT NOT NULL,
    exception BIGINT NOT NULL,
    -- When somebody should work on it next, in Unix seconds.
    due_at BIGINT,
    record TEXT NOT NULL
);
CREATE UNIQUE INDEX payments_once ON payments (request_key) WHERE uncharged = 0;
CREATE INDEX payments_due ON payments (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX payments_by_step ON payments (step, number);
CREATE INDEX payments_exceptions ON payments (number) WHERE exception = 1;

-- The payment with which each order was answered. The key is a hash of payer, token and option.
CREATE TABLE payment_orders (
    order_key TEXT PRIMARY KEY,
    payment TEXT NOT NULL
);

-- What each payer was or may be charged, by day in UTC.
CREATE TABLE payment_totals (
    payer TEXT NOT NULL,
    day BIGINT NOT NULL,
    currency TEXT NOT NULL,
    total TEXT NOT NULL,
    PRIMARY KEY (payer, day, currency)
);

CREATE TABLE operator_sessions (
    token_hash TEXT PRIMARY KEY,
    operator TEXT NOT NULL,
    key_tag TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
