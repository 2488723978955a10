-- Times are UTC microseconds. SERIAL_KEY, NAME and CLUSTERED are spelled by each dialect.

CREATE TABLE duetime_format (version INTEGER NOT NULL);
INSERT INTO duetime_format VALUES (1);

-- Single values, as JSON.
CREATE TABLE duetime_facts (name NAME PRIMARY KEY, value TEXT NOT NULL) CLUSTERED;

CREATE TABLE duetime_schedules (
    name           NAME PRIMARY KEY,
    revision       BIGINT,                      -- in force; NULL if none ever was, or once retired
    target_group   NAME,
    enabled        SMALLINT NOT NULL DEFAULT 1,
    changed_at     BIGINT NOT NULL DEFAULT 0,   -- when its last term began or its last pause ended
    paused_at      BIGINT,
    paused_by      TEXT,
    pause_reason   TEXT,
    retired_at     BIGINT,
    pruned_through BIGINT
) CLUSTERED;

CREATE TABLE duetime_revisions (
    id         BIGINT PRIMARY KEY,              -- a hash of the definition
    schedule   NAME NOT NULL,
    definition TEXT NOT NULL,
    first_seen BIGINT                           -- by a runner; NULL if only ever fired by hand
);
CREATE INDEX duetime_revisions_by_schedule ON duetime_revisions (schedule, first_seen);

CREATE TABLE duetime_terms (
    schedule NAME NOT NULL,
    since    BIGINT NOT NULL,
    revision BIGINT,
    PRIMARY KEY (schedule, since)
) CLUSTERED;

CREATE TABLE duetime_pauses (
    schedule NAME NOT NULL,
    began    BIGINT NOT NULL,
    ended    BIGINT NOT NULL,
    replayed SMALLINT NOT NULL
);
CREATE INDEX duetime_pauses_by_schedule ON duetime_pauses (schedule, began);

CREATE TABLE duetime_cursors (
    schedule        NAME NOT NULL,
    zone            NAME NOT NULL,              -- targets' zone; '' for the schedule's own
    planned_through BIGINT NOT NULL,
    wake_at         BIGINT,                     -- NULL when nothing is coming
    PRIMARY KEY (schedule, zone)
) CLUSTERED;
CREATE INDEX duetime_cursors_due ON duetime_cursors (wake_at) WHERE wake_at IS NOT NULL;

-- Fan-outs that have begun: each turns into firings, a few thousand targets at a time.
CREATE TABLE duetime_expansions (
    seq         SERIAL_KEY,
    schedule    NAME NOT NULL,
    revision    BIGINT NOT NULL,
    zone        NAME NOT NULL,
    instant     BIGINT NOT NULL,
    slot        BIGINT NOT NULL,
    origin      SMALLINT NOT NULL,
    place       INTEGER NOT NULL DEFAULT 0,     -- targets before this place are done
    due_at      BIGINT NOT NULL,                -- of the next target
    attended_at BIGINT NOT NULL                 -- when a runner last looked
);
CREATE INDEX duetime_expansions_due ON duetime_expansions (schedule, due_at);

-- Targets that were added or moved, and may be owed instants that planning has passed. JSON.
CREATE TABLE duetime_debts (seq SERIAL_KEY, schedule NAME NOT NULL, debt TEXT NOT NULL);

CREATE TABLE duetime_targets (
    target_group NAME NOT NULL,
    hash         INTEGER NOT NULL,
    id           NAME NOT NULL,
    zone         NAME NOT NULL,
    added_at     BIGINT NOT NULL,
    since        BIGINT,                        -- NULL: from when it was added
    from_source  SMALLINT NOT NULL,
    data         TEXT,
    PRIMARY KEY (target_group, hash, id)
) CLUSTERED;
CREATE INDEX duetime_targets_by_zone ON duetime_targets (target_group, zone, hash);

