ALTER TABLE duetime_firings ADD COLUMN upstream TEXT;   -- counts by status, as JSON

-- Each occurrence of a fan-out or an upstream, with how many of its firings have ended each way.
CREATE TABLE duetime_occurrences (
    schedule   NAME NOT NULL,
    slot       BIGINT NOT NULL,
    instant    BIGINT NOT NULL,                 -- in one of its zones
    began_at   BIGINT NOT NULL,
    is_whole   SMALLINT NOT NULL,               -- 0 if some of its firings were never listed
    extent     SMALLINT NOT NULL DEFAULT 0,     -- see occurrences.py
    completed  BIGINT NOT NULL DEFAULT 0,
    failed     BIGINT NOT NULL DEFAULT 0,
    dead       BIGINT NOT NULL DEFAULT 0,
    skipped    BIGINT NOT NULL DEFAULT 0,
    cancelled  BIGINT NOT NULL DEFAULT 0,
    removed    BIGINT NOT NULL DEFAULT 0,       -- of the skipped, those whose target was removed
    ended_at   BIGINT,                          -- when it first had nothing unfinished
    settled_at BIGINT,                          -- when it first had no dead letter either
    PRIMARY KEY (schedule, slot)
) CLUSTERED;
CREATE INDEX duetime_occurrences_with_dead ON duetime_occurrences (schedule, slot) WHERE dead > 0;

-- Lists of the firings that an occurrence has not counted yet. An empty one only asks for a look.
CREATE TABLE duetime_uncounted (
    seq        SERIAL_KEY,
    schedule   NAME NOT NULL,
    slot       BIGINT NOT NULL,
    instant    BIGINT NOT NULL,
    extent     SMALLINT NOT NULL,
    was        SMALLINT,                        -- the state in which they were counted before
    taken_back INTEGER NOT NULL,                -- how many are still to be taken off that count
    total      INTEGER NOT NULL,
    first_seq  BIGINT NOT NULL,
    last_seq   BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    look_at    BIGINT NOT NULL,
    firings    TEXT NOT NULL                    -- their row numbers, as JSON
);
CREATE INDEX duetime_uncounted_due ON duetime_uncounted (look_at);
CREATE INDEX duetime_uncounted_by_occurrence ON duetime_uncounted (schedule, slot);

-- The schedules whose revision in force has `after`.
CREATE TABLE duetime_followers (
    schedule NAME PRIMARY KEY,
    upstream NAME NOT NULL,
    since    BIGINT NOT NULL
) CLUSTERED;
CREATE INDEX duetime_followers_by_upstream ON duetime_followers (upstream);

CREATE TABLE duetime_limits (name NAME PRIMARY KEY, usage TEXT NOT NULL) CLUSTERED;

CREATE TABLE duetime_limit_declarations (
    name       NAME NOT NULL,
    runner     BIGINT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (name, runner)
) CLUSTERED;
