-- Each agent that has an owner. `standing` is active, revoked or stopped, since `changed_at`.
CREATE TABLE agents (
    agent TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    name TEXT,
    standing TEXT NOT NULL,
    changed_at BIGINT NOT NULL,
    -- Ids in `issued`: the credential that the owner's latest consent gave, and its latest renewal.
    enrolled_with TEXT,
    credential TEXT
);
CREATE INDEX agents_by_owner ON agents (owner, agent);
CREATE INDEX issued_credentials ON issued (terms) WHERE kind = 'credentials';

-- An account that has moved never leads to another one that has.
CREATE TABLE moved_accounts (
    former TEXT PRIMARY KEY,
    present TEXT NOT NULL
);

-- Earlier releases let an agent have several owners. It goes to one who is not the agent itself,
-- if possible with a credential that is not revoked, and of those to the latest.
-- `keepers` is the agent, a space and the owner.
INSERT INTO agents (agent, owner, standing, changed_at, enrolled_with, credential)
SELECT agent, owner, 'active', 0, latest, latest FROM (
    SELECT agent, owner,
        FIRST_VALUE(id) OVER (PARTITION BY agent, owner ORDER BY number DESC) AS latest,
        ROW_NUMBER() OVER (
            PARTITION BY agent ORDER BY agent = owner, revoked_at IS NOT NULL, number DESC
        ) AS place
    FROM (
        SELECT id, number, revoked_at,
            TRIM(RTRIM(keepers, REPLACE(keepers, ' ', ''))) AS agent,
            TRIM(LTRIM(keepers, REPLACE(keepers, ' ', ''))) AS owner
        FROM issued WHERE kind = 'credentials'
    ) AS parties
) AS ranked WHERE place = 1;
