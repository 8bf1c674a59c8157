-- AUTOINCREMENT keeps the highest id ever used in sqlite_sequence.
CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL) STRICT;

CREATE TABLE events (seq INTEGER PRIMARY KEY, event TEXT NOT NULL) STRICT;
CREATE INDEX notifications ON events (event ->> 'block') WHERE event ->> 'type' = 'notification';
CREATE INDEX details ON events (event ->> 'block')
    WHERE event ->> 'type' IN ('block.renamed', 'agent.state');

-- Where each unanswered `block.wait` began to look for its text, should it be sent again.
CREATE TABLE waits (
    key INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    line INTEGER NOT NULL,
    PRIMARY KEY (block, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE agents (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    known TEXT NOT NULL
) STRICT;

CREATE TABLE prompts (
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    id INTEGER NOT NULL,
    prompt TEXT NOT NULL,
    PRIMARY KEY (block, id)
) STRICT;

-- One row: the workspaces, tabs and splits.
CREATE TABLE layout (id INTEGER PRIMARY KEY, model TEXT NOT NULL) STRICT;
-- The registry. A mailbox is `user`, a block's id, an agent's id or `@identity@project`.
CREATE TABLE presences (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    mailbox TEXT UNIQUE,
    -- The process that holds it, for one that has no block and no parent.
    holder TEXT,
    parent INTEGER,
    finished INTEGER,
    -- When its lease runs out or, once it has finished, it is forgotten.
    due INTEGER,
    entry TEXT
) STRICT;
CREATE INDEX presences_by_holder ON presences (holder);
CREATE INDEX presences_by_parent ON presences (parent);
CREATE INDEX presences_by_due ON presences (due);

-- Each durable identity outside a block, and the presence that had it last.
CREATE TABLE identities (mailbox TEXT PRIMARY KEY, agent INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- A mailbox, or for a broadcast a project's folder or `*`.
    audience TEXT NOT NULL,
    sender TEXT NOT NULL,
    state TEXT NOT NULL,
    wakes INTEGER NOT NULL,
    at INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    -- The sender, its project and its idempotency key; and the recipient as it was spelt.
    key TEXT,
    spelt TEXT NOT NULL,
    message TEXT NOT NULL
) STRICT;
CREATE INDEX mail_unread ON mail (audience, id, sender, state) WHERE state != 'read';
CREATE UNIQUE INDEX mail_by_key ON mail (key) WHERE key IS NOT NULL;
CREATE INDEX mail_by_expiry ON mail (expires);

-- How far a mailbox has read, and been shown, an audience's broadcasts, and received its facts.
CREATE TABLE marks (
    mailbox TEXT NOT NULL,
    audience TEXT NOT NULL,
    read INTEGER NOT NULL,
    shown INTEGER NOT NULL,
    fact INTEGER NOT NULL,
    PRIMARY KEY (mailbox, audience)
) STRICT, WITHOUT ROWID;

-- What each recent request stored or marked, should it be sent again.
CREATE TABLE receipts (
    n INTEGER PRIMARY KEY,
    key INTEGER NOT NULL,
    mailbox TEXT NOT NULL,
    ids TEXT NOT NULL,
    UNIQUE (key, mailbox)
) STRICT;

-- Wake-ups by agents since the last human input.
CREATE TABLE wake_ups (mailbox TEXT PRIMARY KEY, count INTEGER NOT NULL) STRICT;

-- The mail in a wake-up that is being typed.
CREATE TABLE offers (mailbox TEXT PRIMARY KEY, ids TEXT NOT NULL) STRICT;

CREATE TABLE facts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    author TEXT NOT NULL,
    fact TEXT NOT NULL
) STRICT;
CREATE INDEX facts_by_project ON facts (project);
CREATE TABLE imported_facts (project TEXT, id TEXT, PRIMARY KEY (project, id)) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (
    project TEXT,
    source TEXT,
    workspace TEXT,
    id TEXT,
    expires INTEGER NOT NULL,
    PRIMARY KEY (project, source, workspace, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE ambient_days (
    day TEXT PRIMARY KEY,
    calls INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost_usd REAL NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE ambient_outcomes (
    purpose TEXT NOT NULL,
    outcome TEXT NOT NULL,
    count INTEGER NOT NULL,
    queue_ms INTEGER NOT NULL,
    run_ms INTEGER NOT NULL,
    PRIMARY KEY (purpose, outcome)
) STRICT, WITHOUT ROWID;

-- Purposes as JSON, where null stands for all of them.
CREATE TABLE ambient_off (purpose TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE delivery_ledgers (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    ledger TEXT NOT NULL
) STRICT;

CREATE TABLE delivery_boundaries (only INTEGER PRIMARY KEY, boundaries TEXT NOT NULL) STRICT;

CREATE TABLE delivery_log (
    id INTEGER PRIMARY KEY,
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX delivery_log_by_block ON delivery_log (block);

-- The blocks that `project.up` made, with the troupe.toml that lists them.
CREATE TABLE project_blocks (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    file TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;

CREATE TABLE trusted_setups (
    project TEXT NOT NULL,
    command TEXT NOT NULL,
    PRIMARY KEY (project, command)
) STRICT, WITHOUT ROWID;
