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
