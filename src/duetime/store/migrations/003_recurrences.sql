-- The recurrences of one schedule. They refer to it by number, so a rename changes one row.
CREATE TABLE duetime_recurrence_sets (
    id             SERIAL_KEY,
    schedule       NAME NOT NULL UNIQUE,
    stagger        BIGINT NOT NULL,             -- this and the next are what wake_at allows for
    rotation       BIGINT NOT NULL,
    rewake_by      BIGINT NOT NULL DEFAULT 0,   -- the old stagger, while wake_at is being corrected
    rewake_from    BIGINT NOT NULL DEFAULT 0,   -- the hash that the correction has reached
    attended_since BIGINT NOT NULL DEFAULT 0,   -- when the last outage ended
    attended_at    BIGINT NOT NULL DEFAULT 0,   -- when a runner last saw one due
    unseen_at      BIGINT NOT NULL DEFAULT 0    -- every unconfirmed edit was committed after this
);

-- In the order of their hashes, which is the order in which they are planned.
CREATE TABLE duetime_recurrences (
    set_id            BIGINT NOT NULL,
    hash              INTEGER NOT NULL,
    key               NAME NOT NULL,
    planned_through   BIGINT NOT NULL,
    wake_at           BIGINT,                   -- NULL when nothing is coming
    last_slot         BIGINT,                   -- of its latest firing
    requested_through BIGINT,                   -- the latest instant fired or backfilled by hand
    is_unreadable     SMALLINT NOT NULL,
    unconfirmed       INTEGER NOT NULL,         -- how many edits no planner has seen
    since             BIGINT NOT NULL,          -- from here to dates is the present version
    mode              SMALLINT NOT NULL,        -- see model/recurrence.py; 3 is removed
    cadence           TEXT NOT NULL,
    zone              TEXT NOT NULL,
    owner             NAME,
    input             TEXT,
    actor             TEXT,
    holidays          TEXT,
    dates             BIGINT,                   -- an id in duetime_holidays
    past              TEXT,                     -- the earlier versions, as JSON
    PRIMARY KEY (set_id, hash, key)
) CLUSTERED;
CREATE INDEX duetime_recurrences_due ON duetime_recurrences (set_id, wake_at, hash)
    WHERE wake_at IS NOT NULL;
CREATE INDEX duetime_recurrences_by_key ON duetime_recurrences (set_id, key) WHERE mode < 3;
CREATE INDEX duetime_recurrences_by_owner ON duetime_recurrences (owner, set_id, key)
    WHERE owner IS NOT NULL;
CREATE INDEX duetime_recurrences_unconfirmed ON duetime_recurrences (set_id) WHERE unconfirmed > 0;
CREATE INDEX duetime_recurrences_unreadable ON duetime_recurrences (set_id) WHERE is_unreadable = 1;
CREATE INDEX duetime_recurrences_by_dates ON duetime_recurrences (dates) WHERE dates IS NOT NULL;

-- The published dates that recurrences go by, so that all runners agree on them.
CREATE TABLE duetime_holidays (
    code    NAME NOT NULL,
    package NAME NOT NULL,                      -- the version of the holidays package
    id      BIGINT NOT NULL,                    -- a hash of the dates
    dates   TEXT NOT NULL,
    PRIMARY KEY (code, package)
);
