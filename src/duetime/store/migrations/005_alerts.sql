-- Where alerts go. A URL is a secret, so only a hash of it is here.
CREATE TABLE duetime_channels (
    id            NAME PRIMARY KEY,
    label         TEXT NOT NULL,
    since         BIGINT NOT NULL,              -- it is told of nothing older
    seen_at       BIGINT NOT NULL,              -- when a runner last had it
    runner        BIGINT,                       -- the last to send on it, or to try
    is_sending    SMALLINT NOT NULL DEFAULT 0,
    next_at       BIGINT NOT NULL DEFAULT 0,    -- when its rate allows another message
    failing_since BIGINT,
    error         TEXT,
    told          TEXT NOT NULL DEFAULT '{}'    -- what it knows of each alert, as JSON
) CLUSTERED;

-- Trouble, as written by the transaction that records it. Runners gather it into alerts.
CREATE TABLE duetime_incidents (
    seq         SERIAL_KEY,
    schedule    NAME NOT NULL,                  -- a queue; '' for a runner
    kind        TEXT NOT NULL,
    total       BIGINT NOT NULL,
    happened_at BIGINT NOT NULL,
    example     TEXT NOT NULL
);

CREATE TABLE duetime_alerts (
    id        BIGINT PRIMARY KEY,
    schedule  NAME NOT NULL,
    kind      TEXT NOT NULL,
    total     BIGINT NOT NULL,
    began_at  BIGINT NOT NULL,
    last_at   BIGINT NOT NULL,
    ended_at  BIGINT,
    relapses  INTEGER NOT NULL,                 -- how often it came back soon after ending
    example   TEXT NOT NULL
);
