-- DIDs have their canonical spelling, and times are seconds since 1970.
CREATE TABLE policy_agents (
    number AUTO_ID,
    did TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    capabilities TEXT NOT NULL, -- a JSON list
    trust BIGINT NOT NULL,
    status TEXT NOT NULL,
    credential TEXT NOT NULL,
    developer TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE policy_sources (
    number AUTO_ID,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    metadata TEXT NOT NULL, -- JSON
    developer TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- Tokens that have not been used, by their SHA-256.
CREATE TABLE policy_tokens (
    digest TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    action TEXT NOT NULL,
    resource TEXT NOT NULL,
    audience TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX policy_tokens_by_expiry ON policy_tokens (expires_at);

-- The entry is JSON. The other columns repeat parts of it for searching, or hold ''.
CREATE TABLE policy_audit (
    number AUTO_ID,
    made_at BIGINT NOT NULL,
    event TEXT NOT NULL,
    agent TEXT NOT NULL,
    policy TEXT NOT NULL,
    allowed TEXT NOT NULL,
    entry TEXT NOT NULL
);
