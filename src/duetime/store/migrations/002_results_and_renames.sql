-- Format 1 inserts into most tables without naming their columns, so those cannot gain any.
-- It does name them for duetime_firings, duetime_schedules and duetime_ledger.

ALTER TABLE duetime_firings ADD COLUMN result TEXT;     -- what the work returned, as JSON
ALTER TABLE duetime_firings ADD COLUMN logs TEXT;
ALTER TABLE duetime_firings ADD COLUMN planned_as NAME; -- the name in its id, if not its lane
ALTER TABLE duetime_firings ADD COLUMN successor TEXT;  -- the id of the timer that follows it
ALTER TABLE duetime_firings ADD COLUMN freed_key NAME;  -- the key that it gave up for that one

-- Every name that a renamed schedule has had, its present one too.
CREATE TABLE duetime_renames (
    name        NAME PRIMARY KEY,
    lane        NAME NOT NULL,                  -- the name under which it is stored now
    place       INTEGER NOT NULL,               -- higher for a later name
    has_history SMALLINT NOT NULL               -- finished firings are still under this name
) CLUSTERED;
