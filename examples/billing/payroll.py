"""Pay the staff on the 25th or, if that is a day off, on the business day before."""

from billing import create_tables, database

from duetime import App, Fire, Holidays, Retry

app = App()

# The office also closes on the last working day before Christmas.
OFFICE = Holidays("US", closed=["2026-12-24", "2027-12-23"])


@app.schedule(
    "every month on 25 at 09:00",
    tz="America/New_York",
    holidays=OFFICE,
    on_holiday="previous",
    on_misfire="run_all",
    retry=Retry(max_attempts=5, delay="5m"),
)
def run_payroll(fire: Fire) -> None:
    """Call your bank here. Like this table, it ignores a key that it has seen."""
    with database() as db:
        db.execute(
            "INSERT INTO pay_runs VALUES (?, ?) ON CONFLICT DO NOTHING",
            [fire.id, fire.local.date().isoformat()],
        )


if __name__ == "__main__":
    create_tables()
    app.run()
