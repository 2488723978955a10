CREATE TABLE IF NOT EXISTS customers (
    id           TEXT PRIMARY KEY,
    zone         TEXT NOT NULL,
    cents_a_day  INTEGER NOT NULL,
    signed_up_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    is_active    BOOLEAN NOT NULL DEFAULT true
);

CREATE TABLE IF NOT EXISTS charges (
    idempotency_key TEXT PRIMARY KEY,
    customer        TEXT NOT NULL REFERENCES customers,
    day             TEXT NOT NULL,
    cents           INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS summaries (
    day       TEXT PRIMARY KEY,
    customers INTEGER NOT NULL,
    cents     INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS totals (
    customer TEXT PRIMARY KEY REFERENCES customers,
    cents    INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS pay_runs (
    idempotency_key TEXT PRIMARY KEY,
    payday          TEXT NOT NULL
);