CREATE TABLE duetime_firings (
    seq         SERIAL_KEY,
    slot        BIGINT NOT NULL,                -- for a timer, the random part of its id
    instant     BIGINT NOT NULL,
    due_at      BIGINT NOT NULL,                -- the instant plus stagger
    ready_at    BIGINT NOT NULL,                -- when the next attempt may start
    created_at  BIGINT NOT NULL,
    hash        INTEGER NOT NULL DEFAULT 0,
    attempts    INTEGER NOT NULL DEFAULT 0,
    state       SMALLINT NOT NULL DEFAULT 0,    -- see states.py
    origin      SMALLINT NOT NULL,              -- 4 and 5 are timers
    crashes     SMALLINT NOT NULL DEFAULT 0,
    lane        NAME NOT NULL,
    target      NAME NOT NULL,                  -- '' for none
    revision    BIGINT,
    zone        TEXT,
    payload     TEXT,                           -- a timer's input, or the tenant's data
    revived_at_attempt INTEGER,                 -- where a retry by hand restarted the count
    runner      BIGINT,
    token       BIGINT,                         -- set only while running
    started_at  BIGINT,
    finished_at BIGINT,
    cancelled_by TEXT,
    reason      TEXT,
    output      TEXT,
    elevated    SMALLINT,                       -- this and the rest are for timers only
    key         NAME,
    name        TEXT,
    metadata    TEXT,
    trace       TEXT
);
CREATE UNIQUE INDEX duetime_firings_once ON duetime_firings (lane, slot, hash, target)
    WHERE origin < 4;
CREATE INDEX duetime_firings_ready ON duetime_firings (lane, ready_at, seq) WHERE state <= 1;
CREATE INDEX duetime_firings_busy ON duetime_firings (lane, hash, state, instant)
    WHERE state BETWEEN 1 AND 3;
CREATE INDEX duetime_firings_parked ON duetime_firings (lane, seq) WHERE state = 3;
CREATE INDEX duetime_firings_troubled ON duetime_firings (state, lane, seq) WHERE state >= 5;
-- "+ 0" lets a statement name this index without also qualifying for duetime_firings_ready.
CREATE INDEX duetime_timers_by_target ON duetime_firings (target)
    WHERE origin >= 4 AND state + 0 <= 1 AND target <> '';
CREATE UNIQUE INDEX duetime_timers_by_key ON duetime_firings (lane, key)
    WHERE key IS NOT NULL AND state <= 3;

-- Attempts that did not complete.
CREATE TABLE duetime_attempts (
    seq         SERIAL_KEY,
    firing      BIGINT NOT NULL,
    number      INTEGER NOT NULL,
    outcome     TEXT NOT NULL,
    runner      TEXT,
    started_at  BIGINT,
    finished_at BIGINT NOT NULL,
    error       TEXT
);
CREATE INDEX duetime_attempts_by_firing ON duetime_attempts (firing, seq);

CREATE TABLE duetime_runners (
    id           BIGINT PRIMARY KEY,
    name         TEXT NOT NULL,
    visitor      SMALLINT NOT NULL,             -- firing by hand
    started_at   BIGINT NOT NULL,
    heartbeat_at BIGINT NOT NULL,
    lease        BIGINT NOT NULL,
    zone_data    TEXT NOT NULL,
    use_cases    TEXT NOT NULL,                 -- a JSON list
    busy_at      BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE duetime_declarations (
    runner   BIGINT NOT NULL,
    schedule NAME NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (runner, schedule)
) CLUSTERED;

CREATE TABLE duetime_ledger (
    seq           SERIAL_KEY,
    recorded_at   BIGINT NOT NULL,
    kind          TEXT NOT NULL,
    schedule      NAME,
    actor         TEXT,
    detail        TEXT NOT NULL,
    first_instant BIGINT,
    last_instant  BIGINT,
    total         BIGINT,
    zone          TEXT,
    targets       TEXT                          -- JSON, when only some targets are concerned
);
CREATE INDEX duetime_ledger_by_schedule ON duetime_ledger (schedule, seq);
