-- AUTOINCREMENT keeps the highest id ever used in sqlite_sequence.
CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL) STRICT;

CREATE TABLE events (seq INTEGER PRIMARY KEY, event TEXT NOT NULL) STRICT;

-- Where each unanswered `block.wait` began to look for its text, should it be sent again.
CREATE TABLE waits (
    key INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    line INTEGER NOT NULL,
    PRIMARY KEY (block, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE agents (
    block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE,
    memory TEXT NOT NULL
) STRICT;

CREATE TABLE prompts (
    block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    id INTEGER NOT NULL,
    prompt TEXT NOT NULL,
    PRIMARY KEY (block, id)
) STRICT;

-- One row: the workspaces, tabs and splits.
CREATE TABLE layout (id INTEGER PRIMARY KEY, model TEXT NOT NULL) STRICT;
