-- Format 1 inserts into most tables without naming their columns, so those cannot gain any.
-- It does name them for duetime_firings, duetime_schedules and duetime_ledger.

ALTER TABLE duetime_firings ADD COLUMN result TEXT;     -- what the work returned, as JSON
ALTER TABLE duetime_firings ADD COLUMN logs TEXT;
ALTER TABLE duetime_firings ADD COLUMN planned_as NAME; -- the name in its id, if not its lane
ALTER TABLE duetime_firings ADD COLUMN successor TEXT;  -- the id of the timer that follows it
ALTER TABLE duetime_firings ADD COLUMN freed_key NAME;  -- the key that it gave up for that one

-- Each former name of a queue, and the name that it has now.
CREATE TABLE duetime_renames (
    former     NAME PRIMARY KEY,
    lane       NAME NOT NULL,
    renamed_at BIGINT NOT NULL
) CLUSTERED;
