-- A job's ledger. Rows are only ever added, and the order of their `number` is the order in which they count.

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('answer', 'correction', 'skip', 'settlement', 'withdrawal', 'undo', 'class')),
    origin TEXT NOT NULL,  -- ':page', ':labels', ':option', ':unreadable', or the name of a file
    time TEXT NOT NULL,    -- in UTC. For a file, when it was saved
    author TEXT NOT NULL,  -- 'owner', or another person. Each person's last answer is their vote
    item INTEGER,
    class_id INTEGER,
    name TEXT,             -- the class's name from now on. Classes that have the same name are merged
    probability REAL,      -- the inclusion probability, if the item was drawn for an audit
    round INTEGER,
    frame TEXT,            -- the rows that this audit could have drawn
    drawn_row INTEGER,     -- the item's row at that time
    digest TEXT            -- of all the answers in the file
);

CREATE TABLE places (      -- an item's last place counts, if that is in the present edition of the field
    number INTEGER PRIMARY KEY,
    item INTEGER NOT NULL,
    edition TEXT NOT NULL,
    row INTEGER NOT NULL,
    id TEXT,
    key TEXT,              -- a digest of its features
    cells TEXT NOT NULL    -- those features, as JSON
);

CREATE TABLE facts (       -- the last value of each name counts
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    value TEXT NOT NULL    -- as JSON
);

CREATE TABLE decisions (   -- as the model first made them, a chunk of rows at a time
    number INTEGER PRIMARY KEY,
    rows TEXT NOT NULL,    -- a digest of the field's rows. The fact 'forecast of ROWS' has their forecast
    chunk BLOB NOT NULL    -- an Arrow IPC stream
);
